package scenario

import (
	"cmp"
	"compress/gzip"
	"io"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
)

func (w *Workspace) label() client.MatchingLabels {
	return client.MatchingLabels{v1alpha1.WorkspaceLabel: w.Name}
}

// Runs returns the workspace's runs, oldest first.
func (w *Workspace) Runs() []*v1alpha1.WorkspaceRun {
	w.s.T.Helper()
	runs, err := w.runs()
	Must(w.s.T, err)
	return runs
}

func (w *Workspace) runs() ([]*v1alpha1.WorkspaceRun, error) {
	var list v1alpha1.WorkspaceRunList
	err := w.s.list(&list, w.label())
	runs := make([]*v1alpha1.WorkspaceRun, len(list.Items))
	for i := range list.Items {
		runs[i] = &list.Items[i]
	}
	slices.SortFunc(runs, func(a, b *v1alpha1.WorkspaceRun) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Status.Sequence, b.Status.Sequence))
	})
	return runs, err
}

// LastRun returns the run that the workspace's status names, once it has finished.
func (w *Workspace) LastRun() *v1alpha1.WorkspaceRun {
	w.s.T.Helper()
	return w.WaitFinished(w.Get().Status.LastRun)
}

// Steps returns the names of a run's steps.
func Steps(run *v1alpha1.WorkspaceRun) []string {
	names := make([]string, len(run.Status.Steps))
	for i, step := range run.Status.Steps {
		names[i] = step.Name
	}
	return names
}

// CountSteps counts the steps of a name in runs.
func CountSteps(name string, runs ...*v1alpha1.WorkspaceRun) (n int) {
	for _, run := range runs {
		for _, step := range run.Status.Steps {
			if step.Name == name {
				n++
			}
		}
	}
	return n
}

// Jobs returns the workspace's Jobs.
func (w *Workspace) Jobs() []batchv1.Job {
	w.s.T.Helper()
	var list batchv1.JobList
	w.s.List(&list, w.label())
	return list.Items
}

// Pods returns the workspace's pods.
func (w *Workspace) Pods() []corev1.Pod {
	w.s.T.Helper()
	var list corev1.PodList
	w.s.List(&list, w.label())
	return list.Items
}

// Events returns the workspace's Events.
func (w *Workspace) Events() []corev1.Event {
	w.s.T.Helper()
	var list corev1.EventList
	w.s.List(&list, client.MatchingFields{"involvedObject.kind": v1alpha1.WorkspaceKind, "involvedObject.name": w.Name})
	return list.Items
}

// Outputs returns the content of the outputs Secret, or nil if there is none.
func (w *Workspace) Outputs() map[string]string {
	w.s.T.Helper()
	var secret corev1.Secret
	if !w.s.Read(w.Get().OutputsSecretName(), &secret) {
		return nil
	}
	outputs := make(map[string]string, len(secret.Data))
	for name, value := range secret.Data {
		outputs[name] = string(value)
	}
	return outputs
}

// Ledger returns the ledger of the workspace's state, or nil if there is none.
func (w *Workspace) Ledger() *ledger.Ledger {
	w.s.T.Helper()
	entry, err := store.Read(w.s.Ctx, w.s.Client, w.state)
	if err != nil {
		Must(w.s.T, client.IgnoreNotFound(err))
		return nil
	}
	return entry.Ledger
}

// State returns the managed state as a plain state file, or "" if there is none.
func (w *Workspace) State() string {
	w.s.T.Helper()
	l := w.Ledger()
	if l == nil || l.Current() == nil {
		return ""
	}
	return w.s.ReadState(store.New(w.s.Client), w.state, *l.Current())
}

// ReadState returns a version as a plain state file.
func (s *Scenario) ReadState(from *store.Store, key store.Key, version ledger.Version) string {
	s.T.Helper()
	plain, err := gzip.NewReader(from.Open(s.Ctx, key, version.Blob))
	Must(s.T, err)
	state, err := io.ReadAll(plain)
	Must(s.T, err)
	return string(state)
}

// Transcript returns the log and plan of a finished run, once they are stored.
func (s *Scenario) Transcript(run string) (transcript store.Transcript) {
	s.T.Helper()
	s.Until("run "+run+" has a transcript", &corev1.SecretList{}, func() bool {
		var err error
		transcript, err = store.New(s.Client).Transcript(s.Ctx, s.Namespace, run)
		return err == nil
	})
	return transcript
}

// HelmRevisions counts the installs and upgrades that Helm has on transcript in the namespace.
func (s *Scenario) HelmRevisions() int {
	s.T.Helper()
	var secrets corev1.SecretList
	s.List(&secrets, client.MatchingLabels{"owner": "helm"})
	return len(secrets.Items)
}

// Logs returns a runner's output so far.
func (s *Scenario) Logs(pod string) string {
	s.T.Helper()
	logs, err := s.logs(pod, nil)
	Must(s.T, err)
	return logs
}

func (s *Scenario) logs(pod string, tail *int64) (string, error) {
	logs, err := s.core.Pods(s.Namespace).GetLogs(pod, &corev1.PodLogOptions{Container: "runner", TailLines: tail}).DoRaw(s.Ctx)
	return string(logs), err
}

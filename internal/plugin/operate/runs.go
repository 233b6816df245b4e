package operate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
)

// transcriptDelay is how long after a run's end its transcript may still appear.
const transcriptDelay = 10 * time.Second

// Runs lists a workspace's runs, newest first.
func (c *Client) Runs(ctx context.Context, namespace, workspace string) ([]v1alpha1.WorkspaceRun, error) {
	list := &v1alpha1.WorkspaceRunList{}
	if err := c.kube.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.WorkspaceLabel: workspace}); err != nil {
		return nil, err
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.RunKind))
		list.Items[i].ManagedFields = nil
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.WorkspaceRun) int {
		return cmp.Or(cmp.Compare(place(&b), place(&a)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	return list.Items, nil
}

// place orders runs. One that has no number yet comes after all others, and one that never got one before them.
func place(run *v1alpha1.WorkspaceRun) int64 {
	if run.Status.Sequence == 0 && !run.Finished() {
		return math.MaxInt64
	}
	return run.Status.Sequence
}

// Run reads one run.
func (c *Client) Run(ctx context.Context, namespace, name string) (*v1alpha1.WorkspaceRun, error) {
	run := &v1alpha1.WorkspaceRun{}
	return run, c.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, run)
}

// FindRun returns a workspace's run by name or number, or with neither its newest that is no preview.
func (c *Client) FindRun(ctx context.Context, namespace, workspace, which string) (*v1alpha1.WorkspaceRun, error) {
	runs, err := c.Runs(ctx, namespace, workspace)
	if err != nil {
		return nil, err
	}
	for i, run := range runs {
		if which == run.Name || which == fmt.Sprint(run.Status.Sequence) || which == "" && run.Spec.Trigger != v1alpha1.TriggerPreview {
			return &runs[i], nil
		}
	}
	if _, err := c.Workspace(ctx, namespace, workspace); err != nil {
		return nil, err
	}
	if which == "" {
		return nil, fmt.Errorf("%s has had no run; `kubectl driftsafe status` says why", workspace)
	}
	return nil, fmt.Errorf("%s has no run %s; `kubectl driftsafe history` lists those that are kept", workspace, which)
}

// Preview plans a git ref, or with none the workspace's own source, and returns the finished run.
// It never applies, and leaves status and state alone.
func (c *Client) Preview(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ref string, report func(string)) (*v1alpha1.WorkspaceRun, error) {
	if ref != "" && ws.Spec.Source.Git == nil {
		return nil, fmt.Errorf("%w: only a git source has refs, and that of %s is %s", ErrRefused, ws.Name, describeSource(ws.Spec.Source))
	}
	if ws.Spec.Suspend {
		return nil, fmt.Errorf("%w: %s is suspended, so no preview runs; resume it first", ErrRefused, ws.Name)
	}
	// The API server adds 5 characters, and a Job's name takes 63.
	const suffix = "-preview-"
	stem := strings.TrimRight(ws.Name[:min(len(ws.Name), 63-5-len(suffix))], ".-")
	created := &v1alpha1.WorkspaceRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ws.Namespace, GenerateName: stem + suffix, Labels: map[string]string{v1alpha1.WorkspaceLabel: ws.Name},
		},
		Spec: v1alpha1.RunSpec{Workspace: ws.Name, Trigger: v1alpha1.TriggerPreview, Ref: ref},
	}
	if err := c.kube.Create(ctx, created, fieldOwner); err != nil {
		return nil, err
	}
	return c.awaitRun(ctx, created, report)
}

func (c *Client) awaitRun(ctx context.Context, run *v1alpha1.WorkspaceRun, report func(string)) (*v1alpha1.WorkspaceRun, error) {
	report = withoutRepeats(report)
	var now *v1alpha1.WorkspaceRun
	err := poll(ctx, ignoringOutages(report, func() (done bool, err error) {
		if now, err = c.Run(ctx, run.Namespace, run.Name); err == nil && !now.Finished() {
			report(DescribeProgress(now))
		}
		return now.Finished(), err
	}))
	return now, err
}

// transcript reads the transcript of a finished run, and waits for that of one that has only just finished.
func (c *Client) transcript(ctx context.Context, run *v1alpha1.WorkspaceRun) (transcript store.Transcript, err error) {
	deadline := time.Now()
	if end := run.Status.CompletionTime; end != nil && run.Status.PodName != "" {
		deadline = deadline.Add(min(transcriptDelay, time.Until(end.Add(transcriptDelay))))
	}
	err = poll(ctx, func() (done bool, err error) {
		transcript, err = c.store.Transcript(ctx, run.Namespace, run.Name)
		if apierrors.IsNotFound(err) && time.Now().Before(deadline) {
			return false, nil
		}
		return true, err
	})
	if apierrors.IsNotFound(err) {
		return transcript, fmt.Errorf("run %s left no log or plan: its runner never started, or was lost. %s", run.Name, run.Status.Message)
	}
	return transcript, explainSecrets(err)
}

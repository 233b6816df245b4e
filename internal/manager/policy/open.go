package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// steer asks the open run to stop if it was cancelled, or if its result could no longer be used.
func steer(w World) {
	run, ws := w.Ledger.Run, w.Workspace
	if run.Spec.Workspace != ws.Name {
		return // it claims the same state, as during a rename
	}
	if run.Reason != v1alpha1.ReasonRunnerUnreachable {
		run.EarlierRetry = requests(ws).Retry
	}
	if strings.TrimSpace(ws.Annotations[v1alpha1.CancelAnnotation]) == run.Name {
		run.Stop = v1alpha1.OutcomeCancelled
	}
	switch {
	case fresh(requests(ws).Retry, &run.EarlierRetry):
		lose(w.Ledger, ledger.Note{Reason: v1alpha1.ReasonRunnerLost, Message: "A person confirmed that the runner has stopped."}, w.Now, 0)
	case run.Applies > 0 || run.Stop != "":
	case outdated(ws, w.Ledger), w.Obstacle == nil && w.Inputs.Digest != run.Inputs.Digest:
		run.Stop = v1alpha1.OutcomeSuperseded
	case w.Obstacle == nil && w.Inputs != run.Inputs && (!run.Started || run.Spec.Trigger == v1alpha1.TriggerCheck):
		// A plan under way is not given up for a new commit, or a busy branch would never be applied.
		run.Stop = v1alpha1.OutcomeSuperseded
	}
}

// Disown asks a run whose workspace is gone to stop. An apply under way still ends.
func Disown(run *ledger.Run) { run.Stop = cmp.Or(run.Stop, v1alpha1.OutcomeSuperseded) }

// outdated says whether the workspace no longer wants the open run to start an apply.
func outdated(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) bool {
	run := l.Run
	return settings(ws, l.DigestKey) != run.Settings || ws.Spec.Suspend && run.Applies == 0 ||
		ws.DeletionTimestamp != nil && run.Applies == 0 && (!run.Destroy || !Destroys(ws))
}

// open starts a run.
func open(w World, trigger v1alpha1.Trigger) {
	l, ws := w.Ledger, w.Workspace
	l.Sequence++
	name := runName(ws, l)
	run := &ledger.Run{
		Name:     name,
		Spec:     v1alpha1.RunSpec{Workspace: ws.Name, StateName: ws.StateName(), Trigger: trigger, Scope: l.Scope},
		Inputs:   w.Inputs,
		Settings: settings(ws, l.DigestKey),
		Source:   w.Revision,
		Destroy:  ws.Spec.Mode == v1alpha1.ModeDestroy || ws.DeletionTimestamp != nil,
		PodKey:   w.PodKey,

		EarlierRetry: requests(ws).Retry,
	}
	if trigger == v1alpha1.TriggerPreview {
		run.Name, run.PreviewUID, run.Spec, run.Source = w.Preview.Name, w.Preview.UID, w.Preview.Spec, w.Preview.Revision
	} else {
		if w.unlockDue() {
			run.Unlock, l.Handled.Unlock = l.Retry.Lock.ID, l.Retry.Lock.ID
		}
		if w.approvalDue() {
			l.Tried.Approval = l.Waiting.Summary.ID
		}
		if ws.DeletionTimestamp != nil && !run.ReadOnly() {
			run.Spec.Trigger = v1alpha1.TriggerDeletion
		}
		run.Request = requests(ws).Reconcile
		l.Tried.Inputs, l.Tried.Settings = run.Inputs, run.Settings
		l.LastRun, l.Followup, l.Retry.At = run.Name, false, time.Time{}
	}
	if l.MayOnlyRead(run) {
		run.PodKey = w.ReadOnlyPodKey
	}
	run.RunStatus = v1alpha1.RunStatus{
		Phase: v1alpha1.ReasonQueued, Sequence: l.Sequence, Revision: run.Source.Name, JobName: name, StartTime: microTime(w.Now),
	}
	if warm := l.Warm; warm != nil && warm.PodKey == run.PodKey && w.Now.Before(warm.Until) {
		run.JobName, run.Pod, run.PodName, run.Launched = warm.Job, &warm.Pod, warm.Pod.Name, w.Now
	}
	l.Run, l.Warm = run, nil
}

// ChooseEngine picks the open run's engine, and its version unless any will do. What the first run got is kept until
// the spec asks for something else.
func ChooseEngine(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, defaultName string) (name, version string) {
	spec, pins := ws.Spec.Engine, l.Pins
	name = cmp.Or(spec.Name, pins.Engine, defaultName)
	l.Run.Tool = ledger.Pins{Asked: spec.Version, Engine: name}
	if pins.Version != "" && pins.Engine == name && (pins.Asked == spec.Version || spec.Version == "") {
		return name, pins.Version
	}
	return name, spec.Version
}

// runName names the newest run's Job, and the run unless it is a preview. The suffix tells it from a run of an earlier workspace or
// ledger of that name.
func runName(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) string {
	suffix := fmt.Sprintf("-%d-%s", l.Sequence, plan.Digest(l.DigestKey, ws.Name, string(ws.UID))[:5])
	// A pod's name is its Job's and six more characters, and it must fit in a host name, which a lock's holder shows.
	name := strings.ReplaceAll(ws.Name, ".", "-")
	return strings.TrimRight(name[:min(len(name), 57-len(suffix))], "-") + suffix
}

// settings digests the spec, but for the fields that can change with no need for a run.
func settings(ws *v1alpha1.TerraformWorkspace, key []byte) string {
	spec := ws.Spec
	spec.ApprovedPlan, spec.Suspend, spec.Outputs = "", false, v1alpha1.Outputs{}
	spec.Drift.Interval, spec.Runner.KeepWarm = metav1.Duration{}, metav1.Duration{}
	return digestOf(key, spec)
}

func digestOf[T any](key []byte, value T) string {
	data, _ := json.Marshal(value) // only plain data is digested
	return plan.Digest(key, string(data))
}

func microTime(t time.Time) *metav1.MicroTime { return new(metav1.NewMicroTime(t)) }

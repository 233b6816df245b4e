// Package policy makes every decision, as a function of the spec, the ledger, reported facts and the time. It does
// no I/O: it edits the ledger that it is given, and the caller saves that before it acts.
//
// Schedule says whether a run is due. Advance takes a runner's report and gives its next step: judge.go reads plans,
// gate.go says whether one may be applied, and responses.go answers inconsistencies. Supervise handles a pod that
// does not report. Status turns the ledger into conditions.
package policy

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/source"
)

// World is what is known of a workspace at one moment.
type World struct {
	Workspace *v1alpha1.TerraformWorkspace
	Ledger    *ledger.Ledger
	Now       time.Time
	// Since is when this manager took over. Checks that are overdue then are spread out.
	Since time.Time

	// Inputs and Revision are current, unless an Obstacle other than a dependency is in the way.
	Inputs   ledger.Inputs
	Revision source.Revision
	Obstacle *Obstacle
	// PodKey digests the pod of a run that may apply, and ReadOnlyPodKey that of one that may not.
	PodKey, ReadOnlyPodKey string
	// Preview is the oldest preview that waits.
	Preview *Preview
	// Unrecorded says that the last run's WorkspaceRun does not show its outcome yet.
	Unrecorded bool
}

// Preview is a request to plan another revision.
type Preview struct {
	Name     string
	Spec     v1alpha1.RunSpec
	Revision source.Revision
}

// Obstacle is why no run can start.
type Obstacle struct {
	ledger.Note

	Kind ObstacleKind
}

// Error makes an Obstacle the error of whatever meets it.
func (o *Obstacle) Error() string { return o.Message }

// Obstruct returns an Obstacle.
func Obstruct(kind ObstacleKind, reason, format string, args ...any) *Obstacle {
	return &Obstacle{Kind: kind, Note: ledger.Note{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// ObstacleKind says how an Obstacle shows.
type ObstacleKind int

// The kinds of Obstacle.
const (
	// Unknown lasts a moment, until a source has answered. It leaves the conditions as they are.
	Unknown ObstacleKind = iota
	// Dependency holds back changes, but not the checks of a workspace whose own inputs are settled.
	Dependency
	// Missing is an input that is watched or polled.
	Missing
	// Invalid needs a person.
	Invalid
)

// Schedule opens the run that is due, if there is one, or asks the open one to stop. It returns when to ask again,
// or zero if only an event can make a run due.
func Schedule(w World) time.Time {
	l, ws := w.Ledger, w.Workspace
	if l.Busy() {
		steer(w)
		return time.Time{}
	}
	if l.Warm != nil && (ws.Spec.Suspend || ws.Spec.Runner.KeepWarm.Duration == 0) {
		l.Warm = nil
	}
	if ws.Spec.Suspend || w.Unrecorded || w.Blocked() {
		return time.Time{}
	}
	if trigger := w.work(); trigger != "" {
		open(w, trigger)
		return time.Time{}
	}
	return w.wake()
}

// Blocked says whether the obstacle stops every run.
func (w World) Blocked() bool {
	return w.Obstacle != nil && (w.Obstacle.Kind != Dependency || w.Pending())
}

// Pending says whether a run that may apply is owed.
func (w World) Pending() bool {
	l, asked, handled := w.Ledger, requests(w.Workspace), w.Ledger.Handled // a copy, which fresh may mark
	return w.Inputs != l.Tried.Inputs || l.Followup || !l.Retry.At.IsZero() || w.approvalDue() || w.awaitsWindow() ||
		fresh(asked.Retry, &handled.Retry) || fresh(asked.Once, &handled.Once) || fresh(asked.Upgrade, &handled.Upgrade) ||
		!calm(l) && Settings(w.Workspace, l.DigestKey) != l.Tried.Settings
}

// work takes in new inputs and requests, and returns the trigger of the run that is due. The first match wins.
func (w World) work() v1alpha1.Trigger {
	l, asked := w.Ledger, requests(w.Workspace)
	changed := w.Inputs != l.Tried.Inputs
	if changed {
		forgetAttempts(l)
		l.Fallback, l.Scope, l.Allowed = false, nil, nil
		l.Findings = openFindings(l.Findings)
	}
	if fresh(asked.Upgrade, &l.Handled.Upgrade) && l.Sequence > 0 {
		l.Pins, l.Settled, changed = ledger.Pins{Engine: l.Pins.Engine}, ledger.Inputs{}, true
		forgetAttempts(l)
	}
	accepted := fresh(asked.Accept, &l.Handled.Accept) && acceptState(l)
	retry := fresh(asked.Retry, &l.Handled.Retry) || accepted
	retuned := Settings(w.Workspace, l.DigestKey) != l.Tried.Settings
	if retry || retuned && !calm(l) {
		forgetAttempts(l)
		retry = true
	}
	once := fresh(asked.Once, &l.Handled.Once)
	if once {
		l.Scope, _ = ParseScope(asked.Once) // Validate has passed
		l.Allowed = nil
	}
	requested := asked.Reconcile != "" && asked.Reconcile != l.Handled.Reconcile
	switch {
	case once:
		return v1alpha1.TriggerOnce
	case changed:
		return v1alpha1.TriggerChange
	case w.approvalDue():
		return v1alpha1.TriggerApproval
	case retry, w.unlockDue(), !l.Retry.At.IsZero() && (requested || !w.Now.Before(l.Retry.At)):
		return v1alpha1.TriggerRetry
	case l.Followup, w.awaitsWindow() && w.windowOpens().Equal(w.Now):
		return v1alpha1.TriggerChange
	case retuned, requested, !w.nextCheck().IsZero() && !w.Now.Before(w.nextCheck()):
		return v1alpha1.TriggerCheck
	case w.Preview != nil:
		return v1alpha1.TriggerPreview
	}
	return ""
}

// wake returns when time alone makes the next run due.
func (w World) wake() time.Time {
	if at := w.Ledger.Retry.At; !at.IsZero() {
		return at
	}
	at := w.nextCheck()
	if w.awaitsWindow() && (at.IsZero() || w.windowOpens().Before(at)) {
		return w.windowOpens()
	}
	return at
}

func (w World) approvalDue() bool {
	l := w.Ledger
	return l.Waiting != nil && l.Waiting.Summary.ID != l.Tried.Approval && approvalOf(w.Workspace, l.Waiting.Summary.ID) != nil
}

func (w World) unlockDue() bool {
	id, lock := requests(w.Workspace).Unlock, w.Ledger.Retry.Lock
	return lock != nil && id == lock.ID && id != w.Ledger.Handled.Unlock
}

func (w World) awaitsWindow() bool {
	return w.Ledger.Waiting != nil && w.Ledger.Waiting.Note.Reason == v1alpha1.ReasonWaitingForWindow
}

func (w World) windowOpens() time.Time { return nextOpening(w.Workspace.Spec.ApplyWindows, w.Now) }

// Bounds of the time between checks.
const (
	// failedCheckWait doubles with each failed check, until it reaches the interval.
	failedCheckWait = 30 * time.Second
	// overdueSpread is the most that checks are put off after a manager starts.
	overdueSpread = 15 * time.Minute
)

// nextCheck returns when the next routine check is due, or zero for never.
func (w World) nextCheck() time.Time {
	l, drift := w.Ledger, w.Workspace.Spec.Drift
	if !l.Retry.At.IsZero() || drift.Policy == v1alpha1.DriftDisabled && l.Pause == nil {
		return time.Time{}
	}
	share := fraction(w.Workspace.Namespace, w.Workspace.Name, strconv.FormatInt(l.Check.Last.UnixNano(), 10))
	wait := drift.Interval.Duration
	if l.Check.Failures > 0 {
		wait = min(wait, failedCheckWait<<min(l.Check.Failures-1, 16))
	}
	at := l.Check.Last.Add(time.Duration(float64(wait) * (0.9 + 0.2*share)))
	if at.Before(w.Since) {
		return w.Since.Add(time.Duration(float64(min(wait, overdueSpread)) * share))
	}
	return at
}

// fraction maps its arguments evenly to [0, 1).
func fraction(parts ...string) float64 {
	h := fnv.New32a()
	_, _ = h.Write([]byte(strings.Join(parts, "/")))
	return float64(h.Sum32()*2654435761) / (1 << 32)
}

// steer asks the open run to stop if it was cancelled, or if its result could no longer be used.
func steer(w World) {
	run, ws := w.Ledger.Run, w.Workspace
	if run.Reason != v1alpha1.ReasonRunnerUnreachable {
		run.EarlierRetry = requests(ws).Retry
	}
	switch {
	case run.Spec.Workspace != ws.Name:
	case strings.TrimSpace(ws.Annotations[v1alpha1.CancelAnnotation]) == run.Name:
		run.Stop = v1alpha1.OutcomeCancelled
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

// outdated says whether the workspace no longer wants the open run to start an apply.
func outdated(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) bool {
	run := l.Run
	return Settings(ws, l.DigestKey) != run.Settings || ws.Spec.Suspend && run.Applies == 0 ||
		ws.DeletionTimestamp != nil && run.Applies == 0 && (!run.Destroy || !Destroys(ws))
}

// open starts a run.
func open(w World, trigger v1alpha1.Trigger) {
	l, ws := w.Ledger, w.Workspace
	l.Sequence++
	run := &ledger.Run{
		Name:     RunName(ws, l),
		Spec:     v1alpha1.RunSpec{Workspace: ws.Name, StateName: ws.StateName(), Trigger: trigger, Scope: l.Scope},
		Inputs:   w.Inputs,
		Settings: Settings(ws, l.DigestKey),
		Source:   w.Revision,
		Destroy:  ws.Spec.Mode == v1alpha1.ModeDestroy || ws.DeletionTimestamp != nil,
		PodKey:   w.PodKey,

		EarlierRetry: requests(ws).Retry,
	}
	if trigger == v1alpha1.TriggerPreview {
		run.Name, run.Spec, run.Source = w.Preview.Name, w.Preview.Spec, w.Preview.Revision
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
	if run.ReadOnly() {
		run.PodKey = w.ReadOnlyPodKey
	}
	run.RunStatus = v1alpha1.RunStatus{
		Phase: v1alpha1.ReasonQueued, Sequence: l.Sequence, Revision: run.Source.Name, JobName: run.Name, StartTime: microTime(w.Now),
	}
	if warm := l.Warm; warm != nil && warm.PodKey == run.PodKey && w.Now.Before(warm.Until) {
		run.JobName, run.Pod, run.PodName, run.Launched = warm.Job, &warm.Pod, warm.Pod.Name, w.Now
	}
	l.Run, l.Warm = run, nil
}

// RunName names the ledger's newest run and its Job. The suffix tells it from a run of an earlier workspace or
// ledger of that name.
func RunName(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) string {
	suffix := fmt.Sprintf("-%d-%s", l.Sequence, plan.Digest(l.DigestKey, ws.Name, string(ws.UID))[:5])
	// A pod's name is its Job's and six more characters, and it must fit in a host name, which a lock's holder shows.
	name := strings.ReplaceAll(ws.Name, ".", "-")
	return strings.TrimRight(name[:min(len(name), 57-len(suffix))], "-") + suffix
}

// Settings digests the spec, but for the fields that can change with no need for a run.
func Settings(ws *v1alpha1.TerraformWorkspace, key []byte) string {
	spec := ws.Spec
	spec.ApprovedPlan, spec.Suspend, spec.Outputs = "", false, v1alpha1.Outputs{}
	spec.Drift.Interval, spec.Runner.KeepWarm = metav1.Duration{}, metav1.Duration{}
	return digestOf(key, spec)
}

func digestOf[T any](key []byte, value T) string {
	data, _ := json.Marshal(value) // only plain data is digested
	return plan.Digest(key, string(data))
}

// calm says whether the last run left nothing undone.
func calm(l *ledger.Ledger) bool {
	return l.Waiting == nil && l.Pause == nil && l.Retry.Reason == ""
}

// forgetAttempts resets what bounds automatic retries. Holds stay.
func forgetAttempts(l *ledger.Ledger) {
	l.Pause, l.Retry, l.Corrections = nil, ledger.Retry{}, nil
}

func requests(ws *v1alpha1.TerraformWorkspace) ledger.Requests {
	a := ws.Annotations
	return ledger.Requests{
		Reconcile: a[v1alpha1.ReconcileAnnotation], Retry: a[v1alpha1.RetryAnnotation], Once: a[v1alpha1.OnceAnnotation],
		Unlock: strings.TrimSpace(a[v1alpha1.UnlockAnnotation]), Accept: a[v1alpha1.AcceptStateAnnotation], Upgrade: a[v1alpha1.UpgradeAnnotation],
	}
}

// fresh says whether a request has a new value, and marks it as handled.
func fresh(value string, handled *string) bool {
	if value == "" || value == *handled {
		return false
	}
	*handled = value
	return true
}

func microTime(t time.Time) *metav1.MicroTime { return new(metav1.NewMicroTime(t)) }

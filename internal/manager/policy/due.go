// Package policy makes every decision, as a function of the spec, the ledger, reported facts and the time. It does
// no I/O: it edits the ledger that it is given, and the caller saves that before it acts.
//
// Schedule says whether a run is due. Advance takes a runner's report and gives its next step: judge.go reads plans,
// gate.go says whether one may be applied, and responses.go answers inconsistencies. Supervise handles a pod that
// does not report. Status turns the ledger into conditions.
package policy

import (
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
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
	if ws.Spec.Suspend || w.Unrecorded || w.Obstacle != nil {
		return time.Time{}
	}
	if trigger := w.work(); trigger != "" {
		open(w, trigger)
		return time.Time{}
	}
	return w.wake()
}

// Pending says whether a run that may apply is owed.
func (w World) Pending() bool {
	l, asked, handled := w.Ledger, requests(w.Workspace), w.Ledger.Handled // a copy, which fresh may mark
	return w.Inputs != l.Tried.Inputs || l.Followup || !l.Retry.At.IsZero() || w.approvalDue() || w.awaitsWindow() ||
		fresh(asked.Retry, &handled.Retry) || fresh(asked.Once, &handled.Once) || fresh(asked.Upgrade, &handled.Upgrade) ||
		!calm(l) && settings(w.Workspace, l.DigestKey) != l.Tried.Settings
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
	retuned := settings(w.Workspace, l.DigestKey) != l.Tried.Settings
	if retry || retuned && !calm(l) {
		forgetAttempts(l)
		retry = true
	}
	once := fresh(asked.Once, &l.Handled.Once)
	if once {
		l.Scope, _ = parseScope(asked.Once) // Validate has passed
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

// awaitsWindow says whether a plan needs nothing but its window. After a failure, the next try has a time of its own.
func (w World) awaitsWindow() bool {
	l := w.Ledger
	failed := !l.Retry.At.IsZero() || l.Pause != nil && l.Pause.Reason == string(diagnose.StateNotSaved)
	return !failed && l.Waiting != nil && l.Waiting.Note.Reason == v1alpha1.ReasonWaitingForWindow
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

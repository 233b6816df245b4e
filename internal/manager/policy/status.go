package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// standing is a row of the table of conditions.
type standing struct {
	ready metav1.ConditionStatus
	// also is the condition that is True beside Ready, with the same reason.
	also string
}

var (
	working = standing{metav1.ConditionUnknown, v1alpha1.ConditionReconciling}
	waiting = standing{metav1.ConditionFalse, v1alpha1.ConditionReconciling}
	settled = standing{ready: metav1.ConditionTrue}
	held    = standing{ready: metav1.ConditionFalse}
	stalled = standing{metav1.ConditionFalse, v1alpha1.ConditionStalled}
)

// Status returns the workspace's status. It is the same as long as nothing happens.
func Status(w World) v1alpha1.WorkspaceStatus {
	ws, l := w.Workspace, w.Ledger
	if o := w.Obstacle; o != nil && o.Kind == Unanswered && !l.Busy() && ws.Status.ObservedGeneration == ws.Generation {
		return ws.Status
	}
	status := v1alpha1.WorkspaceStatus{
		ObservedGeneration: ws.Generation, Conditions: slices.Clone(ws.Status.Conditions),
		Findings: l.Findings, LastAppliedRevision: l.Revision, LastRun: l.LastRun, Retries: l.Retry.Count,
		LastHandledReconcileAt: l.Handled.Reconcile, LastGoodCheckTime: secondTime(l.Check.Good),
	}
	row, note := w.standing()
	if o := w.Obstacle; !l.Busy() && (ws.Spec.Suspend || w.Obstacle != nil && o.Kind != Unanswered) {
		status.LastHandledReconcileAt = cmp.Or(requests(ws).Reconcile, l.Handled.Reconcile)
	}
	if l.Waiting != nil && row != working && (l.Waiting.Inputs == w.Inputs || w.Inputs == ledger.Inputs{}) {
		status.Plan = &l.Waiting.Summary
	}
	for _, spot := range l.Drift[:min(len(l.Drift), maxListed)] {
		status.Drift = append(status.Drift, v1alpha1.DriftedResource{Address: spot.Address, Paths: spot.Paths[:min(len(spot.Paths), maxPaths)]})
	}
	if l.Pins.Version != "" {
		status.Engine = l.Pins.Engine + " " + l.Pins.Version
	}
	if s := l.State; row == working && l.Busy() {
		status.State = ws.Status.State // else each version that an apply mirrors would cost a write
	} else if s.Backend.Type != "" {
		status.State = &v1alpha1.StateSummary{Backend: s.Backend.Type, Serial: s.Serial, Resources: s.Resources}
	}
	if lock := l.Retry.Lock; lock != nil {
		status.Lock = &v1alpha1.Lock{ID: lock.ID, Holder: lock.Who, Since: secondTime(lock.Created)}
	}

	set := func(kind string, value metav1.ConditionStatus, note ledger.Note) {
		if value == "" {
			meta.RemoveStatusCondition(&status.Conditions, kind)
			return
		}
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: note.Reason, Message: clip(note.Message, maxMessage),
			ObservedGeneration: ws.Generation, LastTransitionTime: *secondTime(w.Now),
		})
	}
	set(v1alpha1.ConditionReady, row.ready, note)
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if kind == row.also {
			set(kind, metav1.ConditionTrue, note)
		} else {
			set(kind, "", note)
		}
	}
	value, note := drifted(l)
	set(v1alpha1.ConditionDrifted, value, note)
	value, note = inconsistent(l)
	set(v1alpha1.ConditionInconsistent, value, note)
	return status
}

// standing picks the workspace's row. The first case that fits wins.
func (w World) standing() (standing, ledger.Note) {
	ws, l, o := w.Workspace, w.Ledger, w.Obstacle
	queued := ledger.Note{Reason: v1alpha1.ReasonQueued, Message: "A run is about to start."}
	switch {
	case o != nil && o.Kind == Invalid:
		return stalled, o.Note
	case l.Busy() && !l.Run.ReadOnly():
		return running(l.Run)
	case o != nil && o.Kind == Unanswered && l.Busy():
	case o != nil && o.Kind == Unanswered:
		return working, ledger.Note{Reason: v1alpha1.ReasonQueued, Message: o.Message}
	case ws.Spec.Suspend && (o != nil && o.Kind == Missing || w.Pending()):
		return held, ledger.Note{Reason: v1alpha1.ReasonSuspended, Message: "Work is pending. To go on, run: kubectl driftsafe resume " + ws.Name}
	case w.Obstacle != nil:
		return waiting, o.Note
	case !l.Retry.At.IsZero() && w.Inputs == l.Tried.Inputs:
		return waiting, l.Retry.Note
	case w.Inputs != l.Tried.Inputs, l.Followup, w.approvalDue():
		return working, queued
	}
	return resting(ws, l)
}

func running(run *ledger.Run) (standing, ledger.Note) {
	note := ledger.Note{Reason: run.Reason, Message: run.Message}
	switch run.Reason {
	case "":
		return working, ledger.Note{Reason: run.Phase, Message: fmt.Sprintf("Run %s%s.", run.Name, at(run.Revision))}
	case string(diagnose.StateNotSaved):
		return stalled, note
	}
	return waiting, note
}

// resting is the standing of a workspace for which no run is due.
func resting(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) (standing, ledger.Note) {
	var approve string
	if plan := l.Waiting; plan != nil && plan.Summary.ID != "" && plan.Note.Reason != v1alpha1.ReasonWaitingForWindow {
		approve = " " + plan.Summary.HowToApprove(ws.Name) + approvalRemark(ws, l)
	}
	switch plan := l.Waiting; {
	case l.Pause != nil && (plan == nil || l.Scope == nil || plan.Note == l.Pause.Note):
		return stalled, ledger.Note{Reason: l.Pause.Reason, Message: clip(l.Pause.Message, maxMessage/2) + approve}
	case plan != nil:
		note := ledger.Note{Reason: plan.Note.Reason, Message: clip(plan.Note.Message, maxMessage/2) + approve}
		switch note.Reason {
		case v1alpha1.ReasonDriftDetected:
			return settled, note
		case v1alpha1.ReasonWaitingForWindow:
			return waiting, note
		}
		return held, note
	}
	note := ledger.Note{Reason: v1alpha1.ReasonInSync, Message: fmt.Sprintf("In sync%s.", at(l.Revision))}
	if ws.Spec.Mode == v1alpha1.ModeDestroy {
		note.Message = "Everything is destroyed."
	}
	if l.Fallback {
		note.Message += " It fell back to nondeterminism.fallbackVars."
	}
	return settled, note
}

func at(revision string) string {
	if revision == "" {
		return ""
	}
	return " at " + revision
}

func drifted(l *ledger.Ledger) (metav1.ConditionStatus, ledger.Note) {
	var failure string
	if f := l.Check.Failure; f.Reason != "" {
		failure = fmt.Sprintf("The last check failed (%s): %s", f.Reason, f.Message)
	} else if l.Busy() && l.Run.Spec.Trigger == v1alpha1.TriggerCheck && l.Run.Reason != "" {
		failure = fmt.Sprintf("The check cannot start (%s): %s", l.Run.Reason, l.Run.Message)
	}
	switch {
	case len(l.Drift) > 0 && failure != "":
		return metav1.ConditionTrue, ledger.Note{Reason: v1alpha1.ReasonCheckFailed, Message: describeSpots(l.Drift) + ". " + failure}
	case len(l.Drift) > 0:
		return metav1.ConditionTrue, ledger.Note{Reason: v1alpha1.ReasonDriftDetected, Message: describeSpots(l.Drift)}
	case failure != "":
		return metav1.ConditionUnknown, ledger.Note{Reason: v1alpha1.ReasonCheckFailed, Message: failure}
	case l.Settled == ledger.Inputs{}:
		return "", ledger.Note{}
	}
	return metav1.ConditionFalse, ledger.Note{Reason: v1alpha1.ReasonInSync, Message: "No drift was found."}
}

func inconsistent(l *ledger.Ledger) (metav1.ConditionStatus, ledger.Note) {
	if open := openFindings(l.Findings); len(open) > 0 {
		return metav1.ConditionTrue, findingsNote(open)
	}
	if len(l.Findings) == 0 {
		return "", ledger.Note{}
	}
	var healed []string
	for _, f := range l.Findings {
		healed = append(healed, f.Class+at(f.Address+f.Path))
	}
	note := ledger.Note{Reason: v1alpha1.ReasonRecovered, Message: "Recovered from " + list(healed) + "."}
	if l.Fallback {
		note.Message += " It fell back to nondeterminism.fallbackVars."
	}
	return metav1.ConditionFalse, note
}

// secondTime returns t as the API server stores it, or nil for zero.
func secondTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}

// Dependable says whether the workspace is Ready for its current inputs, and means to stay.
func Dependable(w World) bool {
	row, _ := w.standing()
	return row == settled && w.Workspace.DeletionTimestamp == nil && w.Workspace.Spec.Mode != v1alpha1.ModeDestroy
}

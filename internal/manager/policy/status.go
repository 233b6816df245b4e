package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Status returns the workspace's status. Call it after TakeEvents. It stays the same as long as nothing happens.
func Status(s Snapshot) v1alpha1.WorkspaceStatus {
	ws, l, obstacle := s.Workspace, s.Ledger, s.obstacle()
	unanswered := obstacle != nil && obstacle.Kind == Unanswered
	if unanswered && ruleOf(l.Phase).shows != showWorking && ws.Status.ObservedGeneration == ws.Generation {
		return ws.Status // until the source answers, nobody knows whether the phase is still true
	}
	status := v1alpha1.WorkspaceStatus{
		ObservedGeneration: ws.Generation, Conditions: slices.Clone(ws.Status.Conditions),
		Phase: string(l.Phase.Name()), Approval: apiApproval(l.Phase.Unfinished().Approval),
		Findings: apiFindings(l.Findings), LastAppliedRevision: l.SyncedRevision, LastRun: l.LastRun, Retries: l.Retries.Failures,
		LastHandledReconcileAt: l.Handled.Reconcile, LastGoodCheckTime: secondTime(l.Check.LastGood), Engine: engineOf(l.Pins),
	}
	if !l.RunOpen() && (ws.Spec.Suspend || obstacle != nil && !unanswered) {
		// No run can answer the request, so whoever waits for it is told now.
		status.LastHandledReconcileAt = cmp.Or(requestsOf(ws).Reconcile, l.Handled.Reconcile)
	}
	if shown := l.UnappliedPlan(); shown != nil {
		status.Plan = new(v1alpha1.PlanSummary(shown.PlanSummary))
	}
	for _, drift := range l.Drift[:min(len(l.Drift), maxListed)] {
		status.Drift = append(status.Drift, v1alpha1.DriftedResource{Address: drift.Address, Paths: drift.Paths[:min(len(drift.Paths), maxPaths)]})
	}
	shows, note := s.readiness()
	if state := l.State; shows == showWorking && l.Leased() {
		status.State = ws.Status.State // otherwise each version that an apply uploads would cost a write
	} else if state.Backend.Type != "" {
		status.State = &v1alpha1.StateSummary{Backend: state.Backend.Type, Serial: state.Serial, Resources: state.Resources}
	}
	if waiting, isWaiting := l.Phase.(ledger.AwaitingLock); isWaiting && waiting.Lock != nil {
		status.Lock = &v1alpha1.Lock{ID: waiting.Lock.ID, Holder: waiting.Lock.Who, Since: secondTime(waiting.Lock.Created)}
	} else if shows == showWorking && l.Retries.LockWaits > 0 && (!l.Leased() || l.Run.Applies == 0) {
		status.Lock = ws.Status.Lock // a person can still ask to release it while the next run looks whether it is gone
	}
	s.setConditions(&status.Conditions, shows, note)
	return status
}

func (s Snapshot) setConditions(list *[]metav1.Condition, shows conditions, note ledger.Note) {
	setOrRemove := func(kind string, value metav1.ConditionStatus, note ledger.Note) {
		if value == "" {
			meta.RemoveStatusCondition(list, kind)
			return
		}
		meta.SetStatusCondition(list, metav1.Condition{
			Type: kind, Status: value, Reason: note.Reason, Message: clip(note.Message, maxMessage),
			ObservedGeneration: s.Workspace.Generation, LastTransitionTime: *secondTime(s.Now),
		})
	}
	setOrRemove(v1alpha1.ConditionReady, shows.ready, note)
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if kind == shows.also {
			setOrRemove(kind, metav1.ConditionTrue, note)
		} else {
			setOrRemove(kind, "", note)
		}
	}
	value, note := driftedCondition(s.Ledger)
	setOrRemove(v1alpha1.ConditionDrifted, value, note)
	value, note = inconsistentCondition(s.Ledger)
	setOrRemove(v1alpha1.ConditionInconsistent, value, note)
}

// readiness says how the workspace shows: as its phase does, unless something keeps that phase from going on.
func (s Snapshot) readiness() (conditions, ledger.Note) {
	ws, l, obstacle, rule := s.Workspace, s.Ledger, s.obstacle(), ruleOf(s.Ledger.Phase)
	switch {
	case obstacle != nil && obstacle.Kind == Invalid:
		return showStalled, obstacle.Note
	case l.Leased() && l.Run.HasProblem(ledger.ProblemStateNotSaved):
		return showStalled, l.Run.Problem.Note
	case l.Leased() && l.Run.Problem != nil:
		return showWaiting, l.Run.Problem.Note
	case l.Leased():
	case obstacle != nil && obstacle.Kind == Unanswered:
		return showWorking, ledger.Note{Reason: v1alpha1.ReasonQueued, Message: obstacle.Message}
	case ws.Spec.Suspend && (obstacle != nil || rule.runFollows):
		return showNeedsPerson, ledger.Note{Reason: v1alpha1.ReasonSuspended, Message: "Work is pending. To go on, run: kubectl driftsafe resume " + ws.Name}
	case obstacle != nil:
		return showWaiting, obstacle.Note
	}
	return rule.shows, phaseNote(ws, l)
}

// phaseNote returns the reason and the message of the phase.
func phaseNote(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) ledger.Note {
	switch phase := l.Phase.(type) {
	case ledger.RunOwed:
		return ledger.Note{Reason: v1alpha1.ReasonQueued, Message: "A run is about to start."}
	case ledger.Running:
		return ledger.Note{Reason: runPhase(l.Run), Message: fmt.Sprintf("Run %s%s.", l.Run.Name, at(l.Run.Source.Name))}
	case ledger.BackingOff:
		return phase.Note
	case ledger.AwaitingLock:
		return phase.Note
	case ledger.AwaitingWindow:
		return phase.Plan.Note
	case ledger.AwaitingApproval:
		return withHowToApprove(phase.Plan.Note, ws, l)
	case ledger.DriftReported:
		return withHowToApprove(phase.Plan.Note, ws, l)
	case ledger.Paused:
		return withHowToApprove(phase.Pause.Note, ws, l)
	}
	note := ledger.Note{Reason: v1alpha1.ReasonInSync, Message: fmt.Sprintf("In sync%s.", at(l.SyncedRevision))}
	if ws.Spec.Mode == v1alpha1.ModeDestroy {
		note.Message = "Everything is destroyed."
	}
	note.Message += fallbackRemark(l)
	return note
}

func withHowToApprove(note ledger.Note, ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) ledger.Note {
	note.Message = clip(note.Message, maxMessage/2)
	if waiting := l.WaitingPlan(); waiting != nil && waiting.ID != "" {
		note.Message += " " + v1alpha1.PlanSummary(waiting.PlanSummary).HowToApprove(ws.Name) + approvalRemark(ws, l, waiting.ID)
	}
	return note
}

func fallbackRemark(l *ledger.Ledger) string {
	if l.UsesFallback {
		return " It fell back to nondeterminism.fallbackVars."
	}
	return ""
}

// at returns " at place", or "" for no place.
func at(place string) string {
	if place == "" {
		return ""
	}
	return " at " + place
}

// driftedCondition returns an empty status if the workspace has no such condition.
func driftedCondition(l *ledger.Ledger) (metav1.ConditionStatus, ledger.Note) {
	var failure string
	if l.Check.Failure != (ledger.Note{}) {
		failure = fmt.Sprintf("The last check failed (%s): %s", l.Check.Failure.Reason, l.Check.Failure.Message)
	} else if l.RunOpen() && l.Run.Background() && l.Run.Problem != nil {
		failure = fmt.Sprintf("The check cannot start (%s): %s", l.Run.Problem.Note.Reason, l.Run.Problem.Note.Message)
	}
	switch {
	case len(l.Drift) > 0 && failure != "":
		return metav1.ConditionTrue, ledger.Note{Reason: v1alpha1.ReasonCheckFailed, Message: describeDrift(l.Drift) + ". " + failure}
	case len(l.Drift) > 0:
		return metav1.ConditionTrue, ledger.Note{Reason: v1alpha1.ReasonDriftDetected, Message: describeDrift(l.Drift)}
	case failure != "":
		return metav1.ConditionUnknown, ledger.Note{Reason: v1alpha1.ReasonCheckFailed, Message: failure}
	case l.Synced == ledger.Inputs{}:
		return "", ledger.Note{}
	}
	return metav1.ConditionFalse, ledger.Note{Reason: v1alpha1.ReasonInSync, Message: "No drift was found."}
}

// inconsistentCondition returns an empty status if the workspace has no such condition.
func inconsistentCondition(l *ledger.Ledger) (metav1.ConditionStatus, ledger.Note) {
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
	return metav1.ConditionFalse, ledger.Note{Reason: v1alpha1.ReasonRecovered, Message: "Recovered from " + list(healed) + "." + fallbackRemark(l)}
}

// secondTime returns t as the API server stores it, or nil for zero.
func secondTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}

// ReadyForDependants says whether the workspace is Ready for its current inputs, and means to keep its objects. Call it
// after TakeEvents.
func ReadyForDependants(s Snapshot) bool {
	shows, _ := s.readiness()
	return shows == showReady && !PlansToDestroy(s.Workspace)
}

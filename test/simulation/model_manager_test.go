package simulation

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
)

func (m *model) checkOpenedRun(run *ledger.Run) {
	w := m.w
	skipsDependency := w.dependencyNotReady && run.Trigger != ledger.TriggerCheck
	switch {
	case w.ws.Spec.Suspend || w.inputMissing:
		w.failf("a run is opened although the workspace is suspended, or an input is missing")
	case skipsDependency && run.Scope == nil:
		w.failf("a run is opened although a dependency is not Ready")
	}
	m.earlierRun, m.run = m.run, runAccount{name: run.Name, intent: w.inputs().intent, skipsDependency: skipsDependency}
	if m.earlierRun.intent != m.run.intent {
		m.earlierRun = runAccount{}
	}
}

// checkEndOfApproval checks that no approval just disappears: a transition says that it has ended.
func (m *model) checkEndOfApproval(transitions []ledger.Transition) {
	before := m.storedApproval
	m.storedApproval = ""
	if approval := m.w.ledger.Phase.Unfinished().Approval; approval != nil {
		m.storedApproval = approval.PlanID
	}
	endsIt := func(t ledger.Transition) bool { return t.EndedApproval == before }
	if before != "" && before != m.storedApproval && !slices.ContainsFunc(transitions, endsIt) {
		m.w.failf("promise 1: the approval of %s is gone, and is not recorded as used", before)
	}
}

// countRetries checks promise 3 whenever a run that may write has ended.
func (m *model) countRetries(t ledger.Transition) {
	switch {
	case t.From != ledger.PhaseRunning && t.Event != "NeedsApproval" && t.Event != "DriftFound":
		return
	case t.To == ledger.PhaseAwaitingApproval, t.To == ledger.PhaseDriftReported, t.To == ledger.PhaseSettled, t.Event == "OnceEnded":
		m.resetCounts()
		return
	case t.To == ledger.PhaseBackingOff:
		m.backoffs++
	case t.To != ledger.PhasePaused:
		return
	}
	if m.run.applies > 0 && m.w.ledger.Run.Result.Outcome == ledger.OutcomeFailed {
		m.failedApplies++
	}
	allowed := 1 + policy.MaxRetries
	if m.wantsCredentials {
		allowed += policy.MaxRetries
	}
	if m.backoffs > policy.MaxRetries || m.failedApplies > allowed {
		m.w.failf("promise 3: %d retries and %d failed applies, with no success and no person in between", m.backoffs, m.failedApplies)
	}
}

// checkRotation compares what TakeEvents just did with what it would have done without the new credentials.
func (m *model) checkRotation(s policy.Snapshot) {
	if s.Credentials == "" || s.Credentials == m.seen.credentials {
		return
	}
	if !s.Ledger.RunOpen() {
		m.seen.credentials = s.Credentials
	}
	rotated, unrotated := s.Ledger, m.w.read()
	s.Ledger, s.Credentials = unrotated, unrotated.Seen.Credentials
	policy.TakeEvents(s)
	got, want := rotated.Phase.Unfinished(), unrotated.Phase.Unfinished()
	switch {
	case !reflect.DeepEqual(got.Approval, want.Approval):
		m.w.failf("promise 1: new credentials changed the approval")
	case rotated.Retries.Failures != unrotated.Retries.Failures || !reflect.DeepEqual(rotated.Corrections, unrotated.Corrections):
		m.w.failf("promise 3: new credentials reset a count")
	case rotated.RunOpen() && rotated.Run.Stop != unrotated.Run.Stop:
		m.w.failf("new credentials superseded a run")
	case !m.lackedCredentials && !reflect.DeepEqual(rotated.Phase, unrotated.Phase):
		m.w.failf("new credentials moved the workspace from %s to %s, although no run lacked them", unrotated.Phase.Name(), rotated.Phase.Name())
	}
}

// checkStatus checks what the status shows, and lets people read it.
func (m *model) checkStatus(s policy.Snapshot, changed bool) {
	w, status := m.w, m.w.ws.Status
	if changed {
		text, err := json.Marshal(status)
		w.must(err)
		if strings.Contains(string(text), secret) {
			w.failf("promise 6: the status has a value: %s", text)
		}
	}
	if s.Obstacle != nil && s.Obstacle.Kind == policy.Unanswered {
		return // the status is still the earlier one
	}
	if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
		if m.planned != w.inputs() {
			w.failf("promise 9: the workspace is Ready for inputs that were not planned")
		}
		if w.readyReason() == v1alpha1.ReasonInSync && m.inSync != w.inputs() {
			w.failf("promise 9: the workspace is InSync for inputs that were neither clean nor applied")
		}
	}
	if status.Approval != nil && m.endedIDs[status.Approval.Plan] {
		w.failf("promise 1: the approval of %s is valid, although it had ended", status.Approval.Plan)
	}
	if status.Plan == nil || status.Plan.ID == "" {
		return
	}
	if m.offer == nil || m.offer.id != status.Plan.ID {
		w.failf("promise 9: the status shows %s, which does not wait", status.Plan.ID)
	}
	if !slices.Contains(w.readIDs, status.Plan.ID) {
		w.logf("status: %s waits as %s", status.Plan.ID, w.readyReason())
		w.readIDs = append(w.readIDs, status.Plan.ID)
	}
}

// checkDeletion checks the decision to let a workspace go.
func (m *model) checkDeletion(decision policy.Deletion) {
	w, spec := m.w, m.w.ws.Spec
	tracksSomething := false
	for _, o := range w.cloud.state.objects {
		tracksSomething = tracksSomething || !o.gone
	}
	mustDestroy := spec.DeletionPolicy == v1alpha1.DeletionDestroy && spec.Mode != v1alpha1.ModeObserve && w.ws.Annotations[v1alpha1.ReleaseAnnotation] == ""
	switch {
	case slices.ContainsFunc(w.runners, (*runner).writing):
		w.failf("promise 4: the workspace goes while a runner writes")
	case decision == policy.RemoveState && (tracksSomething || len(m.untracked) > 0):
		w.failf("promise 5: the ledger is removed, although objects exist")
	case mustDestroy && tracksSomething && !m.inherited && m.seen.uid == string(w.ws.UID):
		w.failf("the workspace goes, although its objects were to be destroyed and still exist")
	}
}

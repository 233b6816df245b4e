package policy

import (
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// script plays runs, one report at a time, for a workspace that needs no approval.
type script struct {
	*testing.T

	ws  *v1alpha1.TerraformWorkspace
	l   *ledger.Ledger
	now time.Time
}

func newScript(t *testing.T) *script {
	s := &script{T: t, ws: workspace(), l: ledger.New(), now: instant(t, "2027-01-02T00:00:00Z")}
	s.ws.Spec.RequireApproval = v1alpha1.ApprovalNever
	return s
}

func (s *script) schedule(ws *v1alpha1.TerraformWorkspace) time.Time {
	return Schedule(World{Workspace: ws, Ledger: s.l, Now: s.now, Inputs: ledger.Inputs{Digest: "same"}, PodKey: "writes", ReadOnlyPodKey: "reads"})
}

// begin lets two hours pass, and starts the run that is due.
func (s *script) begin() {
	s.Helper()
	s.now = s.now.Add(2 * time.Hour)
	if s.schedule(s.ws); !s.l.Busy() {
		s.Fatal("no run is due")
	}
	s.l.Run.Pod = &ledger.Pod{Name: "pod"}
	Begin(s.ws, s.l, true, s.now)
}

func (s *script) report(report protocol.Report, edits ...func(*Facts)) {
	report.State = &protocol.StateInfo{}
	report.Setup = &protocol.Setup{Backend: protocol.Backend{Type: protocol.Managed}}
	facts := factsFor(s, s.l, &report, s.now)
	for _, edit := range edits {
		edit(&facts)
	}
	Advance(s.ws, s.l, facts)
}

func planned(action plan.Action) protocol.Report {
	return protocol.Report{Plan: &plan.Plan{Described: true, Changes: []plan.Change{{Address: "fake.a", Action: action}}}}
}

func found(class diagnose.Class) protocol.Report {
	return protocol.Report{Findings: []protocol.Finding{{Finding: diagnose.Finding{Class: class, Address: "fake.a"}}}}
}

func (s *script) wantResting(reason string) {
	s.Helper()
	if _, note := resting(s.ws, s.l); note.Reason != reason || s.l.Followup || s.l.Busy() {
		s.Errorf("the workspace is %s, with followup %t; want it to rest as %s", note.Reason, s.l.Followup, reason)
	}
}

func TestAPassingPauseDoesNotLiftACancel(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.l.Run.Stop = v1alpha1.OutcomeCancelled
	s.report(planned(plan.Create))
	s.begin()
	s.report(found(diagnose.InvalidPlan))
	s.wantResting(string(diagnose.InvalidPlan))
	s.begin()
	s.report(planned(plan.Create))
	s.wantResting(v1alpha1.ReasonCancelled)
}

func TestARecoveryStaysBoundedAcrossAPause(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.report(planned(plan.Update))
	s.report(found(diagnose.PlanChanged))
	s.report(protocol.Report{Failure: &protocol.Failure{Kind: protocol.FailedEngine}})
	s.wantResting(v1alpha1.ReasonPlanFailed)
	s.begin()
	s.report(planned(plan.Replace))
	s.wantResting(v1alpha1.ReasonAwaitingApproval)
}

func TestALostJournalHoldsEveryCreate(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.report(planned(plan.Create))
	Supervise(s.l, Sighting{State: PodEnded}, Limits{}, s.now)
	s.begin()
	s.report(planned(plan.Create), func(f *Facts) { f.Journal, f.Allowed = nil, nil })
	s.wantResting(string(diagnose.Interrupted))
}

func TestAClosedWindowDoesNotResetTheRetries(t *testing.T) {
	s := newScript(t)
	s.ws.Spec.ApplyWindows = []v1alpha1.Window{{Start: "01:00", End: "03:00", TimeZone: "UTC"}}
	s.begin()
	s.report(planned(plan.Create))
	s.report(protocol.Report{Failure: &protocol.Failure{Kind: protocol.FailedEngine, Retryable: true}})
	s.begin()
	s.report(planned(plan.Create))
	if s.wantResting(v1alpha1.ReasonWaitingForWindow); s.l.Retry.Count != 1 {
		t.Errorf("%d retries are counted, want 1", s.l.Retry.Count)
	}
}

package policy

import (
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

func TestAPassingPauseDoesNotLiftACancel(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.annotate(v1alpha1.CancelAnnotation, s.l.LastRun)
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

func TestObserveNeverWrites(t *testing.T) {
	for name, report := range map[string]protocol.Report{
		"an untaint": {Plan: &plan.Plan{Described: true, Changes: []plan.Change{{Address: "fake.a", Action: plan.Replace, Tainted: true}}}},
		"an unlock":  failed(protocol.Failure{Kind: protocol.FailedLocked, Lock: &diagnose.Lock{ID: "1", Who: "runner@pod"}}),
	} {
		s := newScript(t)
		s.ws.Spec.Mode, s.l.Rescued = v1alpha1.ModeObserve, &ledger.Version{}
		s.l.Holds = []ledger.Hold{{Address: "fake.a", Kind: ledger.HoldTaint, Untaint: true}}
		s.begin()
		if run := s.l.Run; !run.Options.NoLock || s.l.PushesRescued(run) {
			t.Errorf("the run takes the lock, or pushes a rescued state")
		}
		s.report(report)
		if kind := s.l.Run.Step.Kind; kind != ledger.StepExit {
			t.Errorf("with cause for %s, the run goes on to %s", name, kind)
		}
	}
}

func TestALostJournalHoldsEveryCreate(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.report(planned(plan.Create))
	Supervise(s.l, PodObservation{Status: PodEnded}, Limits{}, s.now)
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
	if s.wantResting(v1alpha1.ReasonWaitingForWindow); s.l.Retries.Failures != 1 {
		t.Errorf("%d retries are counted, want 1", s.l.Retries.Failures)
	}
}

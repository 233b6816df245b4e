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

func TestAnOpenWindowDoesNotHurryTheNextTry(t *testing.T) {
	for name, fail := range map[string]func(*script){
		"a failure": func(s *script) {
			s.report(protocol.Report{Failure: &protocol.Failure{Kind: protocol.FailedEngine, Retryable: true}})
		},
		"a lock": func(s *script) { s.report(protocol.Report{Failure: &protocol.Failure{Kind: protocol.FailedLocked}}) },
		"a quota": func(s *script) {
			Unwritable(s.ws, s.l, Facts{Report: new(planned(plan.Create)), Now: s.now}, "exceeded quota")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			s.ws.Spec.ApplyWindows = []v1alpha1.Window{{Start: "03:00", End: "09:00", TimeZone: "UTC"}}
			s.begin()
			s.report(planned(plan.Create))
			s.wantResting(v1alpha1.ReasonWaitingForWindow)
			s.begin()
			fail(s)
			if wake := s.schedule(s.ws); s.l.Busy() || !wake.After(s.now) || wake.Sub(s.now) > time.Minute {
				t.Errorf("a run is open: %t; the next look is in %s", s.l.Busy(), wake.Sub(s.now))
			}
		})
	}
}

// cutOff starts an apply, whose node stops answering after before has run.
func (s *script) cutOff(before func()) {
	s.begin()
	s.report(planned(plan.Create))
	s.schedule(s.ws)
	before()
	Supervise(s.l, Sighting{State: PodUnreachable}, Limits{Silence: time.Second}, s.now)
}

func TestAnotherClaimantCannotConfirmThatARunnerStopped(t *testing.T) {
	s, rival := newScript(t), workspace()
	s.ws.Annotations[v1alpha1.RetryAnnotation], rival.Name = "long ago", "renamed"
	s.cutOff(func() { s.schedule(rival) })
	if s.schedule(s.ws); !s.l.Busy() {
		t.Errorf("the run ended as %s", s.l.Run.Outcome)
	}
}

func TestRetryEndsACancelledRunWhoseNodeIsSilent(t *testing.T) {
	s := newScript(t)
	s.cutOff(func() { s.ws.Annotations[v1alpha1.CancelAnnotation] = s.l.Run.Name })
	if s.schedule(s.ws); !s.l.Busy() {
		t.Fatal("a cancel alone ended the run")
	}
	s.ws.Annotations[v1alpha1.RetryAnnotation] = "now"
	if s.schedule(s.ws); s.l.Run.Outcome != v1alpha1.OutcomeCancelled || s.l.Journal == nil {
		t.Errorf("the outcome is %q, and the journal %v", s.l.Run.Outcome, s.l.Journal)
	}
}

func TestAnApprovalGivenDuringACheckHolds(t *testing.T) {
	s, wide := newScript(t), planned(plan.Create)
	s.ws.Spec.RequireApproval = v1alpha1.ApprovalAlways
	wide.Plan.Changes = append(wide.Plan.Changes, plan.Change{Address: "fake.b", Action: plan.Create})
	s.begin()
	s.report(wide)
	s.begin()
	id := s.l.Waiting.Summary.ID
	s.ws.Annotations[v1alpha1.ApproveAnnotation] = id
	s.report(planned(plan.Create))
	s.begin()
	s.report(planned(plan.Create))
	if run := s.l.Run; run.Step.Kind != protocol.StepApply || run.Approval.Plan != id {
		t.Errorf("the run after the check goes on to %s: %s", run.Step.Kind, run.Message)
	}
}

func TestAStateThatNoPlanHasReadIsNotPurged(t *testing.T) {
	for name, edit := range map[string]func(*ledger.Ledger){
		"pushed encrypted": func(l *ledger.Ledger) { l.PushVersion(ledger.Version{Lineage: "l", Serial: 9}) },
		"accepted": func(l *ledger.Ledger) {
			l.Pause = &ledger.Pause{Note: ledger.Note{Reason: string(diagnose.StateLost)}}
			acceptState(l)
		},
	} {
		ws, l := workspace(), ledger.New()
		ws.Spec.DeletionPolicy, l.LastApply, l.State.Resources = v1alpha1.DeletionDestroy, "app-1", 3
		edit(l)
		if departure, _ := Depart(ws, l, Surroundings{}); departure != Stay {
			t.Errorf("%s: the departure is %d, want it to stay for a destroy", name, departure)
		}
	}
}

func TestACheckThatPushesARescuedStateMayWrite(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.report(protocol.Report{Plan: &plan.Plan{Described: true}})
	s.l.Rescued = &ledger.Version{}
	s.begin()
	if run := s.l.Run; run.Spec.Trigger != v1alpha1.TriggerCheck || run.PodKey != "writes" {
		t.Errorf("a %s run got the pod that %s", run.Spec.Trigger, run.PodKey)
	}
}

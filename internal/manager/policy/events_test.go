package policy

import (
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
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
			PauseUnwritable(s.ws, s.l, Facts{Report: new(planned(plan.Create)), Now: s.now}, "exceeded quota")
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
			if wake := s.reconcile(); s.l.RunOpen() || !wake.After(s.now) || wake.Sub(s.now) > time.Minute {
				t.Errorf("a run is open: %t; the next look is in %s", s.l.RunOpen(), wake.Sub(s.now))
			}
		})
	}
}

// cutOff starts an apply, whose node stops answering after before has run.
func (s *script) cutOff(before func()) {
	s.begin()
	s.report(planned(plan.Create))
	s.reconcile()
	before()
	Supervise(s.l, PodObservation{Status: PodUnreachable}, Limits{Silence: time.Second}, s.now)
}

func TestAnotherClaimantCannotConfirmThatARunnerStopped(t *testing.T) {
	s, rival := newScript(t), workspace()
	s.ws.Annotations[v1alpha1.RetryAnnotation], rival.Name = "long ago", "renamed"
	s.cutOff(func() { s.reconcileAs(rival) })
	if s.reconcile(); !s.l.RunOpen() {
		t.Errorf("the run ended as %s", s.l.Run.Result.Outcome)
	}
}

func TestRetryEndsACancelledRunWhoseNodeIsSilent(t *testing.T) {
	s := newScript(t)
	s.cutOff(func() { s.ws.Annotations[v1alpha1.CancelAnnotation] = s.l.Run.Name })
	if s.reconcile(); !s.l.RunOpen() {
		t.Fatal("a cancel alone ended the run")
	}
	s.ws.Annotations[v1alpha1.RetryAnnotation] = "now"
	if s.reconcile(); s.l.RunOpen() || s.l.Run.Result.Outcome != ledger.OutcomeCancelled || s.l.Journal == nil {
		t.Errorf("the result is %+v, and the journal %v", s.l.Run.Result, s.l.Journal)
	}
}

func TestAStateThatNoPlanHasReadIsNotPurged(t *testing.T) {
	for name, edit := range map[string]func(*ledger.Ledger){
		"pushed encrypted": func(l *ledger.Ledger) { l.PushVersion(ledger.Version{Lineage: "l", Serial: 9}) },
		"accepted": func(l *ledger.Ledger) {
			l.Phase = ledger.Paused{Pause: ledger.Pause{Kind: ledger.PauseState}}
			acceptState(l)
		},
	} {
		ws, l := workspace(), ledger.New()
		ws.Spec.DeletionPolicy, l.LastApply, l.State.Resources = v1alpha1.DeletionDestroy, "app-1", 3
		edit(l)
		if deletion, _ := DecideDeletion(ws, l, DeletionContext{}); deletion != Stay {
			t.Errorf("%s: the deletion is %d, want it to stay for a destroy", name, deletion)
		}
	}
}

func TestACheckThatPushesARescuedStateMayWrite(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.report(protocol.Report{Plan: &plan.Plan{Described: true}})
	s.l.Rescued = &ledger.Version{}
	s.begin()
	if run := s.l.Run; run.Trigger != ledger.TriggerCheck || run.PodKey != "writes" {
		t.Errorf("a %s run got the pod that %s", run.Trigger, run.PodKey)
	}
}

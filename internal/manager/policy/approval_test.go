package policy

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// closedWindow is closed at every even hour, when a script's runs begin.
var closedWindow = []v1alpha1.Window{{Days: []string{"Fri"}, Start: "03:00", End: "03:30", TimeZone: "UTC"}}

// waitingReplace returns a script whose replace waits for approval, and the plan's id.
func waitingReplace(t *testing.T, windows ...v1alpha1.Window) (*script, string) {
	s := newScript(t)
	s.ws.Spec.RequireApproval, s.ws.Spec.ApplyWindows = v1alpha1.ApprovalDestructive, windows
	s.run(planned(plan.Replace))
	s.wantResting(v1alpha1.ReasonAwaitingApproval)
	return s, s.waitingID()
}

// wantNewID plans the replace again, and checks that it waits under an id other than old.
func (s *script) wantNewID(old string) {
	s.Helper()
	s.run(planned(plan.Replace))
	s.wantResting(v1alpha1.ReasonAwaitingApproval)
	if s.waitingID() == old {
		s.Errorf("the plan is back under the id %s", old)
	}
}

// abandonQueued closes a stopped run that no runner has claimed.
func (s *script) abandonQueued() { Supervise(s.l, PodObservation{}, Limits{}, s.now) }

func TestAnApprovalThatWasStoppedIsNeverUsed(t *testing.T) {
	cancel := func(s *script, _ string) { s.annotate(v1alpha1.CancelAnnotation, s.l.LastRun) }
	reject := func(s *script, id string) { s.annotate(v1alpha1.RejectAnnotation, id) }
	stops := map[string]func(*script, string){v1alpha1.ReasonCancelled: cancel, v1alpha1.ReasonRejected: reject}
	for moment, stopAt := range map[string]func(s *script, stop func()){
		"before the controller has seen the approval": func(_ *script, stop func()) { stop() },
		"while the run is queued": func(s *script, stop func()) {
			s.reconcile()
			stop()
			s.reconcile()
			s.abandonQueued()
		},
		"while it plans, and only the gateway sees it": func(s *script, stop func()) {
			s.begin()
			stop()
			s.report(planned(plan.Replace))
		},
		"between two tries": func(s *script, stop func()) {
			s.run(failed(protocol.Failure{Kind: protocol.FailedEngine, Retryable: true}))
			stop()
		},
		"while the workspace is suspended": func(s *script, stop func()) {
			s.ws.Spec.Suspend = true
			s.wantResting(v1alpha1.ReasonSuspended)
			stop()
			s.reconcile()
			s.ws.Spec.Suspend = false
		},
		"while it waits for its window": func(s *script, stop func()) {
			s.reconcile()
			s.ws.Spec.ApplyWindows = closedWindow
			s.reconcile()
			s.abandonQueued()
			s.run(planned(plan.Replace))
			s.wantResting(v1alpha1.ReasonWaitingForWindow)
			stop()
		},
	} {
		for reason, stop := range stops {
			t.Run(reason+" "+moment, func(t *testing.T) {
				s, id := waitingReplace(t)
				s.annotate(v1alpha1.ApproveAnnotation, id)
				stopAt(s, func() { stop(s, id) })
				s.wantResting(reason)
				s.run(planned(plan.Replace))
				s.wantResting(reason)
				s.annotate(v1alpha1.RetryAnnotation, "now")
				s.wantNewID(id)
			})
		}
	}
}

func TestCancellingTheRunBeforeStopsTheOneThatCarriesOn(t *testing.T) {
	s, id := waitingReplace(t)
	planning := s.l.LastRun
	s.annotate(v1alpha1.ApproveAnnotation, id)
	s.begin()
	s.annotate(v1alpha1.CancelAnnotation, planning)
	s.report(planned(plan.Replace))
	s.wantResting(v1alpha1.ReasonCancelled)
}

func TestARetryFromBeforeACancelDoesNotLiftIt(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.annotate(v1alpha1.RetryAnnotation, "earlier")
	s.reconcile()
	s.annotate(v1alpha1.CancelAnnotation, s.l.LastRun)
	s.report(planned(plan.Create))
	s.wantResting(v1alpha1.ReasonCancelled)
}

func TestAnApprovalForALaterWindowEndsWithItsPlan(t *testing.T) {
	for name, callOff := range map[string]func(*script){
		"the input is changed back, and planned": func(s *script) {
			s.inputs.Digest = "reverted"
			s.run(cleanPlan())
			s.inputs.Digest = "first"
		},
		"the input is changed there and back while suspended": func(s *script) {
			s.ws.Spec.Suspend, s.inputs.Digest = true, "reverted"
			s.reconcile()
			s.ws.Spec.Suspend, s.inputs.Digest = false, "first"
		},
		"a commit reverts the module": func(s *script) {
			s.inputs.Source = "reverted"
			s.run(cleanPlan())
			s.inputs.Source = "again"
		},
		"the workspace is deleted, and made again": func(s *script) { s.ws.UID = "second" },
		"a check finds another plan":               func(s *script) { s.run(planned(plan.Delete)) },
		"the state is pushed":                      func(s *script) { s.l.PushVersion(ledger.Version{}) },
	} {
		t.Run(name, func(t *testing.T) {
			s, id := waitingReplace(t, closedWindow...)
			s.annotate(v1alpha1.ApproveAnnotation, id)
			s.run(planned(plan.Replace))
			s.wantResting(v1alpha1.ReasonWaitingForWindow)
			callOff(s)
			s.wantNewID(id)
			if message := s.ready().Message; strings.Contains(message, "The approval") {
				t.Errorf("an approval that has ended gets a remark: %s", message)
			}
		})
	}
}

func TestAnApprovalOutlastsWhatDoesNotChangeItsPlan(t *testing.T) {
	for name, meanwhile := range map[string]func(*script){
		"new credentials":          func(s *script) { s.credentials = "rotated" },
		"an unrelated commit":      func(s *script) { s.inputs.Source = "later" },
		"a dependency's apply":     func(s *script) { s.inputs.Dependencies = "later" },
		"the annotation's removal": func(s *script) { s.annotate(v1alpha1.ApproveAnnotation, "") },
	} {
		t.Run(name, func(t *testing.T) {
			s, id := waitingReplace(t, closedWindow...)
			s.annotate(v1alpha1.ApproveAnnotation, id)
			s.annotate(v1alpha1.ApprovedByAnnotation, id+":kim")
			s.run(planned(plan.Replace))
			meanwhile(s)
			s.run(planned(plan.Replace))
			s.wantResting(v1alpha1.ReasonWaitingForWindow)
			s.now = instant(t, "2027-01-08T03:00:00Z")
			s.reconcile()
			s.claim()
			s.report(planned(plan.Replace))
			s.wantApplying()
			if got := s.l.Run.Approval; got.PlanID != id || got.User != "kim" {
				t.Errorf("the run's approval is %+v", got)
			}
		})
	}
}

func TestAnApprovalOfAPlanThatNoLongerWaitsIsRefused(t *testing.T) {
	for via, approve := range map[string]func(*script, string){
		"annotation": func(s *script, id string) { s.annotate(v1alpha1.ApproveAnnotation, id) },
		"spec":       func(s *script, id string) { s.ws.Spec.ApprovedPlan = id },
	} {
		for _, suspend := range []bool{false, true} {
			s, id := waitingReplace(t)
			s.ws.Spec.Suspend, s.inputs.Digest = suspend, "second"
			s.reconcile()
			approve(s, id)
			s.reconcile()
			s.ws.Spec.Suspend, s.inputs.Digest = false, "first"
			if s.reconcile(); !suspend {
				s.abandonQueued()
			}
			s.wantNewID(id)
			if message := s.ready().Message; !strings.Contains(message, "was refused") {
				t.Errorf("by %s, suspended %t: the message is %q", via, suspend, message)
			}
		}
	}
}

func TestTheCommitThatApprovesAPlanMayStartARun(t *testing.T) {
	s, id := waitingReplace(t)
	s.inputs.Source = "the approving commit"
	s.begin()
	s.ws.Spec.ApprovedPlan = id
	s.reconcile()
	s.report(planned(plan.Replace))
	s.wantApplying()
}

func TestRemovingApprovedPlanWithdrawsTheApproval(t *testing.T) {
	s, id := waitingReplace(t, closedWindow...)
	s.ws.Spec.ApprovedPlan = id
	s.run(planned(plan.Replace))
	s.ws.Spec.ApprovedPlan = ""
	s.wantNewID(id)
}

func TestAnApprovalCoversNoOtherIntentOrAction(t *testing.T) {
	for name, edit := range map[string]func(*plan.Plan){
		"other files or variables": func(p *plan.Plan) { p.Configuration = "other" },
		"an action": func(p *plan.Plan) {
			p.Changes = append(p.Changes, plan.Change{Address: "action.fake.wipe", Action: plan.Invoke, TriggeredBy: "fake.a"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, id := waitingReplace(t)
			s.annotate(v1alpha1.ApproveAnnotation, id)
			other := planned(plan.Replace)
			edit(other.Plan)
			s.run(other)
			s.wantResting(v1alpha1.ReasonAwaitingApproval)
			if message := s.ready().Message; !strings.Contains(message, "The approved "+id+" does not cover") {
				t.Errorf("the message is %q", message)
			}
			s.wantNewID(id)
		})
	}
}

func TestAnApprovalGivenDuringACheckStopsItAndHolds(t *testing.T) {
	s, id := waitingReplace(t)
	s.begin()
	s.annotate(v1alpha1.ApproveAnnotation, id)
	s.reconcile()
	s.report(planned(plan.Replace))
	if outcome := s.l.Run.Result.Outcome; outcome != ledger.OutcomeSuperseded {
		t.Errorf("the check ended as %s", outcome)
	}
	s.run(planned(plan.Replace))
	s.wantApplying()
}

func TestAForgetWaitsLikeADelete(t *testing.T) {
	s := newScript(t)
	s.ws.Spec.RequireApproval = v1alpha1.ApprovalDestructive
	s.run(planned(plan.Forget))
	s.wantResting(v1alpha1.ReasonAwaitingApproval)
	if message := s.ready().Message; !strings.Contains(message, "it forgets fake.a") {
		t.Errorf("the message is %q", message)
	}
}

func TestAOneTimeRunGoesAheadOfADependencyOnlyWithApproval(t *testing.T) {
	s := newScript(t)
	s.waitForOthers = NewObstacle(Missing, v1alpha1.ReasonWaitingForDependency, "Workspace up is not Ready.")
	s.wantResting(v1alpha1.ReasonWaitingForDependency)
	s.annotate(v1alpha1.OnceAnnotation, `{"target": ["fake.a"]}`)
	for range 2 { // the second is a check
		s.run(planned(plan.Update))
		s.wantResting(v1alpha1.ReasonAwaitingApproval)
	}
	s.annotate(v1alpha1.ApproveAnnotation, s.waitingID())
	s.run(planned(plan.Update))
	s.wantApplying()
	s.report(applied())
	s.wantResting(v1alpha1.ReasonWaitingForDependency)
}

func TestAWorkspaceIsNotReadyForARefThatNoPlanHasSeen(t *testing.T) {
	s := newScript(t)
	s.run(cleanPlan())
	s.begin()
	s.ws.Spec.Source.Git, s.ws.Generation = &v1alpha1.GitSource{Ref: "other"}, 2
	s.obstacle = NewObstacle(Unanswered, v1alpha1.ReasonQueued, "Asking the source.")
	wantNotReady := func(when string) {
		s.now = s.now.Add(time.Second)
		s.reconcile()
		if s.ready().Status == metav1.ConditionTrue {
			t.Errorf("the workspace is Ready %s", when)
		}
	}
	wantNotReady("while the source is asked")
	wantNotReady("while the source is still asked")
	s.obstacle, s.inputs.Digest = nil, "other"
	wantNotReady("while the check is still open")
	s.report(cleanPlan())
	wantNotReady("after the check of the old ref")
}

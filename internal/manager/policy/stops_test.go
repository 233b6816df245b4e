package policy

import (
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// change is something that can start a run. lifts says whether it lifts a cancel that came before it.
type change struct {
	make  func(*script)
	lifts bool
}

var changes = map[string]change{
	"a variable":           {func(s *script) { s.inputs.Digest += " edited" }, true},
	"a commit":             {func(s *script) { s.inputs.Source += " newer" }, true},
	"an upgrade":           {func(s *script) { s.annotate(v1alpha1.UpgradeAnnotation, s.now.String()) }, true},
	"a retry":              {func(s *script) { s.annotate(v1alpha1.RetryAnnotation, s.now.String()) }, true},
	"a setting":            {func(s *script) { s.ws.Spec.Runner.ServiceAccountName += "x" }, false},
	"a dependency's apply": {func(s *script) { s.inputs.Dependencies += " applied" }, false},
}

// cancelApply cancels the apply under way. The controller sees the cancel first, or else the gateway does.
func (s *script) cancelApply(controllerIsFirst bool) {
	s.annotate(v1alpha1.CancelAnnotation, s.l.LastRun)
	if controllerIsFirst {
		s.reconcile()
	}
	s.report(failed(protocol.Failure{Kind: protocol.FailedStopped, Retryable: true}))
}

// wantNoApply lets every run that is due find an update, and checks that the workspace stays paused.
func (s *script) wantNoApply(reason string) {
	s.Helper()
	for range 2 {
		s.run(planned(plan.Update))
		if s.l.RunOpen() {
			s.Fatalf("the run goes on to %s", s.l.Run.Step.Kind)
		}
	}
	s.wantResting(reason)
}

func TestNothingFromBeforeACancelLiftsIt(t *testing.T) {
	for name, c := range changes {
		for _, controllerIsFirst := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				s := newScript(t)
				s.run(planned(plan.Update))
				c.make(s)
				s.reconcile()
				s.cancelApply(controllerIsFirst)
				s.wantNoApply(v1alpha1.ReasonCancelled)
			})
		}
	}
}

func TestWhatLiftsACancel(t *testing.T) {
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			s.run(planned(plan.Update))
			s.cancelApply(true)
			c.make(s)
			if !c.lifts {
				s.wantNoApply(v1alpha1.ReasonCancelled)
				return
			}
			s.run(planned(plan.Update))
			s.wantApplying()
		})
	}
}

func TestACancelOutlastsModeObserve(t *testing.T) {
	s := newScript(t)
	s.run(planned(plan.Update))
	s.cancelApply(true)
	for _, mode := range []v1alpha1.Mode{v1alpha1.ModeObserve, v1alpha1.ModeApply} {
		s.ws.Spec.Mode = mode
		s.wantNoApply(v1alpha1.ReasonCancelled)
	}
}

func TestWhatWasRejectedNeedsApprovalUntilTheWorkspaceIsInSync(t *testing.T) {
	s := newScript(t)
	s.ws.Spec.RequireApproval = v1alpha1.ApprovalAlways
	s.run(planned(plan.Update))
	s.annotate(v1alpha1.RejectAnnotation, s.waitingID())
	s.wantResting(v1alpha1.ReasonRejected)

	s.ws.Spec.RequireApproval, s.inputs.Source = v1alpha1.ApprovalNever, "a commit about something else"
	s.run(planned(plan.Update))
	s.wantResting(v1alpha1.ReasonAwaitingApproval)
	if message := s.ready().Message; !strings.Contains(message, "it repeats what was rejected: fake.a") {
		t.Errorf("the message is %q", message)
	}

	s.inputs.Source = "a commit that takes the change back"
	s.run(cleanPlan())
	s.inputs.Source = "a later change"
	s.run(planned(plan.Update))
	s.wantApplying()
}

func TestARejectionCountsWhileTwoWorkspacesClaimTheState(t *testing.T) {
	s, id := waitingReplace(t)
	s.stateIsShared, s.obstacle = true, NewObstacle(Invalid, v1alpha1.ReasonStateConflict, "Another workspace claims the state.")
	s.annotate(v1alpha1.RejectAnnotation, id)
	s.reconcile()

	s.stateIsShared, s.obstacle = false, nil
	s.ws.UID, s.ws.Annotations = "renamed", map[string]string{}
	s.wantNoApply(v1alpha1.ReasonRejected)
}

func TestAnEditWhoseInputsCannotBeReadEndsAnApproval(t *testing.T) {
	s, id := waitingReplace(t)
	s.ws.Spec.Suspend = true
	s.annotate(v1alpha1.ApproveAnnotation, id)
	s.reconcile()
	spec := s.ws.Spec
	s.ws.Spec.Runner.ServiceAccountName, s.obstacle = "other", NewObstacle(Missing, v1alpha1.ReasonInputMissing, "A Secret is missing.")
	s.reconcile()

	s.ws.Spec, s.obstacle = spec, nil
	s.ws.Spec.Suspend = false
	s.wantNewID(id)
	if end := s.l.UsedApprovals[0].End; end != ledger.ApprovalSuperseded {
		t.Errorf("the approval ended as %s", end)
	}
}

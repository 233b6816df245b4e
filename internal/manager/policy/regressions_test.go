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

// Each test in this file is the shortest form of an order of events that test/simulation checks at random.

func TestChecksDoNotRepeatAnApplyWhoseNextPlanFailsForEver(t *testing.T) {
	s := newScript(t)
	for range 1 + MaxRetries {
		s.run(planned(plan.Create))
		s.wantApplying()
		s.report(found(diagnose.PlanChanged))
		s.report(failed(protocol.Failure{Kind: protocol.FailedEngine}))
		s.run(planned(plan.Create)) // a check
	}
	s.wantResting(v1alpha1.ReasonPlanFailed)
}

func TestAOneTimeRunInModeObserveIsFollowedByAWholePlan(t *testing.T) {
	s := newScript(t)
	s.ws.Spec.Mode = v1alpha1.ModeObserve
	s.annotate(v1alpha1.OnceAnnotation, `{"target": ["fake.a"]}`)
	s.run(planned(plan.Create))
	s.reconcile()
	if got := s.ready(); got.Status == "True" || s.l.Run.Scope != nil {
		t.Errorf("Ready is %s (%s), and the last run has the scope %+v", got.Status, got.Reason, s.l.Run.Scope)
	}
}

func TestAOneTimeRunGoesAroundAPauseOnlyOnce(t *testing.T) {
	s := newScript(t)
	s.run(planned(plan.Create))
	s.report(failed(protocol.Failure{Kind: protocol.FailedEngine}))
	s.annotate(v1alpha1.OnceAnnotation, `{"target": ["fake.a"]}`)
	s.run(planned(plan.Create))
	s.wantApplying()
	s.report(found(diagnose.PlanChanged))
	s.report(planned(plan.Create))
	s.run(planned(plan.Create)) // a check
	s.wantResting(v1alpha1.ReasonApplyFailed)
}

func TestAPlanThatRemovesAnObjectDoesNotDisproveItsTaint(t *testing.T) {
	tracked := func(f *Facts) { f.Report.State.Addresses = []string{"fake.a"} }
	for _, action := range []plan.Action{plan.Delete, plan.Forget} {
		t.Run(string(action), func(t *testing.T) {
			s := newScript(t)
			s.run(planned(plan.Create))
			s.report(failed(protocol.Failure{Kind: protocol.FailedStopped, Retryable: true}))

			s.inputs.Digest, s.ws.Spec.RequireApproval = "without the object", v1alpha1.ApprovalAlways
			s.begin()
			s.report(planned(action), tracked)

			s.inputs.Digest, s.ws.Spec.RequireApproval = "with it again", v1alpha1.ApprovalNever
			replace := planned(plan.Replace)
			replace.Plan.Changes[0].Tainted = true
			s.begin()
			s.report(replace, tracked)
			s.wantResting(string(diagnose.Interrupted))
		})
	}
}

func TestAnInterruptedReplaceStaysHeldWhileTheModuleDropsItsObject(t *testing.T) {
	stillTracked := func(f *Facts) { f.Report.State.Addresses = []string{"fake.a"} }
	s := newScript(t)
	s.run(planned(plan.Replace))
	Supervise(s.l, PodObservation{Status: PodEnded}, Limits{}, s.now)

	s.inputs.Digest = "without the object"
	s.begin()
	s.report(cleanPlan(), stillTracked)

	s.inputs.Digest = "with it again"
	s.begin()
	s.report(planned(plan.Create), stillTracked)
	s.wantResting(string(diagnose.Interrupted))
}

func TestAPlanThatDropsAFieldGetsANewIDBesideAnUnstableOne(t *testing.T) {
	s := newScript(t)
	s.ws.Spec.RequireApproval = v1alpha1.ApprovalAlways
	update := func(fields ...plan.Field) protocol.Report {
		report := planned(plan.Update)
		report.Plan.Changes[0].Fields = fields
		return report
	}
	token := plan.Field{Path: ".token", After: "new", Unstable: true}
	s.run(update(plan.Field{Path: ".size", Before: "1", After: "2"}, token))
	first := s.waitingID()
	s.run(update(token))
	if s.waitingID() == first {
		t.Errorf("both plans have the id %s", first)
	}
}

func TestARejectionCountsBesideAnApprovalThatCameTooLate(t *testing.T) {
	s := newScript(t)
	s.ws.Spec.ApplyWindows = []v1alpha1.Window{{Start: "05:00", End: "06:00", TimeZone: "UTC"}}
	s.run(planned(plan.Create))
	id := s.waitingID()
	s.now = s.now.Add(3 * time.Hour)
	s.reconcile()
	s.annotate(v1alpha1.ApproveAnnotation, id)
	s.annotate(v1alpha1.RejectAnnotation, id)
	s.reconcile()
	s.claim()
	s.wantResting(v1alpha1.ReasonRejected)
}

func TestAnOldRetryInTheControllersCacheDoesNotLiftACancel(t *testing.T) {
	s := newScript(t)
	s.annotate(v1alpha1.RetryAnnotation, "first")
	s.ws.ResourceVersion = "9"
	s.begin()
	cached := s.ws.DeepCopy()
	s.annotate(v1alpha1.RetryAnnotation, "second")
	s.annotate(v1alpha1.CancelAnnotation, s.l.LastRun)
	s.ws.ResourceVersion = "11"
	s.report(planned(plan.Create))
	s.reconcileAs(cached)
	s.wantResting(v1alpha1.ReasonCancelled)

	s.annotate(v1alpha1.RetryAnnotation, "third")
	s.ws.ResourceVersion = "12"
	s.run(planned(plan.Create))
	s.wantApplying()
}

func TestTheLockOfAPlanThatWasStoppedIsReleased(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.l.Run.Pod.Name, s.inputs.Digest = "stopped", "second"
	s.reconcile()
	s.report(failed(protocol.Failure{Kind: protocol.FailedStopped, Retryable: true}))
	s.run(failed(protocol.Failure{Kind: protocol.FailedLocked, Lock: &diagnose.Lock{ID: "lock-1", Who: "runner@stopped"}}))
	if step := s.l.Run.Step; step.Kind != ledger.StepUnlock {
		t.Errorf("the next run goes on to %s", step.Kind)
	}
}

func TestALockShowsUntilARunGetsPastIt(t *testing.T) {
	s := newScript(t)
	s.run(failed(protocol.Failure{Kind: protocol.FailedLocked, Lock: &diagnose.Lock{ID: "lock-1", Who: "ada@laptop"}}))
	s.wantResting(v1alpha1.ReasonStateLocked)
	s.begin()
	if lock := s.ws.Status.Lock; lock == nil || lock.ID != "lock-1" {
		t.Errorf("during the next try, the lock is %+v", lock)
	}
	s.report(planned(plan.Create))
	s.reconcile()
	if lock := s.ws.Status.Lock; lock != nil {
		t.Errorf("during the apply, the lock is %+v", lock)
	}
}

func TestARequestToUnlockOutlastsARunThatFailsFirst(t *testing.T) {
	s := newScript(t)
	locked := failed(protocol.Failure{Kind: protocol.FailedLocked, Lock: &diagnose.Lock{ID: "lock-1", Who: "ada@laptop"}})
	s.run(locked)
	s.annotate(v1alpha1.UnlockAnnotation, "lock-1")
	s.run(failed(protocol.Failure{Kind: protocol.FailedSource, Retryable: true}))
	s.run(locked)
	if step := s.l.Run.Step; step.Kind != ledger.StepUnlock || step.LockID != "lock-1" {
		t.Errorf("the run goes on to %s %s", step.Kind, step.LockID)
	}
}

func TestAnOutsideChangeIsDriftBesideAFindingThatWroteNothing(t *testing.T) {
	s := newScript(t)
	s.run(planned(plan.Update))
	s.report(found(diagnose.PlanChanged))
	drifted := planned(plan.Update)
	drifted.Plan.Changes[0].Outside = true
	drifted.Plan.Changes[0].Fields = []plan.Field{{Path: ".size", Before: "theirs", After: "ours", Outside: true}}
	s.report(drifted)
	s.wantResting(v1alpha1.ReasonAwaitingApproval)
}

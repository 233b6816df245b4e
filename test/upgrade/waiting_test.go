//go:build cluster

package upgrade_test

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// A waiting plan gets a new id from the first check after the upgrade, and that id applies it.
func awaitingApproval(f *fixture) {
	w := f.createSettled(sc.RequireApproval(api.ApprovalDestructive))
	w.Update(sc.Var("zone", "west"))
	before := w.WaitPlan()

	f.upgrade()
	f.Eventually("the plan has a new id", func() bool { return w.WaitPlan().ID != before.ID })
	f.waitAtRest(w)
	plan := w.WaitPlan()
	sc.Equal(f, "the reason", sc.Ready(w.Get()).Reason, api.ReasonAwaitingApproval)
	sc.Equal(f, "the plan", plan.Counts(), before.Counts())
	f.Contains("the plan's text", f.plugin("plan", w.Name), "fake_object.app", "west")
	f.wantNoWrites()

	run := w.RunAfter(func() { f.plugin("approve", w.Name, plan.ID, "--yes") })
	sc.Equal(f, "the outcome of approving the id that status showed", run.Status.Outcome, api.OutcomeApplied)
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 2, Deletes: 1})
}

// An approval from before the upgrade may have to be given again.
func awaitingWindow(f *fixture) {
	windows := func(windows ...api.Window) sc.Edit {
		return sc.Spec(func(spec *api.WorkspaceSpec) { spec.ApplyWindows = windows })
	}
	after := func(d time.Duration) api.TimeOfDay { return api.TimeOfDay(time.Now().UTC().Add(d).Format("15:04")) }
	w := f.create(single, f.withSecrets(), sc.RequireApproval(api.ApprovalAlways), windows(api.Window{Start: after(6 * time.Hour), End: after(7 * time.Hour)}))
	approveIfAskedAndWait := func(reason string) {
		if ws := w.WaitReason(api.ReasonAwaitingApproval, reason); sc.Ready(ws).Reason == api.ReasonAwaitingApproval {
			w.Approve(w.WaitPlan().ID)
		}
		w.WaitReason(reason)
	}
	w.Approve(w.WaitPlan().ID)
	w.WaitReason(api.ReasonWaitingForWindow)

	f.upgrade()
	f.waitAtRest(w)
	approveIfAskedAndWait(api.ReasonWaitingForWindow)
	f.wantNoWrites()

	w.Update(windows())
	approveIfAskedAndWait(api.ReasonInSync)
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1})
}

// wantStillPaused checks that neither the upgrade nor a check lifts a pause.
func (f *fixture) wantStillPaused(w *sc.Workspace, reason string) {
	f.t.Helper()
	f.waitAtRest(w)
	w.Check()
	sc.Equal(f, "Stalled", sc.Is(f.waitAtRest(w), api.ConditionStalled), true)
	f.wantReasonAllAlong(w, reason)
	f.wantNoWrites()
}

func cancelled(f *fixture) {
	gate := f.cloud.Hold(fakecloud.Plan, "app", fakecloud.Before)
	w := f.create(single, f.withSecrets())
	gate.WaitReached()
	f.plugin("cancel", w.Name)
	w.WaitStalled(api.ReasonCancelled)

	f.upgrade()
	f.wantStillPaused(w, api.ReasonCancelled)

	w.Retry()
	w.WaitReady()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1})
}

// The old release leaves the approval unused, and its annotation is still there. A quota keeps the run queued.
func cancelledAfterApproval(f *fixture) {
	w := f.createSettled(sc.RequireApproval(api.ApprovalDestructive))
	w.Update(sc.Var("zone", "west"))
	plan := w.WaitPlan()
	f.Quota("no-pods", corev1.ResourcePods, 0)
	w.Approve(plan.ID)
	w.WaitReason(api.ReasonQuotaExceeded)
	f.plugin("cancel", w.Name)
	w.WaitStalled(api.ReasonCancelled)
	f.Remove("no-pods", &corev1.ResourceQuota{})

	f.upgrade()
	f.wantStillPaused(w, api.ReasonCancelled)
}

// The cloud refuses only once, so an apply that nobody asked for would show.
func applyFailed(f *fixture) {
	w := f.createSettled()
	f.Must(f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: fakecloud.Deny, Times: 1}))
	w.Update(sc.Var("value", "two"))
	w.WaitStalled(api.ReasonApplyFailed)

	f.upgrade()
	f.wantStillPaused(w, api.ReasonApplyFailed)

	w.Retry()
	w.WaitReady()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1, Updates: 1})
}

func planDenied(f *fixture) {
	w := f.create(single, sc.Spec(func(spec *api.WorkspaceSpec) {
		spec.Rules = []api.Rule{{Name: "nothing-new", Match: `change.action == "create"`, Effect: api.EffectDeny}}
	}))
	w.WaitStalled(api.ReasonPlanDenied)

	f.upgrade()
	f.wantStillPaused(w, api.ReasonPlanDenied)
}

// OpenTofu has not saved its state when it is killed, so only the ledger knows the id of the first object.
func interrupted(f *fixture) {
	const reason = "Interrupted"
	gate := f.cloud.Hold(fakecloud.Create, "second", fakecloud.After)
	w := f.create(chain, f.withSecrets(), sc.OpenTofu)
	gate.WaitReached()
	waitFirstObjectReported(w)
	f.Eventually("the runner is killed", func() bool { return dev.Signal(f.Ctx, w.WaitPod(), "KILL") == nil })
	w.WaitStalled(reason)
	firstID := f.JSON(f.cloud.Named("first")[0].ID)
	f.Contains("the old release's import blocks", f.plugin("imports", w.Name), firstID, "fake_object.second")

	f.upgrade()
	f.Contains("the import blocks", f.plugin("imports", w.Name), firstID, "fake_object.second")
	f.wantStillPaused(w, reason)

	// A new input lifts a pause, but not a hold: the creates must wait.
	w.Update(sc.Files(map[string]string{"new.tf": `output "new" { value = 1 }`}))
	creates := w.WaitPlan()
	f.wantNoWrites()

	var imports string
	for _, object := range f.cloud.Named("") {
		imports += faketest.Import(object.Name, object.ID)
	}
	w.Update(sc.Files(map[string]string{"imports.tf": imports}))
	// The third object was never made, but only a person can know that.
	w.Approve(w.WaitPlan(creates.ID).ID)
	w.WaitReady()
	f.wantChainTracked(w)
}

// The second try fails just before the upgrade, so that the upgrade falls in the 30 s before the third.
func backingOff(f *fixture) {
	f.Must(f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: fakecloud.Throttle, Times: fakecloud.Always}))
	w := f.create(single, f.withSecrets())
	waitRetries := func(n int32) {
		w.Wait("it waits to retry", func(ws *api.TerraformWorkspace) bool {
			return ws.Status.Retries >= n && sc.Ready(ws).Reason == api.ReasonRetrying
		})
	}
	waitRetries(1)
	gate := f.cloud.Hold(fakecloud.Plan, "app", fakecloud.Before)
	gate.WaitReached()
	f.waitForOthers()
	gate.Release()
	waitRetries(2)

	f.upgradeUntil(f.rollout.oldManagerGone)
	f.Must(f.cloud.Clear(f.Ctx))
	w.WaitReady()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1})
	sc.Equal(f, "the trigger of the last run", w.LastRun().Spec.Trigger, api.TriggerRetry)
	before := f.before[w.Name]
	for _, ws := range w.History()[before.historyLength:] {
		if sc.Ready(ws).Reason != api.ReasonInSync && ws.Status.Retries < before.status.Retries {
			f.t.Errorf("the count of retries fell from %d to %d, with reason %s", before.status.Retries, ws.Status.Retries, sc.Ready(ws).Reason)
		}
	}
}

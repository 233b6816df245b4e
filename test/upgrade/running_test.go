//go:build cluster

package upgrade_test

import (
	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// An old runner reports its plan to the new gateway. Nothing has been written yet, so the run may also start again.
func planning(f *fixture) {
	gate := f.cloud.Hold(fakecloud.Plan, "first", fakecloud.Before)
	w := f.create(chain, f.withSecrets())
	gate.WaitReached()

	f.upgrade()
	gate.Release()
	sc.Equal(f, "the retries", w.WaitReady().Status.Retries, 0)
	f.wantChainTracked(w)
}

// This apply has made nothing yet, and it runs on an approval that the old release took.
func applyingFirstObject(f *fixture) {
	gate := f.cloud.Hold(fakecloud.Create, "first", fakecloud.Before)
	w := f.create(chain, sc.RequireApproval(api.ApprovalAlways), sc.OpenTofu)
	w.Approve(w.WaitPlan().ID)
	gate.WaitReached()
	f.wantApplyToGoOn(w, gate, f.rollout.oldManagerGone)
}

func applyingSecondObject(f *fixture)       { f.applySecondObjectUntil(f.rollout.newManagerLeads) }
func applyingAsNewManagerStarts(f *fixture) { f.applySecondObjectUntil(f.rollout.newManagerRuns) }
func applyingAsManagersChange(f *fixture)   { f.applySecondObjectUntil(f.rollout.newManagerReady) }

// applySecondObjectUntil blocks an apply that has made two objects, and knows the id of only the first.
func (f *fixture) applySecondObjectUntil(release moment) {
	f.t.Helper()
	gate := f.cloud.Hold(fakecloud.Create, "second", fakecloud.After)
	w := f.create(chain, f.withSecrets())
	gate.WaitReached()
	waitFirstObjectReported(w)
	f.wantApplyToGoOn(w, gate, release)
}

// wantApplyToGoOn releases an apply at a moment of the upgrade, and checks that the old runner brings it to its end.
func (f *fixture) wantApplyToGoOn(w *sc.Workspace, gate sc.Gate, release moment) {
	f.t.Helper()
	run := w.WaitReason(api.ReasonApplying).Status.LastRun

	f.upgradeUntil(release)
	gate.Release()
	sc.Equal(f, "the outcome", w.WaitFinished(run).Status.Outcome, api.OutcomeApplied)
	f.waitFor(f.rollout.newManagerLeads)
	sc.Equal(f, "the resources", w.WaitReady().Status.State.Resources, 3)
	f.wantNothingStarted(w)

	w.Check()
	sc.Equal(f, "the outcome of a check", w.LastRun().Status.Outcome, api.OutcomeNoChanges)
	f.wantChainTracked(w)
}

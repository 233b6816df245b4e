package core_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/store"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
)

var destroyOnDelete = sc.DeletionPolicy(api.DeletionDestroy)

func TestSuspendLetsAnApplyEndAndStartsNoOther(t *testing.T) {
	f := start(t)
	create := f.block(fakecloud.Create, "app")
	w := f.app()
	create.WaitReached()
	w.Update(sc.Suspend(true), sc.Var("value", "two"))
	w.WaitReason(api.ReasonApplying)
	create.Release()
	w.WaitReason(api.ReasonSuspended)
	sc.Equal(f, "the outcome", w.LastRun().Status.Outcome, api.OutcomeApplied)
	sc.Equal(f, "the runs", len(w.Runs()), 1)
	w.Update(sc.Suspend(false))
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1, Updates: 1})
}

func TestCancelStopsGracefullyUntilARetry(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		slow := f.block(fakecloud.Create, "slow")
		w := f.Apply("app", engine, f.module(appModule+`
resource "fake_object" "slow" {
  name       = "slow"
  depends_on = [fake_object.app]
}`))
		slow.WaitReached()
		w.Annotate(api.CancelAnnotation, w.WaitReason(api.ReasonApplying).Status.LastRun)
		w.WaitStalled(api.ReasonCancelled)
		sc.Equal(f, "the outcome", w.LastRun().Status.Outcome, api.OutcomeCancelled)
		f.Contains("the state", w.State(), f.object("app").ID)
		slow.Release()
		f.wantReady(w.Check(), api.ReasonCancelled)
		w.Retry()
		w.WaitReady()
		f.wantCounts("", counts{Creates: 2})
	})
}

func TestOrphanNeedsNoPodAndARenameLosesNothing(t *testing.T) {
	f := start(t)
	w := f.readyApp()
	renamed := f.Apply("renamed", f.module(appModule), sc.StateName("app"))
	f.wantReady(renamed.WaitStalled(api.ReasonStateConflict), api.ReasonStateConflict, "app")
	w.WaitStalled(api.ReasonStateConflict)
	sc.Equal(f, "the second claimant's Jobs", len(renamed.Jobs()), 0)

	// No pod of this workspace could start any more.
	w.Update(sc.Unschedulable)
	w.Delete()
	w.WaitGone()
	renamed.WaitReady()
	sc.Equal(f, "the output", renamed.Outputs()["value"], "one")
	f.Until("the old runs are gone", &api.WorkspaceRunList{}, func() bool { return len(w.Runs()) == 0 })
	f.wantCounts("", counts{Creates: 1})
}

func TestTwoClaimantsLeaveTheOutputsSecretAlone(t *testing.T) {
	f := start(t)
	w, before, after := f.readyApp(), &corev1.Secret{}, &corev1.Secret{}
	f.Read("app-outputs", before)
	renamed := f.Apply("renamed", f.module(appModule), sc.StateName("app"), sc.Spec(func(s *api.WorkspaceSpec) { s.Outputs.SecretName = before.Name }))
	renamed.WaitStalled(api.ReasonStateConflict)
	w.WaitStalled(api.ReasonStateConflict)
	f.Read(before.Name, after)
	sc.Equal(f, "the Secret's version", after.ResourceVersion, before.ResourceVersion)

	w.Delete()
	ws := renamed.WaitReady()
	f.Until("the Secret is the new workspace's", &corev1.SecretList{}, func() bool { return f.Read(before.Name, after) && metav1.IsControlledBy(after, ws) })
}

func TestAPreviewMadeAgainUnderItsNamePlansAgain(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.Module(`output "answer" { value = 42 }`))
	w.WaitReady()
	preview := func() api.RunStatus {
		run := &api.WorkspaceRun{Spec: api.RunSpec{Workspace: w.Name, Trigger: api.TriggerPreview}}
		run.Name, run.Labels = "pull-7", map[string]string{api.WorkspaceLabel: w.Name}
		f.Create(run)
		status := w.WaitFinished(run.Name).Status
		f.Remove(run.Name, run)
		return status
	}
	first, second := preview(), preview()
	sc.Equal(f, "the second outcome", second.Outcome, api.OutcomeNoChanges)
	sc.Equal(f, "the second preview's number", second.Sequence, first.Sequence+1)
}

func TestForegroundDeletionLetsTheApplyEnd(t *testing.T) {
	f := start(t)
	create := f.block(fakecloud.Create, "app")
	w := f.app()
	create.WaitReached()
	w.Delete(client.PropagationPolicy(metav1.DeletePropagationForeground))
	w.Wait("its dependents are collected", func(ws *workspace) bool { return len(ws.Finalizers) == 1 })
	sc.Equal(f, "the pod's deletion", w.WaitPod().DeletionTimestamp, nil)
	create.Release()
	w.WaitGone()
	f.Contains("the state", w.State(), f.object("app").ID)
}

func TestDestroyWorksAfterItsInputsArePruned(t *testing.T) {
	f := start(t)
	server := servers.NewGit(f.t, servers.TLS(), servers.BasicAuth("ci", "password"))
	repo := server.Repo("infra")
	repo.Commit(files{"main.tf": f.hcl(appModule + `variable "required" {}`)})
	f.SecretBytes("git", server.Credentials())
	f.Secret("vars", files{"required": "from-secret"})
	w := f.Apply("app", sc.OpenTofu, destroyOnDelete, sc.Git(repo.URL, "", "git"), sc.VarsFromSecret("vars"))
	w.WaitReady()
	server.SetDown(true)
	f.Remove("git", &corev1.Secret{})
	f.Remove("vars", &corev1.Secret{})
	w.Delete()
	plan := w.WaitPlan()
	sc.Equal(f, "the deletions", plan.Destroy, 1)
	f.wantCounts("", counts{Creates: 1})
	w.Approve(plan.ID)
	w.WaitGone()
	f.wantCounts("", counts{Creates: 1, Deletes: 1})
	f.Until("nothing is stored", &corev1.SecretList{}, func() bool {
		var secrets corev1.SecretList
		f.List(&secrets, client.HasLabels{store.StateLabel})
		return len(secrets.Items) == 0
	})
}

func TestDestroyUsesTheLastAppliedInputs(t *testing.T) {
	f := start(t)
	network := f.Apply("network", sc.Module(`output "value" { value = "from-network" }`))
	w := f.readyApp(sc.NoApproval, sc.VarsFromWorkspace(network, nil))
	w.RunAfter(func() { w.Update(destroyOnDelete) })
	w.Update(sc.Module("resource {"))
	w.WaitStalled(api.ReasonPlanFailed)
	network.Delete()
	network.WaitGone()
	w.Delete()
	w.WaitGone()
	f.wantCounts("", counts{Creates: 1, Deletes: 1})
}

func TestDestroyRemovesWhatAPausedApplyMade(t *testing.T) {
	f := start(t)
	f.inject(fakecloud.LowerZone, "app", fakecloud.Always)
	w := f.app(sc.NoApproval, destroyOnDelete, sc.Var("zone", "EU"))
	w.WaitStalled(string(diagnose.ResultDiffers))
	w.Delete()
	w.WaitGone()
	f.wantCounts("", counts{Creates: 1, Deletes: 1})
}

func TestAFailedDestroyKeepsTheState(t *testing.T) {
	f := start(t)
	w := f.readyApp(sc.NoApproval, destroyOnDelete)
	f.inject(fakecloud.Deny, "app", fakecloud.Always)
	w.Delete()
	w.WaitRun("has failed", func(run *api.WorkspaceRun) bool { return run.Status.Outcome == api.OutcomeFailed })
	f.Contains("the state", w.State(), f.object("app").ID)
	w.Annotate(api.ReleaseAnnotation, "true")
	w.WaitGone()
	f.Contains("the state after the release", w.State(), f.object("app").ID)
}

func TestModeDestroyRemovesWhileTheObjectStays(t *testing.T) {
	f := start(t)
	w := f.readyApp(destroyOnDelete)
	w.Update(sc.Mode(api.ModeDestroy))
	id := w.WaitPlan().ID
	deletion := f.block(fakecloud.Delete, "app")
	w.Update(sc.ApprovedPlan(id))
	deletion.WaitReached()
	w.WaitReason(api.ReasonDestroying)
	deletion.Release()
	sc.Equal(f, "the resources", w.WaitReady().Status.State.Resources, 0)
	sc.Equal(f, "the outputs", len(w.Outputs()), 0)
	f.wantNoDrift(w.Check())
	w.Delete()
	w.WaitGone()
	f.wantCounts("", counts{Creates: 1, Deletes: 1})
}

func TestAWorkspaceThatNeverAppliedGoesAtOnce(t *testing.T) {
	f := start(t)
	waiting := f.app(always, destroyOnDelete)
	pending := f.Apply("pending", f.module(appModule), destroyOnDelete, sc.Unschedulable)
	waiting.WaitPlan()
	pending.WaitReason(api.ReasonUnschedulable)
	for _, w := range []*sc.Workspace{waiting, pending} {
		w.Delete()
		w.WaitGone()
		for _, run := range w.Runs() {
			sc.Equal(f, "a destroy was planned", run.Spec.Trigger == api.TriggerDeletion, false)
		}
	}
}

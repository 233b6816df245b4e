package core_test

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// preview asks for a preview of a ref, and does not wait.
func (f *fixture) preview(w *sc.Workspace, name, ref string) {
	f.t.Helper()
	run := &api.WorkspaceRun{Spec: api.RunSpec{Workspace: w.Name, Trigger: api.TriggerPreview, Ref: ref}}
	run.Name, run.Labels = name, map[string]string{api.WorkspaceLabel: w.Name}
	f.Create(run)
}

func (f *fixture) wantVerdict(run *api.WorkspaceRun, decision api.Decision, parts ...string) {
	f.t.Helper()
	if run.Status.Verdict == nil {
		f.t.Fatalf("preview %s has no verdict: %s", run.Name, run.Status.Message)
	}
	sc.Equal(f, "the decision on "+run.Name, run.Status.Verdict.Decision, decision)
	f.Contains("the verdict on "+run.Name, run.Status.Verdict.Message, parts...)
}

func TestPreviewsRunBesideEachOtherAndBesideAnApply(t *testing.T) {
	f := start(t)
	object := func(name string) string {
		return `resource "fake_object" "` + name + `" { name = "` + name + `" }` + "\n"
	}
	repo := f.repo(files{"main.tf": f.hcl(object("base"))})
	w := f.Apply("app", sc.Git(repo.URL, "main", ""), rules(api.Rule{Name: "no-bad", Match: `change.address.endsWith("bad")`, Effect: api.EffectDeny}))
	w.WaitReady()
	for branch, module := range map[string]string{"good": object("base") + object("good"), "bad": object("base") + object("bad"), "empty": ""} {
		repo.Git("checkout", "-B", branch, "main")
		repo.Commit(files{"main.tf": f.hcl(module)})
	}
	repo.Git("checkout", "main")
	create := f.block(fakecloud.Create, "more")
	commit := repo.Commit(files{"main.tf": f.hcl(object("base") + object("more"))})
	create.WaitReached()

	good, bad := f.block(fakecloud.Plan, "good"), f.block(fakecloud.Plan, "bad")
	for _, branch := range []string{"good", "bad", "empty"} {
		f.preview(w, branch, branch)
	}
	good.WaitReached()
	bad.WaitReached()
	f.wantVerdict(w.WaitFinished("empty"), api.DecisionWaits, "it deletes or replaces fake_object.base")
	good.Release()
	bad.Release()
	f.wantVerdict(w.WaitFinished("good"), api.DecisionApplies)
	f.wantVerdict(w.WaitFinished("bad"), api.DecisionDenied, "rule no-bad matches fake_object.bad")
	f.wantReady(w.Get(), api.ReasonApplying)
	create.Release()
	f.waitApplied(w, commit)
	f.wantCounts("", counts{Creates: 2})
}

func TestAPreviewEndsWhenItIsCancelledOrDeletedOrLosesItsWorkspace(t *testing.T) {
	f := start(t)
	w := f.readyApp()
	hold := func(name string) {
		plan := f.block(fakecloud.Plan, "app")
		f.preview(w, name, "")
		plan.WaitReached()
	}
	hold("cancelled")
	w.Annotate(api.CancelAnnotation, "cancelled")
	sc.Equal(f, "the outcome", w.WaitFinished("cancelled").Status.Outcome, api.OutcomeCancelled)
	f.wantReady(w.Get(), api.ReasonInSync)

	hold("deleted")
	job := w.WaitRun("has its Job", func(run *api.WorkspaceRun) bool { return run.Name == "deleted" && run.Status.JobName != "" }).Status.JobName
	f.Remove("deleted", &api.WorkspaceRun{})
	f.Until("the preview's Job is gone", &batchv1.JobList{}, func() bool { return !f.Read(job, &batchv1.Job{}) })

	hold("orphaned")
	w.Delete()
	w.WaitFinished("orphaned")
}

func TestADependantOfAWaitingWorkspaceCanBePreviewedAndTargeted(t *testing.T) {
	f := start(t)
	up := f.Apply("up", f.module(otherModule))
	w := f.readyApp(sc.DependsOn(up))
	up.Update(always, sc.Var("other", "two"))
	up.WaitPlan()
	w.Update(sc.Var("value", "two"))
	w.WaitReason(api.ReasonWaitingForDependency)
	f.preview(w, "look", "")
	f.wantVerdict(w.WaitFinished("look"), api.DecisionApplies)

	w.Annotate(api.OnceAnnotation, `{"target": ["fake_object.app"]}`)
	id := w.WaitPlan().ID
	f.wantReady(w.Get(), api.ReasonAwaitingApproval, "is not Ready")
	f.wantCounts("app", counts{Creates: 1})
	w.Approve(id)
	w.WaitReason(api.ReasonWaitingForDependency)
	f.wantCounts("app", counts{Creates: 1, Updates: 1})
}

func TestHeartbeatsDoNotRewriteTheLedger(t *testing.T) {
	f := start(t)
	second, third := f.block(fakecloud.Update, "second"), f.block(fakecloud.Update, "third")
	w := f.Apply("app", sc.OpenTofu, sc.Var("value", "one"), f.module(`
variable "value" {}
resource "fake_object" "all" {
  for_each = toset(["second", "third"])
  name     = each.key
  value    = var.value
}`))
	w.WaitReady()
	w.Update(sc.Var("value", "two"))
	second.WaitReached()
	third.WaitReached()
	waitDone := func(n int32) {
		w.WaitRun("shows its progress", func(run *api.WorkspaceRun) bool { return run.Status.Progress != nil && run.Status.Progress.Done == n })
	}
	waitDone(0)
	before := *w.Ledger()
	second.Release()
	waitDone(1)
	// Only an upload of the state may have changed it.
	after := *w.Ledger()
	sc.Equal(f, "the run's record and the journal", f.JSON(after.Run)+f.JSON(after.Journal), f.JSON(before.Run)+f.JSON(before.Journal))
	third.Release()
	w.WaitReady()
	f.Until("the progress is deleted", &corev1.SecretList{}, func() bool { return !f.Read("driftsafe-app-progress", &corev1.Secret{}) })
}

package core_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// waitingReplace returns a workspace whose replace waits for approval, and the plan's id.
func (f *fixture) waitingReplace(edits ...sc.Edit) (*sc.Workspace, string) {
	f.t.Helper()
	w := f.readyApp()
	w.Update(sc.Var("zone", "b"), sc.All(edits...))
	return w, w.WaitPlan().ID
}

func (f *fixture) closedWindow() sc.Edit { return f.window("UTC", 6*time.Hour, 7*time.Hour) }

var anyTime = sc.Spec(func(s *api.WorkspaceSpec) { s.ApplyWindows = nil })

func TestAnApprovalThatIsCancelledWhileQueuedStaysCancelled(t *testing.T) {
	f := start(t)
	w, id := f.waitingReplace()
	quota := f.Quota("no-jobs", "count/jobs.batch", 0)
	w.Approve(id)
	w.Annotate(api.CancelAnnotation, w.WaitReason(api.ReasonQuotaExceeded).Status.LastRun)
	w.WaitStalled(api.ReasonCancelled)
	f.Remove(quota.Name, &corev1.ResourceQuota{})
	ws := w.Check()
	f.wantReady(ws, api.ReasonCancelled)
	sc.Equal(f, "the approval", ws.Status.Approval, nil)
	w.Retry()
	again := w.WaitPlan(id).ID
	f.wantCounts("", counts{Creates: 1})
	w.Approve(again)
	w.WaitReady()
	f.wantCounts("", counts{Creates: 2, Deletes: 1})
}

func TestARejectionEndsAnApprovalThatWaitsForItsWindow(t *testing.T) {
	f := start(t)
	w, id := f.waitingReplace(f.closedWindow())
	w.Approve(id)
	sc.Equal(f, "the approved plan", w.WaitReason(api.ReasonWaitingForWindow).Status.Approval.Plan, id)
	w.Annotate(api.RejectAnnotation, id)
	w.WaitStalled(api.ReasonRejected)
	f.wantReady(w.Check(), api.ReasonRejected, id)
	w.RunAfter(func() { w.Update(anyTime) })
	w.WaitStalled(api.ReasonRejected)
	w.Annotate(api.RetryAnnotation, "go on")
	w.WaitPlan(id)
	f.wantCounts("", counts{Creates: 1})
}

func TestADestroyThatWasApprovedAndCalledOffDoesNotRevive(t *testing.T) {
	f := start(t)
	w := f.readyApp(sc.DeletionPolicy(api.DeletionDestroy))
	w.Update(sc.Mode(api.ModeDestroy), f.closedWindow())
	id := w.WaitPlan().ID
	w.Approve(id)
	w.WaitReason(api.ReasonWaitingForWindow)
	w.Update(sc.Mode(api.ModeApply), anyTime)
	w.WaitReady()
	w.Delete()
	w.WaitPlan(id)
	f.wantCounts("", counts{Creates: 1})
}

func TestAnApprovalAfterAnEditIsRefusedEvenIfTheEditIsUndone(t *testing.T) {
	f := start(t)
	w, id := f.waitingReplace()
	w.Update(sc.Suspend(true), sc.Var("zone", "c"))
	w.WaitReason(api.ReasonSuspended)
	w.Approve(id)
	w.Update(sc.Suspend(false), sc.Var("zone", "b"))
	w.WaitPlan(id)
	f.wantReady(w.Get(), api.ReasonAwaitingApproval, id, "was refused")
	f.wantCounts("", counts{Creates: 1})
}

func TestAPlanForAnotherEndpointHasAnotherID(t *testing.T) {
	f := start(t)
	production := f.Cloud(faketest.Start(t))
	module := strings.Replace(f.hcl(appModule), `"`+f.cloud.Endpoint+`"`, "null", 1)
	w := f.Apply("app", always, sc.Module(module), sc.Env("FAKECLOUD_ENDPOINT", f.cloud.Endpoint))
	id := w.WaitPlan().ID
	w.Update(sc.Spec(func(s *api.WorkspaceSpec) { s.Runner.Env[0].Value = production.Endpoint }))
	second := w.WaitPlan(id).ID
	w.Update(sc.Spec(func(s *api.WorkspaceSpec) { s.Runner.ServiceAccountName = "default" }))
	third := w.WaitPlan(id, second).ID
	sc.Equal(f, "the writes to production", production.Writes(""), counts{})
	w.Approve(third)
	w.WaitReady()
	sc.Equal(f, "the writes to production", production.Writes(""), counts{Creates: 1})
}

func TestACommitBetweenShowingAndApprovingIsNotApplied(t *testing.T) {
	for name, test := range map[string]struct{ module, file, shown, unseen string }{
		"a script": {`resource "fake_object" "app" {
  name = "app"
  provisioner "local-exec" { command = "sh migrate.sh" }
}`, "migrate.sh", "true", "echo unseen"},
		"a variable beside an unstable value": {`variable "role" {}
data "fake_token" "t" {}
resource "fake_object" "app" {
  name  = "app"
  value = jsonencode({ role = var.role, token = data.fake_token.t.token })
}`, "terraform.tfvars", `role = "reader"`, `role = "admin"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			repo := f.repo(files{"main.tf": f.hcl(test.module), test.file: test.shown})
			w := f.Apply("app", always, sc.Git(repo.URL, "", ""))
			id := w.WaitPlan().ID
			repo.Commit(files{test.file: test.unseen, "workspace.yaml": "approvedPlan: " + id})
			w.Update(sc.ApprovedPlan(id), sc.Annotation(api.ReconcileAnnotation, "now"))
			second := w.WaitPlan(id).ID
			f.wantCounts("", counts{})
			commit := repo.Commit(files{"workspace.yaml": "approvedPlan: " + second})
			w.Update(sc.ApprovedPlan(second), sc.Annotation(api.ReconcileAnnotation, "again"))
			f.waitApplied(w, commit)
			f.wantCounts("", counts{Creates: 1})
		})
	}
}

func TestAnActionIsInThePlanItsIDAndTheRules(t *testing.T) {
	f := start(t)
	w := f.Apply("app", always, sc.Var("wipe", false), sc.Module(`
variable "wipe" { type = bool }
action "local_command" "wipe" {
  config { command = "true" }
}
resource "terraform_data" "a" {
  lifecycle {
    action_trigger {
      events    = [after_create]
      condition = var.wipe
      actions   = [action.local_command.wipe]
    }
  }
}`))
	id := w.WaitPlan().ID
	w.Update(sc.Var("wipe", true))
	plan := w.WaitPlan(id)
	sc.Equal(f, "the plan", plan, api.PlanSummary{ID: plan.ID, Add: 1, Invoke: 1})
	w.Update(rules(api.Rule{Name: "no-actions", Match: `change.action == "invoke"`, Effect: api.EffectDeny}))
	f.wantReady(w.WaitStalled(api.ReasonPlanDenied), api.ReasonPlanDenied, "action.local_command.wipe")
}

func TestAForgetWaitsByDefault(t *testing.T) {
	f := start(t)
	w := f.readyApp()
	w.Update(f.module("removed {\nfrom = fake_object.app\nlifecycle { destroy = false }\n}"))
	f.wantReady(w.WaitReason(api.ReasonAwaitingApproval), api.ReasonAwaitingApproval, "it forgets fake_object.app")
	w.Update(f.module(appModule))
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1})
}

func TestRotatedCredentialsAreNoNewIntent(t *testing.T) {
	f := start(t)
	rotate := func(token string) {
		f.Secret("cloud", files{"TOKEN": token})
		f.Secret("vars", files{"session": token})
	}
	rotate("first-token")
	w := f.Apply("app", sc.EnvFromSecret("cloud"), sc.VarsFromSecret("vars"), f.module(appModule+"variable \"session\" { ephemeral = true }"))
	w.WaitReady()

	// They supersede no run, and end no approval.
	w.Update(sc.Var("zone", "b"))
	id := w.WaitPlan().ID
	w.RunAfter(func() { rotate("second-token") })
	sc.Equal(f, "the id after a rotation", w.Check().Status.Plan.ID, id)
	plan, create := f.block(fakecloud.Plan, "app"), f.block(fakecloud.Create, "app")
	w.Approve(id)
	plan.WaitReached()
	run := w.WaitReason(api.ReasonPlanning).Status.LastRun
	rotate("third-token")
	f.letTimePass()
	plan.Release()
	create.WaitReached()

	// They lift no pause.
	w.Annotate(api.CancelAnnotation, run)
	sc.Equal(f, "the outcome", w.WaitFinished(run).Status.Outcome, api.OutcomeCancelled)
	w.Check()
	sc.Equal(f, "the run after a rotation", w.RunAfter(func() { rotate("fourth-token") }).Spec.Trigger, api.TriggerCheck)
	f.wantReady(w.Check(), api.ReasonCancelled)
	f.wantCounts("", counts{Creates: 1, Deletes: 1})
}

func TestADestroyOnDeletionHasTheLastCredentials(t *testing.T) {
	f := start(t)
	f.Secret("cloud", files{"TOKEN": "old-token"})
	w := f.Apply("app", sc.EnvFromSecret("cloud"), sc.DeletionPolicy(api.DeletionDestroy), sc.RequireApproval(api.ApprovalNever), sc.Module(`
resource "terraform_data" "a" {
  provisioner "local-exec" {
    when    = destroy
    command = "test $TOKEN = new-token"
  }
}`))
	w.WaitReady()
	w.RunAfter(func() { f.Secret("cloud", files{"TOKEN": "new-token"}) })
	f.Remove("cloud", &corev1.Secret{})
	w.Delete()
	w.WaitGone()
	sc.Equal(f, "the resources left", w.WaitRetained().Resources, 0)
}

package core_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestAWrongPartialOrUsedIDApprovesNothing(t *testing.T) {
	f := start(t)
	w := f.app(always)
	first := w.WaitPlan().ID
	sc.Equal(f, "the form of "+first, regexp.MustCompile(`^plan-[0-9a-f]{12}$`).MatchString(first), true)
	w.Approve("plan-000000000000")
	f.wantReady(w.WaitMessage("plan-000000000000"), api.ReasonAwaitingApproval, first)
	w.Approve(first[5:13])
	w.Wait("it names the partial id beside the whole one", func(ws *workspace) bool {
		return strings.Contains(strings.ReplaceAll(sc.Ready(ws).Message, first, ""), first[5:13])
	})
	sc.Equal(f, "the runs", len(w.Runs()), 1)
	w.Approve(first)
	w.WaitReady()

	// The same create is planned again, and its old approval is still there.
	f.Must(f.cloud.Remove(f.Ctx, f.object("app").ID))
	w.Update(sc.DriftPolicy(api.DriftCorrect))
	w.Check()
	w.WaitPlan(first)
	f.Lacks("the message", sc.Ready(w.Get()).Message, first)
	f.letTimePass()
	f.wantCounts("", counts{Creates: 1})
}

func TestDriftBetweenApprovalAndApplyIsCaught(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.module(appModule+otherModule))
	w.WaitReady()
	w.Update(always, sc.Var("value", "two"))
	first := w.WaitPlan()
	f.tamper("other", "hotfix")
	w.Approve(first.ID)
	second := w.WaitPlan(first.ID)
	f.wantReady(w.Get(), api.ReasonAwaitingApproval, "fake_object.other")
	f.wantCounts("", counts{Creates: 2})
	w.Approve(second.ID)
	w.WaitReady()
	f.wantCounts("", counts{Creates: 2, Updates: 2})
}

func TestAnInputChangeSupersedesAPlanUnlessItIsTheSame(t *testing.T) {
	f := start(t)
	f.Secret("vars", files{"value": "first-secret"})
	w := f.Apply("app", always, f.module(appModule+`variable "unused" { default = "" }`), sc.VarsFromSecret("vars"))
	first := w.WaitPlan().ID
	w.RunAfter(func() { f.Secret("vars", files{"value": "first-secret", "unused": "changed"}) })
	sc.Equal(f, "the id of the same plan", w.WaitPlan().ID, first)

	// The approval arrives while the plan of the new value is being made.
	plan := f.block(fakecloud.Plan, "app")
	f.Secret("vars", files{"value": "second-secret"})
	plan.WaitReached()
	w.Approve(first)
	plan.Release()
	second := w.WaitPlan(first).ID
	f.wantCounts("", counts{})
	w.Approve(second)
	w.WaitReady()
	sc.Equal(f, "the value", f.object("app").Value, "second-secret")
}

func TestAnApprovalCanBeCommittedBesideTheModule(t *testing.T) {
	f := start(t)
	repo := f.repo(files{"main.tf": f.hcl(appModule)})
	w := f.Apply("app", always, sc.Git(repo.URL, "", ""))
	id := w.WaitPlan().ID
	var commit string
	w.RunAfter(func() { commit = repo.Commit(files{"workspace.yaml": "approvedPlan: " + id}) })
	w.Update(sc.ApprovedPlan(id))
	f.waitApplied(w, commit)
	sc.Equal(f, "the approval", *w.LastRun().Status.Approval, api.Approval{Plan: id, Via: "Spec"})
}

func TestAValueThatDiffersOnEveryPlanCanBeApproved(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.OpenTofu, always, f.module(`
data "fake_token" "session" {}
resource "fake_object" "app" {
  name  = "app"
  value = data.fake_token.session.token
}`))
	id := w.WaitPlan().ID
	sc.Equal(f, "the id after a check", w.Check().Status.Plan.ID, id)
	w.Approve(id)
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1})
}

func TestARetryInheritsTheApproval(t *testing.T) {
	f := start(t)
	w := f.readyApp()
	w.Update(always, sc.Var("zone", "b"))
	id := w.WaitPlan().ID
	f.Must(f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: fakecloud.Throttle, Op: fakecloud.Create, Times: 1}))
	w.Approve(id)
	w.WaitReady()
	f.wantCounts("", counts{Creates: 2, Deletes: 1})
}

func TestAReplanInheritsNoApprovalForWhatMoved(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.module(appModule+otherModule))
	w.WaitReady()
	w.Update(always, sc.Var("value", "two"))
	id := w.WaitPlan().ID
	f.inject(fakecloud.ChangeComputed, "app", 1)
	update := f.block(fakecloud.Update, "app")
	w.Approve(id)
	update.WaitReached()
	f.tamper("other", "hotfix")
	update.Release()
	w.WaitPlan(id)
	f.wantReady(w.Get(), api.ReasonAwaitingApproval, "fake_object.other")
	f.wantCounts("other", counts{Creates: 1})
}

func TestTheWaitingPlanIsReadableAndRedacted(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		const secret = "s3cret-of-the-database"
		f.Secret("vars", files{"password": secret})
		w := f.Apply("app", engine, always, sc.VarsFromSecret("vars"), f.module(`
variable "password" {}
resource "fake_object" "app" {
  name   = "app"
  zone   = "postgres://app:${var.password}@db"
  value  = base64encode(var.password)
  secret = upper("marked")
}`))
		w.WaitPlan()
		record := f.Transcript(w.LastRun().Name)
		f.Contains("the plan", record.Plan.Text, "# fake_object.app will be created", `+ resource "fake_object" "app"`, "postgres://app:", "1 to add")
		f.Lacks("the record and the pod's log", f.JSON(record)+f.Logs(w.Pods()[0].Name),
			secret, base64.StdEncoding.EncodeToString([]byte(secret)), "MARKED")
	})
}

func TestImportsMovesForgetsAndOutputsAreChanges(t *testing.T) {
	f := start(t)
	existing, err := f.cloud.Put(f.Ctx, fakecloud.Object{Name: "app"})
	f.Must(err)
	const renamed = `resource "fake_object" "new" { name = "app" }` + "\n"
	var w *sc.Workspace
	for _, step := range []struct {
		module string
		want   api.PlanSummary
	}{
		{fmt.Sprintf("resource \"fake_object\" \"old\" { name = \"app\" }\nimport {\nto = fake_object.old\nid = %q\n}", existing.ID), api.PlanSummary{Import: 1}},
		{renamed + "moved {\nfrom = fake_object.old\nto = fake_object.new\n}", api.PlanSummary{Move: 1}},
		{renamed + `output "a" { value = 1 }`, api.PlanSummary{Outputs: 1}},
		{"output \"a\" { value = 1 }\nremoved {\nfrom = fake_object.new\nlifecycle { destroy = false }\n}", api.PlanSummary{Forget: 1}},
	} {
		if w == nil {
			w = f.Apply("app", always, f.module(step.module))
		} else {
			w.Update(f.module(step.module))
		}
		plan := w.WaitPlan()
		step.want.ID = plan.ID
		sc.Equal(f, "the plan", plan, step.want)
		w.Approve(plan.ID)
		w.WaitReady()
	}
	f.wantCounts("", counts{})
}

func TestTheApproverIsRecordedAndCannotBeForged(t *testing.T) {
	f := start(t)
	review := &authenticationv1.SelfSubjectReview{}
	f.Must(f.Client.Create(f.Ctx, review))
	user := review.Status.UserInfo.Username
	w := f.app(always)
	id := w.WaitPlan().ID
	signed := func(user string) sc.Edit {
		return sc.All(sc.Annotation(api.ApproveAnnotation, id), sc.Annotation(api.ApprovedByAnnotation, id+":"+user))
	}
	f.refused("another's signature", w.TryUpdate(signed("someone-else")), api.ApprovedByAnnotation)
	w.Update(signed(user))
	w.WaitReady()
	sc.Equal(f, "the approval", *w.LastRun().Status.Approval, api.Approval{Plan: id, Via: "Annotation", User: user})
}

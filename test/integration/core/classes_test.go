package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

const (
	appAddress = "fake_object.app"
	// newValue has capitals, for the faults that lower them.
	newValue = "New-Attribute-Value"
)

// actions are the ways in which a plan can write an object.
var actions = []string{"create", "update", "destroy-first", "create-first"}

// meet lets a workspace that needs no approval meet a fault during an action.
func (f *fixture) meet(action string, kind fakecloud.Kind, times int, engine string) *sc.Workspace {
	f.t.Helper()
	module := func(value, zone string) sc.Edit {
		return f.module(fmt.Sprintf(`resource "fake_object" "app" {
  name  = "app"
  value = %q
  zone  = %q
  lifecycle { create_before_destroy = %t }
}`, value, zone, action == "create-first"))
	}
	if action == "create" {
		f.inject(kind, "app", times)
		return f.Apply("app", sc.NoApproval, sc.Engine(engine), module(newValue, newValue))
	}
	w := f.Apply("app", sc.NoApproval, sc.Engine(engine), module("old", "old"))
	w.WaitReady()
	f.inject(kind, "app", times)
	if action == "update" {
		w.Update(module(newValue, "old"))
	} else {
		w.Update(module(newValue, newValue))
	}
	return w
}

func TestEveryClassDuringEveryAction(t *testing.T) {
	t.Parallel()
	// writes has creates, updates and deletes for each action, with those that set the scene.
	type writes map[string][3]int
	done := writes{"create": {1, 0, 0}, "update": {1, 1, 0}, "destroy-first": {2, 0, 1}, "create-first": {2, 0, 1}}
	unwritten := writes{"create": {0, 0, 0}, "update": {1, 0, 0}, "destroy-first": {1, 0, 1}, "create-first": {1, 0, 0}}
	for i, row := range []struct {
		kind   fakecloud.Kind
		times  int
		class  diagnose.Class
		path   string
		writes writes
	}{
		{fakecloud.ChangePlan, 1, diagnose.PlanChanged, ".etag", done},
		{fakecloud.ChangeComputed, 1, diagnose.ResultDiffers, ".etag", done},
		{fakecloud.LeaveUnknown, 1, diagnose.ResultDiffers, ".link", writes{"create": done["create"], "update": done["update"]}},
		{fakecloud.ChangePlan, fakecloud.Always, diagnose.PlanChanged, ".etag", writes{"create": {0, 0, 0}, "update": {1, 0, 0}}},
		{fakecloud.Unstable, fakecloud.Always, diagnose.NondeterministicValue, ".etag", unwritten},
		{fakecloud.BreakPlan, fakecloud.Always, diagnose.InvalidPlan, ".value", writes{"create": {0, 0, 0}, "update": {1, 0, 0}}},
		{fakecloud.LowerValue, fakecloud.Always, diagnose.ResultDiffers, ".value",
			writes{"create": {1, 1, 0}, "update": {1, 2, 0}, "destroy-first": {2, 1, 1}, "create-first": {2, 1, 0}}},
		{fakecloud.LowerZone, fakecloud.Always, diagnose.ResultDiffers, ".zone",
			writes{"create": {1, 0, 0}, "destroy-first": {2, 0, 1}, "create-first": {2, 0, 0}}},
		{fakecloud.Vanish, fakecloud.Always, diagnose.ResourceVanished, "",
			writes{"create": {1, 0, 0}, "destroy-first": {2, 0, 1}, "create-first": {2, 0, 0}}},
		// An updated object stays tracked, so the next plan is clean and the cause is gone.
		{fakecloud.Vanish, 1, diagnose.ResourceVanished, "", writes{"update": done["update"]}},
	} {
		for j, action := range actions {
			n, tried := row.writes[action]
			if !tried {
				continue
			}
			heals, engine := row.times == 1, sc.Engines[(i+j)%len(sc.Engines)]
			t.Run(fmt.Sprintf("%s %d %s %s", row.kind, row.times, action, engine), func(t *testing.T) {
				f := start(t)
				w := f.meet(action, row.kind, row.times, engine)
				var ws *workspace
				if heals {
					ws = f.waitRecovered(w)
				} else {
					ws = w.WaitStalled(string(row.class))
				}
				found := f.Finding(ws, row.class, appAddress)
				sc.Equal(f, "the path", found.Path, row.path)
				sc.Equal(f, "resolved", found.Resolved, heals)
				sc.Equal(f, "there is a hint", found.Hint != "", true)
				f.Contains("the run's findings", f.JSON(w.LastRun().Status.Findings), string(row.class))
				sc.Equal(f, "the Jobs", len(w.Jobs()), min(j+1, 2))
				if !heals && action == "create" {
					f.wantReady(w.Check(), string(row.class))
				}
				f.wantCounts("", counts{Creates: n[0], Updates: n[1], Deletes: n[2]})
				f.Lacks("what is public", f.public(w), newValue, "new-attribute-value")
			})
		}
	}
}

// waitRecovered waits for a workspace that has healed an inconsistency in one working directory.
func (f *fixture) waitRecovered(w *sc.Workspace) *workspace {
	f.t.Helper()
	ws := w.WaitReady()
	sc.Equal(f, "Inconsistent's reason", sc.Condition(ws, api.ConditionInconsistent).Reason, api.ReasonRecovered)
	sc.Equal(f, "the inits", sc.CountSteps("Init", w.LastRun()), 1)
	sc.Equal(f, "the last trigger", w.LastRun().Spec.Trigger != api.TriggerRetry, true)
	return ws
}

func TestConvergentErrorsCostOneMorePlanAndApply(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		modules := map[diagnose.Cause]string{
			diagnose.HelmSetType: faketest.SetWithoutType, diagnose.NameBecameLink: faketest.NameBecameLink, diagnose.DynamicBlockGrew: faketest.DynamicBlockGrew,
		}
		var all string
		for cause, module := range modules {
			all += strings.NewReplacer("app", string(cause), "base", string(cause)+"-base").Replace(module)
		}
		// The second plan inherits the approval of the first.
		w := f.Apply("app", engine, always, f.module(all))
		w.Approve(w.WaitPlan().ID)
		ws := f.waitRecovered(w)
		for cause := range modules {
			sc.Equal(f, "the cause", f.Finding(ws, diagnose.PlanChanged, "fake_object."+string(cause)).Cause, string(cause))
		}
		run := w.LastRun()
		sc.Equal(f, "plans, probes and applies", [3]int{sc.CountSteps("Plan", run), sc.CountSteps("Probe", run), sc.CountSteps("Apply", run)}, [3]int{2, 0, 2})
		f.wantCounts("", counts{Creates: 6})
	})
}

func TestReplanningIsShownAndAnnounced(t *testing.T) {
	f := start(t)
	// Only the second plan has an object to refresh.
	refresh := f.block(fakecloud.Read, "base")
	w := f.Apply("app", f.module(faketest.NameBecameLink))
	sc.Equal(f, "Inconsistent", sc.Is(w.WaitReason(api.ReasonReplanning), api.ConditionInconsistent), true)
	refresh.Release()
	w.WaitReady()
	f.Until("an Event names the class", &corev1.EventList{}, func() bool {
		return strings.Contains(f.JSON(w.Events()), string(diagnose.PlanChanged))
	})
}

func TestReplansAreBoundedEvenWithProgress(t *testing.T) {
	f := start(t)
	// Each apply makes one more object, and then fails on the next.
	module := `resource "fake_object" "n0" { name = "n0" }`
	for i := 1; i < 13; i++ {
		module += fmt.Sprintf("\nresource \"fake_object\" \"n%d\" {\nname = \"n%[1]d\"\nnetwork = fake_object.n%d.name\n}", i, i-1)
	}
	w := f.Apply("app", f.module(module))
	w.WaitStalled(string(diagnose.PlanChanged))
	if applies := sc.CountSteps("Apply", w.LastRun()); !slices.Contains([]int{10, 11}, applies) {
		t.Errorf("there were %d applies, want no more than 10 re-plans, and no fewer than 9", applies)
	}
	w.Retry()
	w.WaitReady()
	f.wantCounts("", counts{Creates: 13})
}

func TestANewReplaceWaitsEvenWithoutApprovals(t *testing.T) {
	f := start(t)
	w := f.readyApp(sc.NoApproval)
	f.inject(fakecloud.ChangeAction, "app", 1)
	w.Update(sc.Var("value", "two"))
	plan := w.WaitPlan()
	sc.Equal(f, "the replacements", plan.Replace, 1)
	f.Finding(w.Get(), diagnose.ActionChanged, appAddress)
	f.wantCounts("", counts{Creates: 1})
	w.Approve(plan.ID)
	w.WaitReady()
	f.wantCounts("", counts{Creates: 2, Deletes: 1})
}

func TestATaintedObjectIsNeverReplacedUnapproved(t *testing.T) {
	f := start(t)
	f.inject(fakecloud.ChangeComputed, "app", 1)
	w := f.Apply("app", sc.NoApproval, f.module(otherModule+`
resource "fake_object" "app" {
  name = "app"
  provisioner "local-exec" { command = "true" }
}`))
	w.WaitStalled(string(diagnose.ResultDiffers))
	f.Contains("the state, since the provisioner was skipped", w.State(), `"tainted"`)
	w.Update(sc.Var("other", "two"))
	plan := w.WaitPlan()
	f.wantCounts("app", counts{Creates: 1})
	w.Approve(plan.ID)
	w.WaitReady()
	f.wantCounts("app", counts{Creates: 2, Deletes: 1})
}

func TestAKeptObjectSurvivesRetriesAndOtherChanges(t *testing.T) {
	f := start(t)
	const differs = string(diagnose.ResultDiffers)
	f.inject(fakecloud.LowerZone, "app", fakecloud.Always)
	w := f.app(sc.NoApproval, sc.Var("zone", "EU"))
	w.WaitStalled(differs)
	w.RunAfter(w.Retry)
	w.WaitStalled(differs)
	w.Update(sc.Var("value", "two"))
	w.WaitStalled(differs)
	w.Update(sc.Var("zone", "eu"))
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1, Updates: 1})

	// Once the object is sound, a replace is an ordinary change again.
	w.Update(sc.Var("zone", "us"))
	w.WaitReady()
}

func TestAVanishedObjectIsHeldWhateverElseChanges(t *testing.T) {
	f := start(t)
	const vanished = string(diagnose.ResourceVanished)
	f.inject(fakecloud.Vanish, "app", 1)
	// The most cautious response wins over the re-plan that the other object asks for.
	f.inject(fakecloud.ChangePlan, "other", 1)
	repo := f.repo(files{"main.tf": f.hcl(appModule + otherModule)})
	w := f.Apply("app", sc.NoApproval, sc.Git(repo.URL, "", ""))
	f.Contains("the hint", f.Finding(w.WaitStalled(vanished), diagnose.ResourceVanished, appAddress).Hint, "import {", "to = "+appAddress)
	sc.Equal(f, "the applies", sc.CountSteps("Apply", w.LastRun()), 1)

	w.RunAfter(func() { repo.Commit(files{"terraform.tfvars": `other = "two"`}) })
	w.WaitStalled(vanished)
	w.RunAfter(w.Retry)
	w.WaitStalled(vanished)
	f.wantCounts("", counts{Creates: 1})

	f.Must(f.cloud.Remove(f.Ctx, f.object("app").ID))
	w.Approve(w.WaitPlan().ID)
	sc.Equal(f, "Inconsistent", sc.Is(w.WaitReady(), api.ConditionInconsistent), false)
	f.wantCounts("app", counts{Creates: 2})
}

func TestAPauseEndsByItselfOnceTheCauseIsGone(t *testing.T) {
	t.Parallel()
	for kind, class := range map[fakecloud.Kind]diagnose.Class{fakecloud.BreakPlan: diagnose.InvalidPlan, fakecloud.Unstable: diagnose.NondeterministicValue} {
		t.Run(string(class), func(t *testing.T) {
			f := start(t)
			f.inject(kind, "app", fakecloud.Always)
			w := f.app()
			w.WaitStalled(string(class))
			f.clearFaults()
			w.Check()
			w.WaitReady()
			f.wantCounts("", counts{Creates: 1})
		})
	}
}

// once asks for a one-time run, and returns it once it has finished.
func (f *fixture) once(w *sc.Workspace, scope api.Scope) *api.WorkspaceRun {
	f.t.Helper()
	return w.RunAfter(func() { w.Annotate(api.OnceAnnotation, f.JSON(scope)) })
}

func TestAnUrgentFixGetsPastAPausedChart(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.helmCase("helm-generated-ca"), sc.Files(files{"fix.tf": `resource "terraform_data" "fix" { input = "urgent" }`}))
	f.Contains("the message", sc.Ready(w.WaitStalled(nondeterministic)).Message, "terraform_data.fix")
	sc.Equal(f, "the outcome", f.once(w, api.Scope{Exclude: []string{release}}).Status.Outcome, api.OutcomeApplied)
	f.Contains("the state", w.State(), "urgent")
	sc.Equal(f, "the generation", w.WaitStalled(nondeterministic).Generation, 1)
	sc.Equal(f, "the revisions", f.HelmRevisions(), 0)
}

func TestAOneTimeReplaceWaitsAndHappensOnce(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.OpenTofu, f.module(appModule+otherModule))
	w.WaitReady()
	f.tamper("app", "drifted")
	other := []string{"fake_object.other"}
	f.once(w, api.Scope{Target: other, Replace: other})
	plan := w.WaitPlan()
	sc.Equal(f, "the waiting plan", plan, api.PlanSummary{ID: plan.ID, Replace: 1})
	// The re-plan after this fault must not replace the object again.
	f.inject(fakecloud.ChangeComputed, "other", 1)
	w.Approve(plan.ID)
	w.WaitPlan(plan.ID)
	f.Contains("the drift", f.JSON(w.Get().Status.Drift), appAddress)
	f.wantCounts("other", counts{Creates: 2, Deletes: 1})
	f.wantCounts("app", counts{Creates: 1})
}

func TestExcludingADependencyIsRefused(t *testing.T) {
	f := start(t)
	w := f.Apply("app", always, f.module(faketest.SetWithoutType))
	w.WaitPlan()
	run := w.RunAfter(func() { w.Annotate(api.OnceAnnotation, `{"exclude": ["fake_object.base"]}`) })
	f.Contains("the run's message", run.Status.Message, "fake_object.base")
	sc.Equal(f, "the run left a plan to approve", run.Status.Outcome == api.OutcomePlanned, false)
	w.Annotate(api.OnceAnnotation, `{"exclud": ["fake_object.base"]}`)
	w.WaitMessage(api.OnceAnnotation)
	f.wantCounts("", counts{})
}

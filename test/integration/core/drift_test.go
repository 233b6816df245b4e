package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// wantDrift checks that one address, and no other, is reported with the paths.
func (f *fixture) wantDrift(ws *workspace, address string, paths ...string) {
	f.t.Helper()
	f.wantReady(ws, api.ReasonDriftDetected)
	sc.Equal(f, "Drifted", sc.Is(ws, api.ConditionDrifted), true)
	f.Contains("Drifted's message", sc.Condition(ws, api.ConditionDrifted).Message, append(paths, address)...)
	if drift := ws.Status.Drift; len(drift) != 1 || drift[0].Address != address {
		f.t.Fatalf("the drift is %+v, want only %s", drift, address)
	}
	f.Contains("the drifted paths", strings.Join(ws.Status.Drift[0].Paths, " "), paths...)
}

func (f *fixture) wantNoDrift(ws *workspace) {
	f.t.Helper()
	f.wantReady(ws, api.ReasonInSync)
	sc.Equal(f, "Drifted", sc.Condition(ws, api.ConditionDrifted).Status, metav1.ConditionFalse)
	sc.Equal(f, "the waiting plan", ws.Status.Plan, nil)
}

// wantAlwaysReady checks that the workspace has been Ready ever since it first was.
func (f *fixture) wantAlwaysReady(w *sc.Workspace) {
	f.t.Helper()
	history := w.History()
	isReady := func(ws *workspace) bool { return sc.Is(ws, api.ConditionReady) }
	for _, ws := range history[slices.IndexFunc(history, isReady):] {
		if !isReady(ws) {
			f.t.Errorf("a check made Ready %+v", sc.Ready(ws))
		}
	}
}

func TestDriftIsReportedApprovedAndCorrected(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.env.KubeAccess(), sc.Module(fmt.Sprintf(`
resource "kubernetes_config_map_v1" "app" {
  for_each = toset(["edited", "untouched"])
  metadata {
    name      = each.key
    namespace = %q
  }
  data = { replicas = "3", colour = "blue" }
}`, f.Namespace)))
	w.WaitReady()
	f.ConfigMap("edited", files{"replicas": "scaled-by-hand", "colour": "blue"})
	replicas := func() string {
		var edited corev1.ConfigMap
		f.Read("edited", &edited)
		return edited.Data["replicas"]
	}
	ws := w.Check()
	f.wantDrift(ws, `kubernetes_config_map_v1.app["edited"]`, "replicas")
	f.Lacks("the drift", f.JSON(ws.Status.Drift), "colour", "annotations")
	f.Lacks("what is public", f.public(w), "scaled-by-hand")
	f.wantAlwaysReady(w)
	sc.Equal(f, "the value under Report", replicas(), "scaled-by-hand")

	w.Approve(w.WaitPlan().ID)
	f.wantNoDrift(w.WaitReady())
	sc.Equal(f, "the value after the approval", replicas(), "3")
}

func TestChecksRunAtTheIntervalUnlessDisabled(t *testing.T) {
	f := start(t)
	often := sc.DriftInterval(time.Second)
	disabled := f.Apply("disabled", f.module(appModule), sc.Var("name", "disabled"), often, sc.DriftPolicy(api.DriftDisabled))
	disabled.WaitReady()
	w := f.readyApp(often)
	f.tamper("disabled", "drifted")
	f.Must(f.cloud.Remove(f.Ctx, f.object("app").ID))
	f.wantDrift(w.WaitReason(api.ReasonDriftDetected), appAddress)
	f.wantAlwaysReady(w)
	w.Update(sc.Suspend(true))
	sc.Equal(f, "the runs without checks", len(disabled.Runs()), 1)
	f.wantDrift(disabled.Check(), appAddress, ".value")

	f.tamper("disabled", "one")
	f.wantNoDrift(disabled.Check())
	f.wantCounts("", counts{Creates: 2})
}

func TestAFailedCheckIsVisibleAndLeavesReady(t *testing.T) {
	f := start(t)
	w := f.readyApp()
	good := w.Get().Status.LastGoodCheckTime
	f.Must(f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: fakecloud.Deny, Op: fakecloud.Read}))
	ws := w.Check()
	drifted := sc.Condition(ws, api.ConditionDrifted)
	sc.Equal(f, "Drifted", string(drifted.Status)+" "+drifted.Reason, "Unknown "+api.ReasonCheckFailed)
	sc.Equal(f, "the last good check is unchanged", good != nil && good.Equal(ws.Status.LastGoodCheckTime), true)
	f.clearFaults()
	w.Check()
	w.Wait("a check has passed", func(ws *workspace) bool {
		return sc.Condition(ws, api.ConditionDrifted).Status == metav1.ConditionFalse
	})
	f.wantAlwaysReady(w)
}

func TestNoiseIsNoDrift(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		w := f.Apply("app", engine, f.module(`
resource "fake_object" "app" {
  name  = "app"
  value = "one"
  lifecycle { ignore_changes = [value] }
}
resource "local_file" "notes" {
  filename = "notes.txt"
  content  = "written in each pod"
}
data "fake_token" "session" {}
resource "fake_object" "login" {
  name  = "login"
  value = data.fake_token.session.token
}`))
		w.WaitReady()
		f.tamper("app", "ignored")
		f.wantNoDrift(w.Check())
	})
}

func TestCorrectAppliesUnderTheApprovalRules(t *testing.T) {
	f := start(t)
	w := f.readyApp(sc.DriftPolicy(api.DriftCorrect))
	f.tamper("app", "drifted")
	f.checkAndCorrect(w, 2)
	sc.Equal(f, "the value", f.object("app").Value, "one")
	check := w.Runs()[1]
	sc.Equal(f, "the second run", fmt.Sprint(check.Spec.Trigger, sc.CountSteps("Apply", check)), fmt.Sprint(api.TriggerCheck, 0))

	moved := f.object("app")
	moved.Zone = "elsewhere"
	_, err := f.cloud.Put(f.Ctx, moved)
	f.Must(err)
	w.Check()
	sc.Equal(f, "the replacements that wait", w.WaitPlan().Replace, 1)
	f.letTimePass()
	f.wantCounts("", counts{Creates: 1, Updates: 1})
}

// checkAndCorrect asks for a check, and waits until the workspace has settled after its nth apply.
func (f *fixture) checkAndCorrect(w *sc.Workspace, n int) {
	f.t.Helper()
	w.Check()
	f.Until("the correction has ended", &api.WorkspaceRunList{}, func() bool {
		runs := w.Runs()
		return sc.CountSteps("Apply", runs...) == n && runs[len(runs)-1].Finished()
	})
	w.WaitReason(api.ReasonInSync, string(diagnose.PerpetualDiff))
}

func TestAChangeThatWouldUndoDriftWaits(t *testing.T) {
	t.Parallel()
	for name, checked := range map[string]bool{"seen by a check": true, "since the last check": false} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			repo := f.repo(files{"main.tf": f.hcl(appModule + otherModule)})
			w := f.Apply("app", sc.Git(repo.URL, "", ""))
			w.WaitReady()
			f.tamper("app", "hotfix")
			if checked {
				f.wantDrift(w.Check(), appAddress, ".value")
			}
			repo.Commit(files{"terraform.tfvars": `other = "two"`})
			f.wantReady(w.WaitReason(api.ReasonAwaitingApproval), api.ReasonAwaitingApproval, appAddress, ".value")
			f.wantCounts("", counts{Creates: 2})

			// A commit that adopts the outside change overwrites nothing.
			f.waitApplied(w, repo.Commit(files{"terraform.tfvars": "other = \"two\"\nvalue = \"hotfix\""}))
			f.wantCounts("", counts{Creates: 2, Updates: 1})
		})
	}
}

func TestDriftOutlastsTheFailedApplyThatAbsorbsIt(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.module(appModule+otherModule))
	w.WaitReady()
	f.tamper("app", "hotfix")
	w.Update(sc.Var("other", "two"))
	f.inject(fakecloud.Deny, "", fakecloud.Always)
	w.Approve(w.WaitPlan().ID)
	w.WaitRun("has failed", func(run *api.WorkspaceRun) bool { return run.Status.Outcome == api.OutcomeFailed })
	f.Contains("the state", w.State(), "hotfix")

	w.Update(sc.Var("other", "three"))
	f.wantReady(w.WaitReason(api.ReasonAwaitingApproval), api.ReasonAwaitingApproval, appAddress, ".value")
	f.wantCounts("", counts{Creates: 2})
}

func TestPerpetualDiffStopsAfterThreeCorrections(t *testing.T) {
	t.Parallel()
	for says, outside := range map[string]bool{"Something outside": true, "provider never settles": false} {
		t.Run(says, func(t *testing.T) {
			f := start(t)
			w := f.readyApp(sc.DriftPolicy(api.DriftCorrect))
			if !outside {
				f.inject(fakecloud.Revert, "app", fakecloud.Always)
			}
			f.tamper("app", "drifted")
			for applies := 2; applies <= 4; applies++ {
				f.checkAndCorrect(w, applies)
				if outside {
					f.tamper("app", "drifted")
				}
			}
			if outside {
				w.Check()
			}
			ws := w.WaitStalled(string(diagnose.PerpetualDiff))
			f.Contains("the message and hint", sc.Ready(ws).Message+f.Finding(ws, diagnose.PerpetualDiff, appAddress).Hint, says)
			f.wantCounts("", counts{Creates: 1, Updates: 3})

			f.tamper("app", "one")
			w.Check()
			w.WaitReady()
		})
	}
}

func TestChecksUseTheReadOnlyAccount(t *testing.T) {
	f := start(t)
	for _, name := range []string{"writer", "reader"} {
		f.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	w := f.readyApp(sc.DriftPolicy(api.DriftCorrect), sc.Spec(func(s *api.WorkspaceSpec) {
		s.Runner.ServiceAccountName, s.Runner.ReadOnlyServiceAccountName = "writer", "reader"
	}))
	f.tamper("app", "drifted")
	f.checkAndCorrect(w, 2)
	var accounts []string
	for _, run := range w.Runs() {
		var pod corev1.Pod
		f.Read(run.Status.PodName, &pod)
		accounts = append(accounts, pod.Spec.ServiceAccountName)
	}
	sc.Equal(f, "the accounts", strings.Join(accounts, " "), "writer reader writer")
}

package core_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestBrokenModuleStallsWithFileAndLine(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.Files(files{"db.tf": "\n\nresource \"terraform_data\" {\n}\n"}))
	f.wantReady(w.WaitStalled(api.ReasonPlanFailed), api.ReasonPlanFailed, "db.tf:3")
	w.Update(sc.Files(files{"db.tf": "\noutput \"a\" { value = var.missing }\n"}))
	f.wantReady(w.WaitStalled(api.ReasonPlanFailed), api.ReasonPlanFailed, "db.tf:2")
	w.Update(sc.Files(files{"db.tf": `output "a" { value = 1 }`}))
	w.WaitReady()
	sc.Equal(f, "the runs, since no retry can help", len(w.Runs()), 3)
}

func TestObstaclesHaveTheirReasonAndRecover(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		edit         sc.Edit
		reason, says string
		fix          func(*fixture, *sc.Workspace)
	}{
		"missing Secret": {sc.VarsFromSecret("db-password"), api.ReasonInputMissing, "db-password",
			func(f *fixture, _ *sc.Workspace) { f.Secret("db-password", nil) }},
		"unpullable image": {sc.Image("driftsafe.test/typo:1"), api.ReasonImagePullFailed, "driftsafe.test/typo:1",
			func(_ *fixture, w *sc.Workspace) { w.Update(sc.Image("")) }},
		"unschedulable pod": {sc.Unschedulable, api.ReasonUnschedulable, "selector",
			func(_ *fixture, w *sc.Workspace) { w.Update(sc.PodTemplate(`{}`)) }},
		"missing account": {sc.Spec(func(s *api.WorkspaceSpec) { s.Runner.ServiceAccountName = "deployer" }), api.ReasonPodNotStarted, "deployer",
			func(f *fixture, _ *sc.Workspace) {
				f.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "deployer"}})
			}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			w := f.app(row.edit)
			f.wantReady(w.WaitReason(row.reason), row.reason, row.says)
			row.fix(f, w)
			w.WaitReady()
			f.wantCounts("", counts{Creates: 1})
		})
	}
}

func TestExceededQuotaRecovers(t *testing.T) {
	t.Parallel()
	for name, limited := range map[string]corev1.ResourceName{"pods": corev1.ResourcePods, "Jobs": "count/jobs.batch"} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			quota := f.Quota("tight", limited, 0)
			w := f.app()
			f.wantReady(w.WaitReason(api.ReasonQuotaExceeded), api.ReasonQuotaExceeded, "tight")
			f.Remove("tight", quota)
			w.WaitReady()
		})
	}
}

// wantSeen checks that Ready has had a reason, with a message that has all the parts. The wait for a retry is so short in
// these tests that a busy controller may never show it, so a failed run may have the reason instead.
func (f *fixture) wantSeen(w *sc.Workspace, reason string, parts ...string) {
	f.t.Helper()
	for _, ws := range w.History() {
		if sc.Ready(ws).Reason == reason {
			f.wantReady(ws, reason, parts...)
			return
		}
	}
	for _, run := range w.Runs() {
		if run.Status.Outcome == api.OutcomeFailed && (run.Status.Reason == reason || reason == api.ReasonRetrying) {
			f.Contains("the run's message", run.Status.Message, parts...)
			return
		}
	}
	f.t.Errorf("Ready never had the reason %s: %v", reason, sc.Reasons(w.History()))
}

func TestOutOfMemoryRecovers(t *testing.T) {
	f := start(t)
	plan := f.block(fakecloud.Plan, "app")
	w := f.app()
	plan.WaitReached()
	f.env.Node.Process(t, w.WaitPod()).KillForMemory()
	w.WaitReady()
	f.wantSeen(w, api.ReasonOutOfMemory, "memory")
}

func TestTimeoutsRecover(t *testing.T) {
	t.Parallel()
	for field, row := range map[string]struct {
		op  fakecloud.Op
		set func(*api.Runner, time.Duration)
	}{
		"planTimeout":  {fakecloud.Plan, func(r *api.Runner, d time.Duration) { r.PlanTimeout.Duration = d }},
		"applyTimeout": {fakecloud.Create, func(r *api.Runner, d time.Duration) { r.ApplyTimeout.Duration = d }},
	} {
		t.Run(field, func(t *testing.T) {
			f := start(t)
			limit := func(d time.Duration) sc.Edit { return sc.Spec(func(s *api.WorkspaceSpec) { row.set(&s.Runner, d) }) }
			held := f.block(row.op, "app")
			w := f.app(limit(2 * time.Second))
			w.WaitRun("has timed out", func(run *api.WorkspaceRun) bool { return run.Status.Reason == api.ReasonTimedOut })
			held.Release()
			w.Update(limit(time.Hour))
			w.WaitReady()
			f.wantSeen(w, api.ReasonTimedOut, field)
			f.wantCounts("", counts{Creates: 1})
		})
	}
}

func TestPathsCannotLeaveTheSource(t *testing.T) {
	f := start(t)
	outside := t.TempDir()
	f.Must(os.WriteFile(filepath.Join(outside, "main.tf"), []byte(f.hcl(appModule)), 0o600))
	repo := f.repo(files{"README.md": "infra"})
	repo.Symlink("prod", outside)
	repo.Commit(nil)
	for says, w := range map[string]*sc.Workspace{
		"prod":              f.Apply("link", sc.Git(repo.URL, "", ""), sc.Path("prod")),
		"envs/typo":         f.Apply("typo", f.module(appModule), sc.Path("envs/typo")),
		"../outside.tfvars": f.app(sc.Spec(func(s *api.WorkspaceSpec) { s.VarFiles = []string{"../outside.tfvars"} })),
	} {
		ws := w.Wait("it is stalled", func(ws *workspace) bool { return sc.Is(ws, api.ConditionStalled) })
		f.Contains("the message", sc.Ready(ws).Message, says)
	}
	f.wantCounts("", counts{})
}

func TestOrdinaryFailuresRetryABoundedNumberOfTimes(t *testing.T) {
	f := start(t)
	f.inject(fakecloud.Throttle, "app", 2)
	w := f.app()
	ws := w.WaitReady()
	f.wantSeen(w, api.ReasonRetrying, "fake_object.app")
	sc.Equal(f, "the findings", len(ws.Status.Findings), 0)
	sc.Equal(f, "the retries after a success", ws.Status.Retries, 0)

	f.inject(fakecloud.Throttle, "app", fakecloud.Always)
	w.Update(sc.Var("value", "two"))
	last := w.WaitStalled(api.ReasonApplyFailed).Status.LastRun
	f.clearFaults()
	f.letTimePass()
	sc.Equal(f, "the last run once stalled", w.Get().Status.LastRun, last)
	w.Retry()
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1, Updates: 1})
}

package controllers

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
)

func TestARequestNamesItsKey(t *testing.T) {
	for name, key := range map[string]store.Key{"db.v2": stateKey("db.v2"), "app/app": previewKey("app"), "app/try.1": previewKey("try.1")} {
		if req := requestFor(key); req != request("team", name) || keyOf(req) != key {
			t.Errorf("%+v has the request %s, which names %+v", key, req, keyOf(req))
		}
	}
}

func TestWhichRequestsAWorkspaceRunCauses(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app")
	f.editWorkspace("app", func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.StateName = "db" })
	own, preview := request("team", "db"), request("team", "db/run")
	for _, c := range []struct {
		spec v1alpha1.RunSpec
		want []reconcile.Request
	}{
		{v1alpha1.RunSpec{Workspace: "gone", StateName: "db", Trigger: v1alpha1.TriggerChange}, []reconcile.Request{own}},
		{v1alpha1.RunSpec{Workspace: "app", StateName: "other", Trigger: v1alpha1.TriggerPreview}, []reconcile.Request{own, preview}},
		{v1alpha1.RunSpec{Workspace: "gone", Trigger: v1alpha1.TriggerPreview}, nil},
	} {
		got := f.runReconciler.requestsForRun(t.Context(), &v1alpha1.WorkspaceRun{ObjectMeta: inTeam("run"), Spec: c.spec})
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.spec, got, c.want)
		}
	}
}

func (f *fixture) checkSlots(want int) {
	f.t.Helper()
	if _, taken := f.runReconciler.Queue.Counts(); taken != want {
		f.t.Errorf("%d slots are taken, want %d", taken, want)
	}
}

func TestARunAndAPreviewEachHaveAJobAndASlot(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app")
	f.addPreview("try")
	f.reconcileWorkspace("app")
	for _, key := range []store.Key{stateKey("app"), previewKey("try")} {
		f.reconcileRun(key)
		run, object := f.load(key).Run, &batchv1.Job{}
		f.read(run.JobName, object)
		if shown := f.run(run.Name).Status; store.KeyOfObject(object) != key || run.Launched.IsZero() || shown.JobName != run.JobName {
			t.Errorf("%+v: the Job has labels %v, and the WorkspaceRun shows %+v", key, object.Labels, shown)
		}
	}
	f.checkSlots(2)

	f.editEntry(previewKey("try"), func(e *store.Entry) { e.Run.Result = &ledger.Result{Outcome: ledger.OutcomePlanned} })
	f.reconcileRun(previewKey("try"))
	f.checkSlots(1)
}

// The migration from format 1 drops an open preview, and leaves its Job.
func TestAJobWithoutARunKeepsNoSlot(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app")
	left := &batchv1.Job{ObjectMeta: inTeam("left")}
	left.Labels = map[string]string{store.StateLabel: "app"}
	must(t, f.API.Create(t.Context(), left))
	must(t, f.Store.Commit(t.Context(), store.NewEntry(stateKey("app"))))

	f.reconcileRun(stateKey("app"))

	f.checkSlots(0)
}

func TestARefusedJobIsTriedLessAndLessOften(t *testing.T) {
	now := time.Now()
	for age, want := range map[time.Duration]time.Duration{0: 3 * time.Second, 4 * time.Minute: 30 * time.Second, time.Hour: time.Minute} {
		if got := recheckAfter(&ledger.Run{Opened: now.Add(-age)}, now); got != want {
			t.Errorf("after %s: got %s, want %s", age, got, want)
		}
	}
}

package faults_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func (f *fixture) forceDelete(a midApply) {
	f.t.Helper()
	f.forceRemove(a.pod.DeepCopy())
}

// kill ends the runner of the workspace's open run at once.
func (f *fixture) kill(w *sc.Workspace) {
	f.t.Helper()
	pod := w.WaitPod()
	f.signLock(pod)
	f.env.Node.Process(f.t, pod).Kill()
}

func (f *fixture) waitExited(a midApply) {
	f.t.Helper()
	select {
	case <-a.runner.Exited():
	case <-time.After(f.Timeout):
		f.t.Fatalf("the runner has not ended:\n%s", a.runner.Output())
	}
}

func TestAnEvictedApplySavesItsStateAndIsPlannedAgain(t *testing.T) {
	t.Parallel()
	for _, engine := range sc.Engines {
		t.Run(engine, func(t *testing.T) {
			f := start(t)
			a := f.midApply(fakecloud.Before, sc.Engine(engine))
			var budgets policyv1.PodDisruptionBudgetList
			countBudgets := func() int { f.List(&budgets); return len(budgets.Items) }
			f.Eventually("a budget guards the apply", func() bool { return countBudgets() == 1 })
			sc.Equal(f, "safe-to-evict", a.pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], "false")

			f.Remove(a.pod.Name, &corev1.Pod{})
			f.wantWhole(a.Workspace)
			f.Eventually("no budget is left", func() bool { return countBudgets() == 0 })
		})
	}
}

func TestAnObjectTaintedByAnEvictionIsNotReplacedUnapproved(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.After)
	f.Remove(a.pod.Name, &corev1.Pod{})
	ws := a.WaitStalled(interrupted)
	f.Contains("the message", sc.Ready(ws).Message, "fake_object.second")
	f.Contains("the state", a.State(), f.cloud.Named("second")[0].ID)
	f.wantMade(2)
}

func TestATimedOutApplySavesItsStateAndIsPlannedAgain(t *testing.T) {
	f := start(t)
	timeout := func(d time.Duration) sc.Edit {
		return sc.Spec(func(s *api.WorkspaceSpec) { s.Runner.ApplyTimeout.Duration = d })
	}
	a := f.midApply(fakecloud.Before, timeout(8*time.Second))
	run := a.WaitFinished(a.Ledger().Run.Name)
	sc.Equal(f, "the run's reason", run.Status.Reason, api.ReasonTimedOut)
	f.wantWhole(a.Workspace)
}

func TestAKilledRunnerNeverRepeatsACreate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		engine     sc.Edit
		ownBackend bool
		kill       func(*fixture, midApply)
		reason     string
	}{
		"SIGKILL":                     {nil, false, func(_ *fixture, a midApply) { a.runner.Kill() }, api.ReasonRunnerLost},
		"OOM with OpenTofu":           {sc.OpenTofu, false, func(_ *fixture, a midApply) { a.runner.KillForMemory() }, api.ReasonOutOfMemory},
		"force deletion with backend": {nil, true, (*fixture).forceDelete, api.ReasonRunnerLost},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			if c.ownBackend {
				f.withBackend()
			}
			a := f.midApply(fakecloud.After, c.engine)
			first, run := f.cloud.Named("first")[0].ID, a.Ledger().Run.Name
			f.Eventually("a heartbeat has stored the first id", func() bool {
				progress, err := store.ReadProgress(f.Ctx, f.Client, store.KeyOf(a.Get()))
				return err == nil && len(progress.Created) > 0
			})
			c.kill(f, a)
			sc.Equal(f, "the run's reason", a.WaitFinished(run).Status.Reason, c.reason)

			ws := a.WaitStalled(interrupted)
			named := slices.ContainsFunc(a.Ledger().Holds, func(h ledger.Hold) bool { return h.ID == first })
			sc.Equal(f, "the finished object is tracked, or named with its id", named || strings.Contains(f.state(a.Workspace), first), true)
			f.Lacks("the status", f.JSON(ws.Status), first)
			sc.Equal(f, "a retry's outcome", a.RunAfter(a.Retry).Status.Outcome, api.OutcomePaused)

			f.importUntracked(a.Workspace)
			plan := a.WaitPlan()
			f.wantMade(2)
			a.Approve(plan.ID)
			f.wantWhole(a.Workspace)
		})
	}
}

func TestAKillWhileTheGatewayIsDownRepeatsNoCreate(t *testing.T) {
	fixtures := []*fixture{alone(t), alone(t).withBackend()}
	applies := []midApply{fixtures[0].midApply(fakecloud.Before), fixtures[1].midApply(fakecloud.Before, sc.OpenTofu)}
	gateway := fixtures[0].env.Gateway
	gateway.Cut(t)
	for i, f := range fixtures {
		third := f.cloud.Hold(fakecloud.Create, "third", fakecloud.After)
		applies[i].release()
		third.WaitReached()
		applies[i].runner.Kill()
	}
	gateway.Mend()
	for i, f := range fixtures {
		f.importUntracked(applies[i].Workspace)
	}
	for i, f := range fixtures {
		f.wantWhole(applies[i].Workspace)
	}
}

func TestAKilledReplaceIsNotRepeated(t *testing.T) {
	f := start(t).withBackend()
	w := f.chain()
	w.WaitReady()
	f.hold(fakecloud.Create, fakecloud.After, func() { w.Update(sc.Var("zone", "b")) })
	f.kill(w)
	f.Contains("the message", sc.Ready(w.WaitStalled(interrupted)).Message, "fake_object.second")
	sc.Equal(f, "the objects named second", len(f.cloud.Named("second")), 1)
}

func TestAKilledDestroyIsFinishedByItself(t *testing.T) {
	f := start(t).withBackend()
	w := f.chain(sc.OpenTofu, sc.DeletionPolicy(api.DeletionDestroy))
	w.WaitReady()
	f.hold(fakecloud.Delete, fakecloud.After, func() { w.Delete() })
	f.kill(w)
	w.WaitGone()
	sc.Equal(f, "the objects left", len(f.cloud.Named("")), 0)
}

func TestAKilledUpdateIsPlannedAgainByItself(t *testing.T) {
	f := start(t)
	w := f.chain()
	w.WaitReady()
	f.hold(fakecloud.Update, fakecloud.Before, func() { w.Update(sc.Var("value", "two")) })
	f.kill(w)
	f.wantWhole(w)
	sc.Equal(f, "the value", f.cloud.Named("second")[0].Value, "two")
}

func TestAKillAndThenADeletionDestroyWhatIsTrackedAndReportTheRest(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.After, sc.DeletionPolicy(api.DeletionDestroy))
	f.Eventually("the first object is stored", func() bool { return strings.Contains(a.State(), f.cloud.Named("first")[0].ID) })
	a.Delete()
	a.runner.Kill()
	f.Eventually("the tracked object is destroyed", func() bool { return len(f.cloud.Named("first")) == 0 })
	f.Eventually("the untracked object is reported", func() bool { return strings.Contains(f.JSON(a.Events()), "fake_object.second") })
}

func TestDeletingAnOpenRunOrItsJobLosesNothing(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.Before)
	run := a.Ledger().Run.Name
	f.Remove(run, &api.WorkspaceRun{})
	a.WaitPod()
	f.Remove(run, &batchv1.Job{}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	f.wantWhole(a.Workspace)
}

func TestARunnerThatOutlivesItsPodIsWaitedFor(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.After)
	a.runner.Detach()
	f.forceDelete(a)
	run := a.Ledger().Run.Name
	f.Eventually("the runner has been heard for longer than a silent one is waited for", func() bool {
		now := a.Ledger().Run
		return now.Name != run || now.LastCallAt.Sub(now.PodGoneAt) > f.env.Manager.Options.Silence
	})
	a.release()
	sc.Equal(f, "the outcome", a.WaitFinished(run).Status.Outcome, api.OutcomeApplied)
	f.wantWhole(a.Workspace)
}

func TestARunnerOnALostNodeIsNeverAssumedDead(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.After)
	a.runner.Detach()
	a.runner.SignalAll(syscall.SIGSTOP)
	// The one node serves other tests too, so the run is moved to a node whose lease has lapsed.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: f.Namespace}}
	lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(-time.Hour)))
	f.Must(f.Client.Create(f.Ctx, lease))
	ledgers := store.New(f.Client)
	f.Must(retry.OnError(retry.DefaultRetry, store.IsConflict, func() error {
		entry, err := ledgers.Load(f.Ctx, store.KeyOf(a.Get()))
		f.Must(err)
		entry.Run.Pod.Node = lease.Name
		return ledgers.Commit(f.Ctx, entry)
	}))
	a.Retry() // Nobody knows of the loss yet, so this confirms nothing.
	f.forceDelete(a)
	f.Contains("the message", sc.Ready(a.WaitReason(api.ReasonRunnerUnreachable)).Message, lease.Name)
	sc.Equal(f, "the runs", len(a.Runs()), 1)

	a.runner.Kill()
	a.Retry()
	a.WaitStalled(interrupted)
	f.wantMade(2)
}

func TestALateRunnerCannotWriteOverANewerRun(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.After)
	a.runner.Detach()
	a.runner.SignalAll(syscall.SIGSTOP)
	f.forceDelete(a)
	f.importUntracked(a.Workspace)
	a.Approve(a.WaitPlan().ID)
	a.WaitReady()
	state := a.State()

	a.runner.SignalAll(syscall.SIGCONT)
	f.waitExited(a)
	sc.Equal(f, "the state", a.State(), state)
	f.wantWhole(a.Workspace)
}

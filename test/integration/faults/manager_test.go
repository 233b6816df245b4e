package faults_test

import (
	"slices"
	"strconv"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestAnApplyThatEndsWhileNoManagerRunsLosesNothing(t *testing.T) {
	f := alone(t)
	a := f.midApply(fakecloud.Before)
	f.env.Manager.Stop(t)
	a.release()
	f.Eventually("the apply has ended", func() bool { return len(f.cloud.Named("")) == 3 })
	f.env.Manager.Start(t)
	f.wantWhole(a.Workspace)
	sc.Equal(f, "the Jobs", len(a.Jobs()), 1)
}

// Two managers that both reconcile are the worst case of a change of leader.
func TestTwoLeadersStartOneRun(t *testing.T) {
	f := alone(t)
	f.env.AddManager(t)
	w := f.chain()
	f.wantWhole(w)
	w.Update(sc.Var("value", "two"))
	f.wantWhole(w)
	sc.Equal(f, "the Jobs", len(w.Jobs()), 2)
}

func TestDeletingTheCRDsDestroysNothing(t *testing.T) {
	f := alone(t)
	destroy := sc.DeletionPolicy(api.DeletionDestroy)
	f.chain(destroy).WaitReady()
	func() {
		defer f.env.Manager.Restart(t)
		defer f.env.Kubectl(t, "wait", "--for=condition=Established", "-f", "config/crd/bases")
		defer f.env.Kubectl(t, "apply", "--server-side", "-f", "config/crd/bases")
		f.env.Kubectl(t, "delete", "-f", "config/crd/bases")
	}()
	f.wantWhole(f.chain(destroy))
}

func TestOnlyListedNamespacesAreServed(t *testing.T) {
	listed := alone(t)
	other := listed.elsewhere()
	listed.env.Manager.Restart(t, func(o *manager.Options) { o.WatchNamespaces = []string{listed.Namespace} })
	ignored := other.Apply("app", trivial, sc.Spec(func(s *api.WorkspaceSpec) { s.Outputs.ShareWith = []string{listed.Namespace} }))
	dependant := listed.Apply("dependant", trivial, sc.DependsOn(ignored))
	listed.Apply("app", trivial).WaitReady()
	dependant.WaitMessage(other.Namespace)
	sc.Equal(listed, "the requests about another namespace", listed.JSON(listed.env.Requests(other.Namespace)), listed.JSON([]string{}))
	sc.Equal(listed, "the other workspace's generation", ignored.Get().Status.ObservedGeneration, -1)
}

func TestCapsAreFairAndChangesGoFirst(t *testing.T) {
	big := alone(t)
	small, settled := big.elsewhere(), big.elsewhere()
	checked := settled.Apply("app", trivial)
	checked.WaitReady()
	big.env.Manager.Restart(t, func(o *manager.Options) { o.MaxRuns, o.MaxRunsPerNamespace = 3, 2 })

	// A pod that does not start keeps its slot until its workspace is deleted.
	queue := func(f *fixture, i int) *sc.Workspace {
		w := f.Apply("w"+strconv.Itoa(i), trivial, sc.Unschedulable)
		w.WaitRun("exists", func(*api.WorkspaceRun) bool { return true })
		return w
	}
	launched := func(want ...*sc.Workspace) {
		t.Helper()
		for _, w := range want {
			big.Eventually(w.Name+" has a Job", func() bool { return len(w.Jobs()) > 0 })
		}
	}
	waiting := func(all ...*sc.Workspace) {
		t.Helper()
		for _, w := range all {
			sc.Equal(big, "the Jobs of "+w.Name, len(w.Jobs()), 0)
		}
	}
	b1, b2, b3, s1 := queue(big, 1), queue(big, 2), queue(big, 3), queue(small, 4)
	launched(b1, b2, s1)
	waiting(b3)

	checked.Annotate(api.ReconcileAnnotation, "now")
	check := checked.WaitRun("is a check", func(run *api.WorkspaceRun) bool { return run.Spec.Trigger == api.TriggerCheck })
	late := queue(big.elsewhere(), 5)
	b1.Delete()
	launched(late) // Its namespace has no slot yet.
	waiting(b3)
	b2.Delete()
	launched(b3)
	sc.Equal(big, "the check has a Job", slices.ContainsFunc(checked.Jobs(), func(j batchv1.Job) bool { return j.Name == check.Name }), false)
	s1.Delete()
	sc.Equal(big, "the check's outcome", checked.WaitFinished(check.Name).Status.Outcome, api.OutcomeNoChanges)
}

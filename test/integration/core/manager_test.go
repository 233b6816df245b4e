package core_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/manager"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// The tests of this file restart the manager, so none runs beside another test.

func TestRestartWritesNothingAndForgetsNothing(t *testing.T) {
	f := alone(t)
	repo := f.repo(files{"main.tf": `output "a" { value = 1 }`})
	f.inject(fakecloud.Vanish, "paused", fakecloud.Always)
	settled := f.Apply("settled", sc.Git(repo.URL, "", ""))
	waiting := f.app(always)
	paused := f.Apply("paused", f.module(appModule), sc.Var("name", "paused"))
	settled.WaitReady()
	plan := waiting.WaitPlan()
	paused.WaitStalled(string(diagnose.ResourceVanished))
	for _, w := range []*sc.Workspace{settled, waiting, paused} {
		f.Transcript(w.LastRun().Name)
		f.Until("the Job has ended", &batchv1.JobList{}, func() bool { return len(w.Jobs()[0].Status.Conditions) > 0 })
	}

	before := len(f.env.Writes(f.Namespace))
	f.letTimePass()
	f.env.Manager.Restart(t)
	f.letTimePass()
	sc.Equal(f, "the writes", strings.Join(f.env.Writes(f.Namespace)[before:], ", "), "")

	f.wantReady(paused.Check(), string(diagnose.ResourceVanished))
	f.wantCounts("paused", counts{Creates: 1})
	waiting.Approve(plan.ID)
	waiting.WaitReady()
}

func TestHistoryIsBoundedAndJobsAreCleanedUp(t *testing.T) {
	f := alone(t)
	// Clean checks have a limit of their own.
	const kept, keptChecks = 2, 3
	f.env.Manager.Restart(t, func(o *manager.Options) { o.RunHistory, o.JobTTL = kept, time.Second })
	w := f.readyApp()
	for i := range kept {
		w.Update(sc.Var("value", strconv.Itoa(i)))
		w.WaitReady()
	}
	applied := w.LastRun().Name
	for range keptChecks + 1 {
		w.Check()
	}
	f.Until("old runs are gone", &api.WorkspaceRunList{}, func() bool {
		runs := w.Runs()
		return len(runs) == kept+keptChecks && sc.CountSteps("Apply", runs...) == kept
	})
	f.Until("the Jobs are gone", &batchv1.JobList{}, func() bool { return len(w.Jobs()) == 0 })
	if !slices.ContainsFunc(w.Runs(), func(run *api.WorkspaceRun) bool { return run.Name == applied }) {
		t.Errorf("clean checks flushed %s, the last apply", applied)
	}
}

func TestASecondReplicaTakesOverDuringAnApply(t *testing.T) {
	f := alone(t)
	elect := func(o *manager.Options) { o.LeaderElect = true }
	f.env.Manager.Restart(t, elect)
	create := f.block(fakecloud.Create, "app")
	w := f.app()
	create.WaitReached()
	f.env.AddManager(t, elect)
	f.env.Manager.Stop(t)
	create.Release()
	w.WaitReady()
	sc.Equal(f, "the Jobs", len(w.Jobs()), 1)
	f.wantCounts("", counts{Creates: 1})
}

//go:build cluster

package e2e_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestCreateAndChangeTakeOneJobAndOneInitEach(t *testing.T) {
	t.Parallel()
	for _, engine := range sc.Engines {
		t.Run(engine, func(t *testing.T) {
			f := start(t)
			w := f.Apply("app", f.chain, sc.Engine(engine))
			f.Contains("the engine", w.WaitReady().Status.Engine, engine)
			sc.Equal(f, "the Jobs of the create", len(w.Jobs()), 1)
			sc.Equal(f, "the inits of the create", f.inits(w), 1)
			f.wantEachMadeOnce()

			w.Update(sc.Var("value", "two"))
			w.WaitReady()
			sc.Equal(f, "the Jobs after the change", len(w.Jobs()), 2)
			sc.Equal(f, "the inits of the change", f.inits(w), 1)
			sc.Equal(f, "the output", w.Outputs()["value"], "two")
			f.waitPodsSucceeded(w)
		})
	}
}

func TestAWarmRunnerServesChangesAndChecks(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.chain, sc.KeepWarm(time.Hour))
	w.WaitReady()
	pod := w.LastRun().Status.PodName

	w.Update(sc.Var("value", "two"))
	w.WaitReady()
	sc.Equal(f, "the output", w.Outputs()["value"], "two")
	sc.Equal(f, "the pod of the change", w.LastRun().Status.PodName, pod)
	w.Check()
	sc.Equal(f, "the pod of the check", w.LastRun().Status.PodName, pod)
	sc.Equal(f, "the Jobs", len(w.Jobs()), 1)
	sc.Equal(f, "the inits of all three runs", f.inits(w), 1)

	w.Update(sc.KeepWarm(0))
	f.waitPodsSucceeded(w)
}

func (f *fixture) waitPodsSucceeded(w *sc.Workspace) {
	f.t.Helper()
	f.Until("every runner has ended well", &corev1.PodList{}, func() bool {
		for _, pod := range w.Pods() {
			if pod.Status.Phase != corev1.PodSucceeded {
				return false
			}
		}
		return true
	})
}

// inits counts the engine's inits in the pod of the last run.
func (f *fixture) inits(w *sc.Workspace) int {
	f.t.Helper()
	return strings.Count(f.Logs(w.LastRun().Status.PodName), "has been successfully initialized")
}

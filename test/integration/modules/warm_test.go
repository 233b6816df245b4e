package modules_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/driftsafe/driftsafe/internal/manager"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// littering leaves a file in its folder, and says whether it found one.
const littering = `
variable "n" { default = 0 }
resource "terraform_data" "litter" {
  triggers_replace = var.n
  provisioner "local-exec" { command = "test ! -e litter && touch litter" }
}
`

func (f *fixture) waitEnded(name string) {
	f.t.Helper()
	f.Until("pod "+name+" has ended", &corev1.PodList{}, func() bool {
		var pod corev1.Pod
		return !f.Read(name, &pod) || pod.Status.Phase == corev1.PodSucceeded
	})
}

func TestAWarmRunnerIsReusedCleanUntilItsPodWouldDiffer(t *testing.T) {
	f := start(t)
	f.Secret("cloud", map[string]string{"CLOUD_KEY": "first"})
	w := f.Apply("app", sc.Module(littering), sc.KeepWarm(time.Hour), sc.NoApproval, sc.EnvFromSecret("cloud"))
	w.WaitReady()
	pod := w.LastRun().Status.PodName

	w.Update(sc.Var("n", 1))
	w.WaitReady()
	sc.Equal(f, "the second run's pod", w.LastRun().Status.PodName, pod)
	f.Contains("its log", f.Transcript(w.LastRun().Name).Log, "Already initialized")
	w.Check()
	sc.Equal(f, "the Jobs", len(w.Jobs()), 1)

	for _, change := range []func(){
		func() { f.Secret("cloud", map[string]string{"CLOUD_KEY": "rotated"}) },
		func() { w.Update(sc.PodTemplate(`{"metadata": {"labels": {"team": "a"}}}`)) },
	} {
		next := w.RunAfter(change).Status.PodName
		sc.Equal(f, "the pod was replaced", next != pod, true)
		f.waitEnded(pod)
		pod = next
	}
	w.Update(sc.KeepWarm(0))
	f.waitEnded(pod)
}

func TestAWarmRunnerThatDiedIsReplaced(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.Module(counter), sc.KeepWarm(time.Hour))
	w.WaitReady()
	f.env.Node.Process(t, &w.Pods()[0]).Kill()
	w.Update(sc.Var("n", 1))
	w.WaitReady()
	sc.Equal(f, "the Jobs", len(w.Jobs()), 2)
}

func TestAWarmRunnerOutlastsTheManagerAndGivesWay(t *testing.T) {
	f := alone(t)
	warm := f.Apply("warm", sc.Module(counter), sc.KeepWarm(time.Hour))
	warm.WaitReady()
	f.env.Manager.Restart(t, func(o *manager.Options) { o.MaxRuns = 1 })
	warm.Update(sc.Var("n", 1))
	warm.WaitReady()
	sc.Equal(f, "the Jobs", len(warm.Jobs()), 1)
	f.Apply("other", sc.Module(counter)).WaitReady()
	f.waitEnded(warm.LastRun().Status.PodName)
}

//go:build cluster

package upgrade_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// helmProvider asks for a provider of which the runner's image has several versions.
func helmProvider(constraint string) sc.Edit {
	return sc.Files(map[string]string{
		"pinned/main.tf": fmt.Sprintf("terraform {\n  required_providers {\n    helm = { source = \"hashicorp/helm\", version = %q }\n  }\n}\n", constraint),
		"pinned.tf":      `module "pinned" { source = "./pinned" }`,
	})
}

// wantUndisturbed checks that the upgrade started nothing, and that a check then finds nothing to do.
func (f *fixture) wantUndisturbed(w *sc.Workspace) {
	f.t.Helper()
	f.wantNothingStarted(w)
	w.Check()
	sc.Equal(f, "the outcome of a check of "+w.Name, w.LastRun().Status.Outcome, api.OutcomeNoChanges)
	f.wantReasonAllAlong(w, api.ReasonInSync)
	f.wantNoWrites()
}

// Only its pins keep this workspace on OpenTofu, and on the oldest version of a provider.
func settled(f *fixture) {
	w := f.createSettled(sc.Engine(""), helmProvider("2.1.2"))
	for _, value := range []string{"two", "three"} {
		w.Update(sc.Var("value", value), helmProvider(">= 2.1.2"))
		w.WaitReady()
	}
	before := f.stored(w)
	sc.Equal(f, "the state's versions", len(before.Versions), 3)
	f.Contains("the engine", before.Engine, api.EngineOpenTofu)
	f.Contains("the outputs", f.JSON(before.Outputs), "three", "platform", "password-of-the-app")

	f.upgrade()
	f.wantStored(w, before)
	f.wantUndisturbed(w)
	f.wantStored(w, before)

	w.Update(sc.Var("value", "four"))
	w.WaitReady()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1, Updates: 3})
	sc.Equal(f, "the engine of a new run", w.LastRun().Status.Engine, before.Engine)
	f.Contains("the log of a new run", f.plugin("logs", w.Name), "hashicorp/helm v2.1.2")
	sc.Equal(f, "the older versions' files", f.JSON(f.stored(w).Files[1:]), f.JSON(before.Files))
	f.Contains("the log of an old run", f.plugin("logs", w.Name, "--run", before.Versions[0].Run), "fake_object.app")
}

func dependant(f *fixture) {
	upstream := f.createNamed("dependency", single, sc.Var("name", "network"), sc.Var("value", "subnet-1"))
	w := f.createSettled(sc.VarsFromWorkspace(upstream, map[string]string{"value": "value"}))
	before := f.stored(w)

	f.upgrade()
	f.wantStored(w, before)
	f.wantUndisturbed(w)
	f.wantNothingStarted(upstream)
	f.wantReasonAllAlong(upstream, api.ReasonInSync)

	upstream.Update(sc.Var("value", "subnet-2"))
	f.Eventually("the new output has reached the dependant", func() bool { return w.Outputs()["value"] == "subnet-2" })
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 2, Updates: 2})
}

// wantDriftOnlyReported checks that a check reports the drift of changeByHand, and that nothing corrects it.
func (f *fixture) wantDriftOnlyReported(w *sc.Workspace) {
	f.t.Helper()
	w.Check()
	ws := f.waitAtRest(w)
	sc.Equal(f, "the reason", sc.Ready(ws).Reason, api.ReasonDriftDetected)
	sc.Equal(f, "the drift", f.JSON(ws.Status.Drift), f.JSON([]api.DriftedResource{{Address: "fake_object.app", Paths: []string{".value"}}}))
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1})
}

func driftReported(f *fixture) {
	w := f.createSettled()
	f.changeByHand()
	f.wantDriftOnlyReported(w)

	f.upgrade()
	sc.Equal(f, "the drift", f.JSON(f.waitAtRest(w).Status.Drift), f.JSON(f.before[w.Name].status.Drift))
	f.wantDriftOnlyReported(w)
	f.wantReasonAllAlong(w, api.ReasonDriftDetected)

	w.Approve(w.WaitPlan().ID)
	w.WaitReady()
	sc.Equal(f, "the corrected value", f.cloud.Named("app")[0].Value, "one")
}

// A manager that took the old inputs for new ones would apply this diff as if a person had asked for it.
func driftUnseen(f *fixture) {
	w := f.createSettled()
	f.changeByHand()

	f.upgrade()
	f.wantNothingStarted(w)
	f.wantDriftOnlyReported(w)
}

func suspended(f *fixture) {
	w := f.createSettled()
	w.Update(sc.Suspend(true), sc.Var("value", "two"))
	w.WaitReason(api.ReasonSuspended)

	f.upgrade()
	f.wantNothingStarted(w)
	f.wantReasonAllAlong(w, api.ReasonSuspended)
	f.wantNoWrites()

	// The edit is still owed, and is not taken for drift.
	w.Update(sc.Suspend(false))
	w.WaitReady()
	sc.Equal(f, "the value", f.cloud.Named("app")[0].Value, "two")
}

func destroyOnDeletion(f *fixture) {
	// This variable has no default, so the destroy cannot do without the stored inputs.
	f.Secret("required", map[string]string{"region": "north"})
	w := f.createSettled(sc.DeletionPolicy(api.DeletionDestroy), sc.VarsFromSecret("required"),
		sc.Files(map[string]string{"required.tf": `variable "region" {}`}))

	f.upgrade()
	f.wantNothingStarted(w)
	f.wantReasonAllAlong(w, api.ReasonInSync)

	f.Remove("required", &corev1.Secret{})
	f.Remove(varsSecret, &corev1.Secret{})
	w.Delete()
	w.WaitGone()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1, Deletes: 1})
}

func warm(f *fixture) {
	w := f.createSettled(sc.KeepWarm(time.Hour))
	oldPod := w.LastRun().Status.PodName
	oldPodRuns := func() bool {
		var pod corev1.Pod
		return f.Read(oldPod, &pod) && pod.Status.Phase == corev1.PodRunning
	}
	f.Eventually("the warm runner runs", oldPodRuns)

	f.upgrade()
	f.wantNothingStarted(w)
	f.wantReasonAllAlong(w, api.ReasonInSync)

	// The runner's image has changed, so the next run gets a new pod.
	w.Update(sc.Var("value", "two"))
	w.WaitReady()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 1, Updates: 1})
	sc.Equal(f, "the old pod served the new run", w.LastRun().Status.PodName == oldPod, false)
	f.Eventually("the old warm runner has ended", func() bool { return !oldPodRuns() })
}

//go:build cluster

package e2e_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func memoryLimit(limit string) sc.Edit {
	return sc.PodTemplate(fmt.Sprintf(`{"spec": {"containers": [{"name": "runner", "resources": {"limits": {"memory": %q}}}]}}`, limit))
}

// recovers waits for a reason whose message gives advice, and then for the workspace to be Ready after a fix.
func (f *fixture) recovers(w *sc.Workspace, reason, advice string, fix func()) {
	f.t.Helper()
	f.Contains("the message", sc.Ready(w.WaitReason(reason)).Message, advice)
	fix()
	w.WaitReady()
	f.wantEachMadeOnce()
}

func TestAnUnpullableImage(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.chain, sc.Image("driftsafe.test/absent:1"),
		sc.PodTemplate(`{"spec": {"containers": [{"name": "runner", "imagePullPolicy": "Never"}]}}`))
	f.recovers(w, api.ReasonImagePullFailed, "spec.runner.image", func() { w.Update(sc.Image("")) })
}

func TestAnUnschedulablePod(t *testing.T) {
	f := start(t)
	label := "driftsafe.test/" + f.Namespace
	w := f.Apply("app", f.chain, sc.PodTemplate(fmt.Sprintf(`{"spec": {"nodeSelector": {%q: "yes"}}}`, label)))
	f.t.Cleanup(func() { f.kubectl("label", "nodes", "--all", label+"-") })
	f.recovers(w, api.ReasonUnschedulable, "No node", func() { f.kubectl("label", "nodes", "--all", label+"=yes") })
}

func TestAnExceededQuota(t *testing.T) {
	t.Parallel()
	for name, counted := range map[string]corev1.ResourceName{"pods": corev1.ResourcePods, "Jobs": "count/jobs.batch"} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			quota := f.Quota("none", counted, 0)
			f.recovers(f.Apply("app", f.chain), api.ReasonQuotaExceeded, "quota", func() { f.Remove("none", quota) })
		})
	}
}

func TestAnOutOfMemoryKill(t *testing.T) {
	f := start(t)
	// Planning this builds a string of 200 MB.
	hungry := sc.Files(map[string]string{"hungry.tf": `
variable "width" { default = 1000000 }
output "digest" { value = md5(join("", [for i in range(200) : format("%${var.width}d", i)])) }`})
	w := f.Apply("app", f.chain, hungry, memoryLimit("128Mi"))
	f.recovers(w, api.ReasonOutOfMemory, "spec.runner.podTemplate", func() { w.Update(sc.Var("width", 1), memoryLimit("1Gi")) })
}

func TestAnApplyThatTimesOut(t *testing.T) {
	f := start(t)
	limit := func(d time.Duration) sc.Edit {
		return sc.Spec(func(spec *api.WorkspaceSpec) { spec.Runner.ApplyTimeout.Duration = d })
	}
	w, _ := f.midApply(fakecloud.Before, limit(10*time.Second))
	f.recovers(w, api.ReasonTimedOut, "applyTimeout", func() { w.Update(limit(time.Hour)) })
}

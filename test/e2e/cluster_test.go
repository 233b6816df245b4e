//go:build cluster

package e2e_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// install installs or upgrades the release, and returns once it has rolled out.
func (f *fixture) install(args ...string) {
	f.t.Helper()
	dev.Do(f.Scenario, dev.Helm, append([]string{
		"upgrade", "--install", "driftsafe", "charts/driftsafe", "--namespace", dev.Namespace, "--values", ".dev/values.yaml",
	}, args...)...)
	dev.Do(f.Scenario, dev.Kubectl, "rollout", "status", "deployment/driftsafe", "--namespace", dev.Namespace, "--timeout", "3m")
}

// wantOneJob checks that the apply went on undisturbed.
func (f *fixture) wantOneJob(w *sc.Workspace) {
	f.t.Helper()
	sc.Equal(f, "the resources", w.WaitReady().Status.State.Resources, 3)
	sc.Equal(f, "the Jobs", len(w.Jobs()), 1)
	sc.Equal(f, "the outcome", w.LastRun().Status.Outcome, api.OutcomeApplied)
	f.Contains("the state", w.State(), `"first"`, `"second"`, `"third"`)
	f.wantEachMadeOnce()
}

func TestAnAPIServerOutageCostsNoSecondJob(t *testing.T) {
	f := alone(t)
	w, gate := f.midApply(fakecloud.After)
	restart := func() {
		_, err := dev.Run(context.Background(), dev.Script, "start-api")
		f.Must(err)
	}
	t.Cleanup(restart)
	dev.Do(f.Scenario, dev.Script, "stop-api")
	gate.Release()
	f.Eventually("the engine has made its last object", func() bool {
		objects, err := f.cloud.Objects(f.Ctx, "third")
		return err == nil && len(objects) == 1
	})
	restart()
	f.wantOneJob(w)
}

func TestUpgradeUninstallAndReinstall(t *testing.T) {
	f := alone(t)
	installed := false
	t.Cleanup(func() {
		if !installed {
			f.install()
		}
	})

	// An upgrade to two replicas replaces the manager during an apply.
	w, gate := f.midApply(fakecloud.After)
	old, err := dev.Manager(f.Ctx, f.Client)
	f.Must(err)
	f.install("--set", "replicas=2", "--set", "podAnnotations.upgraded="+f.Namespace)
	dev.Do(f.Scenario, dev.Kubectl, "wait", "--for", "delete", "pod/"+old.Name, "--namespace", dev.Namespace, "--timeout", "3m")
	gate.Release()
	f.wantOneJob(w)
	w.Update(sc.Var("value", "two"))
	w.WaitReady()

	// Uninstalling keeps the CRDs, the workspace and its state.
	state := w.State()
	dev.Do(f.Scenario, dev.Helm, "uninstall", "driftsafe", "--namespace", dev.Namespace)
	f.kubectl("get", "crd/terraformworkspaces.driftsafe.dev", "crd/workspaceruns.driftsafe.dev")
	sc.Equal(f, "the workspace is being deleted", w.Get().DeletionTimestamp != nil, false)
	sc.Equal(f, "the state is as it was", w.State() == state, true)
	sc.Equal(f, "the outputs exist", f.Read("app-outputs", &corev1.Secret{}), true)

	f.install()
	installed = true
	sc.Equal(f, "the reason after a check", sc.Ready(w.Check()).Reason, api.ReasonInSync)
	sc.Equal(f, "the outcome of the check", w.LastRun().Status.Outcome, api.OutcomeNoChanges)
}

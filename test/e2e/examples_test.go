//go:build cluster

package e2e_test

import (
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// The examples follow the demo, since one of them uses its git server.
func TestDemoAndExamples(t *testing.T) {
	f := start(t)
	f.Contains("the demo", dev.Do(f.Scenario, "hack/demo.sh"),
		"Apply complete", "Hello, ", "PlanChanged", "NondeterministicManifest", "genCA", "data.log_level", `{"log_level":"info"}`)

	manifests, err := filepath.Glob(dev.Path("examples/*.yaml"))
	f.Must(err)
	f.kubectl("apply", "--filename", "examples/deployer.yaml")
	f.kubectl("apply", "--filename", "examples")
	var list api.TerraformWorkspaceList
	f.List(&list)
	sc.Equal(f, "a workspace for each manifest", len(list.Items) >= len(manifests)-1, true)

	// The outcome depends on the time of day until the window is gone.
	guarded := f.Workspace("guarded")
	guarded.WaitReason(api.ReasonInSync, api.ReasonWaitingForWindow)
	guarded.Update(sc.Spec(func(spec *api.WorkspaceSpec) { spec.ApplyWindows = nil }))
	for _, ws := range list.Items {
		f.Workspace(ws.Name).WaitReady()
	}
	f.Contains("the greeting", f.Workspace("greeting").Outputs()["greeting"], "Hello, ")
	f.Contains("the URL", f.Workspace("database").Outputs()["DATABASE_URL"], ":replace-this-password@db.example.test:5432")
	sc.Equal(f, "the addresses", f.Workspace("servers").Outputs()["addresses"], `["10.0.0.10","10.0.1.10"]`)
	sc.Equal(f, "the release is installed", f.Read("web-theme", &corev1.ConfigMap{}), true)
	guarded.Update(sc.Var("ports", []int{22, 443}))
	f.Contains("the reason to wait", sc.Ready(guarded.WaitReason(api.ReasonAwaitingApproval)).Message, "review-firewall-edits")
}

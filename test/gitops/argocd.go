// Package gitops asks the real Argo CD what it makes of a workspace, under config/argocd/argocd-cm.yaml.
package gitops

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

// Health is Argo CD's verdict on an object.
type Health struct {
	// Status is Healthy, Progressing, Suspended or Degraded.
	Status  string
	Message string
}

var healthOutput = regexp.MustCompile(`(?s)STATUS: (\w+)\nMESSAGE: (.*)\n`)

// ArgoHealth returns the verdict of `argocd admin settings resource-overrides health` on a workspace.
func ArgoHealth(tb testing.TB, ws runtime.Object) Health {
	tb.Helper()
	out := resourceOverrides(tb, ws, "health")
	match := healthOutput.FindStringSubmatch(out)
	if match == nil {
		tb.Fatalf("argocd gave no verdict:\n%s", out)
	}
	return Health{Status: match[1], Message: match[2]}
}

func resourceOverrides(tb testing.TB, ws runtime.Object, verb string, args ...string) string {
	tb.Helper()
	// A typed client returns objects without their kind.
	ws = ws.DeepCopyObject()
	ws.GetObjectKind().SetGroupVersionKind(schema.FromAPIVersionAndKind("driftsafe.dev/v1alpha1", "TerraformWorkspace"))
	manifest, err := json.Marshal(ws)
	if err != nil {
		tb.Fatal(err)
	}
	file := filepath.Join(tb.TempDir(), "workspace.yaml")
	if err := os.WriteFile(file, manifest, 0o600); err != nil {
		tb.Fatal(err)
	}
	settings := filepath.Join(testtool.Root(), "config", "argocd", "argocd-cm.yaml")
	args = append([]string{"admin", "settings", "resource-overrides", "--argocd-cm-path", settings, verb, file}, args...)
	out, err := exec.Command(testtool.Path(tb, "argocd"), args...).CombinedOutput()
	if err != nil {
		tb.Fatalf("argocd %s: %v\n%s", verb, err, out)
	}
	return string(out)
}

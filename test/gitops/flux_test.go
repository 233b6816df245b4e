package gitops

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

// notificationCRD has as much of one of notification-controller's CRDs as the patch touches.
const notificationCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s.notification.toolkit.fluxcd.io}
spec:
  versions:
    - name: %s
      schema: {openAPIV3Schema: {properties: {spec: {properties: {%s: {items: {properties: {kind: {enum: [Kustomization]}}}}}}}}}
---`

func buildFluxPatch(t *testing.T, alertVersion string) (string, error) {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "driftsafe"), os.DirFS(filepath.Join(testtool.Root(), "config", "flux"))); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"kustomization.yaml": "resources: [crds.yaml]\ncomponents: [driftsafe]\n",
		"crds.yaml":          fmt.Sprintf(notificationCRD+notificationCRD, "alerts", alertVersion, "eventSources", "receivers", "v1", "resources"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := exec.CommandContext(t.Context(), testtool.Path(t, "kubectl"), "kustomize", dir).CombinedOutput()
	return string(out), err
}

func TestTheFluxPatchAddsTheKindToAlertsAndReceivers(t *testing.T) {
	if out, err := buildFluxPatch(t, "v1beta3"); err != nil || strings.Count(out, "- TerraformWorkspace") != 2 || strings.Count(out, "- Kustomization") != 2 {
		t.Errorf("%v:\n%s", err, out)
	}
	if out, err := buildFluxPatch(t, "v1beta2"); err == nil {
		t.Errorf("another version of Alert was patched:\n%s", out)
	}
}

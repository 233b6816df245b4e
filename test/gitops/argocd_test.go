package gitops

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"
)

func workspace(t *testing.T, spec, status string) *unstructured.Unstructured {
	t.Helper()
	ws := &unstructured.Unstructured{}
	err := yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: driftsafe.dev/v1alpha1, kind: TerraformWorkspace,
		metadata: {name: db, generation: 2, annotations: {driftsafe.dev/approved-by: "old:someone"}},
		spec: {source: {inline: {}}, %s}, status: {%s}}`, spec, status), ws)
	if err != nil {
		t.Fatal(err)
	}
	return ws
}

// conditions returns a current status with a Ready condition, and others that are True.
func conditions(ready, reason string, others ...string) string {
	list := fmt.Sprintf(`{type: Ready, status: %q, reason: %s, message: why}`, ready, reason)
	for _, other := range others {
		list += fmt.Sprintf(`, {type: %s, status: "True", reason: %s, message: why}`, other, reason)
	}
	return "observedGeneration: 2, conditions: [" + list + "]"
}

func TestHealth(t *testing.T) {
	const unseen = "Waiting for driftsafe to see the latest spec"
	stale := func(status string) string { return strings.Replace(status, "2", "1", 1) }
	for name, tc := range map[string]struct {
		spec, status string
		argo         Health
		flux         kstatus.Status
	}{
		"new":           {"", "observedGeneration: -1", Health{"Progressing", unseen}, kstatus.InProgressStatus},
		"edited":        {"", stale(conditions("True", "InSync")), Health{"Progressing", unseen}, kstatus.InProgressStatus},
		"being mended":  {"", stale(conditions("False", "PlanFailed", "Stalled")), Health{"Progressing", unseen}, kstatus.InProgressStatus},
		"working":       {"", conditions("Unknown", "Applying", "Reconciling"), Health{"Progressing", "Applying: why"}, kstatus.InProgressStatus},
		"waiting":       {"", conditions("False", "Retrying", "Reconciling"), Health{"Progressing", "Retrying: why"}, kstatus.InProgressStatus},
		"settled":       {"", conditions("True", "InSync"), Health{"Healthy", "InSync: why"}, kstatus.CurrentStatus},
		"drifted":       {"", conditions("True", "DriftDetected", "Drifted"), Health{"Healthy", "DriftDetected: why"}, kstatus.CurrentStatus},
		"plan waits":    {"", conditions("False", "AwaitingApproval"), Health{"Suspended", "AwaitingApproval: why"}, kstatus.InProgressStatus},
		"paused":        {"", conditions("False", "InvalidPlan", "Stalled"), Health{"Degraded", "InvalidPlan: why"}, kstatus.FailedStatus},
		"suspended":     {"suspend: true", conditions("True", "InSync"), Health{"Suspended", "spec.suspend is set, so no run starts"}, kstatus.CurrentStatus},
		"last apply on": {"suspend: true", conditions("Unknown", "Applying", "Reconciling"), Health{"Progressing", "Applying: why"}, kstatus.InProgressStatus},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ws := workspace(t, tc.spec, tc.status)
			if got := ArgoHealth(t, ws); got != tc.argo {
				t.Errorf("Argo CD: got %+v, want %+v", got, tc.argo)
			}
			if got, err := kstatus.Compute(ws); err != nil || got.Status != tc.flux {
				t.Errorf("Flux: got %+v, %v, want %s", got, err, tc.flux)
			}
		})
	}
}

func TestActions(t *testing.T) {
	const waiting = "plan: {id: abc123}"
	for _, tc := range []struct{ spec, status, command, want string }{
		{"", waiting, "run-action approve", `<\s+driftsafe.dev/approved-by: old:someone\n(?s:.*)>\s+driftsafe.dev/approve: abc123\n`},
		{"", "", "run-action retry", `>\s+driftsafe.dev/retry: "\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`},
		{"", "", "run-action reconcile", `>\s+reconcile.fluxcd.io/requestedAt: "\d{4}-`},
		{"", "", "run-action suspend", `>\s+suspend: true`},
		{"suspend: true", "", "run-action resume", `>\s+suspend: false`},
		{"", waiting, "list-actions", `approve\s+false\s+reconcile\s+false\s+resume\s+true\s+retry\s+false\s+suspend\s+false`},
		{"suspend: true", "", "list-actions", `approve\s+true\s+reconcile\s+true\s+resume\s+false\s+retry\s+true\s+suspend\s+true`},
	} {
		t.Run(tc.command, func(t *testing.T) {
			t.Parallel()
			args := strings.Fields(tc.command)
			out := resourceOverrides(t, workspace(t, tc.spec, tc.status), args[0], args[1:]...)
			if !regexp.MustCompile(tc.want).MatchString(out) {
				t.Errorf("no match for %s in:\n%s", tc.want, out)
			}
		})
	}
}

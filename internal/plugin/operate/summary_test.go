package operate

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

func workspaceWith(ready metav1.ConditionStatus, reason, also string) v1alpha1.TerraformWorkspace {
	ws := v1alpha1.TerraformWorkspace{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "db"}}
	ws.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionReady, Status: ready, Reason: reason},
		{Type: also, Status: metav1.ConditionTrue, Reason: reason},
	}
	return ws
}

func TestHealthOrderAndNextCommand(t *testing.T) {
	locked := workspaceWith("False", "StateLocked", "Reconciling")
	locked.Status.Lock = &v1alpha1.Lock{ID: "NAME'; x"}
	suspended := workspaceWith("False", "AwaitingApproval", "")
	suspended.Spec.Suspend = true
	stale := workspaceWith("False", "ApplyFailed", "Stalled")
	stale.Generation = 2
	rows := []struct {
		ws      v1alpha1.TerraformWorkspace
		health  Health
		command string
	}{
		{workspaceWith("False", "Interrupted", "Stalled"), Paused, "imports db -n ns"},
		{workspaceWith("False", "ApplyFailed", "Stalled"), Paused, "logs db -n ns"},
		{workspaceWith("False", "Rejected", "Stalled"), Paused, "retry db -n ns --wait"},
		{workspaceWith("False", "AwaitingApproval", ""), Approval, "approve db -n ns"},
		{workspaceWith("True", "DriftDetected", "Drifted"), Drifted, "plan db -n ns"},
		{locked, Waiting, `unlock db -n ns 'NAME'"'"'; x'`},
		{workspaceWith("Unknown", "Applying", "Reconciling"), Working, "logs db -n ns -f"},
		{stale, Working, "doctor"},
		{suspended, Suspended, "resume db -n ns"},
		{workspaceWith("True", "InSync", ""), Ready, "reconcile db -n ns --wait"},
	}
	var reversed []v1alpha1.TerraformWorkspace
	for _, row := range slices.Backward(rows) {
		reversed = append(reversed, row.ws)
		if s, next := Summarize(&row.ws), NextFor(&row.ws); s.Health != row.health || next.Command != "kubectl driftsafe "+row.command {
			t.Errorf("%s is %s with %q, want %s with %q", s.Reason, s.Health, next.Command, row.health, row.command)
		}
	}
	for i, ws := range SortByAttention(reversed) {
		if got := healthOf(ws); got != rows[i].health {
			t.Errorf("place %d has %s, want %s", i, got, rows[i].health)
		}
	}
}

func TestPlanLinesTellMarkersFromText(t *testing.T) {
	want := []Line{
		{LineHeading, "  # a.b must be replaced", false},
		{LineReplace, `-/+ resource "a" "b" {`, false},
		{LineChange, "      ~ values = <<-EOT # forces replacement", false},
		{"", "            - an unchanged item", true},
		{LineDestroy, "          - - an old item", false},
		{"", "        EOT", true},
		{LineAdd, "      + more = <<-EOT", false},
		{LineAdd, "            - a new item", true},
		{LineAdd, "        EOT", true},
		{LineComment, "        # (2 unchanged attributes hidden)", false},
		{"", "    }", false},
	}
	var p Plan
	for _, line := range want {
		p.Text += line.Text + "\n"
	}
	if got := p.Lines(); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestLogOfOneRunOfAWarmPod(t *testing.T) {
	var got []string
	log := &runLog{run: &v1alpha1.WorkspaceRun{ObjectMeta: metav1.ObjectMeta{Name: "db-2-abc"}}, emit: func(line string) { got = append(got, line) }}
	const start = "Run db-1-abc\nold\nRun db-2-abc\nRun terraform init\n"
	for _, text := range []string{start, start + "last\nRun db-3-abc\nnew\n"} {
		if err := log.read(strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"Run db-2-abc", "Run terraform init", "last"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

package cli_test

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// laterWindow is an apply window that opens in six hours.
var laterWindow = scenario.Spec(func(s *v1alpha1.WorkspaceSpec) {
	at := func(d time.Duration) v1alpha1.TimeOfDay {
		return v1alpha1.TimeOfDay(time.Now().UTC().Add(d).Format("15:04"))
	}
	s.ApplyWindows = []v1alpha1.Window{{Start: at(6 * time.Hour), End: at(7 * time.Hour), TimeZone: "UTC"}}
})

func TestAnApprovalForLaterCanBeCancelledOrRejected(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(greeting), scenario.RequireApproval(v1alpha1.ApprovalAlways), laterWindow)
	var ids []string
	for command, reason := range map[string]string{"cancel": v1alpha1.ReasonCancelled, "reject": v1alpha1.ReasonRejected} {
		id := w.WaitPlan(ids...).ID
		ids = append(ids, id)
		u.run("approve", "app", id, "--yes")
		w.WaitReason(v1alpha1.ReasonWaitingForWindow)
		u.run("approve", "app", id, "--yes")
		u.run("status", "app", "-o", "wide").says("AwaitingWindow", id+" by ", "via Annotation")
		u.run("plan", "app").hides("To apply it")

		u.run(command, "app", "--wait").says(reason)
		key := w.Ledger().DigestKey
		u.run("status", "app", "-o", "wide").says("Paused", ": "+reason, "while plans change anything").
			hides("hunter2", string(key), base64.StdEncoding.EncodeToString(key))
		u.fails("approve", "app", id, "--yes")
		u.start("retry", "app", "--wait").exits(cli.ExitPending)
	}
}

func TestApproveIsRefusedAfterAnEdit(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(greeting), scenario.RequireApproval(v1alpha1.ApprovalAlways))
	id := w.WaitPlan().ID
	w.Update(scenario.Suspend(true), scenario.Module(greeting+`resource "terraform_data" "b" {}`))
	u.fails("approve", "app", id, "--yes")
	if approved := w.Get().Annotations[v1alpha1.ApproveAnnotation]; approved != "" {
		t.Errorf("%s was approved", approved)
	}
}

func TestAPreviewThatARuleDeniesFails(t *testing.T) {
	s, u := newUser(t)
	s.Apply("app", scenario.Module(greeting), scenario.Spec(func(s *v1alpha1.WorkspaceSpec) {
		s.Rules = []v1alpha1.Rule{{Name: "no-data", Match: `change.type == "terraform_data"`, Effect: v1alpha1.EffectDeny}}
	})).WaitStalled(v1alpha1.ReasonPlanDenied)
	u.start("plan", "app", "--preview", "-o", "markdown").exits(cli.ExitStopped).says("Denied", "rule no-data matches terraform_data.a")
}

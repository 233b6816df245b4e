package policy

import (
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

func TestAPreviewSaysWhatTheGateWouldSay(t *testing.T) {
	deny := func(s *script) {
		s.ws.Spec.Rules = []v1alpha1.Rule{{Name: "keep", Match: `change.action == "update"`, Effect: v1alpha1.EffectDeny}}
	}
	cancel := func(s *script) {
		s.inputs.Digest = "second"
		s.begin()
		s.annotate(v1alpha1.CancelAnnotation, s.l.LastRun)
		s.report(planned(plan.Update))
	}
	for name, test := range map[string]struct {
		prepare  func(*script)
		pin      string
		action   plan.Action
		decision v1alpha1.Decision
		words    string
	}{
		"an update":             {nil, "branch", plan.Update, v1alpha1.DecisionApplies, "without approval"},
		"a delete":              {nil, "branch", plan.Delete, v1alpha1.DecisionWaits, "it deletes or replaces fake.a"},
		"drift":                 {nil, "", plan.Update, v1alpha1.DecisionWaits, "it would correct drift"},
		"a denied change":       {deny, "branch", plan.Update, v1alpha1.DecisionDenied, "rule keep matches fake.a"},
		"denied drift":          {deny, "", plan.Update, v1alpha1.DecisionDenied, "rule keep"},
		"a closed window":       {func(s *script) { s.ws.Spec.ApplyWindows = closedWindow }, "branch", plan.Update, v1alpha1.DecisionWaits, "window opens"},
		"mode Observe":          {func(s *script) { s.ws.Spec.Mode = v1alpha1.ModeObserve }, "branch", plan.Update, v1alpha1.DecisionWaits, "Observe"},
		"what was cancelled":    {cancel, "", plan.Update, v1alpha1.DecisionWaits, "was cancelled"},
		"a branch after cancel": {cancel, "branch", plan.Update, v1alpha1.DecisionApplies, "without approval"},
		"beside an apply": {func(s *script) {
			s.inputs.Digest = "second"
			s.run(planned(plan.Create))
		}, "branch", plan.Create, v1alpha1.DecisionApplies, "without approval"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			s.ws.Spec.RequireApproval = v1alpha1.ApprovalDestructive
			s.run(cleanPlan())
			if test.prepare != nil {
				test.prepare(s)
			}
			s.l.Run = OpenPreview(s.snapshot(), &v1alpha1.WorkspaceRun{}, ledger.Revision{Pin: test.pin})
			s.l.Run.Name = "preview"
			s.claim()
			s.report(planned(test.action))
			got := RunStatus(s.l.Run, ledger.Progress{}).Verdict
			if got == nil || got.Decision != test.decision || !strings.Contains(got.Message, test.words) {
				t.Errorf("the verdict is %+v, want %s with %q", got, test.decision, test.words)
			}
		})
	}
}

func TestAPreviewTellsNoiseAndNondeterminismFromChanges(t *testing.T) {
	preview := func(field plan.Field) v1alpha1.RunStatus {
		s := newScript(t)
		s.run(cleanPlan())
		s.l.Run = OpenPreview(s.snapshot(), &v1alpha1.WorkspaceRun{}, ledger.Revision{})
		s.l.Run.Name = "preview"
		s.claim()
		report := planned(plan.Update)
		field.Path, field.Before, field.After, field.Unstable = ".text", "old", "new", true
		report.Plan.Changes[0].Fields = []plan.Field{field}
		s.report(report)
		return RunStatus(s.l.Run, ledger.Progress{})
	}
	if got := preview(plan.Field{}); got.Outcome != v1alpha1.OutcomeNoChanges {
		t.Errorf("a preview of noise ends as %s", got.Outcome)
	}
	if got := preview(plan.Field{Rendered: &plan.Rendered{}}).Verdict; got == nil || !strings.Contains(got.Message, "would be paused") {
		t.Errorf("the verdict on a nondeterministic manifest is %+v", got)
	}
}

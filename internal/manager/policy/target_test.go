package policy

import (
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

func TestAnApprovalCoversOnlyTheProviderInputsThatWereShown(t *testing.T) {
	type fields = []plan.Field
	var (
		block      = plan.Field{Path: "data.t.a"}
		staging    = plan.Field{Path: "data.t.a.host", After: "staging"}
		production = plan.Field{Path: "data.t.a.host", After: "production"}
		unstable   = plan.Field{Path: "data.t.a.host", After: "other", Unstable: true}
		deferred   = plan.Field{Path: "data.t.a", Unknown: true}
	)
	replace := func(inputs fields) protocol.Report {
		report := planned(plan.Replace)
		report.Plan.ProviderInputs = inputs
		return report
	}
	for name, c := range map[string]struct {
		shown, now fields
		covered    bool
	}{
		"the same":                   {fields{block, staging}, fields{block, staging}, true},
		"another value":              {fields{block, staging}, fields{block, production}, false},
		"a value that is gone":       {fields{block, staging}, fields{block}, false},
		"a new value":                {fields{block}, fields{block, staging}, false},
		"an unstable value":          {fields{block, staging}, fields{block, unstable}, true},
		"a value that was unknown":   {fields{deferred}, fields{block, staging}, true},
		"a value that is unknown":    {fields{block, staging}, fields{deferred}, false},
		"a stored plan without them": {nil, fields{block, staging}, true},
	} {
		waiting := func(t *testing.T) (*script, string) {
			s := newScript(t)
			s.ws.Spec.RequireApproval = v1alpha1.ApprovalDestructive
			s.run(replace(c.shown))
			s.wantResting(v1alpha1.ReasonAwaitingApproval)
			return s, s.waitingID()
		}
		wantOutcome := func(s *script, id string) {
			s.Helper()
			if c.covered {
				s.wantApplying()
				return
			}
			s.wantResting(v1alpha1.ReasonAwaitingApproval)
			if message := s.ready().Message; s.waitingID() == id || !strings.Contains(message, "data.t.a") {
				s.Errorf("after the approval of %s: %s", id, message)
			}
		}
		t.Run(name+" at a check", func(t *testing.T) {
			s, id := waiting(t)
			s.run(replace(c.now))
			if kept := s.waitingID() == id; kept != c.covered {
				t.Errorf("the id is kept: %t, want %t", kept, c.covered)
			}
		})
		t.Run(name+" at the apply", func(t *testing.T) {
			s, id := waiting(t)
			s.annotate(v1alpha1.ApproveAnnotation, id)
			s.run(replace(c.now))
			wantOutcome(s, id)
		})
		t.Run(name+" at a re-plan", func(t *testing.T) {
			s, id := waiting(t)
			s.annotate(v1alpha1.ApproveAnnotation, id)
			s.run(replace(c.shown))
			report := found(diagnose.PlanChanged)
			report.Applied = &protocol.Applied{}
			s.report(report)
			if s.l.Run.Step.Kind != ledger.StepPlan {
				s.begin()
			}
			s.report(replace(c.now))
			wantOutcome(s, id)
		})
	}
}

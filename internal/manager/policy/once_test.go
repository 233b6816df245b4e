package policy

import (
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// replaceOnce returns a settled workspace, whose one-time run to replace fake.a has made its plan.
func replaceOnce(t *testing.T, report protocol.Report, rules ...v1alpha1.Rule) *script {
	s := newScript(t)
	s.ws.Spec.RequireApproval, s.ws.Spec.Rules = v1alpha1.ApprovalDestructive, rules
	s.run(cleanPlan())
	s.annotate(v1alpha1.OnceAnnotation, `{"replace": ["fake.a"]}`)
	s.run(report)
	return s
}

func (s *script) wantWholeRunNext() {
	s.Helper()
	s.begin()
	if run := s.l.Run; run.Scope != nil || run.Trigger != ledger.TriggerChange {
		s.Fatalf("the next run is for %s, with the scope %+v", run.Trigger, run.Scope)
	}
}

func TestAOneTimeRunThatCannotBeDoneFailsAndEnds(t *testing.T) {
	for name, s := range map[string]*script{
		"it is denied":              replaceOnce(t, planned(plan.Replace), v1alpha1.Rule{Name: "keep", Match: "true", Effect: v1alpha1.EffectDeny}),
		"its address is misspelled": replaceOnce(t, cleanPlan()),
		"it would only update":      replaceOnce(t, planned(plan.Update)),
	} {
		if result := s.l.Run.Result; result == nil || result.Outcome != ledger.OutcomeFailed {
			t.Fatalf("%s: the result is %+v", name, result)
		}
		s.wantWholeRunNext()
	}
}

func TestAOneTimeRunDoesNotPassToAnotherWorkspace(t *testing.T) {
	s := replaceOnce(t, planned(plan.Replace))
	s.wantResting(v1alpha1.ReasonAwaitingApproval)
	s.ws.UID, s.ws.Annotations = "made again", map[string]string{}
	s.wantWholeRunNext()
}

func TestAOneTimeRunCanBeApprovedByACommit(t *testing.T) {
	s := replaceOnce(t, planned(plan.Replace))
	s.ws.Spec.ApprovedPlan, s.inputs.Source = s.waitingID(), "the commit that approves"
	s.begin()
	if got := s.l.Run.Options.Replace; len(got) != 1 {
		t.Fatalf("the run replaces %v", got)
	}
	s.report(planned(plan.Replace))
	s.wantApplying()
}

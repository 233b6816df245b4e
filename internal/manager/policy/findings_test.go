package policy

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

func TestStatusFillsInThePlaceholdersOfHints(t *testing.T) {
	for name, test := range map[string]struct {
		class         diagnose.Class
		address, want string
	}{
		"a value":         {diagnose.NondeterministicValue, "fake.a", "`kubectl driftsafe reconcile app --exclude fake.a`"},
		"a manifest":      {diagnose.NondeterministicManifest, "helm_release.a", "`kubectl driftsafe reconcile app --exclude helm_release.a`"},
		"a quote in keys": {diagnose.NondeterministicValue, `fake.a["it's"]`, `reconcile app --exclude 'fake.a["it'"'"'s"]'`},
		"an import block": {diagnose.Interrupted, "fake.a", "to = fake.a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := &reportContext{ws: workspace(), l: ledger.New(), run: &ledger.Run{}}
			r.raiseFindings(r.newFinding(test.class, test.address, ".size"))
			status := Status(Snapshot{Workspace: r.ws, Ledger: r.l, Now: instant(t, "2027-01-02T00:00:00Z")})
			inconsistent := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionInconsistent)
			if len(status.Findings) != 1 || inconsistent == nil {
				t.Fatalf("want one finding and its condition: %+v", status)
			}
			for what, text := range map[string]string{"the hint": status.Findings[0].Hint, "the condition": inconsistent.Message} {
				if !strings.Contains(text, test.want) || strings.Contains(text, "NAME") || strings.Contains(text, "ADDRESS") {
					t.Errorf("%s is %q, want %q in it and no placeholder", what, text, test.want)
				}
			}
		})
	}
}

package scenario

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
)

// Checks are a test's assertions, for a fixture to embed. They are apart from Scenario, whose TB can only fail for
// good: after a mismatch in Equal, Contains or Lacks, the test goes on.
type Checks struct{ tb testing.TB }

// NewChecks returns the assertions of a test.
func NewChecks(tb testing.TB) Checks { return Checks{tb} }

// Checker is Checks, or a fixture that embeds them.
type Checker interface{ test() testing.TB }

func (c Checks) test() testing.TB { return c.tb }

// Must ends the test on an error.
func (c Checks) Must(err error) {
	c.tb.Helper()
	Must(c.tb, err)
}

// Equal checks that got is want.
func Equal[T comparable](c Checker, what string, got, want T) {
	c.test().Helper()
	if got != want {
		c.test().Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// Contains checks that text has all the parts.
func (c Checks) Contains(what, text string, parts ...string) {
	c.tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.tb.Errorf("%s lacks %q: %.20000s", what, part, text)
		}
	}
}

// Lacks checks that text has none of the parts.
func (c Checks) Lacks(what, text string, parts ...string) {
	c.tb.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			c.tb.Errorf("%s has %q: …%.1000s", what, part, text[max(0, i-500):])
		}
	}
}

// Finding returns the workspace's finding of a class at an address, and ends the test if there is none.
func (c Checks) Finding(ws *v1alpha1.TerraformWorkspace, class diagnose.Class, address string) v1alpha1.Finding {
	c.tb.Helper()
	i := slices.IndexFunc(ws.Status.Findings, func(f v1alpha1.Finding) bool { return f.Class == string(class) && f.Address == address })
	if i < 0 {
		c.tb.Fatalf("no finding is %s at %s: %+v", class, address, ws.Status.Findings)
	}
	return ws.Status.Findings[i]
}

// JSON returns a value as text to compare or search.
func (c Checks) JSON(value any) string {
	c.tb.Helper()
	text, err := json.Marshal(value)
	c.Must(err)
	return string(text)
}

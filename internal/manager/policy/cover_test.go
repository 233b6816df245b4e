package policy

import (
	"testing"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

func TestCoverage(t *testing.T) {
	change := func(action plan.Action, fields ...plan.Field) plan.Change {
		return plan.Change{Address: "fake.a", Action: action, Fields: fields}
	}
	with := func(c plan.Change, edit func(*plan.Change)) plan.Change { edit(&c); return c }
	size := func(before, after string) plan.Field { return plan.Field{Path: ".size", Before: before, After: after} }
	replan := coverage{sameValues: true}
	approval := exactCoverage
	invoke := func(by string, fields ...plan.Field) plan.Change {
		return plan.Change{Address: "action.fake.a", Action: plan.Invoke, TriggeredBy: by, Fields: fields}
	}
	for name, test := range map[string]struct {
		cv           coverage
		allowed, now plan.Change
		covered      bool
	}{
		"the same update":                   {approval, change(plan.Update, size("1", "2")), change(plan.Update, size("1", "2")), true},
		"another value":                     {replan, change(plan.Update, size("1", "2")), change(plan.Update, size("1", "3")), false},
		"drift since the approval":          {approval, change(plan.Update, size("1", "2")), change(plan.Update, size("5", "2")), false},
		"another field":                     {replan, change(plan.Update, size("1", "2")), change(plan.Update, plan.Field{Path: ".zone", After: "x"}), false},
		"a field that is now unset":         {replan, change(plan.Update, size("1", "2")), change(plan.Update, plan.Field{Path: ".zone", Before: "x"}), false},
		"a value that was unknown":          {replan, change(plan.Create, plan.Field{Path: ".tags", Unknown: true}), change(plan.Create, plan.Field{Path: `.tags["a.b"]`, After: "x"}), true},
		"a sibling of an unknown value":     {replan, change(plan.Create, plan.Field{Path: ".tag", Unknown: true}), change(plan.Create, plan.Field{Path: ".tags", After: "x"}), false},
		"a known value that became unknown": {replan, change(plan.Create, size("", "2")), change(plan.Create, plan.Field{Path: ".size", Unknown: true}), false},
		"an unstable value":                 {approval, change(plan.Update, size("1", "2")), change(plan.Update, plan.Field{Path: ".size", Before: "1", After: "3", Unstable: true}), true},
		"a path that a diagnostic named": {
			coverage{sameValues: true, named: []ledger.Finding{{Address: "fake.a", Path: ".size"}}},
			change(plan.Create, size("", "2")), change(plan.Update, size("2", "3")), true,
		},
		"a create that has lost a value":    {approval, change(plan.Create, size("", "2")), change(plan.Create), false},
		"the create of a replace":           {replan, change(plan.Replace, size("1", "2")), change(plan.Create, size("", "2")), true},
		"the deposed delete of one":         {replan, change(plan.Replace), with(change(plan.Delete), func(c *plan.Change) { c.Deposed = "d" }), true},
		"a replace for an update":           {replan, change(plan.Update), change(plan.Replace), false},
		"a delete for a replace":            {replan, change(plan.Replace), change(plan.Delete), false},
		"a second replace":                  {coverage{destroyed: []string{"fake.a"}}, change(plan.Replace), change(plan.Replace), false},
		"a replace for a new taint":         {replan, change(plan.Replace), with(change(plan.Replace), func(c *plan.Change) { c.Tainted = true }), false},
		"an import that was not there":      {replan, change(plan.Create), with(change(plan.Keep), func(c *plan.Change) { c.Import = "id" }), false},
		"the same invocation":               {approval, invoke("fake.a", size("", "2")), invoke("fake.a", size("", "2")), true},
		"an invocation by another resource": {approval, invoke("fake.a"), invoke("fake.b"), false},
		"an invocation that lost a value":   {approval, invoke("fake.a", size("", "2")), invoke("fake.a"), false},
		"another object": {
			replan, with(change(plan.Delete), func(c *plan.Change) { c.Prior = "old" }), with(change(plan.Delete), func(c *plan.Change) { c.Prior = "new" }), false,
		},
	} {
		rest := test.cv.uncovered(&plan.Plan{Changes: []plan.Change{test.allowed}}, &plan.Plan{Changes: []plan.Change{test.now}})
		if rest.Empty() != test.covered {
			t.Errorf("%s: covered is %t, want %t", name, rest.Empty(), test.covered)
		}
	}
}

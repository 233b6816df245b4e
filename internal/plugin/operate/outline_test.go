package operate

import (
	"slices"
	"testing"

	"github.com/driftsafe/driftsafe/internal/plan"
)

func TestOutlineMarksForgetsAndInvocations(t *testing.T) {
	p := present(&plan.Plan{Changes: []plan.Change{
		{Address: "a.old", Action: plan.Forget},
		{Address: "action.a.wipe", Action: plan.Invoke, TriggeredBy: "a.new", TriggerEvent: "after_create"},
		{Address: "action.a.ping", Action: plan.Invoke},
	}})
	want := []Line{
		{Kind: LineForget, Text: "  . a.old (forget)"},
		{Kind: LineInvoke, Text: "  > action.a.wipe (invoke, on after_create of a.new)"},
		{Kind: LineInvoke, Text: "  > action.a.ping (invoke)"},
	}
	if got := p.Lines(); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := p.Changes[1]; got.TriggeredBy != "a.new" || got.TriggerEvent != "after_create" {
		t.Errorf("got %+v", got)
	}
}

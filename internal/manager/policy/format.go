package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// Bounds of what status shows.
const (
	// maxListed bounds the findings and the drifted addresses, and maxPaths the paths of each.
	maxListed = 50
	maxPaths  = 20
	// maxNamed is how many items a message names, and maxMessage how many bytes it has.
	maxNamed   = 5
	maxMessage = 4096
)

func summarize(p *plan.Plan) ledger.PlanSummary {
	counts := ledger.PlanSummary{Outputs: int32(len(p.Outputs))}
	counters := map[plan.Action]*int32{
		plan.Create: &counts.Add, plan.Update: &counts.Change, plan.Delete: &counts.Destroy, plan.Replace: &counts.Replace,
		plan.Forget: &counts.Forget, plan.Invoke: &counts.Invoke, actionImport: &counts.Import, actionMove: &counts.Move,
	}
	for _, c := range p.Changes {
		for _, action := range actionsOf(c) {
			if counter := counters[action]; counter != nil {
				*counter++
			}
		}
	}
	return counts
}

// inWords describes a plan, such as "2 to add".
func inWords(summary ledger.PlanSummary) string { return v1alpha1.PlanSummary(summary).Counts() }

// list names the first few items, and counts the rest.
func list(items []string) string {
	items = slices.Compact(slices.Clone(items))
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}

func describeDrift(found []ledger.Drift) string {
	names := make([]string, len(found))
	for i, place := range found {
		names[i] = place.Address
		if len(place.Paths) > 0 {
			names[i] += " (" + list(place.Paths) + ")"
		}
	}
	return list(names)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// RefusalCause returns the cause in the API server's refusal of an object, without the name, which differs on each try.
func RefusalCause(message string) string {
	if _, cause, found := strings.Cut(message, "is forbidden: "); found {
		return cause
	}
	return message
}

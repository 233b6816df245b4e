package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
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

func summarize(p *plan.Plan) v1alpha1.PlanSummary {
	s := v1alpha1.PlanSummary{Outputs: int32(len(p.Outputs))}
	counters := map[string]*int32{
		string(plan.Create): &s.Add, string(plan.Update): &s.Change, string(plan.Delete): &s.Destroy,
		string(plan.Replace): &s.Replace, string(plan.Forget): &s.Forget, "import": &s.Import, "move": &s.Move,
	}
	for _, c := range p.Changes {
		for _, action := range actions(c) {
			if counter := counters[action]; counter != nil {
				*counter++
			}
		}
	}
	return s
}

// list names the first few items, and counts the rest.
func list(items []string) string {
	items = slices.Compact(slices.Clone(items))
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}

func describeSpots(found []v1alpha1.DriftedResource) string {
	names := make([]string, len(found))
	for i, spot := range found {
		if names[i] = spot.Address; len(spot.Paths) > 0 {
			names[i] += " (" + list(spot.Paths) + ")"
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

// Refused returns the cause in the API server's refusal of an object, without the name, which differs on each try.
func Refused(message string) string {
	if _, cause, found := strings.Cut(message, "is forbidden: "); found {
		return cause
	}
	return message
}

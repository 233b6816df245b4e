package v1alpha1

import (
	"fmt"
	"strings"
)

// Counts puts the counts in words, such as "2 to add, 1 to replace".
func (s PlanSummary) Counts() string {
	outputs := "outputs to change"
	if s.Outputs == 1 {
		outputs = "output to change"
	}
	var parts []string
	for _, count := range []struct {
		n    int32
		what string
	}{
		{s.Import, "to import"}, {s.Add, "to add"}, {s.Change, "to change"}, {s.Replace, "to replace"},
		{s.Destroy, "to destroy"}, {s.Move, "to move"}, {s.Forget, "to forget"}, {s.Invoke, "to invoke"}, {s.Outputs, outputs},
	} {
		if count.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count.n, count.what))
		}
	}
	if len(parts) == 0 {
		return "no changes"
	}
	return strings.Join(parts, ", ")
}

// HowToApprove is the sentence that a condition's message has while the plan waits for approval.
func (s PlanSummary) HowToApprove(workspace string) string {
	return fmt.Sprintf("To read and approve %s, run: kubectl driftsafe approve %s.", s.ID, workspace)
}

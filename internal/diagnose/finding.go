// Package diagnose reads the diagnostics of Terraform and OpenTofu. It names
// the class of an inconsistency, gives advice, and describes any error without
// the attribute values that the engine's own text may quote.
package diagnose

import (
	"cmp"
	"slices"
)

// Class is a kind of inconsistency. Together with the planned action it
// decides how driftsafe responds.
type Class string

// The classes. docs/classes.md describes each.
const (
	PlanChanged              Class = "PlanChanged"
	ActionChanged            Class = "ActionChanged"
	NondeterministicManifest Class = "NondeterministicManifest"
	NondeterministicValue    Class = "NondeterministicValue"
	ResultDiffers            Class = "ResultDiffers"
	ResourceVanished         Class = "ResourceVanished"
	InvalidPlan              Class = "InvalidPlan"
	PerpetualDiff            Class = "PerpetualDiff"
	Interrupted              Class = "Interrupted"
	StateNotSaved            Class = "StateNotSaved"
	StateLost                Class = "StateLost"
)

// Finding is one inconsistency. It never contains an attribute value.
type Finding struct {
	Class Class `json:"class"`
	// Cause is set where the message points to a known reason.
	Cause Cause `json:"cause,omitempty"`
	// Address is the resource instance, or empty if the message names none.
	Address string `json:"address"`
	// Path is the attribute, such as .a[0].b["k"], with [...] for an element
	// of a set. It is empty when the finding is about the whole object.
	Path string `json:"path"`
	Hint string `json:"hint,omitempty"`
}

// Dedupe sorts the findings by address, path and class, and keeps one finding for each combination of the three. It
// prefers a finding that has a cause. The result does not depend on the order of the input, and is never nil.
func Dedupe(findings []Finding) []Finding {
	sorted := append(make([]Finding, 0, len(findings)), findings...)
	slices.SortFunc(sorted, func(a, b Finding) int {
		return cmp.Or(compareSubject(a, b), cmp.Compare(b.Cause, a.Cause), cmp.Compare(b.Hint, a.Hint))
	})
	return slices.CompactFunc(sorted, func(a, b Finding) bool { return compareSubject(a, b) == 0 })
}

func compareSubject(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Class, b.Class))
}

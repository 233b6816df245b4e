package describe

import (
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
)

// Probe compares two plans of the same inputs. It returns a copy of the second plan in which the fields that differ are
// marked Unstable. A field that only the first plan has is added, unless the second plan does not change that object at
// all.
func Probe(first, second *Description) *plan.Plan {
	earlier := map[changeKey][]plan.Field{}
	for _, change := range first.Plan.Changes {
		earlier[keyOf(change)] = change.Fields
	}
	probed := *second.Plan
	probed.Probed = true
	probed.ProviderInputs = markUnstable(first.Plan.ProviderInputs, second.Plan.ProviderInputs)
	if !probed.Empty() {
		probed.Outputs = markUnstable(first.Plan.Outputs, second.Plan.Outputs)
	}
	probed.Changes = slices.Clone(probed.Changes)
	for i := range probed.Changes {
		change := &probed.Changes[i]
		if change.Action != plan.Update && change.Action != plan.Invoke && !change.Action.Creates() {
			continue
		}
		change.Fields = markUnstable(earlier[keyOf(*change)], change.Fields)
		if now, ok := second.releases[change.Address]; ok {
			then := first.releases[change.Address]
			change.InputsMoved = now.arguments == "" || now.arguments != then.arguments
			nameFunctions(change.Fields, then, now)
		}
	}
	return &probed
}

// changeKey finds the same change in another plan.
type changeKey struct{ address, deposed, triggeredBy, triggerEvent string }

func keyOf(c plan.Change) changeKey {
	return changeKey{c.Address, c.Deposed, c.TriggeredBy, c.TriggerEvent}
}

func markUnstable(first, second []plan.Field) []plan.Field {
	unmatched := map[string]plan.Field{}
	for _, field := range first {
		unmatched[field.Path] = field
	}
	var fields []plan.Field
	for _, field := range second {
		earlier, ok := unmatched[field.Path]
		delete(unmatched, field.Path)
		field.Unstable = !ok || earlier.Before != field.Before || earlier.After != field.After || earlier.Unknown != field.Unknown
		fields = append(fields, field)
	}
	for _, field := range unmatched {
		field.Unstable, field.Outside = true, false
		fields = append(fields, field)
	}
	slices.SortFunc(fields, func(a, b plan.Field) int { return strings.Compare(a.Path, b.Path) })
	return fields
}

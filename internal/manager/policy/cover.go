package policy

import (
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// coverage says when an allowed plan covers a change of a later one: the address is the same, and the action is the
// same or milder.
type coverage struct {
	// sameValues also demands the same new values, except at paths that were unknown or that a probe proved unstable.
	sameValues bool
	// exact also demands the very same action, and the same old values.
	exact bool
	// named lists the findings whose paths may differ too.
	named []ledger.Finding
	// destroyed lists the addresses whose allowed delete has been done. A second delete there is not covered.
	destroyed []string
}

// exactCoverage compares a plan with the one that was shown. Nothing may have moved in between.
var exactCoverage = coverage{sameValues: true, exact: true}

// subject is what a change acts on: an object, or one invocation of a Terraform action.
type subject struct{ address, deposed, triggeredBy, triggerEvent string }

func subjectOf(c plan.Change) subject {
	return subject{c.Address, c.Deposed, c.TriggeredBy, c.TriggerEvent}
}

// listsAllFields says whether a change has every field that is not null, and not just those that change.
func listsAllFields(c plan.Change) bool { return c.Action.Creates() || c.Action == plan.Invoke }

// milder lists the actions that each allowed action covers.
var milder = map[plan.Action][]plan.Action{
	plan.Keep:    {plan.Keep},
	plan.Forget:  {plan.Forget},
	plan.Update:  {plan.Update, plan.Keep},
	plan.Create:  {plan.Create, plan.Update, plan.Keep},
	plan.Delete:  {plan.Delete},
	plan.Invoke:  {plan.Invoke},
	plan.Replace: {plan.Replace, plan.Create, plan.Update, plan.Keep},
}

// uncovered returns the changes of p that allowed does not cover. Of a change whose action is covered, it keeps only
// the fields that are not.
func (cv coverage) uncovered(allowed, p *plan.Plan) *plan.Plan {
	index := make(map[subject]plan.Change, len(allowed.Changes))
	for _, c := range allowed.Changes {
		index[subjectOf(c)] = c
	}
	destroyed := setOf(cv.destroyed)
	rest := &plan.Plan{}
	for _, c := range p.Changes {
		was, found := index[subjectOf(c)]
		if current := index[subject{address: c.Address}]; !found && c.Deposed != "" && current.Action == plan.Replace {
			was, found = plan.Change{Action: plan.Delete, Prior: current.Prior}, true // a replace covers its deposed delete
		}
		switch {
		case c.Scratch:
		case !found || !cv.coversAction(was, c) || c.Action.Destroys() && c.Deposed == "" && destroyed[c.Address]:
			rest.Changes = append(rest.Changes, c)
		case cv.sameValues:
			if listsAllFields(c) {
				c.Fields = append(noLongerSet(was.Fields, c.Fields), c.Fields...)
			}
			c.Fields = cv.uncoveredFields(c.Address, was.Fields, c.Fields, listsAllFields(was))
			if len(c.Fields) > 0 {
				rest.Changes = append(rest.Changes, c)
			}
		}
	}
	if cv.sameValues {
		rest.Outputs = cv.uncoveredFields("", allowed.Outputs, p.Outputs, false)
	}
	return rest
}

func (cv coverage) coversAction(was, c plan.Change) bool {
	switch {
	case !slices.Contains(milder[was.Action], c.Action), cv.exact && was.Action != c.Action:
		return false
	case c.MovedFrom != "" && c.MovedFrom != was.MovedFrom, c.Import != "" && (was.Import == "" || cv.sameValues && c.Import != was.Import):
		return false
	case c.Action.Destroys():
		// It must be the same object, not the one that the allowed plan made in its place.
		return (!c.Tainted || was.Tainted) && (c.Prior == "" || was.Prior == "" || c.Prior == was.Prior)
	}
	return true
}

// uncoveredFields returns those of fields that allowed lacks. whole says that allowed lists every field that is not null.
func (cv coverage) uncoveredFields(address string, allowed, fields []plan.Field, whole bool) (rest []plan.Field) {
	index := make(map[string]plan.Field, len(allowed))
	for _, f := range allowed {
		index[f.Path] = f
	}
	for _, f := range fields {
		was, found := index[f.Path]
		same := (found || whole) && was.After == f.After && was.Unknown == f.Unknown
		switch {
		case f.Unstable || was.Unstable:
		case cv.exact && same && was.Before == f.Before:
		case cv.exact && !wasUnknown(index, f.Path) || cv.exact && found && was.Before != f.Before:
			rest = append(rest, f)
		case same, wasUnknown(index, f.Path):
		case !slices.ContainsFunc(cv.named, func(n ledger.Finding) bool { return n.Address == address && n.Path != "" && overlap(f.Path, n.Path) }):
			rest = append(rest, f)
		}
	}
	return rest
}

// sameTarget says whether a plan has the configuration of an earlier one, and its providers point to the same places.
func sameTarget(earlier, p *plan.Plan) bool {
	return earlier != nil && earlier.Configuration == p.Configuration && len(movedProviderInputs(earlier, p)) == 0
}

// movedProviderInputs returns the paths of the provider inputs that are new, gone or different since an earlier plan,
// except those that were unknown or are unstable. A plan that was stored without provider inputs has none to compare.
func movedProviderInputs(earlier, p *plan.Plan) (paths []string) {
	if earlier == nil || len(earlier.ProviderInputs) == 0 {
		return nil
	}
	now := append(noLongerSet(earlier.ProviderInputs, p.ProviderInputs), p.ProviderInputs...)
	for _, f := range exactCoverage.uncoveredFields("", earlier.ProviderInputs, now, true) {
		paths = append(paths, f.Path)
	}
	return paths
}

// noLongerSet returns, as null fields, those that an allowed create set and a later one does not. It leaves out the
// fields of an unstable manifest, where even their names can differ on every plan.
func noLongerSet(allowed, fields []plan.Field) (null []plan.Field) {
	isSet, unstable := map[string]bool{}, false
	for _, f := range fields {
		isSet[f.Path], unstable = true, unstable || f.Unstable
	}
	for _, f := range allowed {
		if f.After != "" && !isSet[f.Path] && (!unstable || f.Rendered == nil) {
			null = append(null, plan.Field{Path: f.Path, Before: f.Before, Unstable: f.Unstable})
		}
	}
	return null
}

// wasUnknown says whether the path, or one around it, is an unknown field.
func wasUnknown(fields map[string]plan.Field, path string) bool {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if fields[path[:end]].Unknown {
			return true
		}
	}
	return false
}

// overlap says whether a field's path and a diagnostic's path name the same attribute, or one lies inside the other.
func overlap(path, named string) bool {
	named = plan.Canonical(named)
	return plan.Within(path, named) || plan.Within(named, path)
}

func setOf(items []string) map[string]bool {
	members := make(map[string]bool, len(items))
	for _, item := range items {
		members[item] = true
	}
	return members
}

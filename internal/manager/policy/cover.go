package policy

import (
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// coverage says when an allowed plan covers a change of a later one: the address is the same, and the action is the
// same or milder.
type coverage struct {
	// fields demands the same values too, but at paths that were unknown, and exact also the same values before.
	fields, exact bool
	// unstable lets off the fields that a probe proved unstable, and named those that a diagnostic named.
	unstable bool
	named    []v1alpha1.Finding
	// spent lists the addresses whose allowed delete has been done.
	spent []string
}

// milder lists the actions that each allowed action covers.
var milder = map[plan.Action][]plan.Action{
	plan.Keep:    {plan.Keep},
	plan.Forget:  {plan.Forget},
	plan.Update:  {plan.Update, plan.Keep},
	plan.Create:  {plan.Create, plan.Update, plan.Keep},
	plan.Delete:  {plan.Delete},
	plan.Replace: {plan.Replace, plan.Create, plan.Update, plan.Keep},
}

// uncovered returns the changes of p that allowed does not cover. Of a change whose action is covered, it keeps only
// the fields that are not.
func (cv coverage) uncovered(allowed, p *plan.Plan) *plan.Plan {
	type object struct{ address, deposed string }
	index := make(map[object]plan.Change, len(allowed.Changes))
	for _, c := range allowed.Changes {
		index[object{c.Address, c.Deposed}] = c
	}
	spent := setOf(cv.spent)
	rest := &plan.Plan{}
	for _, c := range p.Changes {
		was, found := index[object{c.Address, c.Deposed}]
		if current := index[object{address: c.Address}]; !found && c.Deposed != "" && current.Action == plan.Replace {
			was, found = plan.Change{Action: plan.Delete, Prior: current.Prior}, true // a replace covers its deposed delete
		}
		switch {
		case c.Scratch:
		case !found || !cv.coversAction(was, c) || c.Action.Destroys() && c.Deposed == "" && spent[c.Address]:
			rest.Changes = append(rest.Changes, c)
		case cv.fields:
			if c.Action.Creates() {
				c.Fields = append(unset(was.Fields, c.Fields), c.Fields...)
			}
			if c.Fields = cv.uncoveredFields(c.Address, was.Fields, c.Fields, was.Action.Creates()); len(c.Fields) > 0 {
				rest.Changes = append(rest.Changes, c)
			}
		}
	}
	if cv.fields {
		rest.Outputs = cv.uncoveredFields("", allowed.Outputs, p.Outputs, false)
	}
	return rest
}

func (cv coverage) coversAction(was, c plan.Change) bool {
	switch {
	case !slices.Contains(milder[was.Action], c.Action), cv.exact && was.Action != c.Action:
		return false
	case c.MovedFrom != "" && c.MovedFrom != was.MovedFrom, c.Import != "" && (was.Import == "" || cv.fields && c.Import != was.Import):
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
		case cv.unstable && (f.Unstable || was.Unstable):
		case cv.exact && same && was.Before == f.Before:
		case cv.exact && !wasUnknown(index, f.Path) || cv.exact && found && was.Before != f.Before:
			rest = append(rest, f)
		case same, wasUnknown(index, f.Path):
		case !slices.ContainsFunc(cv.named, func(n v1alpha1.Finding) bool { return n.Address == address && n.Path != "" && overlap(f.Path, n.Path) }):
			rest = append(rest, f)
		}
	}
	return rest
}

// unset returns, as null fields, those that an allowed create set and a later one does not. A create lists only what
// it sets. In an unstable manifest, the names of fields may be what differs.
func unset(allowed, fields []plan.Field) (null []plan.Field) {
	set, unstable := map[string]bool{}, false
	for _, f := range fields {
		set[f.Path], unstable = true, unstable || f.Unstable
	}
	for _, f := range allowed {
		if f.After != "" && !set[f.Path] && (!unstable || f.Rendered == nil) {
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
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

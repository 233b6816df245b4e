package describe

import (
	"slices"
	"strconv"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
)

// position is a place inside an object's values.
type position struct {
	path string
	// names has the keys of the path, without list indexes. Secret keys are not replaced here.
	names []string
	// root is set inside a Kubernetes object. It is the length of the part of path that leads to that object.
	root int
	// rendered is Kind/name, inside a rendered manifest.
	rendered string
}

func (p position) enter(step, name string) position {
	p.path += step
	p.names = append(slices.Clip(p.names), name)
	return p
}

// leaf is what becomes one plan.Field.
type leaf struct {
	position
	versions
}

// leafWalker splits an object into leaves.
type leafWalker struct {
	*describer
	// all selects every leaf that will not be null. Otherwise only the leaves that change are selected.
	all    bool
	leaves []leaf
}

// leaves returns an object's leaves, sorted by path.
func (d *describer) leaves(r *resourceChange, v versions, all bool) []leaf {
	w := leafWalker{describer: d, all: all}
	for _, name := range v.keys() {
		// An attribute's name comes from the provider's schema. It is shown even if a secret has the same text.
		at, attribute := position{}.enter(plan.Step(name), name), v.member(name)
		if marked(v.wasSensitive) || marked(v.sensitive) {
			attribute.sensitive = true
		}
		if !r.isRelease() || !w.splitHelmAttribute(at, attribute) {
			w.visit(at, attribute)
		}
	}
	slices.SortFunc(w.leaves, func(a, b leaf) int { return strings.Compare(a.path, b.path) })
	return w.leaves
}

func (w *leafWalker) visit(at position, v versions) {
	found := len(w.leaves)
	if !marked(v.unknown) && !marked(v.wasSensitive) && !marked(v.sensitive) {
		w.descend(at, v)
	}
	if len(w.leaves) == found && (v.changed() || w.all && v.after != nil) {
		w.leaves = append(w.leaves, leaf{at, v})
	}
}

func (w *leafWalker) descend(at position, v versions) {
	switch {
	case v.before == nil && v.after == nil:
	case bothAre[object](v):
		for _, key := range v.keys() {
			step := plan.Step(w.safeKey(key))
			if at.root > 0 && canFollowDot(w.safeKey(key), v) {
				step = "." + key
			}
			w.visit(at.enter(step, key), v.member(key))
		}
	case bothAre[list](v):
		for i := range max(len(children(v.before)), len(children(v.after))) {
			inner := at
			inner.path += "[" + strconv.Itoa(i) + "]"
			w.visit(inner, v.element(i))
		}
	}
}

func (d *describer) fields(r *resourceChange, v versions, all bool) []plan.Field {
	leaves := d.leaves(r, v, all)
	fields := slices.Grow([]plan.Field(nil), len(leaves))
	for _, l := range leaves {
		field := d.field(l.path, l.versions)
		if l.rendered != "" {
			field.Rendered = &plan.Rendered{Object: l.rendered, Field: strings.TrimPrefix(l.path[l.root:], ".")}
		}
		fields = append(fields, field)
	}
	if v.stored != nil {
		for _, i := range d.leavesChangedOutside(r, leaves) {
			fields[i].Outside = true
		}
	}
	return fields
}

func (d *describer) field(path string, v versions) plan.Field {
	field := plan.Field{Path: path, Before: d.digest(path, v.before), Unknown: partlyMarked(v.unknown)}
	if !field.Unknown {
		field.After = d.digest(path, v.after)
	}
	return field
}

func (d *describer) digest(path string, v value) string {
	if v == nil {
		return ""
	}
	return plan.Digest(d.Key, path, encode(v))
}

// leavesChangedOutside returns the indexes of the leaves in which the plan overwrites a change made outside.
//
// A plan does not say which attributes are computed, so this is inferred. If the module does not set an attribute and
// it is not computed, the plan can only reset it to its default. But a computed checksum can also return to its old
// value, together with the content that it covers. So a text or a number that returns to its old value only counts if
// no other leaf does.
func (d *describer) leavesChangedOutside(r *resourceChange, leaves []leaf) []int {
	var certain, possible []int
	for i, l := range leaves {
		_, isSwitch := l.after.(bool)
		switch {
		case !l.changed() || equivalent(l.stored, l.before):
		case r.isRelease() && slices.Contains(computedByHelm, l.names[0]):
			if l.root > 0 { // The chart sets the objects. The other attributes are only Helm's own notes.
				certain = append(certain, i)
			}
		case d.configuration.sets(r.Address, l.names):
			certain = append(certain, i)
		case partlyMarked(l.unknown):
		case empty(l.after) || isSwitch:
			certain = append(certain, i)
		case equivalent(l.after, l.stored):
			possible = append(possible, i)
		}
	}
	if len(certain) == 0 {
		return possible
	}
	return certain
}

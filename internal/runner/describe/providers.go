package describe

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/module"
)

// dataSource is an instance of a data block that a provider depends on.
type dataSource struct {
	// index is its instance key, or nil.
	index             value
	values, sensitive value
	// deferred says that it is read only during the apply.
	deferred bool
}

// keepDataSource keeps a data source if a provider depends on it. A deferred read replaces what the state has.
func (doc *document) keepDataSource(address string, read func() dataSource) {
	if len(doc.providerInputs) == 0 || doc.providerInputs[blockAddress(address)] == nil {
		return
	}
	if !doc.dataSources[address].deferred {
		doc.dataSources[address] = read()
	}
}

// providerInputFields returns the plan's ProviderInputs.
func (d *describer) providerInputFields() []plan.Field {
	w := providerInputWalker{describer: d, fields: map[string]plan.Field{}}
	for block := range d.providerInputs {
		w.fields[block] = plan.Field{Path: block}
	}
	for address, source := range d.dataSources {
		if source.deferred {
			w.fields[address] = plan.Field{Path: address, Unknown: true}
			continue
		}
		for _, wanted := range d.providerInputs[blockAddress(address)] {
			if source.index != nil && len(wanted) > 0 {
				if wanted[0] != text(source.index) && wanted[0] != encode(source.index) {
					continue
				}
				wanted = wanted[1:]
			}
			w.visit(address, "", versions{after: source.values, sensitive: source.sensitive}, wanted)
		}
	}
	return slices.SortedFunc(maps.Values(w.fields), func(a, b plan.Field) int { return strings.Compare(a.Path, b.Path) })
}

// providerInputWalker collects the leaves of data sources, by path.
type providerInputWalker struct {
	*describer
	fields map[string]plan.Field
}

// visit adds the leaves of v that lie inside wanted, except for credentials. name is the last key of path.
func (w providerInputWalker) visit(path, name string, v versions, wanted []string) {
	if marked(v.sensitive) {
		return
	}
	enter := func(step, key, name string, inner versions) {
		if len(wanted) == 0 {
			w.visit(path+step, name, inner, nil)
		} else if wanted[0] == key {
			w.visit(path+step, name, inner, wanted[1:])
		}
	}
	switch inner := v.after.(type) {
	case nil:
	case object:
		for key := range inner {
			enter(plan.Step(w.safeKey(key)), key, key, v.member(key))
		}
	case list:
		for i := range inner {
			enter("["+strconv.Itoa(i)+"]", strconv.Itoa(i), name, v.element(i))
		}
	default:
		if !module.NamesCredential(name) {
			w.fields[path] = plan.Field{Path: path, After: w.digest(path, inner)}
		}
	}
}

package describe

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

// value is decoded JSON: nil, bool, json.Number, string, list or object.
type (
	value  = any
	list   = []value
	object = map[string]value
)

// decode keeps numbers exact. It returns nil for what is no JSON.
func decode(text []byte) value {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var v value
	if decoder.Decode(&v) != nil || decoder.More() {
		return nil
	}
	return v
}

// encode returns a value as JSON. Equal values give the same text, since the keys are sorted.
func encode(v value) string {
	text, _ := json.Marshal(v) // What was decoded can be encoded.
	return string(text)
}

func member(v value, key string) value {
	o, _ := v.(object)
	return o[key]
}

func element(v value, i int) value {
	if l, _ := v.(list); i < len(l) {
		return l[i]
	}
	return nil
}

func text(v value) string {
	s, _ := v.(string)
	return s
}

func children(v value) list {
	if o, ok := v.(object); ok {
		return slices.Collect(maps.Values(o))
	}
	l, _ := v.(list)
	return l
}

// marked says whether a mask, such as after_unknown, covers the whole of its value.
func marked(mask value) bool {
	is, _ := mask.(bool)
	return is
}

// partlyMarked says whether a mask covers anything.
func partlyMarked(mask value) bool {
	return marked(mask) || slices.ContainsFunc(children(mask), partlyMarked)
}

// empty says whether a value is null, "", or a list or object of only such values. Providers often return these in
// place of null.
func empty(v value) bool {
	switch v.(type) {
	case object, list:
		return !slices.ContainsFunc(children(v), func(child value) bool { return !empty(child) })
	}
	return v == nil || v == ""
}

func equal(a, b value) bool { return reflect.DeepEqual(a, b) }

// equivalent is equal, except that null is the same as empty, at any depth.
func equivalent(a, b value) bool {
	if empty(a) && empty(b) {
		return true
	}
	pair := versions{before: a, after: b}
	switch a := a.(type) {
	case object:
		return !slices.ContainsFunc(pair.keys(), func(key string) bool { return !equivalent(a[key], member(b, key)) })
	case list:
		other, _ := b.(list)
		return slices.EqualFunc(a, other, equivalent)
	}
	return equal(a, b)
}

// versions has all the values that a plan has for one place in an object.
type versions struct {
	// stored is the value in the state. It is set only in objects that the refresh found changed.
	stored, before, after value
	// These masks have the shape of the values.
	unknown, wasSensitive, sensitive value
}

func (v versions) each(step func(value) value) versions {
	return versions{step(v.stored), step(v.before), step(v.after), step(v.unknown), step(v.wasSensitive), step(v.sensitive)}
}

func (v versions) member(key string) versions {
	return v.each(func(parent value) value { return member(parent, key) })
}

func (v versions) element(i int) versions {
	return v.each(func(parent value) value { return element(parent, i) })
}

// keys returns the keys of both sides. Those with an unknown value are only in the mask.
func (v versions) keys() []string {
	var keys []string
	for _, side := range []value{v.before, v.after, v.unknown} {
		o, _ := side.(object)
		keys = slices.AppendSeq(keys, maps.Keys(o))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (v versions) changed() bool { return partlyMarked(v.unknown) || !equal(v.before, v.after) }

// bothAre says whether before and after are each a T or null.
func bothAre[T object | list](v versions) bool {
	_, before := v.before.(T)
	_, after := v.after.(T)
	return (before || v.before == nil) && (after || v.after == nil)
}

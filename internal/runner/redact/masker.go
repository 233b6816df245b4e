// Package redact masks known secrets in text, in the spellings that engines and providers give them.
package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"sort"
	"strings"
	"sync"
)

// Placeholder replaces a secret in a text.
const Placeholder = "(sensitive value)"

// minDigits is the length from which a number counts as a secret. Shorter ones are ports, sizes and counts.
const minDigits = 6

// Masker masks the values that were added to it. It is safe for concurrent use.
type Masker struct {
	mu      sync.Mutex
	known   map[string]bool
	pending []pattern
	index   *index
}

// New returns a Masker that knows no secret yet.
func New() *Masker { return &Masker{known: map[string]bool{}, index: &index{}} }

// Add masks the values from now on. If a value is a JSON document, its leaves are masked too, since the engines print
// such a string as a structure.
func (m *Masker) Add(values ...string) {
	for _, value := range values {
		if !m.remember(value) {
			continue
		}
		if text := strings.TrimSpace(value); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
			m.addDocument([]byte(text))
		}
	}
}

// AddJSON makes every string leaf of a JSON value secret, and its long numbers. Text that is no JSON is secret as a whole.
func (m *Masker) AddJSON(value json.RawMessage) {
	if !m.addDocument(value) {
		m.Add(string(value))
	}
}

func (m *Masker) remember(value string) (isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known[value] {
		return false
	}
	m.known[value] = true
	m.pending = append(m.pending, patterns(value)...)
	return true
}

func (m *Masker) addDocument(document []byte) (valid bool) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value any
	if !json.Valid(document) || decoder.Decode(&value) != nil {
		return false
	}
	m.AddDecoded(value)
	return true
}

// AddDecoded is AddJSON for a value that a json.Decoder returned after UseNumber.
func (m *Masker) AddDecoded(value any) {
	switch value := value.(type) {
	case string:
		m.Add(value)
	case json.Number:
		if len(value) >= minDigits {
			m.Add(string(value))
		}
	case []any:
		for _, element := range value {
			m.AddDecoded(element)
		}
	case map[string]any:
		for _, element := range value {
			m.AddDecoded(element)
		}
	}
}

// Mask returns text with Placeholder for each secret. Secrets that overlap or touch share one.
func (m *Masker) Mask(text string) string {
	known := m.current()
	var out strings.Builder
	done := 0 // The text up to here is written or masked.
	for at := 0; at+minPattern <= len(text); at++ {
		found, ok := known.longest(text[at:])
		if !ok {
			continue
		}
		if start := at + found.margin; start > done || out.Len() == 0 {
			out.WriteString(text[done:start])
			out.WriteString(Placeholder)
		}
		done = max(done, at+len(found.text)-found.margin)
	}
	if out.Len() == 0 {
		return text
	}
	out.WriteString(text[done:])
	return out.String()
}

func (m *Masker) current() *index {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.pending) > 0 {
		m.index, m.pending = newIndex(slices.Concat(m.index.sorted, m.pending)), nil
	}
	return m.index
}

const (
	// minPattern is the length of the shortest pattern: one character in quotes.
	minPattern = 3
	filterBits = 18
)

// index finds patterns at the start of a text. It never changes, so masking needs no lock.
type index struct {
	sorted []pattern
	// starts has one bit for the first three bytes of each pattern. Most positions of a text can then be skipped
	// without a search.
	starts [1 << filterBits / 64]uint64
}

func newIndex(all []pattern) *index {
	slices.SortFunc(all, func(a, b pattern) int { return cmp.Or(strings.Compare(a.text, b.text), a.margin-b.margin) })
	x := &index{sorted: slices.CompactFunc(all, func(a, b pattern) bool { return a.text == b.text })}
	for _, p := range x.sorted {
		word, bit := startBit(p.text)
		x.starts[word] |= bit
	}
	return x
}

func startBit(text string) (word uint32, bit uint64) {
	hash := (uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16) * 2654435761 >> (32 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// longest returns the longest pattern that text starts with. The candidate is the last pattern that sorts before text.
// If text does not start with it, any match is a prefix of what the two have in common, and the search goes on with
// that.
func (x *index) longest(text string) (pattern, bool) {
	if word, bit := startBit(text); x.starts[word]&bit == 0 {
		return pattern{}, false
	}
	for candidates := x.sorted; len(text) >= minPattern; {
		n := sort.Search(len(candidates), func(i int) bool { return candidates[i].text > text })
		if n == 0 {
			break
		}
		last := candidates[n-1]
		if strings.HasPrefix(text, last.text) {
			return last, true
		}
		common := 0
		for text[common] == last.text[common] {
			common++
		}
		text, candidates = text[:common], candidates[:n-1]
	}
	return pattern{}, false
}

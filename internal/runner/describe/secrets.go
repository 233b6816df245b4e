package describe

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/redact"
)

// secrets gathers what must not be shown of a plan.
type secrets struct {
	// values are the ones marked sensitive.
	values []value
	// documents are the manifests, objects, values and notes that Helm reports. They hold secrets that nothing marks.
	documents map[string]bool
}

func newSecrets() secrets { return secrets{documents: map[string]bool{}} }

func (s *secrets) addResource(r *resourceChange) {
	s.addChange(r.Change)
	if r.isRelease() {
		for _, side := range []json.RawMessage{r.Change.Before, r.Change.After} {
			for _, document := range reportedDocuments(decode(side)) {
				s.documents[document] = true
			}
		}
	}
}

func (s *secrets) addChange(c valueChange) {
	s.addEncoded(c.Before, c.BeforeSensitive)
	s.addEncoded(c.After, c.AfterSensitive)
}

func (s *secrets) addEncoded(encoded, mask json.RawMessage) {
	if bytes.Contains(mask, []byte("true")) {
		s.addMarked(decode(encoded), decode(mask))
	}
}

func (s *secrets) addMarked(v, mask value) {
	switch mask := mask.(type) {
	case bool:
		if mask && v != nil {
			s.values = append(s.values, v)
		}
	case object:
		for key, inner := range mask {
			s.addMarked(member(v, key), inner)
		}
	case list:
		for i, inner := range mask {
			s.addMarked(element(v, i), inner)
		}
	}
}

// containsDocument says whether a value holds one of Helm's documents.
func (s *secrets) containsDocument(v value) bool {
	return s.documents[text(v)] || slices.ContainsFunc(children(v), s.containsDocument)
}

func (d *describer) secretVariable(name string) bool {
	return d.root.Variables[name].Sensitive || slices.Contains(d.SecretVariables, name)
}

// addSecretsToMasker gives the masker every sensitive value of the plan, since copies of them appear unmarked.
func (d *describer) addSecretsToMasker() {
	for name, variable := range d.variables {
		if d.secretVariable(name) {
			d.addToMasker(decode(variable.Value))
		}
	}
	for _, change := range d.outputs {
		d.secrets.addChange(change)
	}
	d.addToMasker(d.secrets.values)
}

// addToMasker leaves Helm's documents out, as their leaves are the very kinds and names that a finding must give. The
// text withholds them whole instead.
func (d *describer) addToMasker(secret value) {
	if !d.secrets.containsDocument(secret) {
		d.Masker.AddDecoded(secret)
		return
	}
	for _, child := range children(secret) {
		d.addToMasker(child)
	}
}

// replacedSecrets masks what a secret takes the place of. When a Secret is rotated and its variable is not declared
// sensitive, nothing else knows the old value.
func (d *describer) replacedSecrets() *redact.Masker {
	former := redact.New()
	for _, r := range d.changes {
		if r.Change.action() != "create" {
			d.addReplaced(former, r.Change.values())
		}
	}
	for _, output := range d.outputs {
		d.addReplaced(former, output.values())
	}
	return former
}

func (d *describer) addReplaced(former *redact.Masker, v versions) {
	if equal(v.before, v.after) || d.secrets.documents[text(v.before)] {
		return
	}
	v = parseJSONStrings(v)
	for _, key := range v.keys() {
		d.addReplaced(former, v.member(key))
	}
	if after, ok := v.after.(list); ok {
		for i := range after {
			d.addReplaced(former, v.element(i))
		}
	}
	if after := text(v.after); d.Masker.Mask(after) != after {
		kept := strings.Split(after, "\n")
		for line := range strings.SplitSeq(text(v.before), "\n") {
			if !slices.Contains(kept, line) {
				former.Add(line)
			}
		}
	}
}

// safeKey returns a key as a path may have it: one that holds a secret gives way to its digest.
func (d *describer) safeKey(key string) string {
	shown, ok := d.safeKeys[key]
	if !ok {
		shown = key
		if quoted := `"` + key + `"`; d.Masker.Mask(quoted) != quoted {
			shown = "(sensitive " + plan.Digest(d.Key, "key", key)[:12] + ")"
		}
		d.safeKeys[key] = shown
	}
	return shown
}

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
	// documents has the manifests, objects, values and notes that Helm reports. They can contain secrets that are not
	// marked as sensitive.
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

// containsDocument says whether a value contains one of Helm's documents.
func (s *secrets) containsDocument(v value) bool {
	return s.documents[text(v)] || slices.ContainsFunc(children(v), s.containsDocument)
}

func (d *describer) secretVariable(name string) bool {
	return d.root.Variables[name].Sensitive || slices.Contains(d.SecretVariables, name)
}

// addSecretsToMasker gives the masker every sensitive value of the plan. A copy of such a value can appear elsewhere
// without being marked.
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

// addToMasker masks a secret value, but not the Helm documents in it. Masking their leaves would hide the kinds and
// names of objects, which findings must show. The plan's text leaves out those documents as a whole instead.
func (d *describer) addToMasker(secret value) {
	if !d.secrets.containsDocument(secret) {
		d.Masker.AddDecoded(secret)
		return
	}
	for _, child := range children(secret) {
		d.addToMasker(child)
	}
}

// replacedSecrets returns a masker for the old values that the plan replaces with a secret. When a Secret is rotated
// and its variable is not declared sensitive, this is the only way to find the old secret.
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

// safeKey returns a key as it may appear in a path. A key that contains a secret is replaced with its digest.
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

package describe_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/describe"
	rootmodule "github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/runner/redact"
)

func read(tb testing.TB, members, text string) *describe.Description {
	tb.Helper()
	return readIn(tb, "", members, text)
}

func readIn(tb testing.TB, dir, members, text string) *describe.Description {
	tb.Helper()
	document := strings.NewReader(`{"format_version": "1.2", ` + members + `}`)
	in := describe.Input{JSON: document, Text: text, Key: key, ModuleDir: dir}
	if code, err := rootmodule.Load(dir, ".", false); err == nil {
		in.Resources, err = code.Resources()
		must(tb, err)
	}
	d, err := describe.Describe(in)
	must(tb, err)
	return d
}

// update returns a list with one update of KIND.app.
func update(kind, before, after, masks string) string {
	return fmt.Sprintf(`[{"address": "%s.app", "type": %[1]q, "mode": "managed",
		"change": {"actions": ["update"], "before": %s, "after": %s %s}}]`, kind, before, after, masks)
}

// releaseOf returns the changes of a plan that updates a sensitive manifest.
func releaseOf(before, after string) string {
	return `"resource_changes": ` + update(plan.HelmRelease, fmt.Sprintf(`{"manifest": %q}`, before), fmt.Sprintf(`{"manifest": %q}`, after),
		`, "before_sensitive": {"manifest": true}, "after_sensitive": {"manifest": true}`)
}

func configMap(key, value string) string {
	return fmt.Sprintf(`{"configmap/v1/app": {"kind": "ConfigMap", "metadata": {"name": "app"}, "data": {%q: %q}}}`, key, value)
}

func TestRefusals(t *testing.T) {
	for input, want := range map[string]string{
		``:                          "EOF",
		`[]`:                        "expected {",
		`{"format_version": "1.2"`:  "EOF",
		`{"format_version": "2.0"}`: "reads 1.x",
		`{"format_version": "1.2", "errored": true}`:                                                            "incomplete",
		`{"format_version": "1.2", "resource_changes": [{"mode": "managed", "change": {"actions": ["melt"]}}]}`: `unknown action "melt"`,
	} {
		if _, err := describe.Describe(describe.Input{JSON: strings.NewReader(input), Key: key}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestOutside(t *testing.T) {
	stored := `{"set": "a", "tags": null, "added": null, "default": true, "etag": "1", "meta": [{"name": "n", "version": "1"}], "own": 1}`
	found := `{"set": "b", "tags": {}, "added": {"k": "v"}, "default": false, "etag": "2", "meta": [{"name": "m", "version": "2"}], "own": 1}`
	planned := `{"set": "c", "tags": {"k": "v"}, "added": null, "default": true, "etag": "3", "meta": [{"name": "o"}], "own": 2}`
	d := read(t, `"resource_drift": `+update("x", stored, found, "")+
		`, "resource_changes": `+update("x", found, planned, `, "after_unknown": {"meta": [{"version": true}]}`)+
		`, "configuration": {"root_module": {"resources": [{"address": "x.app", "expressions":
			{"set": {"constant_value": "c"}, "tags": {"references": ["var.tags"]}, "own": {}, "meta": [{"name": {}}]}}]}}`, "")
	wantLines(t, paths(d.Plan.Changes[0].Fields, ""),
		".added.k outside", ".default outside", ".etag", ".meta[0].name outside", ".meta[0].version unknown", ".own", ".set outside", ".tags.k")
}

func TestOutsideInADefaultOrADynamicBlock(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte("resource \"x\" \"app\" {\n dynamic \"rule\" {}\n}"), 0o600))
	for _, c := range []struct{ stored, found, planned, want string }{
		{`{"timeout": 30}`, `{"timeout": 60}`, `{"timeout": 30}`, ".timeout outside"},
		{`{"rule": [{"port": 1}]}`, `{"rule": [{"port": 2}]}`, `{"rule": [{"port": 3}]}`, ".rule[0].port outside"},
	} {
		d := readIn(t, dir, `"resource_drift": `+update("x", c.stored, c.found, "")+`, "resource_changes": `+update("x", c.found, c.planned, ""), "")
		wantLines(t, paths(d.Plan.Changes[0].Fields, ""), c.want)
	}
}

func TestFunctionOfALocalChart(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "chart", "templates"), fstest.MapFS{"map.yaml": {Data: []byte(`{{/* not genCA */}}
{{- $pair := genSignedCert "now" nil nil 1 .ca }}
kind: ConfigMap
data:
  id: {{ uuidv4 | sha1sum }}
  ca.crt: {{ $pair.Cert }}
  password: {{ randNumeric 3 }}`)}}))
	for name, want := range map[string]string{"id": "uuidv4", "ca.crt": "genSignedCert", "password": "randNumeric"} {
		with := func(value string) *describe.Description {
			side := func(value string) string {
				return fmt.Sprintf(`{"chart": "./chart", "manifest": %q}`, configMap(name, value))
			}
			return readIn(t, dir, `"resource_changes": `+update(plan.HelmRelease, side("0"), side(value), ""), "")
		}
		wantLines(t, paths(describe.Probe(with("1"), with("2")).Changes[0].Fields, ""), `.manifest["ConfigMap/app"].data.`+name+" unstable "+want)
	}
}

func TestUnreadableCodeIsCautious(t *testing.T) {
	with := func(value int) *describe.Description {
		return read(t, fmt.Sprintf(`"variables": {"v": {"value": %d}},
			"configuration": {"root_module": {"resources": [{"address": "x.app", "provisioners": [{}]}]}}`, value), "")
	}
	if !with(1).Provisioned("x.app[0]") || with(1).Plan.Configuration == with(2).Plan.Configuration {
		t.Error("without the files, every provisioner and variable must count")
	}
}

func TestDataSourcesSecretsReachTheMasker(t *testing.T) {
	masker := redact.New()
	_, err := describe.Describe(describe.Input{Key: key, Masker: masker, JSON: strings.NewReader(`{"format_version": "1.2",
		"prior_state": {"values": {"root_module": {"child_modules": [{"resources": [
			{"mode": "data", "values": {"a": ["canary"], "b": "plain"}, "sensitive_values": {"a": [true]}}]}]}}}}`)})
	must(t, err)
	wantLines(t, []string{masker.Mask("canary plain")}, redact.Placeholder+" plain")
}

func TestManifestPathsAreDistinct(t *testing.T) {
	role := `{"kind": "Role", "metadata": {"name": "r"}, "a.b": %[1]d, "a": {"b": %[1]d}, "odd key": [%[1]d]}`
	both := `{"x/role/r": ` + role + `, "y/role/r": {"kind": "Role", "metadata": {"name": "r"}, "n": %[1]d}}`
	fields := read(t, releaseOf(fmt.Sprintf(both, 1), fmt.Sprintf(both, 2)), "").Plan.Changes[0].Fields
	wantLines(t, paths(fields, ""), `.manifest["Role/r (x/role/r)"].a.b`, `.manifest["Role/r (x/role/r)"]["a.b"]`,
		`.manifest["Role/r (x/role/r)"]["odd key"][0]`, `.manifest["Role/r (y/role/r)"].n`)
	if got := *fields[3].Rendered; got != (plan.Rendered{Object: "Role/r", Field: "n"}) {
		t.Errorf("rendered as %+v", got)
	}
}

func TestFunctionOfARemoteChart(t *testing.T) {
	for _, c := range []struct{ key, first, second, want string }{
		{"ca.crt", "KHNl==", "KHNm==", " genCA"},
		{"tls.crt", "KHNl==", "KHNm==", " genSelfSignedCert"},
		{"password", "KHNl==", "KHNm==", " randAlphaNum"},
		{"a", "x7Kq2", "Pq9zL", " randAlphaNum"},
		{"a", "1798908150", "1798908152", " now"},
		{"a", "2027-01-02T16:42:26Z", "2027-01-02T16:42:28Z", " now"},
		{"a", "0b19d96d-01f5-42e1-8af8-cd860ca4d4f0", "1b19d96d-01f5-42e1-8af8-cd860ca4d4f0", " uuidv4"},
		{"a", "u:$2a$10$abc", "u:$2a$10$def", " htpasswd"},
		{"checksum/secret", strings.Repeat("a", 64), strings.Repeat("b", 64), ""},
		{"a", "some text", "other text", ""},
		{"token", "one", "old", " randAlphaNum"}, // Only the first plan has this field.
	} {
		with := func(value string) *describe.Description {
			return read(t, releaseOf(configMap(c.key, "old"), configMap(c.key, value)), "")
		}
		wantLines(t, paths(describe.Probe(with(c.first), with(c.second)).Changes[0].Fields, ""),
			`.manifest["ConfigMap/app"].data.`+c.key+" unstable"+c.want)
	}
}

const releaseText = `  # helm_release.app will be updated in-place
  ~ resource "helm_release" "app" {
      ~ manifest = jsonencode(
          ~ "canary-old" -> "canary-new"
        )
        name     = "app"
    }
`

var releaseJSON = releaseOf(configMap("k", "canary-old"), configMap("k", "canary-new"))

func TestTextFailsClosed(t *testing.T) {
	for name, text := range map[string]string{
		"as printed":     releaseText,
		"CRLF":           strings.ReplaceAll(releaseText, "\n", "\r\n"),
		"coloured":       strings.ReplaceAll(releaseText, "~", "\x1b[33m~\x1b[0m"),
		"indented":       strings.ReplaceAll("\n"+releaseText, "\n", "\n    "),
		"body indented":  strings.ReplaceAll(releaseText, "\n      ", "\n         "),
		"other caption":  strings.Replace(releaseText, "#", "//", 1),
		"without an end": strings.TrimSuffix(releaseText, "    }\n"),
	} {
		p := read(t, releaseJSON, text).Plan
		if strings.Contains(p.Text, "canary") {
			t.Errorf("%s:\n%s", name, p.Text)
		}
		wantText(t, p, `.manifest["ConfigMap/app"].data.k`)
	}
}

func TestLongTextIsCut(t *testing.T) {
	text := read(t, `"variables": {}`, strings.Repeat("é", protocol.MaxPlanTextBytes/2+1)).Plan.Text
	if len(text) > protocol.MaxPlanTextBytes || !utf8.ValidString(text) || !strings.Contains(text, "too long") {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-80:])
	}
}

func tree(depth int) *rapid.Generator[string] {
	leaf := rapid.SampledFrom([]string{`null`, `0`, `""`, `"a"`, `true`, `[]`, `{}`})
	if depth == 0 {
		return leaf
	}
	return rapid.OneOf(leaf,
		rapid.Map(rapid.SliceOfN(tree(depth-1), 1, 2), func(items []string) string { return "[" + strings.Join(items, ",") + "]" }),
		rapid.Map(rapid.MapOfN(rapid.SampledFrom([]string{"a", "a.a", "0", `"]`}), tree(depth-1), 1, 3), func(members map[string]string) string {
			raw := map[string]json.RawMessage{}
			for name, member := range members {
				raw[name] = json.RawMessage(member)
			}
			text, _ := json.Marshal(raw)
			return string(text)
		}))
}

func TestEveryDifferenceHasAField(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		before, after := tree(3).Draw(r, "before"), tree(3).Draw(r, "after")
		d := read(t, `"resource_changes": `+update("x", `{"v": `+before+`}`, `{"v": `+after+`}`, ""), "")
		fields := describe.Probe(d, d).Changes[0].Fields
		if (len(fields) == 0) != (before == after) {
			r.Fatalf("fields: %+v", fields)
		}
		for i, f := range fields {
			if !f.Changed() || f.Unstable || plan.Canonical(f.Path) != f.Path || i > 0 && fields[i-1].Path >= f.Path {
				r.Fatalf("field %d of %+v", i, fields)
			}
		}
	})
}

func FuzzDescribe(f *testing.F) {
	f.Add(`{"format_version": "1.2", `+releaseJSON+`}`, releaseText)
	f.Fuzz(func(t *testing.T, document, text string) {
		d, err := describe.Describe(describe.Input{JSON: strings.NewReader(document), Text: text, Key: key})
		if err == nil && len(describe.Probe(d, d).Changes) != len(d.Plan.Changes) {
			t.Error("a probe changed the list of changes")
		}
	})
}

func BenchmarkDescribe2000(b *testing.B) {
	var changes, stored []string
	var text strings.Builder
	for i := range 2000 {
		values := fmt.Sprintf(`{"secret": "password-%d"`, i)
		for attribute := range 20 {
			values += fmt.Sprintf(`, "attribute%d": "value %d"`, attribute, i)
			fmt.Fprintf(&text, "      + attribute%d = \"value %d\"\n", attribute, i)
		}
		stored = append(stored, `{"mode": "managed", "values": `+values+`}}`)
		changes = append(changes, fmt.Sprintf(`{"address": "x.a[%d]", "mode": "managed",
			"change": {"actions": ["create"], "after": %s}, "after_sensitive": {"secret": true}}}`, i, values))
	}
	members := `"planned_values": {"root_module": {"resources": [` + strings.Join(stored, ",") + `]}}, "resource_changes": [` + strings.Join(changes, ",") + `]`
	b.ReportAllocs()
	for b.Loop() {
		read(b, members, text.String())
	}
}

package tfstate

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

const sampleState = `{
  "version": 4, "serial": 7, "lineage": "l",
  "outputs": {"open": {"value": "public", "type": "string"}, "closed": {"value": "s1", "type": "string", "sensitive": true}},
  "resources": [
    {"mode": "data", "type": "d", "name": "d", "instances": [
      {"attributes": {"token": "s2"}, "sensitive_attributes": [[{"type": "get_attr", "value": "token"}]]}]},
    {"instances": [
      {"index_key": 0, "status": "tainted", "attributes": {"set": [{"value": "public"}, {"value": "s3"}]}, "sensitive_attributes": [
        [{"type": "get_attr", "value": "set"}, {"type": "index", "value": {"value": 1, "type": "number"}}, {"type": "get_attr", "value": "value"}]]},
      {"index_key": 1, "deposed": "00000001"}
    ], "module": "module.m[\"a\"]", "mode": "managed", "type": "t", "name": "n"},
    {"mode": "managed", "type": "terraform_data", "name": "n", "instances": [
      {"attributes": {"input": {"value": {"a": "public", "b": "s4"}, "type": ["map", "string"]}}, "sensitive_attributes": [
        [{"type": "get_attr", "value": "input"}, {"type": "index", "value": {"value": "b", "type": "string"}}]]}]}
  ],
  "check_results": null
}`

func mustRead(t *testing.T, text string) *State {
	t.Helper()
	s, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestReadState(t *testing.T) {
	s := mustRead(t, sampleState)
	const tainted = `module.m["a"].t.n[0]`
	if s.Lineage != "l" || s.Serial != 7 || s.Resources != 3 || len(s.Outputs) != 2 ||
		!slices.Equal(s.Addresses, []string{tainted, "terraform_data.n"}) || !slices.Equal(s.Tainted, []string{tainted}) {
		t.Errorf("got %+v", s)
	}
	if secrets, _ := json.Marshal(s.Secrets); string(secrets) != `["s2","s3","s4","s1"]` {
		t.Errorf("got the secrets %s", secrets)
	}
}

func TestAddressesFollowTheFile(t *testing.T) {
	_, addresses, err := ReadWithAddresses(strings.NewReader(sampleState))
	want := [][]string{{"data.d.d"}, {`module.m["a"].t.n[0]`, `module.m["a"].t.n[1]`}, {"terraform_data.n"}}
	if err != nil || !slices.EqualFunc(addresses, want, slices.Equal) {
		t.Errorf("got %q, %v", addresses, err)
	}
}

func TestTornStateIsRefused(t *testing.T) {
	torn := []string{"null", "{}", `{"version": 3}`, sampleState + "}", sampleState + sampleState}
	for n := range len(sampleState) {
		torn = append(torn, sampleState[:n])
	}
	for _, text := range torn {
		if _, err := Read(strings.NewReader(text)); !errors.Is(err, ErrNotState) {
			t.Fatalf("got %v for %s", err, text)
		}
	}
}

func TestHasSameObjects(t *testing.T) {
	for _, c := range []struct {
		edits []string
		want  bool
	}{
		{[]string{`"serial": 7`, `"serial": 8`, "s3", "other"}, false},
		{[]string{`"serial": 7`, `"serial": 8`}, true},
		{[]string{"s3", "other"}, false},
		{[]string{`"l"`, `"new"`}, true},
		{[]string{`"l"`, `"new"`, `"serial": 7`, `"serial": 8`, "s3", "other"}, false},
	} {
		if got := mustRead(t, strings.NewReplacer(c.edits...).Replace(sampleState)).HasSameObjects(mustRead(t, sampleState)); got != c.want {
			t.Errorf("got %v after the edits %q", got, c.edits)
		}
	}
}

func TestInstanceKeyReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOf(rapid.OneOf(rapid.StringMatching(`[^$%]*`), rapid.SampledFrom([]string{"${", "%{", `\`, `"`}))).Draw(t, "parts")
		key := cty.StringVal(strings.Join(parts, ""))
		raw, _ := json.Marshal(key.AsString())
		var written instanceKey
		if err := json.Unmarshal(raw, &written); err != nil {
			t.Fatal(err)
		}
		traversal, diags := hclsyntax.ParseTraversalAbs([]byte("a"+written), "", hcl.InitialPos)
		if diags.HasErrors() || !traversal[1].(hcl.TraverseIndex).Key.RawEquals(key) {
			t.Fatalf("%s does not read back: %v", written, diags)
		}
	})
}

func FuzzReadState(f *testing.F) {
	f.Add(sampleState)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Read(strings.NewReader(text)); err == nil && !json.Valid([]byte(text)) {
			t.Error("it took broken JSON for a state")
		}
	})
}

func BenchmarkReadState(b *testing.B) {
	instance := `{"attributes": {"a": "` + strings.Repeat("x", 10_000) + `"}}`
	text := `{"version": 4, "resources": [{"mode": "managed", "instances": [` + strings.Repeat(instance+",", 2000) + instance + `]}]}`
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := Read(strings.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}

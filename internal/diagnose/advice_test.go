package diagnose

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// everyAdvice returns a finding of each class and of each cause.
func everyAdvice(address, path string) []Finding {
	var findings []Finding
	for _, class := range []Class{
		PlanChanged, ActionChanged, NondeterministicManifest, NondeterministicValue, ResultDiffers,
		ResourceVanished, InvalidPlan, PerpetualDiff, Interrupted, StateNotSaved, StateLost,
	} {
		findings = append(findings, Finding{Class: class, Address: address, Path: path})
	}
	for _, e := range catalogue {
		findings = append(findings, Finding{Class: PlanChanged, Cause: e.cause, Address: address, Path: path})
	}
	return findings
}

func TestEveryAdviceHasASectionInTheManual(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", docsPage))
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range everyAdvice("", "") {
		if _, section, _ := strings.Cut(Docs(f), "#"); !strings.Contains(strings.ToLower(string(page)), "\n### "+section+"\n") {
			t.Errorf("%s has no section %q", docsPage, section)
		}
	}
}

func TestHintsAreCompleteAndShort(t *testing.T) {
	for _, size := range []int{1, maxAddressInHint - 2, 5000} {
		name := strings.Repeat("n", size)
		hints := []string{ManifestAdvice(name, name, name), ManifestAdvice(name, name, "")}
		for _, f := range everyAdvice("a."+name, "."+name) {
			hints = append(hints, Advise(f).Hint)
		}
		for _, hint := range hints {
			unfilled := slices.ContainsFunc([]string{"{attribute}", "{empty}", "{import}"}, func(p string) bool { return strings.Contains(hint, p) })
			if hint == "" || len(hint) >= 600 || unfilled {
				t.Errorf("%d characters: %s", len(hint), hint)
			}
		}
	}
}

func TestHintsAreSpecific(t *testing.T) {
	empty, _ := Classify(resultDiffers("a_b.c", ".object.metadata.annotations: "+changed("cty.MapValEmpty(cty.String)", "null")), nil)
	const importBlock = "import {\n  to = a_b.c[\"k\"]\n  id = \"<id>\"\n}"
	for _, tc := range []struct{ hint, want string }{
		{empty.Hint, "`annotations = {}` comes back null"},
		{Advise(Finding{Class: ResourceVanished, Address: `a_b.c["k"]`}).Hint, importBlock},
		{Advise(Finding{Class: ResourceVanished, Cause: ReadAfterWrite, Address: `a_b.c["k"]`}).Hint, importBlock},
		{Advise(Finding{Class: Interrupted, Address: `a_b.c["k"]`}).Hint, importBlock},
		{Advise(Finding{Class: NondeterministicValue, Cause: NameBecameLink, Path: `.a.b["x.y"]`}).Hint, "`b[\"x.y\"]` differs between two plans"},
		{Advise(Finding{Class: StateLost, Hint: "Kept."}).Hint, "Kept."},
		{ManifestAdvice("Secret/tls", "data.ca.crt", "genCA"), "Secret/tls: `data.ca.crt` differs on every render, probably from `genCA`"},
	} {
		if !strings.Contains(tc.hint, tc.want) {
			t.Errorf("%q lacks %q", tc.hint, tc.want)
		}
	}
}

func TestDedupeIgnoresOrder(t *testing.T) {
	findings := []Finding{
		{Class: PlanChanged, Address: "b.b"},
		{Class: PlanChanged, Address: "a.a", Path: ".x"},
		{Class: PlanChanged, Address: "a.a", Path: ".x", Cause: DynamicBlockGrew},
		{Class: ActionChanged, Address: "a.a"},
	}
	want := []Finding{findings[3], findings[2], findings[0]}
	for range 2 {
		if got := Dedupe(findings); !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		slices.Reverse(findings)
	}
}

func TestFindingsAsJSON(t *testing.T) {
	got, err := json.Marshal([][]Finding{Dedupe(nil), {{Class: StateLost}}})
	if want := `[[],[{"class":"StateLost","address":"","path":""}]]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

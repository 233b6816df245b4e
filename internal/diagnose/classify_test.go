package diagnose

import (
	"encoding/json"
	"strings"
	"testing"
)

// secret stands in the values of the samples. No finding and no masked text may hold it.
const secret = "hunter2"

const (
	parseFinalPlan        = "Provider produced inconsistent final plan"
	parseResultAfterApply = "Provider produced inconsistent result after apply"
	invalidPlan           = "Provider produced invalid plan"
	invalidObject         = "Provider produced invalid object"
	parseInvalidResult    = "Provider returned invalid result object after apply"

	acme       = `Provider "example.test/acme/acme" `
	secretDump = `cty.StringVal("` + secret + `")`
	bugNotice  = "\n\nThis is a bug in the provider, which should be reported in the provider's own issue tracker."
)

func failure(summary, detail string) Diagnostic {
	return Diagnostic{Severity: SeverityError, Summary: summary, Detail: detail}
}

func expanding(address, rest string) string {
	return "When expanding the plan for " + address + " to include new values learned so far during apply, " + rest + "."
}

func planChanged(address, rest string) Diagnostic {
	return failure(parseFinalPlan, expanding(address, `provider "example.test/acme/acme" produced an invalid new value for `+rest)+bugNotice)
}

func resultDiffers(address, rest string) Diagnostic {
	return failure(parseResultAfterApply, "When applying changes to "+address+`, provider "provider[\"example.test/acme/acme\"]" produced an unexpected new value: `+rest+"."+bugNotice)
}

func planInvalid(subject, unsafeText string) Diagnostic {
	return failure(invalidPlan, acme+"planned an invalid value for "+subject+": "+unsafeText+"."+bugNotice)
}

func at(address string, d Diagnostic) Diagnostic {
	d.Address, d.Range = address, &Range{Filename: "main.tf", Start: Pos{Line: 3}}
	return d
}

func changed(was, now string) string { return "was " + was + ", but now " + now }

func text(s string) string { return `cty.StringVal("` + s + `")` }

// samples has one diagnostic of each shape, and of each cause.
var samples = []struct {
	d             Diagnostic
	class         Class
	cause         Cause
	address, path string
}{
	{planChanged("a_b.c", ".x: "+changed(secretDump, "null")), PlanChanged, "", "a_b.c", ".x"},
	{planChanged(`module.m["a. b"].module.n[0].a_b.ü["x \"y\"] to"]`, `.x[0].y["k: v"]: was known, but now unknown`),
		PlanChanged, "", `module.m["a. b"].module.n[0].a_b.ü["x \"y\"] to"]`, `.x[0].y["k: v"]`},
	{planChanged("a_b.c", ".x[cty.ObjectVal(map[string]cty.Value{\"k\":"+secretDump+"})].y: inconsistent values for sensitive attribute"), PlanChanged, "", "a_b.c", ".x[...].y"},
	{planChanged("a_b.c", ".x: "+changed(text("changed the planned action from Update to Delete"), secretDump)), PlanChanged, "", "a_b.c", ".x"},
	{planChanged("a_b.c", "Root object was present, but now absent"), PlanChanged, "", "a_b.c", ""},
	{planChanged("a_b.c", ".x: a clause of the future with "+secret), PlanChanged, "", "a_b.c", ".x"},
	{planChanged("a_b.c", ".x: final value "+secretDump+" does not conform to planning placeholder cty.UnknownVal(cty.String).Refine().StringPrefixFull(\""+secret+"\").NewValue()"), PlanChanged, "", "a_b.c", ".x"},
	{planChanged("helm_release.a", ".manifest: "+changed(secretDump, text("b"))), PlanChanged, HelmManifest, "helm_release.a", ".manifest"},
	{planChanged("module.m.helm_release.a[0]", ".set: block set length changed from 1 to 2"), PlanChanged, HelmSetType, "module.m.helm_release.a[0]", ".set"},
	{planChanged("a_b.c", ".log: block set length changed from 1 to 3"), PlanChanged, DynamicBlockGrew, "a_b.c", ".log"},
	{planChanged("a_b.c", ".disk: block count changed from 1 to 0"), PlanChanged, "", "a_b.c", ".disk"},
	{planChanged("a_b.c", ".network: "+changed(secretDump, text("https://example.test/"+secret))), PlanChanged, NameBecameLink, "a_b.c", ".network"},
	{planChanged("a_b.c", `.tags_all: new element "Team" has appeared`), PlanChanged, DefaultTags, "a_b.c", ".tags_all"},
	{planChanged("a_b.c", ".source_code_hash: "+changed(secretDump, text("b"))), PlanChanged, FileChanged, "a_b.c", ".source_code_hash"},
	{failure(parseFinalPlan, expanding("action.a_b.c", "Terraform produced an invalid new value for .x: "+changed("null", secretDump))), PlanChanged, "", "action.a_b.c", ".x"},
	{failure(parseFinalPlan, "Wording of the future for a_b.c: "+secret), PlanChanged, "", "a_b.c", ""},
	{failure("Configuration contains unknown value", "configuration for a_b.c still contains unknown values during apply"), PlanChanged, "", "a_b.c", ""},
	{failure("Error in function call", `Call to function "file" failed: function returned an inconsistent result.`), PlanChanged, FileChanged, "", ""},
	{failure("Error in function call", `Call to function "templatefile" failed: t.tpl:1,3-8: Error in function call; Call to function "file" failed: function returned an inconsistent result..`), PlanChanged, FileChanged, "", ""},
	{failure("Error in function call", "Call to function \"provider::acme::f\" failed: provider function returned an inconsistent result,\nwas: "+secretDump+",\nnow: cty.True."), PlanChanged, ImpureFunction, "", ""},

	{failure(parseFinalPlan, expanding("a_b.c", `provider "acme" changed the planned action from Update to DeleteThenCreate`)), ActionChanged, "", "a_b.c", ""},
	{failure("OpenTofu produced inconsistent final plan", expanding("a_b.c", "the planned action changed from CreateThenDelete to DeleteThenCreate")), ActionChanged, "", "a_b.c", ""},

	{resultDiffers("a_b.c", "Root object was present, but now absent"), ResourceVanished, ReadAfterWrite, "a_b.c", ""},
	{resultDiffers("a_b.c", "root object was present, but now absent"), ResourceVanished, ReadAfterWrite, "a_b.c", ""},
	{failure(parseResultAfterApply, `When applying changes to a_b.c, provider "module.m.provider["example.test/a/b"].x["k 1"]" produced an unexpected new value: Root resource was present, but now absent.`), ResourceVanished, ReadAfterWrite, "a_b.c", ""},
	{failure(parseResultAfterApply, `When applying changes to a_b.c, provider "acme" produced an unexpected new value for was present, but now absent.`), ResourceVanished, ReadAfterWrite, "a_b.c", ""},
	{failure(parseInvalidResult, "After applying a Create plan, the provider returned a null object for a_b.c. Only destroying should always produce a null value."), ResourceVanished, ReadAfterWrite, "a_b.c", ""},
	{at("a_b.c", failure(parseInvalidResult, "The Terraform Provider unexpectedly returned no resource state after having no errors in the resource creation.")), ResourceVanished, ReadAfterWrite, "a_b.c", ""},
	{failure(invalidObject, acme+"produced an invalid nil value after apply for a_b.c. The result cannot not be saved."), ResourceVanished, "", "a_b.c", ""},
	{failure(invalidObject, acme+"produced an invalid value after apply for a_b.c.x: string required. The result cannot not be saved."), ResourceVanished, "", "a_b.c", ".x"},
	{failure(invalidObject, acme+`returned a value for the write-only attribute "a_b.c[\"k\"].x" after apply.`), ResourceVanished, "", `a_b.c["k"]`, ".x"},

	{failure(parseResultAfterApply, `When applying changes to a_b.c, provider "acme" produced an unexpected new value for .x: was present, but now absent.`), ResultDiffers, "", "a_b.c", ".x"},
	{resultDiffers("a_b.c", "Root object was absent, but now present"), ResultDiffers, "", "a_b.c", ""},
	{resultDiffers("a_b.c", "null block value after apply"), ResultDiffers, "", "a_b.c", ""},
	{resultDiffers("a_b.c", ".x: "+changed(text("Root object was present, but now absent"), secretDump)), ResultDiffers, "", "a_b.c", ".x"},
	{resultDiffers("a_b.c", ".x: actual set element "+secretDump+" does not correlate with any element in plan"), ResultDiffers, "", "a_b.c", ".x"},
	{resultDiffers("a_b.c", ".object.labels.example.test/a b: "+changed("cty.MapValEmpty(cty.String)", "null")), ResultDiffers, EmptyBecameNull, "a_b.c", ".object.labels.example.test/a b"},
	{resultDiffers("a_b.c", ".x: "+changed("null", "cty.ListValEmpty(cty.String)")), ResultDiffers, NullBecameEmpty, "a_b.c", ".x"},
	{resultDiffers("a_b.c", `.hard["limits.memory"]: `+changed(text("2048Mi"), text("2Gi"))), ResultDiffers, QuantityNormalized, "a_b.c", `.hard["limits.memory"]`},
	{resultDiffers("a_b.c", ".cpu: "+changed(text("0.5"), text("500m"))), ResultDiffers, QuantityNormalized, "a_b.c", ".cpu"},
	{resultDiffers("a_b.c", ".size: "+changed(text("1Gi"), text("2Gi"))), ResultDiffers, "", "a_b.c", ".size"},
	{resultDiffers("a_b.c", ".x: "+changed(text("Hunter2/"), secretDump)), ResultDiffers, TextNormalized, "a_b.c", ".x"},
	{resultDiffers("a_b.c", `.object: wrong final value type: attribute "spec": incorrect object attributes`), ResultDiffers, WrongType, "a_b.c", ".object"},
	{failure(parseInvalidResult, `After the apply operation, the provider still indicated an unknown value for data.a_b.c["k"].x[(not yet known)]. All values must be known after apply.`), ResultDiffers, UnknownAfterApply, `data.a_b.c["k"]`, ".x[...]"},
	{failure(parseInvalidResult, "After applying a Delete plan, the provider returned a non-null object for a_b.c. Destroying should always produce a null value."), ResultDiffers, DeleteIgnored, "a_b.c", ""},
	{at("a_b.c", failure("Unexpected Identity Change: During the update operation, the identity changed.\n\nNew Identity: "+secretDump, "")), ResultDiffers, IdentityChanged, "a_b.c", ""},
	{at("a_b.c", failure("Missing Resource Identity After Create", "No identity was returned.")), ResultDiffers, IdentityChanged, "a_b.c", ""},

	{planInvalid("a_b.c[0].x[1].y", "planned value "+secretDump+" does not match config value cty.True nor prior value "+secretDump), InvalidPlan, "", "a_b.c[0]", ".x[1].y"},
	{planInvalid("module.data.a_b.c.x", "count in plan (cty.NumberIntVal(1)) disagrees with count in config (cty.NumberIntVal(0))"), InvalidPlan, "", "module.data.a_b.c", ".x"},
	{planInvalid("a_b.c", "planned for absence but config wants existence"), InvalidPlan, "", "a_b.c", ""},
	{failure(invalidPlan, acme+`has indicated "requires replacement" on a_b.c for a non-existent attribute path cty.Path{cty.IndexStep{Key:`+secretDump+`}}.`), InvalidPlan, "", "a_b.c", ""},
	{failure(invalidPlan, acme+"planned a non-null destroy value for a_b.c."+bugNotice), InvalidPlan, "", "a_b.c", ""},
	{failure(invalidPlan, acme+`returned a value for the write-only attribute "a_b.c["k"].x" during planning.`), InvalidPlan, "", `a_b.c["k"]`, ".x"},
	{failure(invalidObject, acme+"planned an invalid value for a_b.c during refresh: .x: string required."), InvalidPlan, "", "a_b.c", ".x"},
	{failure(invalidObject, acme+"produced an invalid value for data.a_b.c.x: string required."), InvalidPlan, "", "data.a_b.c", ".x"},
	{failure(invalidObject, acme+"produced a value for data.a_b.c that is not wholly known."), InvalidPlan, "", "data.a_b.c", ""},
	{failure("Provider produced null object", acme+"produced a null value for data.a_b.c."), InvalidPlan, "", "data.a_b.c", ""},
	{failure("Provider produced invalid ephemeral resource instance", "The provider for ephemeral.a_b.c produced an inconsistent result: .x: "+changed(secretDump, "null")+"."), InvalidPlan, "", "ephemeral.a_b.c", ".x"},
	{failure("Provider produced invalid identity", acme+"planned an identity with unknown values for a_b.c. "+bugNotice), InvalidPlan, IdentityChanged, "a_b.c", ""},
	{at("a_b.c", failure("Unexpected Identity Change", "During the read operation, the identity changed.\n\nNew Identity: "+secret)), InvalidPlan, IdentityChanged, "a_b.c", ""},
}

func TestClassify(t *testing.T) {
	for _, s := range samples {
		got, ok := Classify(s.d, nil)
		if want := (Finding{s.class, s.cause, s.address, s.path, got.Hint}); !ok || got != want {
			t.Errorf("%s\n got %+v\nwant %+v", s.d.Detail, got, want)
		}
		if got.Hint == "" || strings.Contains(got.Hint, secret) {
			t.Errorf("%s: the hint is %q", s.d.Detail, got.Hint)
		}
	}
}

func TestClassifyPassesOverLookAlikes(t *testing.T) {
	warning := planChanged("a_b.c", ".x: was known, but now unknown")
	warning.Severity = SeverityWarning
	for _, d := range []Diagnostic{
		warning,
		failure("Inconsistent dependency lock file", ""),
		failure("creating bucket: "+parseFinalPlan, ""),
		failure("local-exec provisioner error", "Error: "+parseResultAfterApply),
		failure("Error in function call", `Call to function "jsondecode" failed: bad text "function returned an inconsistent result".`),
	} {
		if f, ok := Classify(d, nil); ok {
			t.Errorf("%+v gave %+v", d, f)
		}
	}
}

func TestClassifyUsesThePlansAddresses(t *testing.T) {
	// Without the plan, a resource whose type is "data" reads as a data source.
	if f, _ := Classify(planInvalid("data.ab.x.y", "?"), []string{"data.a", "data.ab"}); f.Address != "data.ab" || f.Path != ".x.y" {
		t.Errorf("got %+v", f)
	}
	var d Diagnostic
	if err := json.Unmarshal([]byte(`{"severity":"error","summary":"Error in function call",
		"detail":"Call to function \"file\" failed: function returned an inconsistent result.",
		"range":{"filename":"main.tf","start":{"line":9,"column":3,"byte":7}},
		"snippet":{"context":"resource \"a_b\" \"c\"","code":"x"}}`), &d); err != nil {
		t.Fatal(err)
	}
	if f, _ := Classify(d, []string{"a_b.cd", "module.m.a_b.c[0]"}); f.Address != "module.m.a_b.c[0]" {
		t.Errorf("with one candidate, the address is %q", f.Address)
	}
	if f, _ := Classify(d, []string{"a_b.c[0]", "a_b.c[1]"}); f.Address != "" {
		t.Errorf("with two candidates, the address is %q", f.Address)
	}
}

func TestMaskHidesValuesAndKeepsTheFinding(t *testing.T) {
	for _, s := range samples {
		masked := Mask(s.d)
		if strings.Contains(strings.ToLower(masked.Summary+masked.Detail), secret) {
			t.Errorf("a value is left in %+v", masked)
		}
		if f, _ := Classify(masked, nil); f.Class != s.class || f.Address != s.address || f.Path != s.path {
			t.Errorf("%q reads as %+v", masked.Detail, f)
		}
	}
}

func TestMaskKeepsKnownWordingOnly(t *testing.T) {
	for unsafeText, want := range map[string]string{
		changed(text(`a\"), but now (`), "cty.NumberIntVal(7)"): "was (value), but now (value).",
		"block count changed from 1 to 2":                       "block count changed from 1 to 2.",
		changed(secretDump, secret):                             withheld,
		changed(`cty.StringVal("cut off`, secret):               withheld,
		"wrong final value type: " + secret:                     withheld,
	} {
		if got := Mask(resultDiffers("a_b.c", ".x: "+unsafeText)).Detail; !strings.HasSuffix(got, ".x: "+want) {
			t.Errorf("%s: got %q, want the end %q", unsafeText, got, want)
		}
	}
	if d := failure("Unsupported argument", "Text."); Mask(d) != d {
		t.Errorf("an ordinary error became %+v", Mask(d))
	}
}

func FuzzClassify(f *testing.F) {
	for _, s := range samples {
		f.Add(s.d.Summary, s.d.Detail)
	}
	f.Fuzz(func(t *testing.T, summary, detail string) {
		d := failure(summary, detail)
		finding, inconsistent := Classify(d, []string{"a_b.c"})
		if inconsistent && (finding.Class == "" || finding.Hint == "" || len(finding.Hint) >= 600) {
			t.Errorf("got %+v", finding)
		}
		if problem := Summarize([]Diagnostic{d}); inconsistent == (problem.Kind != "") {
			t.Errorf("finding %+v beside problem %+v", finding, problem)
		}
		if masked := Mask(d); !inconsistent && masked != d {
			t.Errorf("an ordinary error became %+v", masked)
		}
	})
}

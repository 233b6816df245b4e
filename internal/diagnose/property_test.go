package diagnose

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	anyName = rapid.StringMatching(`[a-zé_][a-z0-9_-]{0,8}`)
	// anyText leans on the messages' own grammar. It has no run of spaces, since wrapping loses those.
	anyText = rapid.Custom(func(t *rapid.T) string {
		word := rapid.OneOf(rapid.StringMatching(`[!-~é\n]{1,8}`), rapid.SampledFrom([]string{
			`"`, `\`, `"].x:`, `"),`, "Error: " + parseResultAfterApply, "Root object was present, but now absent.",
			"changed the planned action from Update to Delete.", "to include new values", ", provider",
		}))
		return strconv.Quote(strings.Join(rapid.SliceOfN(word, 0, 4).Draw(t, "words"), " "))
	})
	anyKey = rapid.OneOf(rapid.Just(""), rapid.StringMatching(`\[[0-9]{1,3}\]`), rapid.Map(anyText, func(s string) string { return "[" + s + "]" }))

	anyAddress = rapid.Custom(func(t *rapid.T) string {
		var address string
		for range rapid.IntRange(0, 2).Draw(t, "depth") {
			address += "module." + anyName.Draw(t, "module") + anyKey.Draw(t, "key") + "."
		}
		return address + rapid.SampledFrom([]string{"acme_", "data.acme_"}).Draw(t, "mode") +
			anyName.Draw(t, "type") + "." + anyName.Draw(t, "name") + anyKey.Draw(t, "key")
	})
	anyPath = rapid.Custom(func(t *rapid.T) string {
		var path string
		for range rapid.IntRange(1, 3).Draw(t, "steps") {
			path += "." + anyName.Draw(t, "attribute") + rapid.OneOf(anyKey, rapid.Just("[...]")).Draw(t, "key")
		}
		return path
	})
)

func drawDiagnostic(t *rapid.T) (Diagnostic, Finding) {
	address, path := anyAddress.Draw(t, "address"), anyPath.Draw(t, "path")
	value := "cty.TupleVal([]cty.Value{cty.StringVal(" + anyText.Draw(t, "value") + "), " + secretDump + "})"
	class := rapid.SampledFrom([]Class{PlanChanged, ResultDiffers, InvalidPlan}).Draw(t, "class")
	return map[Class]Diagnostic{
		PlanChanged:   planChanged(address, path+": "+changed(value, "null")),
		ResultDiffers: resultDiffers(address, path+": "+changed("null", value)),
		InvalidPlan:   planInvalid(address+path, "planned value "+value+" for a non-computed attribute"),
	}[class], Finding{Class: class, Address: address, Path: path}
}

func TestAnyMessageRoundTripsThroughAnyMixOfForms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log string
		var ds []Diagnostic
		for range rapid.IntRange(1, 3).Draw(t, "count") {
			d, want := drawDiagnostic(t)
			masked := Mask(d)
			if strings.Contains(masked.Detail, secret) || !strings.Contains(masked.Detail, maskedValue) {
				t.Fatalf("masked as %q", masked.Detail)
			}
			for _, version := range []Diagnostic{d, masked} {
				if f, _ := Classify(version, nil); compareSubject(f, want) != 0 {
					t.Fatalf("%s\n got %+v\nwant %+v", version.Detail, f, want)
				}
			}
			for range rapid.IntRange(1, 2).Draw(t, "copies") {
				log += render(d, rapid.SampledFrom(formNames()).Draw(t, "form"), rapid.UintRange(10, 200).Draw(t, "width"))
			}
			ds = append(ds, d)
		}
		wantScan(t, log, ds...)
	})
}

package operate

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const sampleState = `{"version":4,"serial":7,"lineage":"l","future":12345678901234567890,"resources":[
{"mode":"managed","type":"a","name":"one","instances":[{"attributes":{"n":0.10000000000000000001}},{"deposed":"00"}]},
{"mode":"managed","type":"a","name":"one_more","instances":[{"index_key":0},{"index_key":1},{"index_key":10}]},
{"mode":"data","type":"a","name":"one","instances":[{}]},
{"module":"module.m[\"x.y\"]","mode":"managed","type":"a","name":"one","instances":[{"index_key":"k \"1\" ${v}"}]},
{"module":"module.m[\"x.y\"].module.n","mode":"managed","type":"a","name":"one","instances":[{}]}]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample() *StateFile { return must(ReadStateFile(strings.NewReader(sampleState))) }

func TestAddressesMatchAsInTerraform(t *testing.T) {
	keyed, nested := `module.m["x.y"].a.one["k \"1\" $${v}"]`, `module.m["x.y"].module.n.a.one`
	pasted := " a.one_more[ 1 ]\n"
	for address, want := range map[string][]string{
		"a.one":                    {"a.one"},
		pasted:                     {"a.one_more[1]"},
		"a.one_more":               {"a.one_more[0]", "a.one_more[1]", "a.one_more[10]"},
		"data.a.one":               {"data.a.one"},
		"module.m":                 {keyed, nested},
		`module.m["x.y"].module.n`: {nested},
		keyed:                      {keyed},
		"a":                        nil,
		"data.a":                   nil,
		"module":                   nil,
		`module.m["x.y"].a`:        nil,
		"module.m.a.one":           nil,
		"a.one.id":                 nil,
		"a.one[k]":                 nil,
		"":                         nil,
	} {
		got, err := sample().Addresses(address)
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q gave %q, %v; want %q", address, got, err, want)
		}
	}
}

func TestRemovingKeepsAllElse(t *testing.T) {
	all := must(sample().Addresses())
	rapid.Check(t, func(t *rapid.T) {
		gone := rapid.SliceOfDistinct(rapid.SampledFrom(all), rapid.ID).Draw(t, "gone")
		file := must(must(sample().without(gone)).after(7))
		want := slices.DeleteFunc(slices.Clone(all), func(a string) bool { return slices.Contains(gone, a) })
		if got := must(file.Addresses()); !slices.Equal(got, want) || file.head.Serial != 8 || file.head.Lineage != "l" {
			t.Fatalf("left %q at serial %d, want %q at 8", got, file.head.Serial, want)
		}
		if !bytes.Contains(file.data, []byte("12345678901234567890")) ||
			slices.Contains(want, "a.one") != bytes.Contains(file.data, []byte("0.10000000000000000001")) {
			t.Fatalf("a value changed:\n%s", file.data)
		}
	})
}

func TestReadsStateAsPeopleSaveIt(t *testing.T) {
	for name, data := range map[string]string{
		"gzip":       string(must(io.ReadAll(sample().gzipped()))),
		"BOM, CRLF":  "\ufeff" + strings.ReplaceAll(sampleState, "\n", "\r\n"),
		"PowerShell": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleState)),
	} {
		file, err := ReadStateFile(strings.NewReader(data))
		if err != nil || file.managed() != 7 || !json.Valid(file.data) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for data, want := range map[string]string{
		"\n":                          "empty",
		sampleState[:90]:              "no state file",
		`{"format_version":"1.0"}`:    "no lineage",
		`{"version":4}`:               "no lineage",
		`{"version":3,"lineage":"l"}`: "format 3",
		gzipMagic + "x":               "reading the state",
	} {
		if _, err := ReadStateFile(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", data, err, want)
		}
	}
}

func TestEncryptedStateIsNeverEdited(t *testing.T) {
	const sealed = `{"serial":2,"lineage":"l","meta":{},"encrypted_data":"AAAA","encryption_version":"v0"}`
	file := must(must(ReadStateFile(strings.NewReader(sealed))).after(9))
	if _, err := file.Addresses(); err == nil || string(file.data) != sealed {
		t.Errorf("got %s, %v", file.data, err)
	}
}

func FuzzStateFile(f *testing.F) {
	f.Add(sampleState, "a.one")
	f.Add(sampleState, `module.m["x.y"]`)
	f.Fuzz(func(t *testing.T, data, address string) {
		file, err := ReadStateFile(strings.NewReader(data))
		if err != nil {
			return
		}
		found, err := file.Addresses(address)
		if err != nil {
			return
		}
		if file, err = file.without(found); err == nil {
			if left, err := file.Addresses(address); err == nil {
				t.Fatalf("%q is still there", left)
			}
		}
	})
}

func TestImportIDsStayText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", `"`, `\`, "\n", "${", "%{", "}", "é", "#"})).Draw(t, "id"), "")
		text := must(ImportBlocks([]Untracked{{`module.m["a b"].x.y[0]`, id}}))
		file, diags := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatalf("%v in\n%s", diags, text)
		}
		value, diags := file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes["id"].Expr.Value(nil)
		if diags.HasErrors() || value.AsString() != id || !bytes.Contains(text, []byte(`to = module.m["a b"].x.y[0]`)) {
			t.Fatalf("got\n%s", text)
		}
	})
}

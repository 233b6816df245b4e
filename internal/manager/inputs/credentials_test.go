package inputs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"pgregory.net/rapid"
)

var onlyToken = []string{"token"}

// varFiles has files in which SECRET is part of the ephemeral variable, and PUBLIC is part of another.
var varFiles = map[string]string{
	"plain":                          "token = \"SECRET\"\nname = \"PUBLIC\"\n",
	"no final newline":               "name = \"PUBLIC\"\ntoken = \"SECRET\"",
	"CRLF":                           "token = \"SECRET\"\r\nname = \"PUBLIC\"\r\n",
	"byte-order mark":                "\ufefftoken = \"SECRET\"\nname = \"PUBLIC\"\n",
	"indented":                       "\t token=\"SECRET\"\n  name=\"PUBLIC\"\n",
	"line comments":                  "# token = {\ntoken = \"SECRET\" // expires SECRET [\nname = \"PUBLIC\" # x\n",
	"line comments and CRLF":         "token = \"SECRET\" # x\r\nname = \"PUBLIC\"\r\n",
	"block comment before the name":  "/* rotated */ token = \"SECRET\"\nname = \"PUBLIC\"\n",
	"block comment inside the value": "token = /* a\nb */ \"SECRET\"\nname = \"PUBLIC\"\n",
	"heredoc":                        "token = <<EOT\nname = SECRET {\nEOT\nname = \"PUBLIC\"\n",
	"indented heredoc and CRLF":      "token = <<-EOT\r\n  SECRET\r\n  EOT\r\nname = \"PUBLIC\"\r\n",
	"the name inside a heredoc":      "name = <<EOT\ntoken = PUBLIC\nEOT\ntoken = \"SECRET\"\n",
	"the name inside an object":      "name = {\ntoken = \"PUBLIC\"\n}\ntoken = \"SECRET\"\n",
	"a longer name":                  "token_url = \"PUBLIC\"\ntoken = \"SECRET\"\n",
	"a value of many lines":          "token = {\n  a = [\n    (\n\"SECRET\"),\n  ]\n}\nname = \"PUBLIC\"\n",
	"templates":                      "token = \"${\"}\"}%{if true}SECRET%{endif}\"\nname = \"PUBLIC\"\n",
}

func checkOnlyTheSecretIsLeftOut(t *testing.T, without func(string, []string) string, file string) {
	t.Helper()
	rest := without(file, onlyToken)
	if without(strings.ReplaceAll(file, "SECRET", "rotated"), onlyToken) != rest {
		t.Errorf("a new ephemeral value changes %q", rest)
	}
	if without(strings.ReplaceAll(file, "PUBLIC", "changed"), onlyToken) == rest {
		t.Errorf("another variable is missing from %q", rest)
	}
}

func TestOnlyEphemeralVariablesAreLeftOutOfAVarFile(t *testing.T) {
	for name, file := range varFiles {
		t.Run(name, func(t *testing.T) { checkOnlyTheSecretIsLeftOut(t, hclWithout, file) })
	}
	for name, file := range map[string]string{
		"JSON":                       `{"token": "SECRET", "name": "PUBLIC"}`,
		"JSON with the name inside":  `{"name": {"token": "PUBLIC"}, "token": ["SECRET"]}`,
		"JSON with a mark, and CRLF": "\ufeff{\r\n\"token\": \"SECRET\",\r\n\"name\": \"PUBLIC\"\r\n}\r\n",
	} {
		t.Run(name, func(t *testing.T) { checkOnlyTheSecretIsLeftOut(t, jsonWithout, file) })
	}
}

// The edit that mends such a file must be new intent, since that lifts the pause which the file has caused.
func TestNothingIsLeftOutOfABrokenVarFile(t *testing.T) {
	for _, file := range []string{"token = 'a'\n", "token = \"a\nname = 1\n", "token = [1\nname = 1\n", "token = 1]\nname = 1\n", "token = <<EOT\nname = 1\n"} {
		if got := hclWithout(file, onlyToken); got != file {
			t.Errorf("%q became %q", file, got)
		}
	}
	for _, file := range []string{`{"token": 1,}`, `["token"]`, ""} {
		if got := jsonWithout(file, onlyToken); got != file {
			t.Errorf("%q became %q", file, got)
		}
	}
}

func TestAVarFileReadsAsIfItHadNoEphemeralVariables(t *testing.T) {
	values := rapid.SampledFrom([]string{`1`, `"a # b"`, `"${"{"}"`, "[\n1, # ]\n]", "{\ntoken = 1\n}", "(\n1)", "/* \n */ 1", "1 # x", "<<EOT\ntoken = [\nEOT"})
	rapid.Check(t, func(t *rapid.T) {
		var whole, public string
		for _, name := range rapid.Permutation([]string{"token", "key", "name", "tokens"}).Draw(t, "names") {
			line := fmt.Sprintf("%s = %s\n", name, values.Draw(t, "value"))
			whole += line
			if name != "token" && name != "key" {
				public += line
			}
		}
		newlines := strings.NewReplacer("\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
		got, want := hclWithout(newlines.Replace(whole), []string{"token", "key"}), hclWithout(newlines.Replace(public), nil)
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// FuzzHCLWithout compares with HCL's own parser: every token of every other variable must remain, and none of the
// ephemeral variable may.
func FuzzHCLWithout(f *testing.F) {
	for _, file := range varFiles {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rest := hclWithout(text, onlyToken)
		if len(text) > 4<<10 {
			return // the parser could overflow its stack
		}
		file, diagnostics := hclsyntax.ParseConfig([]byte(text), "", hcl.InitialPos)
		if diagnostics.HasErrors() {
			return
		}
		variables, diagnostics := file.Body.JustAttributes()
		if diagnostics.HasErrors() {
			return
		}
		tokens, _ := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos)
		for name, variable := range variables {
			var own string
			for _, token := range tokens {
				if variable.Range.ContainsOffset(token.Range.Start.Byte) {
					own += string(token.Bytes) + "\x00"
				}
			}
			switch all := hclWithout(text, nil); {
			case name != "token" && !strings.Contains(rest, own):
				t.Errorf("variable %s is missing from %q", name, rest)
			case name == "token" && len(rest) > len(all)-len(own):
				t.Errorf("the ephemeral variable remains in %q", rest)
			}
		}
	})
}

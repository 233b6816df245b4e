package module

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// write makes a source of pairs of name and content.
func write(tb testing.TB, files ...string) string {
	tb.Helper()
	root := tb.TempDir()
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(root, pair[0])
		must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		must(tb, os.WriteFile(path, []byte(pair[1]), 0o600))
	}
	return root
}

// load reads the module in the folder app.
func load(tb testing.TB, files ...string) *Module {
	tb.Helper()
	m, err := Load(write(tb, files...), "app", false)
	must(tb, err)
	return m
}

func TestLoadRefuses(t *testing.T) {
	for want, files := range map[string][]string{
		"Terragrunt":               {"app/terragrunt.hcl", "", "app/main.tf", ""},
		"no configuration files":   {"app/README.md", "", "app/main.tofu", "", "app/.hidden.tf", "", "app/sub/main.tf", ""},
		"is not a folder":          {"app", ""},
		"letter case":              {"App/main.tf", ""},
		"main.tf:2 lies outside":   {"app/main.tf", "\n" + `module "m" { source = "../../m" }`},
		"../m/broken.tf:3":         {"app/main.tf", `module "m" { source = "../m" }`, "m/broken.tf", "\r\n\r\n}"},
		"main.tf.json:2":           {"app/main.tf.json", "{\n,}"},
		"is not saved as UTF-8":    {"app/main.tf", "\xff\xfe#\x00"},
		"Missing name for module.": {"app/main.tf", "module {}"},
	} {
		if _, err := Load(write(t, files...), "app/", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBackendIsTheOneThatTheEngineTakes(t *testing.T) {
	backend := func(kind string) string { return "terraform {\n  " + kind + " {}\n}" }
	for _, c := range []struct {
		files []string
		tofu  bool
		want  string
	}{
		{[]string{"main.tf", backend(`backend "s3"`), "a_override.tf", backend(`backend "local"`)}, false, "local"},
		{[]string{"main.tf", backend(`backend "s3"`), "main.tofu", backend(`backend "pg"`)}, false, "s3"},
		{[]string{"z.tf", backend(`backend "s3"`), "z.tofu", "", "a.tf", backend(`backend "pg"`)}, true, "pg"},
		{[]string{"main.tf.json", `{"terraform": [{"backend": {"gcs": {"bucket": "b"}}}]}`}, false, "gcs"},
		{[]string{"main.tf", "\ufeff" + backend("cloud")}, false, "cloud"},
	} {
		m, err := Load(write(t, c.files...), "", c.tofu)
		must(t, err)
		if m.Backend.Type != c.want || m.Managed() != (c.want == "local") {
			t.Errorf("got %+v for %q", m.Backend, c.files)
		}
	}
}

func TestBackendLocationLeavesOutCredentials(t *testing.T) {
	m := load(t, "app/main.tf", "terraform {\n backend \"s3\" {\n key = \"a\"\n region = \"r\"\n}\n}", "prod.hcl", "bucket = \"b\"\r\nkey = \"b\"")
	must(t, m.Configure([]string{"../prod.hcl", "key=c"}, []protocol.Value{{Name: "key", Text: "d\r\n"}, {Name: "secret_key", Text: "s"}}))
	if got := m.Backend.Location(); !slices.Equal(got, []string{"s3", `bucket="b"`, `key="d"`, `region="r"`}) {
		t.Errorf("got %q", got)
	}
}

func TestInputs(t *testing.T) {
	m := load(t, "app/main.tf", `
variable "text" { type = string }
variable "flag" { type = bool }
variable "tags" { type = map(string) }
variable "any" { type = any }
variable "note" {}
variable "auto" { sensitive = true }
variable "short" {
  ephemeral = true
  default   = "s1"
}`, "app/a.auto.tfvars", `auto = "s2"`, "app/a.tfvars", "note = <<E\r\nline\r\nE\r\nflag = false\r\ntypo = 1")
	in, err := m.Inputs([]string{"TF_VAR_auto=s3"}, []string{"a.tfvars"}, []protocol.Value{
		{Name: "text", Text: "[1]\n"}, {Name: "flag", Text: " True\r\n"}, {Name: "tags", Text: "{\r\n a = \"b\"\r\n}\r\n"},
		{Name: "any", Text: "[1, null]"}, {Name: "other", Text: "x"}, {Name: "b.tfvars.json", Text: "\ufeff" + `{"short": "${s4}"}`, Secret: true},
	})
	must(t, err)
	for _, c := range []struct {
		got  any
		want string
	}{
		{in.values, `{"any":[1,null],"flag":"true","note":"line\n","short":"${s4}","tags":{"a":"b"},"text":"[1]\n"}`},
		{in.Secrets, `["s1","s3","s2","${s4}"]`},
		{in.SecretNames(), `["short"]`},
		{in.Notes, `["The module declares no variable \"typo\", so its value is not used.","The value of variable \"text\" ends in a newline, which is kept."]`},
	} {
		if got, _ := json.Marshal(c.got); string(got) != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	m := load(t, "app/main.tf", "variable \"v\" {}\nterraform {\n backend \"s3\" {}\n}")
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOf(rapid.SampledFrom([]string{"${", "%{", "$", "%", "}", `"`, `\`, "\n", "\r\n", "a", "é", "<"})).Draw(t, "parts")
		value := []protocol.Value{{Name: "v", Text: strings.Join(parts, "") + "."}}
		in, err := m.Inputs(nil, nil, value)
		if err = errors.Join(err, m.Configure(nil, value)); err != nil {
			t.Fatal(err)
		}
		variables, _ := in.File()
		for name, data := range map[string][]byte{"a.json": variables, "a.hcl": m.Backend.File()} {
			if read, err := parseAttributes(name, data); err != nil || read["v"].AsString() != value[0].Text {
				t.Fatalf("%s does not read back: %v", data, err)
			}
		}
	})
}

func TestReadsOnlyKnownPaths(t *testing.T) {
	for code, want := range map[string]bool{
		`locals { a = file("${path.module}/data.txt") }`:            true,
		`locals { a = templatefile("plain.tpl", {}) }`:              true,
		`locals { a = "wait..." }`:                                  true,
		`module "m" { source = "../m" }`:                            true,
		`module "m" { source = "../missing" }`:                      false,
		`module "m" { source = "../reader" }`:                       false,
		`locals { a = "${path.module}/../x" }`:                      false,
		`locals { a = join("/", ["..", "x"]) }`:                     false,
		`locals { a = dirname(path.cwd) }`:                          false,
		`locals { a = filemd5(var.v) }`:                             false,
		`locals { a = fileset(path.module, var.v) }`:                false,
		`locals { a = templatefile("reader.tpl", {}) }`:             false,
		`resource "helm_release" "a" { chart = local.chart }`:       false,
		`action "local_command" "a" {}`:                             false,
		`data "external" "a" {}`:                                    false,
		`variable "v" { default = "../x" }`:                         false,
		"resource \"a\" \"a\" {\n provisioner \"local-exec\" {}\n}": false,
	} {
		m := load(t, "app/main.tf", code, "app/plain.tpl", "${a}", "app/reader.tpl", "${file(a)}",
			"m/main.tf", "", "reader/main.tf", `locals { a = file("../x") }`)
		in, err := m.Inputs(nil, nil, nil)
		must(t, err)
		if in.ReadsOnlyKnownPaths() != want {
			t.Errorf("got %v for %s", !want, code)
		}
	}
	for _, files := range [][]string{
		{"app/terraform.tfvars", `v = "../x"`},
		{"app/chart/Chart.yaml", "dependencies: [{repository: file://../../common}]"},
		{"app/more.tf.json", "{}"},
	} {
		in, err := load(t, append(files, "app/main.tf", `variable "v" {}`)...).Inputs(nil, nil, nil)
		must(t, err)
		if in.ReadsOnlyKnownPaths() {
			t.Errorf("%q counts as contained", files)
		}
	}
}

func TestRequirementsChangeOnlyWithWhatInitReads(t *testing.T) {
	const base = `resource "random_id" "a" { byte_length = 1 }` + "\n"
	before, _ := load(t, "app/main.tf", base).Requirements()
	for code, same := range map[string]bool{
		`resource "random_pet" "b" { length = 2 }`:        true,
		`output "a" { value = 1 }`:                        true,
		`data "local_file" "a" {}`:                        false,
		`resource "random_id" "b" { provider = other }`:   false,
		`terraform { required_version = ">= 1" }`:         false,
		`module "m" { source = "./m" }`:                   false,
		`module "m" { source = "git::https://a.test/m" }`: false,
	} {
		after, known := load(t, "app/main.tf", base+code).Requirements()
		if slices.Equal(before, after) != same || known == strings.Contains(code, "git::") {
			t.Errorf("got %q, %v for %s", after, known, code)
		}
	}
}

func FuzzModule(f *testing.F) {
	f.Add("variable \"v\" { type = any }\nlocals { a = file(\"${path.module}/a\") }\nterraform {\n backend \"s3\" { a = 1 }\n}", `{a = [1]}`)
	f.Add(`variable "v" { type = any }`, `1/0`)
	f.Fuzz(func(t *testing.T, code, value string) {
		m, err := Load(write(t, "main.tf", code), ".", true)
		if err != nil {
			return
		}
		m.Requirements()
		if m.Backend != nil {
			m.Backend.Location()
		}
		in, err := m.Inputs(nil, nil, []protocol.Value{{Name: "v", Text: value}})
		if err != nil {
			return
		}
		files, err := fetch.ListFolder(m.root, ".", m.IsGenerated)
		must(t, errors.Join(err, files.ComputeIDs(m.root)))
		_, err = in.FileDigests(files, nil)
		must(t, err)
		if data, err := in.File(); err != nil || !json.Valid(data) {
			t.Errorf("got the var file %s: %v", data, err)
		}
	})
}

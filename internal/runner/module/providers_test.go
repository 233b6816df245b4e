package module

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestProviderInputs(t *testing.T) {
	const installed = `{"Modules": [{"Key": "", "Dir": "."}, {"Key": "m", "Dir": "m"}, {"Key": "m.n", "Dir": "m/n"}]}`
	host := func(expression string) string { return `provider "p" { host = ` + expression + " }\n" }
	call := func(arguments string) string { return "module \"m\" {\nsource = \"./m\"\n" + arguments + "\n}\n" }
	type files = map[string]string
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"no data source":   {files{"main.tf": host(`"${var.a}${r.b.c}"`) + `output "a" { value = data.t.a.x }`}, ""},
		"a template":       {files{"main.tf": host(`"https://${data.t.a[0].x["k"]}"`)}, "data.t.a 0/x/k"},
		"a computed index": {files{"main.tf": host(`data.t.a[data.t.b.key].x`)}, "data.t.a , data.t.b key"},
		"nested blocks":    {files{"main.tf": "provider \"p\" {\ndynamic \"role\" {\nfor_each = data.t.a.x\ncontent { arn = data.t.b.y }\n}\n}"}, "data.t.a x, data.t.b y"},
		"a part of a local": {
			files{"main.tf": host(`local.a.one.host`) + "locals {\na = { one = local.b, two = data.t.b.x }\nb = data.t.a.outputs\n}"}, "data.t.a outputs/host",
		},
		"a computed key": {files{"main.tf": host(`local.a.one`) + `locals { a = { (data.t.a.x) = data.t.b.y } }`}, "data.t.a x, data.t.b y"},
		"an override":    {files{"main.tf": host(`local.a`) + `locals { a = data.t.a.x }`, "override.tf": `locals { a = data.t.b.x }`}, "data.t.b x"},
		"JSON": {
			files{"main.tf.json": `{"provider": {"p": {"k8s": {"host": "${local.a}", "token": "${data.t.b.x}"}}}, "locals": {"a": "${data.t.a.x}"}}`}, "data.t.a x",
		},
		"the arguments of a data source": {
			files{"main.tf": host(`data.t.a.x`) + "data \"t\" \"a\" {\nname = data.t.b.x\ndepends_on = [data.t.c]\n}"}, "data.t.a x, data.t.b x",
		},
		"the arguments of an ephemeral resource": {files{"main.tf": host(`ephemeral.t.a.x`) + `ephemeral "t" "a" { name = data.t.b.x }`}, "data.t.b x"},
		"a module's output": {
			files{"main.tf": host(`module.m[0].a.host`) + call("count = 1"), "m/main.tf": "output \"a\" { value = data.t.a.x }\noutput \"b\" { value = data.t.b.x }"},
			"module.m.data.t.a x/host",
		},
		"a whole module": {
			files{"main.tf": host(`module.m[var.k].a`) + call("for_each = data.t.a.x\nv = each.value"), "m/main.tf": `output "a" { value = var.v }`}, "data.t.a x",
		},
		"a provider in a nested module": {
			files{"main.tf": call("v = data.t.a.x\nw = data.t.b.x"), "m/main.tf": "module \"n\" {\nsource = \"./n\"\nu = var.v\n}", "m/n/main.tf": host(`var.u`)}, "data.t.a x",
		},
		"a credential's name":    {files{"main.tf": "provider \"p\" {\nclient_secret = data.t.a.x\ntoken_url = data.t.b.x\n}"}, "data.t.b x"},
		"the function sensitive": {files{"main.tf": host(`"${sensitive(data.t.a.x)}@${data.t.b.x}"`)}, "data.t.b x"},
		"a sensitive output":     {files{"main.tf": host(`module.m.a`) + call(""), "m/main.tf": "output \"a\" {\nvalue = data.t.a.x\nsensitive = true\n}"}, ""},
		"a sensitive variable":   {files{"main.tf": call("v = data.t.a.x"), "m/main.tf": host(`var.v`) + `variable "v" { sensitive = true }`}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			c.files[DataDir+"/modules/modules.json"], c.files["m/empty.tf"], c.files["m/n/empty.tf"] = installed, "", ""
			for file, text := range c.files {
				path := filepath.Join(dir, file)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			m, err := Load(dir, ".", false)
			if err != nil {
				t.Fatal(err)
			}
			found, err := m.ProviderInputs()
			var lines []string
			for address, paths := range found {
				for _, path := range paths {
					lines = append(lines, address+" "+strings.Join(path, "/"))
				}
			}
			slices.Sort(lines)
			if got := strings.Join(lines, ", "); err != nil || got != c.want {
				t.Errorf("got %q and error %v, want %q", got, err, c.want)
			}
		})
	}
}

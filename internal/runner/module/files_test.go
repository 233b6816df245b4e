package module

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/fetch"
)

// fileDigests returns the digests of the module in the folder app. A content of "-> target" makes a link, and a name
// that ends in * an executable file. Of two files with one name, the later counts.
func fileDigests(t *testing.T, watchPaths []string, files ...string) []string {
	t.Helper()
	root := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		name, executable := strings.CutSuffix(filepath.Join(root, pair[0]), "*")
		must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.RemoveAll(name)))
		if target, isLink := strings.CutPrefix(pair[1], "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(pair[1]), 0o600))
		}
		if executable {
			must(t, os.Chmod(name, 0o700))
		}
	}
	m, err := Load(root, "app", false)
	must(t, err)
	in, err := m.Inputs([]string{"KUBECONFIG=kubeconfig", "HOME=/"}, nil, nil)
	must(t, err)
	list, err := fetch.ListFolder(root, ".", m.IsGenerated)
	must(t, errors.Join(err, list.ComputeIDs(root)))
	digests, err := in.FileDigests(list, watchPaths)
	must(t, err)
	return digests
}

func provisioner(command string) string {
	return "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = " + command + " }\n}"
}

const (
	manifest = "apiVersion: driftsafe.dev/v1alpha1\nkind: TerraformWorkspace\nmetadata: {name: app}\nspec:\n  interval: 1h\n"
	approval = "approvedPlan: plan-0123456789ab\n"
)

func TestWhichFilesCount(t *testing.T) {
	base := []string{
		"README.md", "", "other/main.tf", "", "scripts/run.sh", ". $HERE/lib.sh\n# see ../app/workspace.yaml", "scripts/lib.sh", "cat ${HERE}/job.yaml",
		"scripts/job.yaml", approval, "policies/a.json", "{}", "m/main.tf", "locals {\n}\n", "m/data.txt", "",
		"app/README.md", "", "app/data.txt", "", "app/my notes.txt", "", "app/hook.sh", "", "app/values.yaml", approval, "app/workspace.yaml", manifest,
		"app/chart/Chart.yaml", "", "app/chart/templates/a.yaml", manifest, "app/site/a.json", "{}", "app/site/b.txt", "",
		"app/linked.txt", "-> ../m/data.txt", "app/site/shared", "-> ../../policies", "app/site/loop", "-> .",
	}
	for _, c := range []struct {
		code string
		// more has further files of the source.
		more, watchPaths []string
		// counts and ignored list files. A change to each must change the digests, or must leave them as they are.
		counts, ignored []string
	}{
		{
			code:    `module "m" { source = "../m" }` + "\n" + `locals { a = [split(".", "site"), join("/", []), "${local.b}/*"] }`,
			counts:  []string{"m/main.tf", "app/new.tf", "app/kubeconfig"},
			ignored: []string{"README.md", "other/main.tf", "app/README.md", "m/data.txt", "app/site/b.txt", "app/main.tofu", "app/prod.tfvars"},
		},
		{
			code:    `locals { a = [file("${path.module}/data.txt"), templatefile("my notes.txt", {}), file("values.yaml"), fileexists("new.txt")] }`,
			counts:  []string{"app/data.txt", "app/data.txt*", "app/my notes.txt", "app/values.yaml", "app/new.txt"},
			ignored: []string{"app/README.md", "m/data.txt"},
		},
		{code: `locals { a = file("linked.txt") }`, counts: []string{"m/data.txt", "app/linked.txt"}, ignored: []string{"app/data.txt"}},
		{
			code:   `locals { a = fileset(path.module, "**/*.json") }`,
			counts: []string{"app/site/a.json", "app/new.json", "policies/a.json"}, ignored: []string{"app/site/b.txt", "app/README.md"},
		},
		{code: `resource "helm_release" "a" { chart = "chart" }`, counts: []string{"app/chart/templates/a.yaml"}, ignored: []string{"app/site/b.txt"}},
		{
			code:   `data "archive_file" "a" { source_dir = path.module }`,
			counts: []string{"app/README.md", "m/data.txt"}, ignored: []string{"README.md", "app/workspace.yaml", "app/.terraform/x", "app/terraform.tfstate"},
		},
		{code: `resource "a" "a" { upload = "${path.module}/site/${local.b}" }`, counts: []string{"app/site/b.txt"}, ignored: []string{"app/data.txt"}},
		{
			code: "variable \"v\" {}\nresource \"a\" \"a\" { upload = var.v }", more: []string{"app/terraform.tfvars", `v = "hook.sh"`, "app/a.auto.tfvars", `v = "data.txt"`},
			counts: []string{"app/data.txt"}, ignored: []string{"app/hook.sh"},
		},
		{watchPaths: []string{"policies/*.json", "m/data.txt"}, counts: []string{"policies/new.txt", "m/data.txt"}, ignored: []string{"README.md"}},
		{code: "provider \"a\" {\n exec { command = \"aws\" }\n}", ignored: []string{"scripts/lib.sh"}},
		{code: "provider \"a\" {\n exec { command = \"./hook.sh\" }\n}", counts: []string{"app/hook.sh", "scripts/lib.sh"}},
		{
			code:    provisioner(`"sh ${path.module}/../scripts/run.sh; kubectl apply -f chart/templates/a.yaml"`),
			counts:  []string{"scripts/run.sh", "scripts/run.sh*", "scripts/lib.sh", "scripts/job.yaml", "app/chart/templates/a.yaml", "README.md", "new.txt"},
			ignored: []string{"app/workspace.yaml", "app/values.yaml", "app/.terraform.lock.hcl", "app/terraform.tfstate.backup", "other/.terraform/x"},
		},
		{
			code: provisioner(`"sh ${path.module}/../scripts/run.sh"`), watchPaths: []string{"policies"},
			counts: []string{"scripts/run.sh", "scripts/lib.sh", "policies/new.txt", "app/README.md"}, ignored: []string{"README.md", "other/main.tf"},
		},
		{code: `data "external" "a" { program = ["sh", "hook.sh"] }`, counts: []string{"app/hook.sh", "scripts/lib.sh"}},
		{code: `locals { a = file(local.b) }`, counts: []string{"policies/new.txt"}},
		{
			more:   []string{"app/more.tf.json", `{"locals": {"a": "${file(\"${path.module}/values.yaml\")}"}}`},
			counts: []string{"app/values.yaml", "README.md"}, ignored: []string{"app/workspace.yaml"},
		},
	} {
		files := slices.Concat(base, c.more, []string{"app/main.tf", c.code})
		before := fileDigests(t, c.watchPaths, files...)
		for _, name := range slices.Concat(c.counts, c.ignored) {
			content := "# changed"
			switch {
			case strings.HasSuffix(name, "*"):
				content = files[slices.Index(files, strings.TrimSuffix(name, "*"))+1]
			case strings.HasSuffix(name, ".yaml"):
				content = files[slices.Index(files, name)+1] + "  approvedPlan: plan-ffffffffffff\n"
				content = strings.Replace(content, approval+"  ", "", 1)
			case strings.HasSuffix(name, ".json"):
				content = "[]"
			}
			after := fileDigests(t, c.watchPaths, append(slices.Clip(files), name, content)...)
			if changed := !slices.Equal(before, after); changed != slices.Contains(c.counts, name) {
				t.Errorf("%s\nchanging %s changed the digests: %v", c.code, name, changed)
			}
		}
	}
}

func TestApprovalsDoNotCount(t *testing.T) {
	const (
		kustomization = "resources:\n- workspace.yaml\n"
		target        = "  target:\n    kind: TerraformWorkspace\n    name: app\n"
		jsonPatch     = "- op: add\n  path: /spec/approvedPlan\n  value: plan-0123456789ab\n"
		configMap     = "kind: ConfigMap\ndata:\n  script: |\n    #!/bin/sh\n    true\n"
	)
	indented := func(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n" }
	base := []string{
		"app/main.tf", provisioner(`"true"`), "app/workspace.yaml", manifest, "app/kustomization.yaml", kustomization,
		"all.yaml", configMap + "---\n" + manifest, "values.yaml", "name: app\nworkspace:\n  mode: Apply", "flow.yml", "workspace: {mode: Apply}",
		"old.yaml", "a: 1\napprovedPlan: \"\"\n", "w.json", "{\n \"spec\": {\n  \"mode\": \"Apply\"\n }\n}", "argo.yaml", "helm:\n  chart: a\n",
		"run.sh", approval, "tool.yaml*", approval, "playbook.yaml", "#!/usr/bin/env ansible-playbook\n" + approval,
	}
	before := fileDigests(t, nil, base...)
	for name, c := range map[string]struct {
		files   []string
		changes bool
	}{
		"manifest":          {files: []string{"app/workspace.yaml", manifest + "  # Approved by Ann.\n  " + approval + "  mode: Apply\n"}},
		"second document":   {files: []string{"all.yaml", configMap + "---\n" + manifest + "  " + approval}},
		"new file":          {files: []string{"workspace.yaml", approval, "app/new.yaml", "\ufeff---\r\nspec: {approvedPlan: 'plan-1'}\r\n"}},
		"Helm values":       {files: []string{"values.yaml", "name: app\nworkspace:\n  mode: Apply\n\n  # Ann\n  " + approval + "more:\n  app:\n    " + approval}},
		"in braces":         {files: []string{"flow.yml", "workspace: {approvedPlan: plan-1, mode: Apply}"}},
		"changed":           {files: []string{"old.yaml", "a: 1\napprovedPlan: \"plan-1\" # Ann\n"}},
		"JSON":              {files: []string{"w.json", "{\n \"spec\": {\n  \"mode\": \"Apply\",\n  \"approvedPlan\": \"plan-1\"\n }\n}"}},
		"Helm parameter":    {files: []string{"argo.yaml", "helm:\n  parameters:\n    - name: app.approvedPlan\n      value: plan-1\n  chart: a\n"}},
		"patch file":        {files: []string{"app/kustomization.yaml", kustomization + "patches:\n- path: ok.yaml\n", "app/ok.yaml", manifest + "  " + approval}},
		"JSON patch file":   {files: []string{"app/kustomization.yaml", kustomization + "patches:\n- path: ok.yaml\n" + target, "app/ok.yaml", jsonPatch}},
		"inline patch":      {files: []string{"app/kustomization.yaml", kustomization + "patches:\n- patch: |-\n" + indented(manifest+"  "+approval)}},
		"inline JSON patch": {files: []string{"app/kustomization.yaml", kustomization + "patches:\n- patch: |\n" + indented(jsonPatch) + target}},

		"value beside an approval":    {[]string{"old.yaml", "a: 2\n" + approval}, true},
		"document beside a manifest":  {[]string{"all.yaml", strings.Replace(configMap, "true", "false", 1) + "---\n" + manifest}, true},
		"# inside a text":             {[]string{"all.yaml", strings.Replace(configMap, "/sh", "/bash", 1) + "---\n" + manifest}, true},
		"indentation":                 {[]string{"values.yaml", "name: app\nworkspace:\nmode: Apply"}, true},
		"patch for something else":    {[]string{"app/kustomization.yaml", kustomization + "patches:\n- path: ../values.yaml\n"}, true},
		"script":                      {[]string{"run.sh", "approvedPlan: plan-1\n"}, true},
		"executable with a YAML name": {[]string{"tool.yaml*", "approvedPlan: plan-1\n"}, true},
		"script with a YAML name":     {[]string{"playbook.yaml", "#!/usr/bin/env ansible-playbook\napprovedPlan: plan-1\n"}, true},
	} {
		if changed := !slices.Equal(before, fileDigests(t, nil, slices.Concat(base, c.files)...)); changed != c.changes {
			t.Errorf("%s: the digests changed: %v", name, changed)
		}
	}
}

func TestLineEndingsOfCodeDoNotCount(t *testing.T) {
	code := provisioner(`"true"`)
	if !slices.Equal(fileDigests(t, nil, "app/main.tf", code), fileDigests(t, nil, "app/main.tf", strings.ReplaceAll(code, "\n", "\r\n"))) {
		t.Error("the digests depend on line endings")
	}
}

func TestIgnoredVariables(t *testing.T) {
	const declared = `
variable "used" {}
variable "token" { ephemeral = true }
variable "unused" {
  validation { condition = var.unused != var.limit }
}
variable "limit" {}
resource "a" "a" {
  dynamic "b" {
    content { c = [for x in var.used : "${x}${var.token}"] }
  }
}
`
	for want, files := range map[string][]string{
		"token unused": nil,
		"token":        {"app/more.tf.json", "{}"},
		"token ":       {"app/more.tf", `locals { a = var["unused"] }`},
	} {
		if got := load(t, append(files, "app/main.tf", declared)...).IgnoredVariables(); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %q with %q", got, files)
		}
	}
}

func FuzzRemoveApprovals(f *testing.F) {
	f.Add("a:\n- - b: |\n    # c\n-\n---\n" + manifest)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, approvalKey, "") + "\n---\n"
		if !strings.Contains(text, ",") && removeApprovals(text, nil) != removeApprovals(text+approval, nil) {
			t.Errorf("an approval changes %q", text)
		}
	})
}

// BenchmarkFileDigests reads a checkout of 500 MB, with 5,000 YAML files among its 25,000, for a module that runs a script.
func BenchmarkFileDigests(b *testing.B) {
	files := []string{"app/main.tf", provisioner(`"true"`)}
	code, yaml := strings.Repeat("some code\n", 2400), strings.Repeat("- name: a\n  settings:\n    key: value\n", 100)
	for i := range 5000 {
		files = append(files, fmt.Sprintf("team%d/%d.yaml", i/50, i), yaml)
		for _, extension := range []string{"go", "js", "py", "md"} {
			files = append(files, fmt.Sprintf("team%d/%d.%s", i/50, i, extension), code)
		}
	}
	m := load(b, files...)
	for _, command := range [][]string{{"init"}, {"add", "."}} {
		must(b, exec.Command("git", append([]string{"-C", m.root}, command...)...).Run())
	}
	in, err := m.Inputs(nil, nil, nil)
	must(b, err)
	for b.Loop() {
		list, err := fetch.ListCheckout(b.Context(), m.root)
		must(b, err)
		digests, err := in.FileDigests(list, nil)
		if err != nil || len(digests) != len(files)/2 {
			b.Fatalf("got %d digests, %v", len(digests), err)
		}
	}
}

package runner

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	"github.com/driftsafe/driftsafe/test/servers"
)

// configuration plans a module in a run of its own, and returns the described plan's Configuration.
func (p *pod) configuration(m protocol.Module) string {
	p.t.Helper()
	p.plan(m)
	return p.ok(p.take(protocol.StepDescribe)).Plan.Configuration
}

func TestConfigurationCoversVariables(t *testing.T) {
	for _, release := range []string{terraform, tofu} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			const main = `
variable "role" { default = "reader" }
variable "unused" { default = "" }
variable "token" {
  default   = ""
  ephemeral = true
}
locals { both = [var.role, var.token] }
resource "terraform_data" "a" {}`
			with := func(change func(*protocol.Module), files ...string) protocol.Module {
				m := inline(main, files...)
				change(&m)
				return m
			}
			variables := func(values ...protocol.Value) protocol.Module {
				return with(func(m *protocol.Module) { m.Variables = values })
			}
			p := startPod(t, release)
			reader, admin := p.configuration(inline(main)), p.configuration(inline(main, "terraform.tfvars", `role = "admin"`))
			equal(t, "terraform.tfvars changes it", reader != admin, true)
			for name, c := range map[string]struct {
				module protocol.Module
				want   string
			}{
				"auto file":            {inline(main, "a.auto.tfvars.json", `{"role": "admin"}`), admin},
				"var file":             {with(func(m *protocol.Module) { m.VarFiles = []string{"a.tfvars"} }, "a.tfvars", `role = "admin"`), admin},
				"TF_VAR":               {with(func(m *protocol.Module) { m.Env = []protocol.Value{{Name: "TF_VAR_role", Text: "admin"}} }), admin},
				"secret":               {variables(protocol.Value{Name: "role", Text: "admin", Secret: true}), admin},
				"overridden":           {with(func(m *protocol.Module) { m.Variables = []protocol.Value{{Name: "role", Text: "reader"}} }, "terraform.tfvars", `role = "admin"`), reader},
				"ephemeral and unused": {variables(protocol.Value{Name: "token", Text: "other"}, protocol.Value{Name: "unused", Text: "other"}), reader},
			} {
				equal(t, name, p.configuration(c.module), c.want)
			}
		})
	}
}

func TestConfigurationCoversScriptsAndNoApproval(t *testing.T) {
	t.Parallel()
	git := servers.NewGit(t)
	shared, tools, repo := git.Repo("shared"), git.Repo("tools"), git.Repo("infra")
	// Each plan writes new files into the module's folder and into the downloaded one.
	const generate = `
data "local_command" "generate" {
  command   = "sh"
  arguments = ["-c", "date +%N | tee ${path.module}/built.zip >${path.module}/generated.yaml"]
}`
	shared.Commit(map[string]string{"main.tf": generate, "setup.sh": "true"})
	repo.Submodule("tools", tools.URL, tools.Commit(map[string]string{"lib.sh": "true"}))
	repo.Symlink("app/current.sh", "migrate.sh")
	repo.Commit(map[string]string{"app/migrate.sh": "sh ../scripts/a.sh", "app/built.zip": "old", "scripts/a.sh": "true", "app/main.tf": generate + `
module "shared" { source = "git::` + shared.URL + `" }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = file("${path.module}/current.sh") }
}`})
	remote := &source.Remote{Kind: source.Git, URL: repo.URL, Submodules: true}
	commit := func(files map[string]string) protocol.Module {
		return protocol.Module{Source: protocol.Source{Remote: remote, Pin: repo.Commit(files)}, Path: "app"}
	}
	p := startPod(t, terraform)
	last := p.configuration(commit(nil))
	for _, c := range []struct {
		name    string
		files   map[string]string
		prepare func()
		changes bool
	}{
		{name: "first approval", files: map[string]string{"app/workspace.yaml": "approvedPlan: plan-0123456789ab\n"}},
		{name: "second approval", files: map[string]string{"app/workspace.yaml": "kind: TerraformWorkspace\nspec:\n  approvedPlan: plan-ba9876543210\n"}},
		{name: "script", files: map[string]string{"app/migrate.sh": "sh ../scripts/a.sh # approvedPlan: plan-1"}, changes: true},
		{name: "script that it calls", files: map[string]string{"scripts/a.sh": "false"}, changes: true},
		{name: "executable bit", prepare: func() { must(t, os.Chmod(filepath.Join(repo.Dir, "scripts/a.sh"), 0o755)) }, changes: true},
		{name: "link", prepare: func() {
			must(t, os.Remove(filepath.Join(repo.Dir, "app/current.sh")))
			repo.Symlink("app/current.sh", "../scripts/a.sh")
		}, changes: true},
		{name: "submodule", prepare: func() { repo.Submodule("tools", tools.URL, tools.Commit(map[string]string{"lib.sh": "false"})) }, changes: true},
		{name: "downloaded script", prepare: func() { shared.Commit(map[string]string{"setup.sh": "false"}) }, changes: true},
	} {
		if c.prepare != nil {
			c.prepare()
		}
		now := p.configuration(commit(c.files))
		equal(t, c.name+" changes it", now != last, c.changes)
		last = now
	}

	p.ok(p.assign(protocol.Assignment{Module: commit(nil), KeepSource: true}))
	var archive []byte
	p.with(func(h *held) { archive = h.bodies[protocol.RouteSource] })
	other := startPod(t, terraform)
	other.with(func(h *held) { h.bodies[protocol.RouteSource] = archive })
	equal(t, "from a copy, in another pod", other.configuration(protocol.Module{Source: protocol.Source{Archive: true}, Path: "app"}), last)
}

func TestConfigurationLeavesOutWhatIsNotRead(t *testing.T) {
	t.Parallel()
	git := servers.NewGit(t)
	shared, repo := git.Repo("shared"), git.Repo("infra")
	pinned := shared.Commit(map[string]string{"main.tf": `locals { a = file("${path.module}/a.txt") }`, "a.txt": ""})
	repo.Commit(map[string]string{"app/a.tpl": "", "app/main.tf": `
module "shared" { source = "git::` + shared.URL + `?ref=` + pinned + `" }
locals { a = templatefile("a.tpl", {}) }
resource "terraform_data" "a" {}`})
	p, remote := startPod(t, tofu), &source.Remote{Kind: source.Git, URL: repo.URL, Sparse: []string{"app", "policies"}}
	after := func(files map[string]string) string {
		return p.configuration(protocol.Module{Source: protocol.Source{Remote: remote, Pin: repo.Commit(files), WatchPaths: []string{"policies"}}, Path: "app"})
	}
	first := after(nil)
	equal(t, "after unrelated files", after(map[string]string{"README.md": "a", "app/README.md": "a", "other/main.tf": ""}), first)
	contains(t, p.output(), "Already initialized.")
	second := after(map[string]string{"app/a.tpl": "a"})
	equal(t, "a template changes it", second != first, true)
	equal(t, "a watched path changes it", after(map[string]string{"policies/a.json": "{}"}) != second, true)
}

func TestEachEngineReadsItsOwnFiles(t *testing.T) {
	const variable, resource = "variable \"v\" { default = 1 }\n", `resource "terraform_data" "a" {}`
	for release, want := range map[string][]string{
		terraform: {"a.tf", "b.tf.json", "c.tf.json"},
		tofu:      {"a.tofu", "b.tofu.json", "c.tf.json", "c.tofu"},
	} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			files := map[string]string{
				"a.tf": variable, "a.tofu": variable, "c.tofu": "", "c.tf.json": "{}",
				"b.tf.json": `{"variable": {"w": {"default": 1}}}`, "b.tofu.json": `{"variable": {"w": {"default": 1}}}`,
			}
			// Of the files that the engine ignores, none has to parse.
			with := func(changed string) protocol.Module {
				m := inline(resource)
				for name, text := range files {
					if !slices.Contains(want, name) {
						text = "}"
					}
					if name == changed {
						text += "\n"
					}
					m.Source.Files[name] = []byte(text)
				}
				return m
			}
			p := startPod(t, release)
			first := p.configuration(with(""))
			for _, name := range want {
				equal(t, name+" changes it", p.configuration(with(name)) != first, true)
			}
		})
	}
}

const actionModule = `
variable "wipe" { type = bool }
variable "command" { default = "echo WIPED" }
action "local_command" "wipe" {
  config {
    command   = "sh"
    arguments = ["-c", var.command, sensitive("canary-argument")]
  }
}
resource "terraform_data" "a" {
  count = 2
  lifecycle {
    action_trigger {
      events    = [before_create, after_create]
      condition = var.wipe
      actions   = [action.local_command.wipe]
    }
  }
}
terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}`

func TestActions(t *testing.T) {
	t.Parallel()
	with := func(wipe, command string) protocol.Module {
		m := inline(actionModule)
		m.Variables = []protocol.Value{{Name: "wipe", JSON: json.RawMessage(wipe)}, {Name: "command", Text: command}}
		return m
	}
	var want []plan.Change
	for _, resource := range []string{"terraform_data.a[0]", "terraform_data.a[1]"} {
		for _, event := range []string{"after_create", "before_create"} {
			want = append(want, plan.Change{Address: "action.local_command.wipe", Type: "local_command", Action: plan.Invoke, TriggeredBy: resource, TriggerEvent: event})
		}
	}
	p := startPod(t, terraform)
	equal(t, "changes while the condition is false", len(p.plan(with("false", "true")).Plan.Changes), 2)

	outline := p.plan(with("true", "true")).Plan
	equal(t, "the outline was enough", outline.Described, false)
	equal(t, "outline", outline.Changes[:len(outline.Changes)-2], want)
	equal(t, "resources", resourceAddresses(outline), []string{"terraform_data.a[0]", "terraform_data.a[1]"})
	described := p.ok(p.take(protocol.StepDescribe)).Plan
	for i, c := range described.Changes[:len(want)] {
		equal(t, "fields", len(c.Fields), 4)
		c.Fields = nil
		equal(t, "described change", c, want[i])
	}
	contains(t, described.Text, `action "local_command" "wipe"`, "Actions: 4 to invoke")

	p.plan(with("true", "echo OUT $0; echo ERR >&2; exit 3"))
	failed := p.take(protocol.StepApply)
	equal(t, "failed", failed.Failed(), true)
	contains(t, failed.Log, "Action started: action.local_command.wipe", "Action errored: action.local_command.wipe", "exit status 3")
	p.conceals(failed, "canary")

	p.plan(with("true", "echo WIPED $0"))
	applied := p.ok(p.take(protocol.StepApply))
	equal(t, "applied", applied.Applied, &protocol.Applied{Completed: 2})
	contains(t, applied.Log, "WIPED (sensitive value)", "Action complete: action.local_command.wipe")
	p.conceals(applied, "canary")
}

func TestRefusedCredentialsAreReportedAsSuch(t *testing.T) {
	t.Parallel()
	cloud, p := faketest.Start(t), startPod(t, terraform)
	must(t, cloud.Inject(t.Context(), fakecloud.Fault{Kind: fakecloud.Deny}))
	p.plan(inline(faketest.Header(cloud) + `resource "fake_object" "a" { name = "a" }`))
	if f := p.take(protocol.StepApply).Failure; f == nil || !f.Credentials {
		t.Errorf("got the failure %+v", f)
	}
}

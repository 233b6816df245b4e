package describe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/describe"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

func summary(p *plan.Plan) []string {
	var lines []string
	for _, c := range p.Changes {
		line := string(c.Action) + " " + c.Address
		for word, is := range map[string]bool{"imported": c.Import != "", "tainted": c.Tainted, "outside": c.Outside,
			"scratch": c.Scratch, "deposed": c.Deposed != "", "from " + c.MovedFrom: c.MovedFrom != ""} {
			if is {
				line += " " + word
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func objects(names ...string) string {
	var out strings.Builder
	for _, name := range names {
		fmt.Fprintf(&out, "resource \"fake_object\" %q {\n  name = %[1]q\n  value = \"v\"\n}\n", name)
	}
	return out.String()
}

func TestActionsAndDrift(t *testing.T) {
	forEachEngine(t, func(t *testing.T, m *module) {
		cloud := faketest.Start(t)
		header := faketest.Header(cloud) + objects("same", "drifted", "vanished", "tainted") + `
resource "local_file" "scratch" {
  filename = "scratch"
  content  = "text"
}
output "id" { value = fake_object.drifted.id }
output "gone" { value = fake_object.vanished.id }
`
		m.write("main.tf", header+objects("deleted", "old", "updated"))
		m.run("init")
		m.apply()
		if p := m.plan().Plan; !p.Empty() || !p.Described {
			t.Fatalf("after the apply: %+v", p)
		}

		_, err := cloud.Put(t.Context(), fakecloud.Object{ID: m.run("output", "-raw", "id"), Name: "drifted", Value: "edited", ETag: "other"})
		must(t, err)
		must(t, cloud.Remove(t.Context(), m.run("output", "-raw", "gone")))
		foreign, err := cloud.Put(t.Context(), fakecloud.Object{Name: "imported", Value: "v"})
		must(t, err)
		must(t, os.Remove(filepath.Join(m.dir, "scratch")))
		m.run("taint", "fake_object.tainted")
		m.write("main.tf", header+objects("created", "imported")+strings.Replace(objects("old"), `"old"`, `"new"`, 1)+
			strings.Replace(objects("updated"), `"v"`, `"w"`, 1)+fmt.Sprintf(`
moved {
  from = fake_object.old
  to   = fake_object.new
}
import {
  to = fake_object.imported
  id = %q
}`, foreign.ID))

		p := m.plan().Plan
		wantLines(t, summary(p),
			"create fake_object.created", "delete fake_object.deleted", "update fake_object.drifted outside",
			"keep fake_object.imported imported", "keep fake_object.new from fake_object.old", "replace fake_object.tainted tainted",
			"update fake_object.updated", "create fake_object.vanished outside", "create local_file.scratch scratch")
		wantLines(t, paths(p.Outputs, ""), "gone unknown")
		wantLines(t, paths(changeOf(t, p, "fake_object.drifted").Fields, ".value"), ".value outside")
		for _, c := range p.Changes {
			if (c.Prior == "") != (c.Action == plan.Create) || (len(c.Fields) > 0) != (c.Action.Creates() || c.Action == plan.Update) {
				t.Errorf("wrong prior or fields: %+v", c)
			}
			if slices.ContainsFunc(c.Fields, func(f plan.Field) bool { return f.Outside && f.Path != ".value" }) {
				t.Errorf("a computed attribute counts as changed outside: %+v", c)
			}
		}
		wantLines(t, paths(changeOf(t, p, "fake_object.updated").Fields, ".name"))
		wantLines(t, paths(changeOf(t, p, "fake_object.tainted").Fields, ".name"), ".name")
	})
}

func TestForgetAndDeposed(t *testing.T) {
	m, cloud := newModule(t, terraform), faketest.Start(t)
	header := faketest.Header(cloud) + `
resource "fake_object" "a" {
  name = "a"
  lifecycle { create_before_destroy = true }
}
`
	m.write("main.tf", header+objects("b"))
	m.run("init")
	m.apply()
	m.write("terraform.tfstate", strings.Replace(m.read("terraform.tfstate"), `"schema_version"`, `"deposed": "00000001", "schema_version"`, 1))
	m.write("main.tf", header+"removed {\n from = fake_object.b\n lifecycle { destroy = false }\n}")
	wantLines(t, summary(m.plan().Plan), "create fake_object.a", "delete fake_object.a deposed", "forget fake_object.b")
}

func TestFieldsAndSecrets(t *testing.T) {
	forEachEngine(t, func(t *testing.T, m *module) {
		m.secrets = []string{"token"}
		m.write("main.tf", `
variable "token" { default = "canary \"one\" <$${x}>" }
variable "big" { default = 9007199254740992 }
variable "pem" {
  default   = "canary-line-1\ncanary-line-2\n"
  sensitive = true
}
resource "terraform_data" "a" {
  input = {
    big     = var.big
    "a.b"   = [1, {}, null]
    plain   = "visible"
    token   = var.token
    basic   = base64encode("user:${var.token}")
    url     = "https://example.test/?t=${urlencode(var.token)}"
    policy  = jsonencode({ token = var.token, other = "stays" })
    lines   = "kept line\ntoken: ${var.token}\n"
    copy    = nonsensitive(var.pem)
    byToken = { (var.token) = 1 }
    map     = sensitive({ hidden-key = "canary-marked" })
  }
}
output "token" { value = var.token }
`)
		m.run("init")
		fields := changeOf(t, m.plan().Plan, "terraform_data.a").Fields
		hidden := `.input.byToken["(sensitive ` + plan.Digest(key, "key", `canary "one" <${x}>`)[:12] + `)"]`
		wantLines(t, paths(fields, ""), ".id unknown", ".input.basic", ".input.big", hidden, ".input.copy", ".input.lines", ".input.map",
			".input.plain", ".input.policy", ".input.token", ".input.url", `.input["a.b"][0]`, `.input["a.b"][1]`, ".output unknown")

		m.apply()
		p := m.plan("-var=big=9007199254740993").Plan
		wantLines(t, paths(changeOf(t, p, "terraform_data.a").Fields, ".input"), ".input.big")
		wantText(t, p, "9007199254740993", `"visible"`)
	})
}

func TestRotatedSecretStaysMasked(t *testing.T) {
	m, cloud := newModule(t, tofu), faketest.Start(t)
	m.secrets = []string{"token"}
	m.write("main.tf", faketest.Header(cloud)+`
variable "token" {}
resource "fake_object" "a" {
  for_each = { plain = var.token, json = jsonencode({ token = var.token }), lines = "kept line\ntoken: ${var.token}\n" }
  name     = each.key
  value    = each.value
}
output "token" { value = [var.token] }
`)
	m.run("init")
	m.apply("-var=token=canary-old")
	wantText(t, m.plan("-var=token=canary-new").Plan, "kept line", `"(sensitive value)" -> "(sensitive value)"`)
}

func TestProbeFindsUnstableValues(t *testing.T) {
	m, cloud := newModule(t, terraform), faketest.Start(t)
	m.write("main.tf", faketest.Header(cloud)+`
data "fake_token" "t" {}
resource "fake_object" "a" {
  name  = "a"
  value = data.fake_token.t.token
}
output "moves" { value = data.fake_token.t.token }
output "stays" { value = 1 }
`)
	m.run("init")
	first, second := m.plan(), m.plan()
	p := describe.Probe(first, second)
	wantLines(t, summary(p), "create fake_object.a")
	wantLines(t, append(paths(p.Changes[0].Fields, ".name"), paths(p.Changes[0].Fields, ".value")...), ".name", ".value unstable")
	wantLines(t, paths(p.Outputs, ""), "moves unstable", "stays")
	wantLines(t, paths(second.Plan.Changes[0].Fields, ".value"), ".value")
	if !p.Probed || second.Plan.Probed || p.Text != second.Plan.Text || p.Changes[0].InputsMoved {
		t.Errorf("probed: %+v", p)
	}
}

func TestConfigurationAndProvisioners(t *testing.T) {
	m := newModule(t, terraform)
	m.secrets = []string{"secret"}
	root := `
locals { endpoint = "${terraform_data.plain.id == "" ? "" : ""}${module.address.url}${var.secret}${var.marked}" }
provider "fake" { endpoint = local.endpoint }
terraform {
  required_providers {
    fake = { source = "` + faketest.Source + `" }
  }
}
variable "marked" {
  default   = ""
  sensitive = true
}
resource "terraform_data" "plain" { input = var.unread }
module "address" {
  source = "./address"
  host   = var.host
}
module "outer" {
  source   = "./outer"
  for_each = { "a].\"b" = var.command }
  command  = each.value
  unread   = var.unread
}
`
	for _, name := range []string{"host", "command", "unread", "secret", "unused"} {
		root += fmt.Sprintf("variable %q { default = \"\" }\n", name)
	}
	m.write("main.tf", "\ufeff"+strings.ReplaceAll(root, "\n", "\r\n"))
	m.write("address/main.tf", "variable \"host\" {}\noutput \"url\" { value = \"http://127.0.0.1/${var.host}\" }")
	m.write("outer/main.tf.json", `{"variable": {"command": {}, "unread": {}},
		"module": {"inner": {"source": "../inner", "count": 1, "command": "${var.command}"}},
		"resource": {"terraform_data": {"bye": {"input": "${var.unread}",
			"provisioner": [{"local-exec": {"when": "destroy", "command": "true"}}]}}}}`)
	m.write("inner/main.tf", `
variable "command" {}
resource "terraform_data" "hello" {
  count = 1
  provisioner "local-exec" { command = "echo ${var.command}" }
}
resource "terraform_data" "bye" {
  provisioner "local-exec" {
    when    = destroy
    command = "true"
  }
}`)
	m.run("init")
	base := m.plan()
	for variable, counts := range map[string]bool{"host": true, "command": true, "unread": true, "secret": true, "marked": true, "unused": false} {
		if moved := m.plan("-var="+variable+"=other").Plan.Configuration != base.Plan.Configuration; moved != counts {
			t.Errorf("changing %s moved the configuration: %v", variable, moved)
		}
	}
	var provisioned []string
	for _, c := range base.Plan.Changes {
		if base.Provisioned(c.Address) {
			provisioned = append(provisioned, c.Address)
		}
	}
	wantLines(t, provisioned, `module.outer["a].\"b"].module.inner[0].terraform_data.hello[0]`)
}

func TestInvokedActions(t *testing.T) {
	m, cloud := newModule(t, terraform), faketest.Start(t)
	m.write("main.tf", faketest.Header(cloud)+`
data "fake_token" "t" {}
module "m" {
  source = "./m"
  token  = data.fake_token.t.token
}`)
	m.write("m/main.tf", `
variable "token" {}
resource "terraform_data" "first" {}
action "local_command" "run" {
  count = 1
  config {
    command   = "echo"
    arguments = [sensitive("canary-a"), nonsensitive(sensitive("canary-a")), var.token, terraform_data.first.id]
  }
}
resource "terraform_data" "second" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.run[0], action.local_command.run[0]]
    }
  }
}
terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}`)
	m.run("init")
	p := describe.Probe(m.plan(), m.plan())
	const address = "module.m.action.local_command.run[0]"
	wantLines(t, summary(p), "invoke "+address, "invoke "+address, "create module.m.terraform_data.first", "create module.m.terraform_data.second")
	c := p.Changes[1]
	wantLines(t, []string{c.Type, c.TriggeredBy, c.TriggerEvent}, "local_command", "module.m.terraform_data.second", "after_create")
	wantLines(t, paths(c.Fields, ""), ".arguments[0]", ".arguments[1]", ".arguments[2] unstable", ".arguments[3] unknown", ".command")
	wantText(t, p, `action "local_command" "run"`)
}

package runner

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

func TestCreateCheckChangeDestroy(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			cloud, p := faketest.Start(t), startPod(t, release)
			const key = `fake_object.a["k \"$${x}\" é"]`
			m := inline(faketest.Header(cloud)+`
variable "value" {}
resource "fake_object" "a" {
  for_each = toset(["k \"$${x}\" é"])
  name     = "a"
  value    = var.value
}
output "value" { value = var.value }
`, "z.auto.tfvars", `value = "overridden"`)
			m.Variables = []protocol.Value{{Name: "value", JSON: json.RawMessage(`"one ${text}"`)}}

			first := p.plan(m)
			equal(t, "outline", first.Plan, &plan.Plan{
				Changes: []plan.Change{{Address: key, Type: "fake_object", Action: plan.Create}}, Outputs: []plan.Field{{Path: "value"}},
			})
			equal(t, "state", first.State, &protocol.StateInfo{})
			equal(t, "backend", first.Setup.Backend, protocol.Backend{Type: protocol.Managed})
			contains(t, release, first.Setup.EngineVersion)
			contains(t, first.Setup.Locked.File, faketest.Source)

			applied := p.ok(p.take(protocol.StepApply))
			equal(t, "applied", applied.Applied, &protocol.Applied{Completed: 1})
			equal(t, "addresses", applied.State.Addresses, []string{key})
			equal(t, "stored state", &p.stored(protocol.RouteState).StateInfo, applied.State)
			equal(t, "output", string(applied.Outputs["value"].Value), `"one ${text}"`)
			contains(t, applied.Log, protocol.LogHeader("app-1")+"\n", key+": Creation complete after", "Apply complete!")
			objects, err := cloud.Objects(t.Context(), "a")
			must(t, err)

			again := protocol.Assignment{Module: m, Locked: first.Setup.Locked}
			check := p.ok(p.assign(again))
			if !check.Plan.Empty() || !check.Plan.Described || !strings.HasPrefix(check.Log, protocol.LogHeader("app-2")) {
				t.Errorf("got the plan %+v and the log %s", check.Plan, check.Log)
			}
			contains(t, check.Log, "Already initialized.")
			equal(t, "checked state", check.State, applied.State)
			p.conceals(check, objects[0].ID, "one ${text}")

			again.Module.Variables = []protocol.Value{{Name: "value", Text: "two"}}
			p.ok(p.assign(again))
			described := p.ok(p.take(protocol.StepDescribe)).Plan
			if !described.Described || described.Configuration == "" || described.Changes[0].Action != plan.Update {
				t.Errorf("got the plan %+v", described)
			}
			contains(t, described.Text, `-> "two"`)

			p.send(protocol.Step{Kind: protocol.StepPlan, Plan: protocol.PlanOptions{Destroy: true}})
			p.ok(p.report())
			destroyed := p.ok(p.take(protocol.StepApply))
			equal(t, "destroyed", destroyed.Applied, &protocol.Applied{Completed: 1, Deleted: []string{key}})
			equal(t, "resources left", p.stored(protocol.RouteState).Resources, 0)
			p.failed(p.take(protocol.StepApply), protocol.FailedEngine, "cannot take the step")
			p.send(protocol.Step{Kind: protocol.StepExit})
			p.exitsCleanly()
		})
	}
}

func TestOutlineHasEveryKindOfChange(t *testing.T) {
	for release, lifecycle := range map[string]string{terraform: "lifecycle { destroy = false }", "tofu-1.9.1": ""} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			cloud, p := faketest.Start(t), startPod(t, release)
			object := func(name string) string { return `resource "fake_object" "` + name + `" { name = "` + name + "\" }\n" }
			p.plan(inline(faketest.Header(cloud) + object("old") + object("forgotten") + object("gone")))
			p.ok(p.take(protocol.StepApply))
			gone, err := cloud.Objects(t.Context(), "gone")
			must(t, err)
			must(t, cloud.Remove(t.Context(), gone[0].ID))
			outside, err := cloud.Put(t.Context(), fakecloud.Object{Name: "imported"})
			must(t, err)

			report := p.plan(inline(faketest.Header(cloud) + object("gone") + object("imported") + `
data "fake_categories" "later" { object = fake_object.gone.id }
resource "fake_object" "new" { name = "old" }
moved {
  from = fake_object.old
  to   = fake_object.new
}
import {
  to = fake_object.imported
  id = "` + outside.ID + `"
}
removed {
  from = fake_object.forgotten
  ` + lifecycle + `
}`))
			equal(t, "changes", report.Plan.Changes, []plan.Change{
				{Address: "fake_object.forgotten", Type: "fake_object", Action: plan.Forget},
				{Address: "fake_object.gone", Type: "fake_object", Action: plan.Create, Outside: true},
				{Address: "fake_object.imported", Type: "fake_object", Action: plan.Keep, Import: "import"},
				{Address: "fake_object.new", Type: "fake_object", Action: plan.Keep, MovedFrom: "fake_object.old"},
			})
			p.conceals(p.ok(p.take(protocol.StepApply)), outside.ID)
		})
	}
}

func TestFindingsAndUntaint(t *testing.T) {
	t.Parallel()
	cloud, p := faketest.Start(t), startPod(t, terraform)
	must(t, cloud.Inject(t.Context(), fakecloud.Fault{Kind: fakecloud.LowerValue}))
	p.plan(inline(faketest.Header(cloud) + `
resource "fake_object" "plain" {
  name  = "plain"
  value = "Quoted-Value"
}
resource "fake_object" "provisioned" {
  name  = "provisioned"
  value = "Quoted-Value"
  provisioner "local-exec" { command = "true" }
}`))
	report := p.take(protocol.StepApply)
	if report.Failure != nil || len(report.Findings) != 2 {
		t.Fatalf("got %+v and %+v", report.Failure, report.Findings)
	}
	for i, f := range report.Findings {
		if f.Class != diagnose.ResultDiffers || f.Path != ".value" || !f.Tainted || f.Unfinished != (i == 1) {
			t.Errorf("got the finding %+v", f)
		}
	}
	p.conceals(report, "Quoted-Value", "quoted-value")
	fromLog, err := diagnose.Scan(strings.NewReader(report.Log))
	must(t, err)
	equal(t, "findings in the log", len(fromLog), 2)

	p.send(protocol.Step{Kind: protocol.StepUntaint, Addresses: []string{"fake_object.plain"}})
	p.ok(p.report())
	equal(t, "tainted", p.stored(protocol.RouteState).Tainted, []string{"fake_object.provisioned"})
	changes := p.ok(p.take(protocol.StepPlan)).Plan.Changes
	if len(changes) != 2 || changes[0].Action != plan.Update || changes[1].Action != plan.Replace || !changes[1].Tainted {
		t.Errorf("got the changes %+v", changes)
	}
}

func TestProbeSeesAClockMove(t *testing.T) {
	t.Parallel()
	p := startPod(t, terraform)
	p.plan(inline(`resource "terraform_data" "a" { input = plantimestamp() }`))
	p.ok(p.take(protocol.StepDescribe))
	probed := p.ok(p.take(protocol.StepProbe))
	if fields := probed.Plan.Changes[0].Fields; !probed.Plan.Probed || probed.State == nil || fields[1].Path != ".input" || !fields[1].Unstable {
		t.Errorf("got the plan %+v", probed.Plan)
	}
	p.ok(p.take(protocol.StepApply))
}

func TestRefusalEndsTheRunner(t *testing.T) {
	t.Parallel()
	p := startPod(t, terraform)
	p.plan(inline(`output "a" { value = 1 }`))
	p.with(func(h *held) { h.status[protocol.RouteNext] = http.StatusGone })
	p.send(protocol.Step{Kind: protocol.StepExit, KeepWarm: time.Hour})
	p.exitsCleanly()
	contains(t, p.output(), "No longer kept warm.")
}

func TestAWarmRunnerEndsWithoutItsGateway(t *testing.T) {
	t.Parallel()
	p := startPod(t, terraform)
	p.plan(inline(`output "a" { value = 1 }`))
	p.with(func(h *held) { h.status[protocol.RouteNext] = http.StatusServiceUnavailable })
	p.send(protocol.Step{Kind: protocol.StepExit, KeepWarm: 100 * time.Millisecond})
	p.exitsCleanly()
	contains(t, p.output(), "No longer kept warm.")
}

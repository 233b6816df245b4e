// Package core_test tests applies, inconsistencies, drift, approvals, dependencies and deletion through the API alone.
package core_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type (
	workspace = api.TerraformWorkspace
	files     = map[string]string
	counts    = fakecloud.Counts
)

var (
	engines  = []string{api.EngineTerraform, api.EngineOpenTofu}
	openTofu = sc.Engine(api.EngineOpenTofu)
	never    = sc.RequireApproval(api.ApprovalNever)
	always   = sc.RequireApproval(api.ApprovalAlways)
)

// appModule has one object. A new value updates it, and a new zone replaces it.
const appModule = `
variable "name" { default = "app" }
variable "value" { default = "one" }
variable "zone" { default = "a" }
resource "fake_object" "app" {
  name  = var.name
  value = var.value
  zone  = var.zone
}
output "value" { value = fake_object.app.value }
`

// otherModule adds an object that has nothing to do with the first.
const otherModule = `
variable "other" { default = "one" }
resource "fake_object" "other" {
  name  = "other"
  value = var.other
}
`

// fixture is a namespace and a cloud.
type fixture struct {
	*sc.Scenario

	t     *testing.T
	env   *testenv.Env
	cloud *fakecloud.Client
}

// start runs the test beside others.
func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return newFixture(t)
}

// newFixture alone, without start, leaves the test free to restart the manager.
func newFixture(t *testing.T) *fixture {
	t.Helper()
	env := testenv.Shared(t)
	cloud := faketest.Start(t)
	return &fixture{Scenario: env.New(t), t: t, env: env, cloud: cloud}
}

func eachEngine(t *testing.T, test func(f *fixture, engine sc.Edit)) {
	t.Helper()
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) { test(start(t), sc.Engine(engine)) })
	}
}

// Apply also checks, when the test ends, every status that the workspace has had.
func (f *fixture) Apply(name string, edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	w := f.Scenario.Apply(name, edits...)
	f.t.Cleanup(func() {
		for _, ws := range w.History() {
			checkConditions(f.t, ws)
		}
	})
	return w
}

// hcl returns a module for the fixture's cloud.
func (f *fixture) hcl(resources string) string { return faketest.Header(f.cloud) + resources }

func (f *fixture) module(resources string) sc.Edit { return sc.Module(f.hcl(resources)) }

// app creates a workspace of appModule.
func (f *fixture) app(edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	return f.Apply("app", f.module(appModule), sc.All(edits...))
}

func (f *fixture) readyApp(edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	w := f.app(edits...)
	w.WaitReady()
	return w
}

func (f *fixture) must(err error) {
	f.t.Helper()
	sc.Must(f.t, err)
}

func (f *fixture) inject(kind fakecloud.Kind, name string, times int) {
	f.t.Helper()
	f.must(f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: kind, Name: name, Times: times}))
}

func (f *fixture) clearFaults() {
	f.t.Helper()
	f.must(f.cloud.Clear(f.Ctx))
}

// gate holds the next call of a kind on an object.
type gate struct {
	f    *fixture
	gate fakecloud.Gate
}

func (f *fixture) block(op fakecloud.Op, name string) gate {
	f.t.Helper()
	g, err := f.cloud.Block(f.Ctx, op, name, fakecloud.Before)
	f.must(err)
	return gate{f, g}
}

func (g gate) reached() {
	g.f.t.Helper()
	ctx, cancel := context.WithTimeout(g.f.Ctx, g.f.Timeout)
	defer cancel()
	g.f.must(g.gate.Wait(ctx))
}

func (g gate) release() {
	g.f.t.Helper()
	g.f.must(g.gate.Release(g.f.Ctx))
}

// object returns the only object of a name.
func (f *fixture) object(name string) fakecloud.Object {
	f.t.Helper()
	objects, err := f.cloud.Objects(f.Ctx, name)
	f.must(err)
	if len(objects) != 1 {
		f.t.Fatalf("the cloud has %d objects named %s, want 1", len(objects), name)
	}
	return objects[0]
}

// tamper changes an object's value behind the engine's back.
func (f *fixture) tamper(name, value string) {
	f.t.Helper()
	object := f.object(name)
	object.Value = value
	_, err := f.cloud.Put(f.Ctx, object)
	f.must(err)
}

// wantCounts checks the writes to the objects of a name, or to all for "".
func (f *fixture) wantCounts(name string, want counts) {
	f.t.Helper()
	got, err := f.cloud.Counts(f.Ctx, name)
	f.must(err)
	if got != want {
		f.t.Errorf("the writes to %q are %+v, want %+v", name, got, want)
	}
}

// letTimePass takes a workspace elsewhere to Ready, which gives the manager time to do what it should not.
func (f *fixture) letTimePass() {
	f.t.Helper()
	f.env.New(f.t).Apply("clock", sc.Module(`output "tick" { value = 1 }`)).WaitReady()
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (f *fixture) contains(what, text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("%s lacks %q: %s", what, part, text)
		}
	}
}

func (f *fixture) lacks(what, text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.t.Errorf("%s has %q: %s", what, part, text)
		}
	}
}

// wantReady checks the reason of the Ready condition, and that its message has all the parts.
func (f *fixture) wantReady(ws *workspace, reason string, parts ...string) {
	f.t.Helper()
	equal(f, "Ready's reason", sc.Ready(ws).Reason, reason)
	f.contains("Ready's message", sc.Ready(ws).Message, parts...)
}

// finding returns the workspace's finding of a class at an address.
func (f *fixture) finding(ws *workspace, class diagnose.Class, address string) api.Finding {
	f.t.Helper()
	i := slices.IndexFunc(ws.Status.Findings, func(found api.Finding) bool { return found.Class == string(class) && found.Address == address })
	if i < 0 {
		f.t.Fatalf("no finding is %s at %s: %+v", class, address, ws.Status.Findings)
	}
	return ws.Status.Findings[i]
}

// public returns all that someone who cannot read Secrets sees of a workspace's work.
func (f *fixture) public(w *sc.Workspace) string {
	f.t.Helper()
	var statuses []api.WorkspaceStatus
	for _, ws := range w.History() {
		statuses = append(statuses, ws.Status)
	}
	return f.json(statuses) + f.json(w.Runs()) + f.json(w.Events()) + f.json(w.Jobs())
}

func (f *fixture) json(value any) string {
	f.t.Helper()
	text, err := json.Marshal(value)
	f.must(err)
	return string(text)
}

// steps counts the steps of a name in runs.
func steps(name string, runs ...*api.WorkspaceRun) (n int) {
	for _, run := range runs {
		for _, step := range run.Status.Steps {
			if step.Name == name {
				n++
			}
		}
	}
	return n
}

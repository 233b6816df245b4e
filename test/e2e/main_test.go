//go:build cluster

// Package e2e_test tests real pods, through the chart, on the cluster of `make dev-up`. A test that disturbs the whole
// cluster does not call t.Parallel, and so has it alone.
package e2e_test

import (
	"context"
	"flag"
	"log"
	"slices"
	"strings"
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// chain makes three objects, one after another.
const chain = `
variable "value" { default = "one" }
resource "fake_object" "first" { name = "first" }
resource "fake_object" "second" {
  name       = "second"
  depends_on = [fake_object.first]
}
resource "fake_object" "third" {
  name       = "third"
  value      = var.value
  depends_on = [fake_object.second]
}
output "value" { value = fake_object.third.value }
`

// fixture is a restricted namespace, and a cloud that its pods reach.
type fixture struct {
	*sc.Scenario

	t     *testing.T
	cloud *fakecloud.Client
	// chain sets the module chain, on that cloud.
	chain sc.Edit
}

// start runs the test beside others.
func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return alone(t)
}

func alone(t *testing.T) *fixture {
	t.Helper()
	forPods, forTest := dev.Serve(t, fakecloud.NewServer())
	return &fixture{
		Scenario: dev.Connect(t).New(t), t: t, cloud: fakecloud.NewClient(forTest, "test"),
		chain: sc.Module(faketest.Header(fakecloud.NewClient(forPods, "test")) + chain),
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	sc.Must(f.t, err)
}

func (f *fixture) kubectl(args ...string) string {
	f.t.Helper()
	return dev.Do(f.Scenario, dev.Kubectl, append([]string{"--namespace", f.Namespace}, args...)...)
}

// midApply creates a workspace of chain, and returns once the create of its second object is held.
func (f *fixture) midApply(when fakecloud.When, edits ...sc.Edit) (*sc.Workspace, fakecloud.Gate) {
	f.t.Helper()
	gate, err := f.cloud.Block(f.Ctx, fakecloud.Create, "second", when)
	f.must(err)
	w := f.Apply("app", f.chain, sc.RequireApproval(api.ApprovalNever), sc.All(edits...))
	ctx, cancel := context.WithTimeout(f.Ctx, f.Timeout)
	defer cancel()
	f.must(gate.Wait(ctx))
	return w, gate
}

// wantEachMadeOnce checks that chain's objects were neither duplicated nor replaced.
func (f *fixture) wantEachMadeOnce() {
	f.t.Helper()
	counts, err := f.cloud.Counts(f.Ctx, "")
	f.must(err)
	equal(f, "the cloud's writes", counts, fakecloud.Counts{Creates: 3})
}

func (f *fixture) wantFinding(ws *api.TerraformWorkspace, class diagnose.Class, address string) api.Finding {
	f.t.Helper()
	i := slices.IndexFunc(ws.Status.Findings, func(found api.Finding) bool { return found.Class == string(class) && found.Address == address })
	if i < 0 {
		f.t.Fatalf("no finding is %s at %s: %+v", class, address, ws.Status.Findings)
	}
	return ws.Status.Findings[i]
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

// steps counts a run's steps of a name.
func steps(run *api.WorkspaceRun, name string) int {
	return len(slices.DeleteFunc(sc.Steps(run), func(step string) bool { return step != name }))
}

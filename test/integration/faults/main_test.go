// Package faults_test tests the promises under kills, outages and restores, and between tenants.
package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	interrupted   = string(diagnose.Interrupted)
	stateLost     = string(diagnose.StateLost)
	stateNotSaved = string(diagnose.StateNotSaved)
)

var (
	tofu  = sc.Engine(api.EngineOpenTofu)
	never = sc.RequireApproval(api.ApprovalNever)
	// unscheduled keeps a workspace's pod from starting.
	unscheduled = sc.PodTemplate(`{"spec": {"nodeSelector": {"pool": "none"}}}`)
	// trivial needs no provider.
	trivial = sc.Module(`output "answer" { value = 42 }`)
)

// chain makes three objects, one after the other.
const chain = `
variable "value" { default = "one" }
variable "zone" { default = "a" }
resource "fake_object" "first" {
  name   = "first"
  secret = "canary-in-the-state"
}
resource "fake_object" "second" {
  name       = "second"
  value      = var.value
  zone       = var.zone
  depends_on = [fake_object.first]
}
resource "fake_object" "third" {
  name       = "third"
  depends_on = [fake_object.second]
}
`

// fixture is a namespace and a cloud.
type fixture struct {
	*sc.Scenario

	t     *testing.T
	env   *testenv.Env
	cloud *fakecloud.Client
	// backend is nil for managed state.
	backend *servers.Backend
}

// start runs the test beside others.
func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return alone(t)
}

// alone leaves the test free to restart the manager or cut the gateway.
func alone(t *testing.T) *fixture {
	t.Helper()
	env, cloud := testenv.Shared(t), faketest.Start(t)
	return &fixture{Scenario: env.New(t), t: t, env: env, cloud: cloud}
}

// elsewhere returns another namespace, with the same cloud.
func (f *fixture) elsewhere() *fixture {
	other := *f
	other.Scenario = f.env.New(f.t)
	return &other
}

// withBackend gives the fixture's chain a backend of its own.
func (f *fixture) withBackend() *fixture {
	f.backend = servers.NewBackend(f.t)
	return f
}

// chain creates a workspace that needs no approval, so that only driftsafe's own care protects the objects.
func (f *fixture) chain(edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	if b := f.backend; b != nil {
		edits = append(edits, sc.Files(map[string]string{"backend.tf": "terraform {\n  backend \"http\" {}\n}\n"}),
			sc.Backend("address", b.URL), sc.Backend("lock_address", b.URL), sc.Backend("unlock_address", b.URL))
	}
	return f.Apply("app", sc.Module(faketest.Header(f.cloud)+chain), never, sc.All(edits...))
}

// hold does something that starts an apply, and returns once that is held at a call on the second object.
func (f *fixture) hold(op fakecloud.Op, when fakecloud.When, act func()) (release func()) {
	f.t.Helper()
	gate, err := f.cloud.Block(f.Ctx, op, "second", when)
	f.must(err)
	act()
	ctx, cancel := context.WithTimeout(f.Ctx, f.Timeout)
	defer cancel()
	f.must(gate.Wait(ctx))
	return func() { f.must(gate.Release(f.Ctx)) }
}

// midApply is a chain whose second create is under way.
type midApply struct {
	*sc.Workspace

	pod     *corev1.Pod
	runner  *testenv.Process
	release func()
}

func (f *fixture) midApply(when fakecloud.When, edits ...sc.Edit) (a midApply) {
	f.t.Helper()
	a.release = f.hold(fakecloud.Create, when, func() { a.Workspace = f.chain(edits...) })
	a.pod = a.WaitPod()
	a.runner = f.env.Node.Process(f.t, a.pod)
	f.signLock(a.pod)
	return a
}

// signLock names the pod as the holder of the backend's lock. On a real node the engine does, since that is its host.
func (f *fixture) signLock(pod *corev1.Pod) {
	if f.backend != nil {
		f.backend.Edit(func(d *servers.BackendData) {
			if d.Lock != nil {
				d.Lock.Who = "runner@" + pod.Name
			}
		})
	}
}

func (f *fixture) state(w *sc.Workspace) string {
	f.t.Helper()
	if f.backend != nil {
		return f.backend.Data().State
	}
	return w.State()
}

func (f *fixture) objects(name string) []fakecloud.Object {
	f.t.Helper()
	objects, err := f.cloud.Objects(f.Ctx, name)
	f.must(err)
	return objects
}

// wantMade checks that the cloud has seen so many creates, and no delete.
func (f *fixture) wantMade(creates int) {
	f.t.Helper()
	counts, err := f.cloud.Counts(f.Ctx, "")
	f.must(err)
	if counts.Creates != creates || counts.Deletes != 0 {
		f.t.Errorf("the cloud has seen %+v, want %d creates and no delete", counts, creates)
	}
}

// wantWhole waits until the chain is in sync, and checks that each object was made once and is tracked.
func (f *fixture) wantWhole(w *sc.Workspace) {
	f.t.Helper()
	w.WaitReady()
	f.wantMade(3)
	for _, object := range f.objects("") {
		f.contains("the state", f.state(w), object.ID)
	}
}

// importUntracked checks that each untracked object is reported, and imports it as a person would.
func (f *fixture) importUntracked(w *sc.Workspace) {
	f.t.Helper()
	ws := w.WaitStalled(interrupted)
	var blocks strings.Builder
	for _, object := range f.objects("") {
		if strings.Contains(f.state(w), object.ID) {
			continue
		}
		address := "fake_object." + object.Name
		if !slices.ContainsFunc(ws.Status.Findings, func(found api.Finding) bool { return found.Address == address && !found.Resolved }) {
			f.t.Errorf("%s is neither tracked nor reported: %+v", address, ws.Status.Findings)
		}
		fmt.Fprintf(&blocks, "import {\n  to = %s\n  id = %q\n}\n", address, object.ID)
	}
	w.Update(sc.Files(map[string]string{"imports.tf": blocks.String()}))
}

// forceRemove deletes an object at once, finalizers and all.
func (f *fixture) forceRemove(object client.Object) {
	f.t.Helper()
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
	f.must(f.Client.Delete(f.Ctx, object, client.GracePeriodSeconds(0)))
	f.must(client.IgnoreNotFound(f.Client.Patch(f.Ctx, object, noFinalizers)))
}

func (f *fixture) must(err error) {
	f.t.Helper()
	sc.Must(f.t, err)
}

func (f *fixture) json(values ...any) string {
	f.t.Helper()
	text, err := json.Marshal(values)
	f.must(err)
	return string(text)
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (f *fixture) contains(what, text, part string) {
	f.t.Helper()
	if !strings.Contains(text, part) {
		f.t.Errorf("%s lacks %q: %.1000s", what, part, text)
	}
}

func (f *fixture) lacks(what, text, part string) {
	f.t.Helper()
	if i := strings.Index(text, part); i >= 0 {
		f.t.Errorf("%s has %q: …%.400s", what, part, text[max(0, i-200):])
	}
}

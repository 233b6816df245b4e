package faults_test

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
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

// withBackend gives the fixture's chain a backend of its own.
func (f *fixture) withBackend() *fixture {
	f.backend = servers.NewBackend(f.t)
	return f
}

// chain creates a workspace that needs no approval, so that only driftsafe's own care protects the objects.
func (f *fixture) chain(edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	if f.backend != nil {
		edits = append(edits, sc.HTTPBackend(f.backend.URL))
	}
	return f.Apply("app", sc.Module(faketest.Header(f.cloud.Client)+chain), sc.NoApproval, sc.All(edits...))
}

// hold does something that starts an apply, and returns once that is held at a call on the second object.
func (f *fixture) hold(op fakecloud.Op, when fakecloud.When, act func()) (release func()) {
	f.t.Helper()
	gate := f.cloud.Hold(op, "second", when)
	act()
	gate.WaitReached()
	return gate.Release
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

// wantMade checks that the cloud has seen so many creates, and no delete.
func (f *fixture) wantMade(creates int) {
	f.t.Helper()
	counts := f.cloud.Writes("")
	if counts.Creates != creates || counts.Deletes != 0 {
		f.t.Errorf("the cloud has seen %+v, want %d creates and no delete", counts, creates)
	}
}

// wantWhole waits until the chain is in sync, and checks that each object was made once and is tracked.
func (f *fixture) wantWhole(w *sc.Workspace) {
	f.t.Helper()
	w.WaitReady()
	f.wantMade(3)
	for _, object := range f.cloud.Named("") {
		f.Contains("the state", f.state(w), object.ID)
	}
}

// importUntracked checks that each untracked object is reported, and imports it as a person would.
func (f *fixture) importUntracked(w *sc.Workspace) {
	f.t.Helper()
	ws := w.WaitStalled(interrupted)
	var blocks strings.Builder
	for _, object := range f.cloud.Named("") {
		if strings.Contains(f.state(w), object.ID) {
			continue
		}
		address := "fake_object." + object.Name
		if !slices.ContainsFunc(ws.Status.Findings, func(found api.Finding) bool { return found.Address == address && !found.Resolved }) {
			f.t.Errorf("%s is neither tracked nor reported: %+v", address, ws.Status.Findings)
		}
		blocks.WriteString(faketest.Import(object.Name, object.ID))
	}
	w.Update(sc.Files(map[string]string{"imports.tf": blocks.String()}))
}

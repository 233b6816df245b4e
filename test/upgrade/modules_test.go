//go:build cluster

package upgrade_test

import (
	"strings"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// single makes one object. A new value updates it, and a new zone replaces it.
const single = `
variable "name" { default = "app" }
variable "value" { default = "one" }
variable "zone" { default = "east" }
variable "team" { default = "none" }
variable "password" {
  default   = "none"
  sensitive = true
}
resource "fake_object" "app" {
  name   = var.name
  value  = var.value
  zone   = var.zone
  secret = var.password
}
output "value" { value = fake_object.app.value }
output "team" { value = { name = var.team } }
output "password" {
  value     = var.password
  sensitive = true
}
`

// chain makes three objects, one after another.
const chain = `
resource "fake_object" "first" { name = "first" }
resource "fake_object" "second" {
  name       = "second"
  depends_on = [fake_object.first]
}
resource "fake_object" "third" {
  name       = "third"
  depends_on = [fake_object.second]
}
`

// The Secrets of withSecrets.
const (
	envSecret  = "environment"
	varsSecret = "variables"
)

// withSecrets returns an edit that takes a credential and a variable from runner.envFrom, and a variable from varsFrom.
func (f *fixture) withSecrets() sc.Edit {
	f.t.Helper()
	f.Secret(envSecret, map[string]string{"CLOUD_TOKEN": "token-of-the-cloud", "TF_VAR_team": "platform"})
	f.Secret(varsSecret, map[string]string{"password": "password-of-the-app"})
	return sc.All(sc.EnvFromSecret(envSecret), sc.VarsFromSecret(varsSecret))
}

// createSettled makes the main workspace from single and the Secrets, and returns once it is in sync.
func (f *fixture) createSettled(edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	w := f.create(single, f.withSecrets(), sc.All(edits...))
	w.WaitReady()
	return w
}

// changeByHand makes the object of single drift.
func (f *fixture) changeByHand() {
	f.t.Helper()
	object := f.cloud.Named("app")[0]
	object.Value = "changed by hand"
	_, err := f.cloud.Put(f.Ctx, object)
	f.Must(err)
}

// waitFirstObjectReported waits until the manager knows that the apply has made an object.
func waitFirstObjectReported(w *sc.Workspace) {
	w.WaitRun("has made an object", func(run *api.WorkspaceRun) bool { return run.Status.Progress != nil && run.Status.Progress.Done > 0 })
}

// wantChainTracked checks that each object of chain was made once, and is in the state.
func (f *fixture) wantChainTracked(w *sc.Workspace) {
	f.t.Helper()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 3})
	sc.Equal(f, "the tracked objects", strings.Join(strings.Fields(f.plugin("state", "list", w.Name)), " "),
		"fake_object.first fake_object.second fake_object.third")
	state := f.plugin("state", "pull", w.Name)
	for _, object := range f.cloud.Named("") {
		f.Contains("the state", state, f.JSON(object.ID))
	}
}

package core_test

import (
	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

var always = sc.RequireApproval(api.ApprovalAlways)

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

// hcl returns a module for the fixture's cloud.
func (f *fixture) hcl(resources string) string { return faketest.Header(f.cloud.Client) + resources }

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

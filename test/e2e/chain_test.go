//go:build cluster

package e2e_test

import (
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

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

// midApply creates a workspace of chain, and returns once the create of its second object is held.
func (f *fixture) midApply(when fakecloud.When, edits ...sc.Edit) (*sc.Workspace, sc.Gate) {
	f.t.Helper()
	gate := f.cloud.Hold(fakecloud.Create, "second", when)
	w := f.Apply("app", f.chain, sc.NoApproval, sc.All(edits...))
	gate.WaitReached()
	return w, gate
}

// wantEachMadeOnce checks that chain's objects were neither duplicated nor replaced.
func (f *fixture) wantEachMadeOnce() {
	f.t.Helper()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 3})
}

package modules_test

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// counter has one resource, which a new n updates.
const counter = `
variable "n" { default = 0 }
resource "terraform_data" "counter" { input = var.n }
output "id" { value = terraform_data.counter.id }
`

// says is a module whose output "said" is text.
func says(text string) string { return `output "said" { value = ` + strconv.Quote(text) + " }\n" }

// waitSaid waits until the workspace is in sync with a module that says text.
func (f *fixture) waitSaid(w *sc.Workspace, text string) *api.TerraformWorkspace {
	f.t.Helper()
	f.Until(w.Name+" says "+text, &corev1.SecretList{}, func() bool { return w.Outputs()["said"] == text })
	return w.WaitReady()
}

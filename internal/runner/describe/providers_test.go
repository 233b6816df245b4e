package describe_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/describe"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

// writeRemoteState writes a state whose outputs are texts. outputs has their names and values in turn.
func (m *module) writeRemoteState(outputs ...string) {
	var members []string
	for pair := range slices.Chunk(outputs, 2) {
		members = append(members, fmt.Sprintf(`%q: {"type": "string", "value": %q}`, pair[0], pair[1]))
	}
	m.write("remote.json", `{"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "a", "outputs": {`+strings.Join(members, ",")+`}}`)
}

// withEndpoint returns the start of a module whose provider's endpoint is an expression.
func withEndpoint(expression string) string {
	terraformBlock, _, _ := strings.Cut(faketest.Header(&fakecloud.Client{}), `provider "fake"`)
	return terraformBlock + `provider "fake" { endpoint = ` + expression + " }\n"
}

const remoteState = `
data "terraform_remote_state" "platform" {
  backend = "local"
  config  = { path = "remote.json" }
}
`

func TestProviderInputsFollowTheTargetAndNotTheCredentials(t *testing.T) {
	forEachEngine(t, func(t *testing.T, m *module) {
		staging, production := faketest.Start(t).Endpoint, faketest.Start(t).Endpoint
		m.write("platform/main.tf", remoteState+`output "all" { value = data.terraform_remote_state.platform.outputs }`)
		m.write("main.tf", withEndpoint(`[local.platform.host, local.platform.token, data.local_sensitive_file.key[0].content][0]`)+`
module "platform" { source = "./platform" }
locals { platform = module.platform.all }
data "local_sensitive_file" "key" {
  count    = 1
  filename = "key"
}
`+objects("app"))
		m.write("key", "canary-1")
		m.writeRemoteState("host", staging, "token", "canary-2", "unrelated", "canary-3")
		m.run("init")
		shown := m.plan().Plan
		wantLines(t, paths(shown.ProviderInputs, ""), "data.local_sensitive_file.key",
			"module.platform.data.terraform_remote_state.platform", "module.platform.data.terraform_remote_state.platform.outputs.host")
		if strings.Contains(fmt.Sprint(shown), staging) {
			t.Errorf("the plan contains the endpoint: %+v", shown)
		}

		m.apply()
		m.write("key", "canary-4")
		m.writeRemoteState("host", staging, "token", "canary-5", "unrelated", "canary-6")
		rotated := m.plan()
		if p := rotated.Plan; !p.Empty() || !slices.Equal(p.ProviderInputs, shown.ProviderInputs) {
			t.Errorf("after a rotation, got %+v, want an empty plan with %+v", p, shown.ProviderInputs)
		}

		m.writeRemoteState("host", production, "token", "canary-5")
		moved := m.plan("-destroy")
		wantLines(t, unstablePaths(describe.Probe(rotated, moved).ProviderInputs), "module.platform.data.terraform_remote_state.platform.outputs.host")
	})
}

func unstablePaths(fields []plan.Field) (found []string) {
	for _, f := range fields {
		if f.Unstable {
			found = append(found, f.Path)
		}
	}
	return found
}

func TestAProviderInputThatIsReadDuringTheApplyIsUnknown(t *testing.T) {
	forEachEngine(t, func(t *testing.T, m *module) {
		m.env = append(m.env, "FAKECLOUD_ENDPOINT="+faketest.Start(t).Endpoint)
		m.write("main.tf", withEndpoint(`data.local_file.host["a"].content`)+remoteState+`
resource "terraform_data" "first" {}
data "local_file" "host" {
  for_each   = toset(["a"])
  filename   = data.terraform_remote_state.platform.outputs.file
  depends_on = [terraform_data.first]
}
`+objects("app"))
		m.write("host", faketest.Start(t).Endpoint)
		m.writeRemoteState("file", "host")
		m.run("init")
		const remote = "data.terraform_remote_state.platform"
		wantLines(t, paths(m.plan().Plan.ProviderInputs, ""), "data.local_file.host", `data.local_file.host["a"] unknown`, remote, remote+".outputs.file")
		m.apply()
		wantLines(t, paths(m.plan().Plan.ProviderInputs, ""), "data.local_file.host", `data.local_file.host["a"].content`, remote, remote+".outputs.file")
	})
}

// Package modules_test tests the modules that teams really have: their sources, engines, backends and caches.
package modules_test

import (
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type files = map[string]string

var (
	engines = []string{api.EngineTerraform, api.EngineOpenTofu}
	never   = sc.RequireApproval(api.ApprovalNever)
)

// says is a module whose output "said" is text.
func says(text string) string { return `output "said" { value = ` + strconv.Quote(text) + " }\n" }

// counter has one resource, which a new n updates.
const counter = `
variable "n" { default = 0 }
resource "terraform_data" "counter" { input = var.n }
output "id" { value = terraform_data.counter.id }
`

// fixture is a namespace.
type fixture struct {
	*sc.Scenario

	t   *testing.T
	env *testenv.Env
}

// start runs the test beside others.
func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return alone(t)
}

// alone leaves the test free to restart the manager.
func alone(t *testing.T) *fixture {
	t.Helper()
	env := testenv.Shared(t)
	return &fixture{Scenario: env.New(t), t: t, env: env}
}

func eachEngine(t *testing.T, test func(f *fixture, engine sc.Edit)) {
	t.Helper()
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) { test(start(t), sc.Engine(engine)) })
	}
}

func envFrom(secret string) sc.Edit {
	return sc.Spec(func(s *api.WorkspaceSpec) {
		s.Runner.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}}}
	})
}

// waitSaid waits until the workspace is in sync with a module that says text.
func (f *fixture) waitSaid(w *sc.Workspace, text string) *api.TerraformWorkspace {
	f.t.Helper()
	f.Until(w.Name+" says "+text, &corev1.SecretList{}, func() bool { return w.Outputs()["said"] == text })
	return w.WaitReady()
}

// wantStalled waits for a pause whose message has all the parts.
func (f *fixture) wantStalled(w *sc.Workspace, reason string, parts ...string) {
	f.t.Helper()
	ws := w.Wait("it is stalled", func(ws *api.TerraformWorkspace) bool { return sc.Is(ws, api.ConditionStalled) })
	equal(f, w.Name+"'s reason", sc.Ready(ws).Reason, reason)
	f.contains(w.Name+"'s message", sc.Ready(ws).Message, parts...)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	sc.Must(f.t, err)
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
			f.t.Errorf("%s lacks %q: %.1000s", what, part, text)
		}
	}
}

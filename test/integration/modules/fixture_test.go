package modules_test

import (
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

type files = map[string]string

// fixture is a namespace.
type fixture struct {
	*sc.Scenario
	sc.Checks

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
	return &fixture{Scenario: env.New(t), Checks: sc.NewChecks(t), t: t, env: env}
}

// wantStalled waits for a pause whose message has all the parts.
func (f *fixture) wantStalled(w *sc.Workspace, reason string, parts ...string) {
	f.t.Helper()
	ws := w.Wait("it is stalled", func(ws *api.TerraformWorkspace) bool { return sc.Is(ws, api.ConditionStalled) })
	sc.Equal(f, w.Name+"'s reason", sc.Ready(ws).Reason, reason)
	f.Contains(w.Name+"'s message", sc.Ready(ws).Message, parts...)
}

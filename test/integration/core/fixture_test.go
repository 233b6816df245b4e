package core_test

import (
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

type (
	workspace = api.TerraformWorkspace
	files     = map[string]string
	counts    = fakecloud.Counts
)

// fixture is a namespace and a cloud.
type fixture struct {
	*sc.Scenario
	sc.Checks

	t     *testing.T
	env   *testenv.Env
	cloud sc.Cloud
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
	cloud := faketest.Start(t)
	s := env.New(t)
	return &fixture{Scenario: s, Checks: sc.NewChecks(t), t: t, env: env, cloud: s.Cloud(cloud)}
}

// eachEngine runs the test beside others, once for each engine.
func eachEngine(t *testing.T, test func(f *fixture, engine sc.Edit)) {
	t.Helper()
	t.Parallel()
	sc.EachEngine(t, start, test)
}

// Apply also checks, when the test ends, every status that the workspace has had.
func (f *fixture) Apply(name string, edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	w := f.Scenario.Apply(name, edits...)
	f.t.Cleanup(func() {
		for _, ws := range w.History() {
			checkConditions(f.t, ws)
		}
	})
	return w
}

// letTimePass takes a workspace elsewhere to Ready, which gives the manager time to do what it should not.
func (f *fixture) letTimePass() {
	f.t.Helper()
	f.env.New(f.t).Apply("clock", sc.Module(`output "tick" { value = 1 }`)).WaitReady()
}

// wantReady checks the reason of the Ready condition, and that its message has all the parts.
func (f *fixture) wantReady(ws *workspace, reason string, parts ...string) {
	f.t.Helper()
	sc.Equal(f, "Ready's reason", sc.Ready(ws).Reason, reason)
	f.Contains("Ready's message", sc.Ready(ws).Message, parts...)
}

// public returns all that someone who cannot read Secrets sees of a workspace's work.
func (f *fixture) public(w *sc.Workspace) string {
	f.t.Helper()
	var statuses []api.WorkspaceStatus
	for _, ws := range w.History() {
		statuses = append(statuses, ws.Status)
	}
	return f.JSON(statuses) + f.JSON(w.Runs()) + f.JSON(w.Events()) + f.JSON(w.Jobs())
}

package faults_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const (
	interrupted   = string(diagnose.Interrupted)
	stateLost     = string(diagnose.StateLost)
	stateNotSaved = string(diagnose.StateNotSaved)
)

// trivial needs no provider.
var trivial = sc.Module(`output "answer" { value = 42 }`)

// fixture is a namespace and a cloud.
type fixture struct {
	*sc.Scenario
	sc.Checks

	t     *testing.T
	env   *testenv.Env
	cloud sc.Cloud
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
	s := env.New(t)
	return &fixture{Scenario: s, Checks: sc.NewChecks(t), t: t, env: env, cloud: s.Cloud(cloud)}
}

// elsewhere returns another namespace, with the same cloud.
func (f *fixture) elsewhere() *fixture {
	other := *f
	other.Scenario = f.env.New(f.t)
	return &other
}

// forceRemove deletes an object at once, finalizers and all.
func (f *fixture) forceRemove(object client.Object) {
	f.t.Helper()
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
	f.Must(f.Client.Delete(f.Ctx, object, client.GracePeriodSeconds(0)))
	f.Must(client.IgnoreNotFound(f.Client.Patch(f.Ctx, object, noFinalizers)))
}

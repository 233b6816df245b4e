//go:build cluster

package e2e_test

import (
	"testing"

	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// fixture is a restricted namespace, and a cloud that its pods reach.
type fixture struct {
	*sc.Scenario
	sc.Checks

	t     *testing.T
	cloud sc.Cloud
	// chain sets the module chain, on that cloud.
	chain sc.Edit
}

// start runs the test beside others.
func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return alone(t)
}

func alone(t *testing.T) *fixture {
	t.Helper()
	forPods, forTest := dev.Serve(t, fakecloud.NewServer())
	s := dev.Connect(t).New(t)
	return &fixture{
		Scenario: s, Checks: sc.NewChecks(t), t: t, cloud: s.Cloud(fakecloud.NewClient(forTest, "test")),
		chain: sc.Module(faketest.Header(fakecloud.NewClient(forPods, "test")) + chain),
	}
}

func (f *fixture) kubectl(args ...string) string {
	f.t.Helper()
	return dev.Do(f.Scenario, dev.Kubectl, append([]string{"--namespace", f.Namespace}, args...)...)
}

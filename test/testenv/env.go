// Package testenv runs driftsafe without root: a real API server, etcd and controller manager, the real manager in
// the test's process, and a stand-in node that runs the real runner as a process.
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
//
//	func TestApply(t *testing.T) {
//		s := testenv.Parallel(t)
//		s.Apply("app", scenario.Module(`resource "terraform_data" "a" {}`)).WaitReady()
//	}
//
// A test that stops the manager or cuts the gateway does not call Parallel, and so has Shared to itself. One that
// needs other options throughout calls Start.
//
// Unlike a pod, a runner here shares the host's files, network and name, has no resource limits, and has a work
// folder whose path differs from pod to pod.
package testenv

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/driftsafe/driftsafe/internal/manager"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// SystemNamespace is the manager's own.
const SystemNamespace = scenario.ManagerNamespace

// parallelTests is the default of -parallel. Tests mostly wait, so it is more than a small machine's cores.
const parallelTests = "4"

// Option changes the manager's options.
type Option = func(*manager.Options)

// Env is a cluster with driftsafe in it.
type Env struct {
	*scenario.Cluster

	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// Manager is the first replica.
	Manager *Manager
	Gateway *Gateway
	Node    *Node

	dir     string
	options manager.Options
	audit   audit
	stops   []func() error
}

// Start returns an environment of the test's own. It costs several seconds, so prefer Shared.
func Start(tb testing.TB, opts ...Option) *Env {
	tb.Helper()
	e := &Env{}
	tb.Cleanup(func() {
		for _, err := range e.stop() {
			tb.Error(err)
		}
	})
	e.start(tb, opts)
	return e
}

var shared struct {
	sync.Mutex

	opts    []Option
	main    bool
	env     *Env
	started bool
}

// Main runs a package's tests, and then stops their Shared environment. It fails them if RBAC refused the manager
// anything.
func Main(m *testing.M, opts ...Option) {
	shared.opts, shared.main = opts, true
	// The command line is parsed later, and so wins.
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	code := m.Run()
	if shared.env != nil {
		for _, err := range shared.env.stop() {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// Shared returns the package's environment, and starts it at the first call.
func Shared(tb testing.TB) *Env {
	tb.Helper()
	shared.Lock()
	defer shared.Unlock()
	if !shared.main {
		tb.Fatal("call testenv.Main from TestMain")
	}
	if shared.env == nil {
		shared.env = &Env{}
		shared.env.start(tb, shared.opts)
		shared.started = true
	}
	if !shared.started {
		tb.Fatal("the environment did not start: see the first failure")
	}
	return shared.env
}

// Parallel runs the test beside others, in a namespace of its own in the Shared environment.
func Parallel(t *testing.T) *scenario.Scenario {
	t.Helper()
	t.Parallel()
	return Shared(t).New(t)
}

// KubeAccess gives a workspace's kubernetes and helm providers this cluster, as its administrator.
func (e *Env) KubeAccess() scenario.Edit { return scenario.Env("KUBE_CONFIG_PATH", e.Kubeconfig) }

func (e *Env) start(tb testing.TB, opts []Option) {
	tb.Helper()
	captureLogs()
	// The name is short, since providers put their sockets under it.
	dir, err := os.MkdirTemp("", "ds")
	scenario.Must(tb, err)
	e.dir = dir
	e.onStop(func() error { return os.RemoveAll(dir) })
	e.startControlPlane(tb)
	e.Node = e.startNode(tb)
	e.Gateway = e.startGateway(tb)
	e.options = e.managerOptions(opts)
	e.Manager = &Manager{env: e}
	e.onStop(e.Manager.stop)
	e.Manager.Start(tb)
}

func (e *Env) onStop(stop func() error) { e.stops = append(e.stops, stop) }

func (e *Env) stop() []error {
	errs := e.audit.refusals()
	for i := len(e.stops) - 1; i >= 0; i-- {
		if err := e.stops[i](); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

package testenv

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// ManagerUser is the identity of every replica.
const ManagerUser = "system:serviceaccount:" + SystemNamespace + ":driftsafe"

// The versions of the engines that runners have.
const (
	TerraformVersion = "1.15.5"
	OpenTofuVersion  = "1.11.5"
)

func (e *Env) managerOptions(opts []Option) manager.Options {
	// An engine that runners lack is looked for here, and so never on the internet.
	mirror := httptest.NewServer(http.NotFoundHandler())
	e.onStop(func() error { mirror.Close(); return nil })

	o := manager.DefaultOptions()
	o.Namespace, o.GatewayURL, o.RunnerImage = SystemNamespace, e.Gateway.URL, RunnerImage
	o.MetricsAddress, o.HealthAddress, o.LeaderElect = "", "", false
	o.DefaultEngine, o.TerraformVersion, o.OpenTofuVersion = v1alpha1.EngineTerraform, TerraformVersion, OpenTofuVersion
	o.TerraformMirror, o.OpenTofuMirror = mirror.URL, mirror.URL
	o.PollInterval, o.RetryBase, o.Silence = 500*time.Millisecond, 100*time.Millisecond, 5*time.Second
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// Manager is one replica of the manager.
type Manager struct {
	// Options are those of the last start.
	Options manager.Options

	env    *Env
	cancel context.CancelFunc
	done   chan error
}

// AddManager starts another replica, until the test ends. Without LeaderElect, both reconcile at once.
func (e *Env) AddManager(tb testing.TB, opts ...Option) *Manager {
	tb.Helper()
	m := &Manager{env: e}
	tb.Cleanup(func() { m.Stop(tb) })
	m.Start(tb, opts...)
	return m
}

// Start runs the replica with the environment's options, changed by opts, and returns once its gateway answers.
func (m *Manager) Start(tb testing.TB, opts ...Option) {
	tb.Helper()
	options := m.env.options
	options.GatewayAddress = FreeAddress(tb)
	for _, opt := range opts {
		opt(&options)
	}
	config := rest.CopyConfig(m.env.Config)
	config.Impersonate.UserName = ManagerUser
	config.Wrap(m.env.audit.wrap)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	m.Options, m.cancel, m.done = options, cancel, done
	go func() {
		done <- manager.Run(ctx, config, options)
		close(done)
	}()
	scenario.Must(tb, wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, m.env.Timeout, true, func(context.Context) (bool, error) {
		select {
		case err := <-done:
			return false, errors.Join(errors.New("the manager ended at its start"), err)
		default:
			// Nothing is sent, so it does not matter whose certificate this is.
			dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}, NetDialer: &net.Dialer{Timeout: 5 * time.Second}}
			conn, err := dialer.Dial("tcp", options.GatewayAddress)
			return err == nil && conn.Close() == nil, nil
		}
	}))
	m.env.Gateway.add(options.GatewayAddress)
}

// Stop ends the replica and waits for it. A test that stops the first one must start it again.
func (m *Manager) Stop(tb testing.TB) {
	tb.Helper()
	scenario.Must(tb, m.stop())
}

func (m *Manager) stop() error {
	if m.cancel == nil {
		return nil
	}
	m.env.Gateway.remove(m.Options.GatewayAddress)
	m.cancel()
	m.cancel = nil
	return <-m.done
}

// Restart is Stop and then Start. With options, it restarts again without them when the test ends.
func (m *Manager) Restart(tb testing.TB, opts ...Option) {
	tb.Helper()
	m.Stop(tb)
	if len(opts) > 0 {
		tb.Cleanup(func() { m.Restart(tb) })
	}
	m.Start(tb, opts...)
}

// FreeAddress returns a loopback address that nothing listens on, for an option such as MetricsAddress.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	scenario.Must(tb, err)
	scenario.Must(tb, listener.Close())
	return listener.Addr().String()
}

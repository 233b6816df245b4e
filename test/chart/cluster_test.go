// Package chart_test installs the chart and the kustomize base in a real API server.
package chart_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

const (
	system  = "driftsafe-system"
	manager = "system:serviceaccount:driftsafe-system:driftsafe"
	chart   = "charts/driftsafe"
)

// cluster is an API server with the namespaces driftsafe-system, which is restricted, team and other.
type cluster struct {
	config     *rest.Config
	kubeconfig string
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	env := &envtest.Environment{
		BinaryAssetsDirectory:    filepath.Dir(testtool.Path(t, "kube-apiserver")),
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  2 * time.Minute,
	}
	config, err := env.Start()
	must(t, err)
	t.Cleanup(func() { must(t, env.Stop()) })
	c := &cluster{config: config, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	must(t, os.WriteFile(c.kubeconfig, env.KubeConfig, 0o600))
	c.run(t, "kubectl", "apply", "--server-side", "-f", "config/default/namespace.yaml", "-f", "test/chart/testdata/tenants.yaml")
	return c
}

// as returns a client that acts as user, or as the administrator for "".
func (c *cluster) as(t *testing.T, user string) client.Client {
	t.Helper()
	config := rest.CopyConfig(c.config)
	config.Impersonate.UserName = user
	kube, err := client.New(config, client.Options{})
	must(t, err)
	return kube
}

// install installs or upgrades the release, and waits until its CRDs are served.
func (c *cluster) install(t *testing.T, args ...string) {
	t.Helper()
	c.run(t, "helm", append([]string{"upgrade", "--install", "driftsafe", chart, "--namespace", system}, args...)...)
	c.run(t, "kubectl", "wait", "--for", "condition=Established", "crd", "--all")
}

func (c *cluster) run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	return run(t, tool, append(args, "--kubeconfig", c.kubeconfig)...)
}

func command(t *testing.T, tool string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testtool.Path(t, tool), args...)
	cmd.Dir = testtool.Root()
	cmd.Env = append(os.Environ(), "KUBECACHEDIR="+t.TempDir())
	return cmd
}

// run returns a tool's standard output.
func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t, tool, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", tool, args, err, &stderr)
	}
	return string(out)
}

// eventually waits for the API server's own caches, which hold roles and admission policies.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

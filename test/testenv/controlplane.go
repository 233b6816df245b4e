package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// controllers are those of Kubernetes whose behaviour driftsafe depends on.
const controllers = "job,ttl-after-finished,garbagecollector,namespace,serviceaccount,resourcequota"

// lazyCollector trades memory for CPU in the Go programs that tests run.
const lazyCollector = "GOGC=400"

func (e *Env) startControlPlane(tb testing.TB) {
	tb.Helper()
	plane := &envtest.Environment{
		UseExistingCluster:       new(false),
		CRDDirectoryPaths:        []string{filepath.Join(testtool.Root(), "config", "crd", "bases")},
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: 2 * time.Minute},
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	plane.ControlPlane.Etcd = &envtest.Etcd{Path: e.mortal(tb, "etcd")}
	plane.ControlPlane.KubectlPath = testtool.Path(tb, "kubectl")
	server := plane.ControlPlane.GetAPIServer()
	server.Path = e.mortal(tb, "kube-apiserver")
	// envtest turns off the admission of service accounts, for lack of their controller.
	server.Configure().Disable("disable-admission-plugins").Set("shutdown-watch-termination-grace-period", "1s")
	config, err := plane.Start()
	scenario.Must(tb, err)
	e.onStop(plane.Stop)

	e.Cluster, err = scenario.Connect(config)
	scenario.Must(tb, err)
	e.Disposable, e.Explain = true, e.explain
	e.Kubeconfig = filepath.Join(e.dir, "kubeconfig")
	scenario.Must(tb, os.WriteFile(e.Kubeconfig, plane.KubeConfig, 0o600))

	e.startControllers(tb)
	// This gives the manager its account, roles and admission policy. Nothing here acts on its Deployment.
	e.Kubectl(tb, "apply", "--server-side", "--validate=false", "-f", "config/default/namespace.yaml", "-f", "config/default/manager.yaml")
}

// mortal returns a script that runs a tool until the test's process ends, even by a panic or a timeout.
func (e *Env) mortal(tb testing.TB, tool string) string {
	tb.Helper()
	path := filepath.Join(e.dir, tool)
	script := fmt.Sprintf("#!/bin/sh\nexport %s\nexec %q --pdeathsig KILL %q \"$@\"\n", lazyCollector, testtool.Path(tb, "setpriv"), testtool.Path(tb, tool))
	scenario.Must(tb, os.WriteFile(path, []byte(script), 0o700))
	return path
}

func (e *Env) startControllers(tb testing.TB) {
	tb.Helper()
	cmd := exec.Command(testtool.Path(tb, "kube-controller-manager"), "--kubeconfig", e.Kubeconfig, "--controllers", controllers,
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	scenario.Must(tb, cmd.Start())
	e.onStop(func() error {
		if err := cmd.Process.Kill(); err != nil {
			return err
		}
		_, err := cmd.Process.Wait()
		return err
	})
}

// Kubectl runs kubectl in the repository's root, as the cluster's administrator, and returns its output.
func (e *Env) Kubectl(tb testing.TB, args ...string) string {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), e.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, testtool.Path(tb, "kubectl"), args...)
	cmd.Dir = testtool.Root()
	cmd.Env = []string{"KUBECONFIG=" + e.Kubeconfig, "HOME=" + e.dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return string(out)
}

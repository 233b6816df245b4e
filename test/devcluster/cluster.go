//go:build cluster

// Package devcluster gives the end-to-end tests, the chaos run and the benchmark what they need of the local cluster
// besides its API: commands, signals to containers, and servers that pods can reach.
package devcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// Namespace is the manager's.
const Namespace = "driftsafe-system"

// Path returns the absolute path of a file of the repository.
func Path(name string) string { return filepath.Join(testtool.Root(), name) }

// Connect returns this checkout's cluster, whatever $KUBECONFIG says: these tests kill parts of it.
func Connect(tb scenario.TB) *scenario.Cluster {
	tb.Helper()
	log.SetLogger(logr.Discard()) // Clients would report each outage that a test causes.
	config, err := clientcmd.BuildConfigFromFlags("", Path(".dev/kubeconfig"))
	if err != nil {
		tb.Fatalf("%v: run `make dev-up`", err)
	}
	cluster, err := scenario.Connect(config)
	scenario.Must(tb, err)
	return cluster
}

func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Path(program), args...)
	cmd.Dir = testtool.Root()
	cmd.Env = append(os.Environ(), "KUBECONFIG="+Path(".dev/kubeconfig"))
	return cmd
}

// Run runs a program of the repository, given by its path there, and returns its standard output.
func Run(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := command(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), err
}

// The programs that tests run.
const (
	Kubectl = ".tools/bin/kubectl"
	Helm    = ".tools/bin/helm"
	Plugin  = "bin/kubectl-driftsafe"
	Script  = "hack/cluster.sh"
)

// Do is Run for a command that must succeed.
func Do(s *scenario.Scenario, program string, args ...string) string {
	s.T.Helper()
	out, err := Run(s.Ctx, program, args...)
	scenario.Must(s.T, err)
	return out
}

// Exec runs a shell script in a pod.
func Exec(ctx context.Context, pod *corev1.Pod, script string) (string, error) {
	return Run(ctx, Kubectl, "exec", "--namespace", pod.Namespace, pod.Name, "--", "sh", "-c", script)
}

// Signal sends a signal, such as KILL, from the node to the first process of a pod's container.
func Signal(ctx context.Context, pod *corev1.Pod, signal string) error {
	statuses := pod.Status.ContainerStatuses
	if len(statuses) == 0 || statuses[0].State.Running == nil {
		return fmt.Errorf("pod %s shows no running container", pod.Name)
	}
	_, err := Run(ctx, Script, "ctr", "tasks", "kill", "--signal", "SIG"+signal, strings.TrimPrefix(statuses[0].ContainerID, "containerd://"))
	return err
}

// Manager returns a running pod of the manager.
func Manager(ctx context.Context, c client.Client) (*corev1.Pod, error) {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(Namespace), client.MatchingLabels{"app.kubernetes.io/name": "driftsafe"}); err != nil {
		return nil, err
	}
	for i, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready {
			return &pods.Items[i], nil
		}
	}
	return nil, errors.New("no manager is ready")
}

// Case returns the files of a folder of test/cases.
func Case(tb scenario.TB, name string) map[string]string {
	tb.Helper()
	files, dir := map[string]string{}, os.DirFS(Path("test/cases/"+name))
	scenario.Must(tb, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(dir, path)
		files[path] = string(text)
		return err
	}))
	return files
}

// Deployer is the ServiceAccount of examples/deployer.yaml.
const Deployer = "deployer"

// AllowHelm returns an edit that lets a workspace install releases in its own namespace.
func AllowHelm(s *scenario.Scenario) scenario.Edit {
	s.T.Helper()
	Do(s, Kubectl, "apply", "--namespace", s.Namespace, "--filename", "examples/deployer.yaml")
	return scenario.All(scenario.Env("HELM_NAMESPACE", s.Namespace), Account(Deployer))
}

// Account sets the runner's ServiceAccount.
func Account(name string) scenario.Edit {
	return scenario.Spec(func(spec *v1alpha1.WorkspaceSpec) { spec.Runner.ServiceAccountName = name })
}

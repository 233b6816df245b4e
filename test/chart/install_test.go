package chart_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

const (
	everything = "--values=test/chart/testdata/everything.yaml"
	crd        = "crd/terraformworkspaces.driftsafe.dev"
)

// admittedManager returns the manager's container, after Pod Security has admitted its pod.
func admittedManager(t *testing.T, c *cluster) corev1.Container {
	t.Helper()
	kube := c.as(t, "")
	var deployment appsv1.Deployment
	must(t, kube.Get(t.Context(), client.ObjectKey{Namespace: system, Name: "driftsafe"}, &deployment))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: "manager"}, Spec: deployment.Spec.Template.Spec}
	must(t, kube.Create(t.Context(), pod, client.DryRunAll))
	return pod.Spec.Containers[0]
}

func TestReleaseLifecycle(t *testing.T) {
	t.Parallel()
	c := startCluster(t)

	older := filepath.Join(t.TempDir(), "driftsafe")
	must(t, os.CopyFS(older, os.DirFS(filepath.Join(testtool.Root(), chart))))
	file := filepath.Join(older, "generated", "driftsafe.dev_terraformworkspaces.yaml")
	text, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, []byte(strings.Replace(string(text), "- tfws\n", "- older\n", 1)), 0o600))
	c.run(t, "helm", "install", "driftsafe", older, "--namespace", system)
	admittedManager(t, c)

	c.install(t, everything)
	if names := c.run(t, "kubectl", "get", crd, "-o", "jsonpath={.spec.names.shortNames}"); !strings.Contains(names, "tfws") {
		t.Errorf("an upgrade left the CRD's short names at %s", names)
	}
	args := admittedManager(t, c).Args
	for _, want := range []string{
		"--watch-namespaces=team", "--webhook-address=:9292", "--cache-claim=cache",
		"--cli-config-file=/etc/driftsafe/cli-config-file", `--runner-resources={"requests":{"cpu":"50m","memory":"128Mi"}}`,
	} {
		if !slices.Contains(args, want) {
			t.Errorf("the manager's arguments lack %s: %q", want, args)
		}
	}
	c.run(t, "kubectl", "get", "--namespace", system, "pdb/driftsafe", "service/driftsafe-webhook", "networkpolicy/driftsafe")

	ws := workspace(t, "db", "{}")
	must(t, c.as(t, "").Create(t.Context(), ws))
	c.run(t, "helm", "uninstall", "driftsafe", "--namespace", system)
	if deleted := c.run(t, "kubectl", "get", "crd", "-o", "jsonpath={.items[*].metadata.deletionTimestamp}"); deleted != "" {
		t.Errorf("uninstalling deleted a CRD at %s", deleted)
	}
	c.install(t)
	must(t, c.as(t, "").Get(t.Context(), client.ObjectKeyFromObject(ws), ws))
}

func TestKustomizeBaseAndGitOpsExamples(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.run(t, "kubectl", "apply", "--server-side", "--kustomize", "test/chart/testdata/overlay")
	container := admittedManager(t, c)
	runner := corev1.EnvVar{Name: "RUNNER_IMAGE", Value: "registry.example.com/runner:2"}
	if container.Image != "registry.example.com/manager:1" || !slices.Contains(container.Env, runner) {
		t.Errorf("image %s, environment %v", container.Image, container.Env)
	}
	c.run(t, "kubectl", "wait", "--for", "condition=Established", crd)
	for _, tool := range []string{"argocd", "flux"} {
		c.run(t, "kubectl", "apply", "--server-side", "--filename", "examples/gitops/"+tool+"/workspaces/workspaces.yaml")
	}
	c.run(t, "kubectl", "apply", "--filename", "examples/gitops/app", "--filename", "config/argocd", "--filename", "config/flux/rbac.yaml")
}

func TestBadValuesAreRefused(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{
		"replica=2":                            "replica",
		"engines.default=Pulumi":               "/engines/default",
		"runs.jobTTL=5 minutes":                "/runs/jobTTL",
		"watchNamespaces={Team}":               "/watchNamespaces",
		"engines.providerMirror=http://mirror": "/engines/providerMirror",
		"admissionPolicy.enabled=false,admissionPolicy.requireApproveVerb=true": "needs admissionPolicy.enabled",
	} {
		out, err := command(t, "helm", "template", chart, "--set", set).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("--set %s: got %v, want a refusal that names %s:\n%.300s", set, err, want, out)
		}
	}
}

func TestPrometheusOperatorObjects(t *testing.T) {
	t.Parallel()
	out := run(t, "helm", "template", chart, "--show-only", "templates/monitoring.yaml", "--set",
		"monitoring.serviceMonitor.enabled=true,monitoring.prometheusRule.enabled=true,monitoring.prometheusRule.labels.release=kps")
	for _, want := range []string{"kind: ServiceMonitor", "honorLabels: true", "release: kps", "{{ $labels.workspace }}"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

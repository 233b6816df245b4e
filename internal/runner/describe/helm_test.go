package describe_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/describe"
	"github.com/driftsafe/driftsafe/internal/testtool"
)

const app = "helm_release.app"

type cluster struct {
	kubeconfig string
	client     *kubernetes.Clientset
}

func TestHelm(t *testing.T) {
	env := &envtest.Environment{
		BinaryAssetsDirectory:    filepath.Dir(testtool.Path(t, "etcd")),
		ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute,
	}
	config, err := env.Start()
	must(t, err)
	t.Cleanup(func() { must(t, env.Stop()) })
	c := cluster{filepath.Join(t.TempDir(), "kubeconfig"), kubernetes.NewForConfigOrDie(config)}
	must(t, os.WriteFile(c.kubeconfig, env.KubeConfig, 0o600))

	t.Run("generated CA", c.generatedCA)
	t.Run("timestamp", c.timestamp)
	t.Run("late value", c.lateValue)
	for provider, engine := range map[string]string{"2.1.2": terraform, "2.17.0": oldTerraform, "3.1.2": tofu} {
		t.Run("life cycle "+provider, func(t *testing.T) { c.lifeCycle(t, engine, provider) })
	}
}

func (c cluster) module(t *testing.T, engine, name string) *module {
	m := newModule(t, engine)
	m.env = append(m.env, "KUBE_CONFIG_PATH="+c.kubeconfig)
	must(t, os.CopyFS(m.dir, os.DirFS(filepath.Join(testtool.Root(), "test", "cases", name))))
	return m
}

func unstable(c plan.Change, outer string) []string {
	return paths(slices.DeleteFunc(slices.Clone(c.Fields), func(f plan.Field) bool { return !f.Unstable }), outer)
}

func (c cluster) generatedCA(t *testing.T) {
	m := c.module(t, terraform, "helm-generated-ca")
	m.run("init")
	change := changeOf(t, describe.Probe(m.plan(), m.plan()), app)
	wantLines(t, unstable(change, ""),
		`.manifest["Secret/generated-ca-tls"].data.ca.crt unstable genCA`,
		`.manifest["Secret/generated-ca-tls"].data.ca.key unstable genCA`,
		`.resources["secret/v1/default/generated-ca-tls"].data.ca.crt unstable`,
		`.resources["secret/v1/default/generated-ca-tls"].data.ca.key unstable`)
	if change.InputsMoved {
		t.Error("the inputs moved")
	}
	for _, f := range change.Fields {
		if (f.Rendered != nil) != plan.Within(f.Path, ".manifest") ||
			f.Rendered != nil && f.Path != `.manifest["`+f.Rendered.Object+`"].`+f.Rendered.Field {
			t.Errorf("%s is rendered as %+v", f.Path, f.Rendered)
		}
	}
}

func (c cluster) timestamp(t *testing.T) {
	m := c.module(t, terraform, "helm-timestamp")
	m.run("init")
	wantLines(t, paths(changeOf(t, m.plan().Plan, app).Fields, ".manifest"), ".manifest unknown")
	m.apply("plan")
	nextSecond()
	first := m.plan()
	nextSecond()
	change := changeOf(t, describe.Probe(first, m.plan()), app)
	wantLines(t, paths(change.Fields, ""), `.manifest["ConfigMap/timestamp"].data.rendered unstable now`)
	if change.InputsMoved || change.Outside {
		t.Errorf("moved or outside: %+v", change)
	}
}

// nextSecond waits until the chart's clock reads another time.
func nextSecond() {
	<-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func (c cluster) lateValue(t *testing.T) {
	m := c.module(t, terraform, "helm-late-value")
	m.run("init")
	change := changeOf(t, describe.Probe(m.plan(), m.plan()), app)
	wantLines(t, unstable(change, ""))
	if !change.InputsMoved {
		t.Error("an unknown argument does not count as moved")
	}
}

const secretChart = `apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  labels: {app.kubernetes.io/managed-by: Helm}
stringData:
  derived: {{ printf "%s%s" "can" "ary-derived" }}-{{ .Values.level }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {app.kubernetes.io/managed-by: Helm}
data:
  file: |
    canary-in-a-file
        }
      + name = "canary"
  level: "{{ .Values.level }}"
  {{- if .Values.roll }}
  roll: {{ randAlphaNum 12 | quote }}
  {{- end }}
`

// lifeCycle takes a release whose chart holds unmarked secrets through every kind of plan.
func (c cluster) lifeCycle(t *testing.T, engine, provider string) {
	m := c.module(t, engine, "helm-timestamp")
	name := "v" + strings.ReplaceAll(provider, ".", "-")
	code := strings.NewReplacer("2.1.2", provider, `"timestamp"`, `"`+name+`"
  values = [yamlencode({ level = var.level, roll = var.roll })]`).Replace(m.read("main.tf")) + `
variable "level" { default = "low" }
variable "roll" { default = false }
output "marked" {
  value     = helm_release.app.manifest
  sensitive = true
}
output "copy" { value = helm_release.app.manifest }
output "notes" { value = helm_release.app.metadata }
output "plain" { value = "level ${var.level}" }
resource "terraform_data" "copy" { input = helm_release.app.manifest }
`
	if provider == "3.1.2" {
		code = strings.Replace(code, "experiments {", "experiments = {", 1)
	}
	m.write("main.tf", code)
	m.write("chart/templates/stamp.yaml", secretChart)
	m.write("chart/templates/NOTES.txt", "The password is canary-in-the-notes.")
	m.run("init")
	wantText(t, m.plan().Plan, "+ manifest", `"./chart"`, `"level low"`)
	m.apply("plan")

	configMap, secret := `.manifest["ConfigMap/`+name+`"]`, `.manifest["Secret/`+name+`"]`
	first := m.plan("-var=level=high", "-var=roll=true")
	p := describe.Probe(first, m.plan("-var=level=high", "-var=roll=true"))
	wantLines(t, paths(changeOf(t, p, app).Fields, ".manifest"),
		configMap+".data.level", configMap+".data.roll unstable randAlphaNum", secret+".stringData.derived")
	wantText(t, p, "~ "+configMap+".data.level\n", "+ "+configMap+".data.roll\n", `"level": "high"`, "Plan: 0 to add")
	if changeOf(t, p, app).InputsMoved {
		t.Error("equal arguments count as moved")
	}

	if provider == "3.1.2" { // Only this one reads the live objects.
		patch := []byte(`{"data": {"level": "canary-outside"}}`)
		_, err := c.client.CoreV1().ConfigMaps("default").Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
		must(t, err)
	}
	moved := describe.Probe(first, m.plan("-var=level=other"))
	if !changeOf(t, moved, app).InputsMoved {
		t.Error("different arguments do not count as moved")
	}
	if provider == "3.1.2" {
		live := `.resources["configmap/v1/default/` + name + `"]`
		wantLines(t, paths(changeOf(t, moved, app).Fields, live+".data.level"), live+".data.level outside unstable")
		wantText(t, m.plan("-refresh-only").Plan, "has changed", "~ "+live+".data.level")
	}

	wantText(t, m.plan("-destroy").Plan, "- "+secret+".stringData.derived\n")
	if engine != oldTerraform {
		header, _, _ := strings.Cut(code, `resource "helm_release"`)
		m.write("main.tf", header+"removed {\n from = helm_release.app\n lifecycle { destroy = false }\n}")
		wantText(t, m.plan().Plan, `resource "helm_release" "app"`, "- copy ")
	}
	m.write("main.tf", strings.NewReplacer(app, "helm_release.next", `"app"`, `"next"`).Replace(code)+
		"moved {\n from = helm_release.app\n to = helm_release.next\n}")
	wantText(t, m.plan("-replace=terraform_data.copy").Plan, "helm_release.app", "-/+ ")

	m.write("main.tf", code)
	m.run("state", "rm", app)
	m.write("import.tf", "import {\n to = helm_release.app\n id = \"default/"+name+"\"\n}")
	if p := m.plan().Plan; changeOf(t, p, app).Import == "" {
		t.Errorf("no import: %+v", p.Changes)
	}
}

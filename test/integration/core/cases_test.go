package core_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/testtool"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

const (
	release          = "helm_release.app"
	nondeterministic = string(diagnose.NondeterministicManifest)
)

// loadCase returns a folder of test/cases, with pairs of old and new text replaced in its main.tf.
func (f *fixture) loadCase(name string, pairs ...string) files {
	f.t.Helper()
	content, dir := files{}, os.DirFS(filepath.Join(testtool.Root(), "test", "cases", name))
	f.Must(fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(dir, path)
		content[path] = string(text)
		return err
	}))
	for pair := range slices.Chunk(pairs, 2) {
		f.Contains("main.tf of "+name, content["main.tf"], pair[0])
		content["main.tf"] = strings.Replace(content["main.tf"], pair[0], pair[1], 1)
	}
	return content
}

// helmCase returns a case that installs its release in the fixture's namespace.
func (f *fixture) helmCase(name string, pairs ...string) sc.Edit {
	f.t.Helper()
	pairs = append(pairs, `"./chart"`, fmt.Sprintf("\"./chart\"\nnamespace = %q", f.Namespace))
	return sc.All(sc.Files(f.loadCase(name, pairs...)), f.env.KubeAccess())
}

// helm2 rewrites the case helm-generated-ca for a version 2 of the provider.
func helm2(version string) []string {
	return []string{"3.1.2", version, "experiments = {", "experiments {"}
}

func (f *fixture) wantUnstable(ws *workspace, parts ...string) {
	f.t.Helper()
	f.wantReady(ws, nondeterministic, release)
	f.Contains("the findings", f.JSON(ws.Status.Findings), parts...)
	sc.Equal(f, "Drifted", sc.Is(ws, api.ConditionDrifted), false)
}

func TestCaseHelmGeneratedCA(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		engine string
		pairs  []string
	}{
		"3.1.2":     {api.EngineTerraform, nil},
		"2.17.0":    {api.EngineOpenTofu, helm2("2.17.0")},
		"sensitive": {api.EngineOpenTofu, []string{`"generated-ca"`, "\"generated-ca\"\nvalues = [sensitive(\"a: b\")]"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			w := f.Apply("app", sc.Engine(row.engine), f.helmCase("helm-generated-ca", row.pairs...))
			f.wantUnstable(w.WaitStalled(nondeterministic), "Secret/generated-ca-tls", "data.ca.crt", "genCA", "fallbackVars")
			sc.Equal(f, "the applies", sc.CountSteps("Apply", w.LastRun()), 0)
			sc.Equal(f, "the revisions", f.HelmRevisions(), 0)
			// Every PEM block starts so in base64.
			f.Lacks("the status and the record", f.public(w)+f.JSON(f.Transcript(w.LastRun().Name)), "LS0tLS1CRUdJTi")
		})
	}
}

func TestCaseHelmGeneratedCAAfterTheInstall(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.helmCase("helm-generated-ca", helm2("2.1.2")...))
	w.WaitReady()
	f.wantUnstable(w.Check(), "Secret/generated-ca-tls", "data.ca.crt")

	// A real change beside the unstable field is still listed.
	const template = "chart/templates/tls.yaml"
	w.Update(sc.Files(files{template: w.Get().Spec.Source.Inline[template] + "type: example.test/ca\n"}))
	ws := w.WaitStalled(nondeterministic)
	f.wantReady(ws, nondeterministic, `tls"].type`)
	f.Lacks("the findings", f.JSON(ws.Status.Findings), "].type")
	sc.Equal(f, "the revisions", f.HelmRevisions(), 1)
}

func TestCaseHelmGeneratedCAFallsBack(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		w := f.Apply("app", engine, f.helmCase("helm-generated-ca"), sc.Fallback("enable_helm_diff", false))
		f.wantReady(w.WaitReady(), api.ReasonInSync, "fallback")
		f.wantReady(w.Check(), api.ReasonInSync, "fallback")
		sc.Equal(f, "the steps of the check", strings.Join(sc.Steps(w.LastRun()), " "), "Init Plan")
		sc.Equal(f, "the revisions", f.HelmRevisions(), 1)
	})
}

func TestCaseHelmTimestamp(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		w := f.Apply("app", engine, f.helmCase("helm-timestamp"), sc.DriftPolicy(api.DriftCorrect))
		w.WaitReady()
		installed := time.Now().Unix()
		f.Eventually("the chart renders another second", func() bool { return time.Now().Unix() > installed })
		f.wantUnstable(w.Check(), "ConfigMap/timestamp", "data.rendered", "now")
		sc.Equal(f, "the revisions", f.HelmRevisions(), 1)
	})
}

func TestCaseHelmLateValue(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		w := f.Apply("app", engine, f.helmCase("helm-late-value"))
		f.Finding(f.waitRecovered(w), diagnose.PlanChanged, release)
		sc.Equal(f, "the Jobs", len(w.Jobs()), 1)
		sc.Equal(f, "the revisions", f.HelmRevisions(), 1)
		f.Lacks("what is public", f.public(w), "Nondeterministic")
		f.Lacks("the log", strings.ToLower(f.Transcript(w.LastRun().Name).Log), "destroying")
	})
}

func TestADeterministicChartIsNotPausedForAChangingValue(t *testing.T) {
	f := start(t)
	w := f.Apply("app", f.helmCase("helm-late-value", "terraform_data.host.output", "plantimestamp()"))
	w.WaitReady()
	f.Lacks("what is public", f.public(w), "Nondeterministic")
}

func TestCaseManifestReadBackDifferently(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		namespace, address, object, wrong, right, advice string
		cause                                            diagnose.Cause
		kind                                             client.Object
	}{
		"manifest-empty-map": {`"default"`, "kubernetes_manifest.settings", "empty-map", "annotations = {}", "annotations = null", "`null`",
			diagnose.EmptyBecameNull, &corev1.ConfigMap{}},
		"manifest-quantity": {`"kube-public"`, "kubernetes_manifest.quota", "quantity", "2048Mi", "2Gi", "limits.memory",
			diagnose.QuantityNormalized, &corev1.ResourceQuota{}},
	} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(f *fixture, engine sc.Edit) {
				// The quota would count the runners of the fixture's own namespace.
				target := f.env.New(f.t)
				uid := func() string {
					object := row.kind.DeepCopyObject().(client.Object)
					sc.Equal(f, "the object exists", target.Read(row.object, object), true)
					return string(object.GetUID())
				}
				module := f.loadCase(name, row.namespace, `"`+target.Namespace+`"`)["main.tf"]
				w := f.Apply("app", engine, sc.NoApproval, f.env.KubeAccess(), sc.Module(module))
				found := f.Finding(w.WaitStalled(string(diagnose.ResultDiffers)), diagnose.ResultDiffers, row.address)
				sc.Equal(f, "the cause", found.Cause, string(row.cause))
				f.Contains("the hint", found.Hint, row.advice)
				f.Lacks("what is public", f.public(w), "2048Mi")
				kept := uid()
				w.Update(sc.Module(strings.Replace(module, row.wrong, row.right, 1)))
				w.WaitReady()
				sc.Equal(f, "the UID", uid(), kept)
				sc.Equal(f, "the first run's replacements", w.Runs()[0].Status.Plan.Replace, 0)
			})
		})
	}
}

func TestCaseManifestWrongType(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		f.env.Kubectl(f.t, "apply", "--server-side", "-f", "test/cases/manifest-wrong-type/crd.yaml")
		f.env.Kubectl(f.t, "wait", "--for", "condition=Established", "crd/pools.demo.test")
		w := f.Apply("app", engine, f.env.KubeAccess(), sc.Files(f.loadCase("manifest-wrong-type", `"default"`, `"`+f.Namespace+`"`)))
		w.WaitReady()
		f.env.Kubectl(f.t, "patch", "pool", "wrong-type", "--namespace", f.Namespace, "--type=merge", "--patch", `{"spec": {"gateway": {"host": "a"}}}`)
		// The added field is drift, so under Report the plan would wait for approval first.
		w.Update(sc.Var("port", "81"), sc.DriftPolicy(api.DriftCorrect))
		found := f.Finding(w.WaitStalled(string(diagnose.ResultDiffers)), diagnose.ResultDiffers, "kubernetes_manifest.pool")
		sc.Equal(f, "the cause", found.Cause, string(diagnose.WrongType))
		sc.Equal(f, "the applies", sc.CountSteps("Apply", w.LastRun()), 2)
	})
}

func TestCaseFileRewritten(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		w := f.Apply("app", engine, sc.Files(f.loadCase("file-rewritten")))
		f.Contains("the findings", f.JSON(f.waitRecovered(w).Status.Findings), string(diagnose.PlanChanged))
		sc.Equal(f, "the Jobs", len(w.Jobs()), 1)
		f.Contains("the state", w.State(), "replicas: 2")
		f.wantDrift(w.Check(), "terraform_data.reader", ".input")
	})
}

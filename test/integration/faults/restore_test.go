package faults_test

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// backup is a namespace as a backup tool keeps it: with no UIDs, owners or status.
type backup struct {
	Secrets    []corev1.Secret          `json:"secrets"`
	Workspaces []api.TerraformWorkspace `json:"workspaces"`
	Runs       []api.WorkspaceRun       `json:"runs"`
}

func portable(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations, Finalizers: meta.Finalizers}
}

func (f *fixture) backUp() (b backup) {
	f.t.Helper()
	var (
		secrets    corev1.SecretList
		workspaces api.TerraformWorkspaceList
		runs       api.WorkspaceRunList
	)
	f.List(&secrets)
	f.List(&workspaces)
	f.List(&runs)
	for _, s := range secrets.Items {
		b.Secrets = append(b.Secrets, corev1.Secret{ObjectMeta: portable(s.ObjectMeta), Type: s.Type, Immutable: s.Immutable, Data: s.Data})
	}
	for _, ws := range workspaces.Items {
		b.Workspaces = append(b.Workspaces, api.TerraformWorkspace{ObjectMeta: portable(ws.ObjectMeta), Spec: ws.Spec})
	}
	for _, run := range runs.Items {
		b.Runs = append(b.Runs, api.WorkspaceRun{ObjectMeta: portable(run.ObjectMeta), Spec: run.Spec})
	}
	return b
}

// restore creates Secrets before custom resources, as backup tools do.
func (f *fixture) restore(b backup) {
	f.t.Helper()
	for _, secret := range b.Secrets {
		f.Create(&secret)
	}
	for _, ws := range b.Workspaces {
		f.Create(&ws)
	}
	for _, run := range b.Runs {
		run.Namespace = f.Namespace
		// The manager makes the record of an open run by itself.
		if err := f.Client.Create(f.Ctx, &run); err != nil && !f.Read(run.Name, &run) {
			f.t.Fatal(err)
		}
	}
}

func TestARestoredNamespaceResumes(t *testing.T) {
	f := start(t)
	original := f.chain()
	original.WaitReady()
	restored := f.elsewhere()
	restored.restore(f.backUp())
	w := restored.Workspace("app")
	restored.wantWhole(w)
	w.Update(sc.Var("value", "two"))
	restored.wantWhole(w)
	sc.Equal(f, "the value", f.cloud.Named("second")[0].Value, "two")
	restored.Until("no restored run is left open", &api.WorkspaceRunList{}, func() bool {
		finished := true
		for _, run := range w.Runs() {
			finished = finished && run.Finished()
		}
		return finished
	})
}

func TestAWorkspaceRestoredFirstWaitsForItsSecrets(t *testing.T) {
	f := start(t)
	f.chain().WaitReady()
	saved, restored := f.backUp(), f.elsewhere()
	restored.restore(backup{Workspaces: saved.Workspaces})
	w := restored.Workspace("app")
	w.WaitStalled(stateLost)
	sc.Equal(f, "Jobs", len(w.Jobs()), 0)
	restored.restore(backup{Secrets: slices.DeleteFunc(saved.Secrets, func(s corev1.Secret) bool { return s.Name == "app-outputs" })})
	restored.wantWhole(w)
}

func TestNothingMadeCarriesAGitOpsToolsMarks(t *testing.T) {
	f := start(t)
	marks := map[string]string{"app.kubernetes.io/instance": "tracked", "kustomize.toolkit.fluxcd.io/name": "tracked", "argocd.argoproj.io/tracking-id": "tracked"}
	ws := f.Build("app", sc.Module(`output "a" { value = 1 }`))
	ws.Labels, ws.Annotations = marks, marks
	f.Create(ws)
	w := f.Workspace("app")
	w.WaitReady()
	made := f.backUp()
	data, err := json.Marshal([]any{made.Secrets, made.Runs, w.Jobs(), w.Pods()})
	f.Must(err)
	sc.Equal(f, "an object has the workspace's labels or annotations", strings.Contains(string(data), "tracked"), false)
	sc.Equal(f, "the spec's generation", w.Get().Generation, 1)
}

func TestABackupFromTheMiddleOfAnApplyRepeatsNoCreate(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.Before)
	f.Eventually("the first object is stored", func() bool { l := a.Ledger(); return l.Current() != nil && l.Current().Resources == 1 })
	saved := f.backUp()
	a.release()
	a.WaitReady()

	restored := f.elsewhere()
	restored.restore(saved)
	w := restored.Workspace("app")
	restored.importUntracked(w)
	restored.wantWhole(w)
}

// storedFormat is a backup made by the first release of format 1. It is never made again: a new format adds a file.
const storedFormat = "testdata/format-1.json"

var capture = flag.String("capture", "", "write a backup in this release's stored format to a file")

const keptModule = `
variable "names" { type = set(string) }
resource "terraform_data" "each" {
  for_each = var.names
  input    = each.key
}
output "ids" { value = join(",", [for each in terraform_data.each : each.id]) }
`

func (f *fixture) heldModule() sc.Edit {
	return sc.Module(faketest.Header(f.cloud.Client) + `resource "fake_object" "second" { name = "second" }`)
}

// captureFormat backs up a settled workspace, one whose plan waits, and one that holds an address.
func (f *fixture) captureFormat(path string) {
	settled := f.Apply("settled", sc.Module(keptModule), sc.Var("names", []string{"a", "b"}), sc.DeletionPolicy(api.DeletionDestroy), sc.NoApproval)
	waiting := f.Apply("waiting", sc.Module(keptModule), sc.Var("names", []string{"a", "b"}))
	settled.WaitReady()
	waiting.WaitReady()
	waiting.Update(sc.Var("names", []string{"a"}))
	waiting.WaitPlan()
	var held *sc.Workspace
	f.hold(fakecloud.Create, fakecloud.After, func() {
		held = f.Apply("held", f.heldModule(), sc.NoApproval)
	})
	f.kill(held)
	held.WaitStalled(interrupted)
	data, err := json.MarshalIndent(f.backUp(), "", " ")
	f.Must(err)
	f.Must(os.WriteFile(path, append(data, '\n'), 0o644))
}

func TestTheFirstStoredFormatOpens(t *testing.T) {
	f := start(t)
	if *capture != "" {
		alone(t).captureFormat(*capture)
	}
	data, err := os.ReadFile(storedFormat)
	f.Must(err)
	var b backup
	f.Must(json.Unmarshal(data, &b))
	outputs := map[string]string{}
	for _, secret := range b.Secrets {
		outputs[secret.Name] = string(secret.Data["ids"])
	}
	// The cloud of the capture is gone, and its build of the provider, so the held module gets this test's.
	for i, ws := range b.Workspaces {
		if ws.Name == "held" {
			f.heldModule()(&b.Workspaces[i])
			sc.Annotation(api.UpgradeAnnotation, "provider")(&b.Workspaces[i])
		}
	}
	f.restore(b)

	settled, waiting, held := f.Workspace("settled"), f.Workspace("waiting"), f.Workspace("held")
	sc.Equal(f, "the settled workspace", sc.Ready(settled.Check()).Reason, api.ReasonInSync)
	sc.Equal(f, "its outputs", settled.Outputs()["ids"], outputs["settled-outputs"])
	settled.Delete()

	waiting.Check()
	plan := waiting.WaitPlan()
	sc.Equal(f, "the plan that waits", plan, api.PlanSummary{ID: plan.ID, Destroy: 1, Outputs: 1})
	waiting.Approve(plan.ID)
	sc.Equal(f, "the resources left", waiting.WaitReady().Status.State.Resources, 1)

	held.WaitStalled(interrupted)
	f.wantMade(0)
	settled.WaitGone()
	sc.Equal(f, "the resources of the destroyed workspace", settled.WaitRetained().Resources, 0)
}

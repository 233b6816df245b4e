package controllers

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
)

var previewSpec = v1alpha1.RunSpec{Trigger: v1alpha1.TriggerPreview}

func previewKey(name string) store.Key { return stateKey("app").WithPreview(name) }

func (f *fixture) addPreview(name string) { f.addRun(name, previewSpec, v1alpha1.RunStatus{}) }

func (f *fixture) hasRecord(preview string) bool {
	_, err := f.Store.Load(f.t.Context(), previewKey(preview))
	if !apierrors.IsNotFound(err) {
		must(f.t, err)
	}
	return err == nil
}

func (f *fixture) editSecret(name string, edit func(*corev1.Secret)) {
	secret := &corev1.Secret{}
	f.read(name, secret)
	edit(secret)
	must(f.t, f.API.Update(f.t.Context(), secret))
}

func TestAPreviewOpensOnceBesideTheWorkspacesOwnRun(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app")
	f.addPreview("try")

	f.reconcileWorkspace("app")
	f.reconcileWorkspace("app")

	own, preview := f.load(stateKey("app")), f.load(previewKey("try")).Run
	if !own.Leased() || own.Run.Sequence != 1 || own.Sequence != 2 || preview.Sequence != 2 || preview.JobName == own.Run.JobName || preview.Inputs != own.Run.Inputs {
		t.Errorf("after %d runs, the workspace's is %+v, and the preview is %+v", own.Sequence, own.Run, preview)
	}

	f.editWorkspace("app", func(ws *v1alpha1.TerraformWorkspace) {
		ws.Annotations = map[string]string{v1alpha1.CancelAnnotation: "try"}
	})
	f.reconcileWorkspace("app")
	if own, preview := f.load(stateKey("app")).Run.Stop, f.load(previewKey("try")).Run.Stop; own != "" || preview != ledger.OutcomeCancelled {
		t.Errorf("a cancel stops the workspace's run as %q, and the preview as %q", own, preview)
	}
}

func TestAPreviewDoesNotWaitForADependency(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("db")
	f.addWorkspace("app", "db")
	f.addPreview("try")
	f.reconcileWorkspace("db")
	f.checkWaits("app", v1alpha1.ReasonWaitingForDependency, "db")
	if !f.hasRecord("try") {
		t.Errorf("the preview has no record, and the status %+v", f.run("try").Status)
	}
}

func TestAPreviewThatIsAskedForAgainGetsANewRecord(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app")
	f.addPreview("try")
	f.reconcileWorkspace("app")
	again := f.run("try")
	must(t, f.API.Delete(t.Context(), again))
	again.UID, again.ResourceVersion = "again", ""
	must(t, f.API.Create(t.Context(), again))

	f.reconcileWorkspace("app")

	if run := f.load(previewKey("try")).Run; run.Preview.UID != "again" || run.Sequence != 3 {
		t.Errorf("the record is number %d, for %s", run.Sequence, run.Preview.UID)
	}
}

func TestPreviewsThatAreRefused(t *testing.T) {
	editSpec := func(edit func(*v1alpha1.TerraformWorkspace)) func(*fixture) {
		return func(f *fixture) { f.editWorkspace("app", edit) }
	}
	for _, c := range []struct {
		want    string
		ref     string
		phase   string
		prepare func(*fixture)
	}{
		{want: "Only a git source has other refs", ref: "next"},
		{want: "The preview's record is gone", phase: v1alpha1.ReasonQueued},
		{want: "The workspace does not exist", prepare: func(f *fixture) { must(t, f.API.Delete(t.Context(), f.workspace("app"))) }},
		{want: "The workspace is suspended", prepare: editSpec(func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Suspend = true })},
		{want: "Secret missing, which spec.varsFrom names", prepare: editSpec(func(ws *v1alpha1.TerraformWorkspace) {
			ws.Spec.VarsFrom = []v1alpha1.VarsSource{{SecretRef: &v1alpha1.LocalReference{Name: "missing"}}}
		})},
		{want: "its ledger is gone", prepare: editSpec(func(ws *v1alpha1.TerraformWorkspace) { ws.Finalizers = []string{v1alpha1.Finalizer} })},
		{want: "driftsafe did not make it", prepare: func(f *fixture) {
			must(t, f.API.Create(t.Context(), &corev1.Secret{ObjectMeta: inTeam("driftsafe-try-preview")}))
		}},
		{want: "not the record of a preview", prepare: func(f *fixture) {
			f.reconcileWorkspace("app")
			other := &corev1.Secret{}
			f.read("driftsafe-app-ledger", other)
			f.editSecret("driftsafe-try-preview", func(secret *corev1.Secret) { secret.Data = other.Data })
		}},
	} {
		t.Run(c.want, func(t *testing.T) {
			f := newFixture(t)
			f.addWorkspace("app")
			f.addRun("try", v1alpha1.RunSpec{Trigger: v1alpha1.TriggerPreview, Ref: c.ref}, v1alpha1.RunStatus{Phase: c.phase})
			if c.prepare != nil {
				c.prepare(f)
			}
			f.reconcileWorkspace("app")
			if got := f.run("try").Status; got.Outcome != v1alpha1.OutcomeFailed || !strings.Contains(got.Message, c.want) {
				t.Errorf("the status is %+v", got)
			}
		})
	}
}

func TestPreviewsOverTheLimitWaitForTheirTurn(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app")
	for i := range maxOpenPreviews {
		f.addPreview(fmt.Sprint("open-", i))
	}
	f.reconcileWorkspace("app")
	for i := range maxOpenPreviews {
		f.reconcileRun(previewKey(fmt.Sprint("open-", i)))
	}
	// A creation time has only seconds, so a later preview can have the same time as an open one, and a name before it.
	f.created--
	f.addPreview("next")
	f.addPreview("last")

	f.reconcileWorkspace("app")
	if f.hasRecord("next") || f.run("next").Finished() {
		t.Fatal("a preview over the limit does not wait")
	}

	must(t, f.refuseRun(t.Context(), f.run("open-3"), "It has ended."))
	f.reconcileWorkspace("app")
	if next, last := f.hasRecord("next"), f.hasRecord("last"); !next || last {
		t.Errorf("after one has ended, the next is open: %v, and the last: %v", next, last)
	}
}

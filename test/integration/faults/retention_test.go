package faults_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

var destroyOnDelete = sc.DeletionPolicy(api.DeletionDestroy)

// deleteSecrets deletes the store's Secrets of some kinds, or of all, as kubectl does.
func (f *fixture) deleteSecrets(kinds ...store.Kind) {
	f.t.Helper()
	var secrets corev1.SecretList
	f.List(&secrets, client.HasLabels{store.StateLabel})
	for _, secret := range secrets.Items {
		if len(kinds) == 0 || slices.Contains(kinds, store.Kind(secret.Labels[store.HoldsLabel])) {
			f.Must(client.IgnoreNotFound(f.Client.Delete(f.Ctx, &secret)))
		}
	}
}

func TestAStateOutlivesItsNamespaceAndWaitsToBeAdopted(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*fixture, *sc.Workspace){
		"the workspace first": func(f *fixture, w *sc.Workspace) {
			w.Delete()
			w.WaitGone()
			f.DeleteNamespace()
		},
		"the namespace first, under Destroy": func(f *fixture, w *sc.Workspace) {
			w.RunAfter(func() { w.Update(destroyOnDelete) })
			f.DeleteNamespace()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			w := f.chain()
			w.WaitReady()
			state := w.State()
			remove(f, w)
			f.RecreateNamespace()

			w = f.chain()
			f.Contains("the message", sc.Ready(w.WaitStalled(api.ReasonStateRetained)).Message, "kubectl driftsafe state adopt app -n "+f.Namespace)
			var secrets corev1.SecretList
			f.List(&secrets)
			sc.Equal(f, "the Secrets and Jobs that the new namespace has", len(secrets.Items)+len(w.Jobs()), 0)
			w.Adopt()
			f.wantWhole(w)
			sc.Equal(f, "the state", w.State(), state)
			f.Eventually("the retained copy is removed", func() bool { return len(w.Retained()) == 0 })
		})
	}
}

func TestALivingWorkspaceGetsItsSecretsBack(t *testing.T) {
	t.Parallel()
	for name, kinds := range map[string][]store.Kind{"all": nil, "the ledger": {store.KindLedger}, "the state": {store.KindState}} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			a := f.midApply(fakecloud.After)
			f.Eventually("a version is stored", func() bool { return a.Ledger().Current() != nil })
			f.deleteSecrets(kinds...)
			a.release()
			f.wantWhole(a.Workspace)
			f.deleteSecrets(kinds...)
			f.Eventually("no Secret is being deleted, and none is retained", func() bool {
				var secrets corev1.SecretList
				f.List(&secrets)
				deleted := slices.ContainsFunc(secrets.Items, func(s corev1.Secret) bool { return s.DeletionTimestamp != nil })
				return !deleted && a.Ledger() != nil && len(a.Retained()) == 0
			})
			a.Update(sc.Var("value", "two"))
			f.wantWhole(a.Workspace)
			f.Eventually("an Event tells of it", func() bool { return strings.Contains(f.JSON(a.Events()), "were restored") })
		})
	}
}

func TestDeletingTheNamespaceDuringAnApplyKeepsTheState(t *testing.T) {
	f := start(t)
	f.midApply(fakecloud.After)
	f.DeleteNamespace()
	f.RecreateNamespace()
	w := f.chain()
	w.WaitStalled(api.ReasonStateRetained)
	w.Adopt()
	w.WaitStalled(interrupted)
	f.wantMade(2)
	for _, object := range f.cloud.Named("") {
		f.Contains("the state", w.State(), object.ID)
	}
}

func TestTheLastStateBeforeADestroyIsRetainedForAWhile(t *testing.T) {
	f := start(t)
	w := f.chain(destroyOnDelete)
	w.WaitReady()
	id := f.cloud.Named("first")[0].ID
	w.Delete()
	about := w.WaitRetained()
	sc.Equal(f, "the days for which it is kept", about.Expires.Sub(about.Time).Round(time.Hour).Hours()/24, 30)
	reader, entry, err := f.Retention().Open(f.Ctx, about.ID)
	f.Must(err)
	f.Contains("the version before the destroy", f.ReadState(reader, entry.Key, entry.Versions[0]), id)

	w.WaitGone()
	f.chain().WaitReady()
	sc.Equal(f, "the copies after a new workspace of that name", len(w.Retained()), 1)
}

func TestADestroyThatCannotFindItsObjectsWaits(t *testing.T) {
	t.Parallel()
	sc.EachEngine(t, start, func(f *fixture, engine sc.Edit) {
		module := strings.Replace(faketest.Header(f.cloud.Client), `"`+f.cloud.Endpoint+`"`, "null", 1) + chain
		pointAt := func(endpoint string) { f.Secret("cloud", map[string]string{"FAKECLOUD_ENDPOINT": endpoint}) }
		pointAt(f.cloud.Endpoint)
		w := f.chain(engine, destroyOnDelete, sc.Module(module), sc.EnvFromSecret("cloud"))
		w.WaitReady()
		w.RunAfter(func() { pointAt(faketest.Start(f.t).Endpoint) })
		w.Delete()
		f.Contains("the message", sc.Ready(w.WaitReason(api.ReasonAwaitingApproval)).Message, "3 to forget", "it cannot find fake_object.first")
		f.Contains("the state", w.State(), f.cloud.Named("first")[0].ID)

		// With the right account, one object is really gone. That still takes a person.
		first := w.WaitPlan().ID
		f.Must(f.cloud.Remove(f.Ctx, f.cloud.Named("third")[0].ID))
		pointAt(f.cloud.Endpoint)
		plan := w.WaitPlan(first)
		sc.Equal(f, "the plan", plan, api.PlanSummary{ID: plan.ID, Destroy: 2, Forget: 1})
		for _, object := range f.cloud.Named("") {
			f.Must(f.cloud.Remove(f.Ctx, object.ID))
		}
		w.Check()
		w.Approve(w.WaitPlan(plan.ID).ID)
		w.WaitGone()
		w.WaitRetained()
	})
}

func TestARenamedWorkspaceWaitsBeforeItCreatesAnythingAgain(t *testing.T) {
	f := start(t)
	old := f.chain()
	old.WaitReady()
	old.Delete()
	old.WaitGone()
	module := sc.Module(faketest.Header(f.cloud.Client) + chain)
	renamed := f.Apply("renamed", module, sc.NoApproval)
	f.Contains("the message", sc.Ready(renamed.WaitReason(api.ReasonAwaitingApproval)).Message, "fake_object.first", "unclaimed state app", "spec.stateName: app")
	f.Apply("unrelated", sc.Module(`resource "terraform_data" "a" {}`)).WaitReady()
	renamed.Delete()
	renamed.WaitGone()
	f.wantWhole(f.Apply("renamed", module, sc.StateName("app")))
}

func TestARenamedWorkspaceWaitsForARetainedStateToo(t *testing.T) {
	f := start(t)
	old := f.chain()
	old.WaitReady()
	old.Delete()
	old.WaitGone()
	f.deleteSecrets()
	old.WaitRetained()
	wantWait := func(words string) {
		renamed := f.Apply("renamed", sc.Module(faketest.Header(f.cloud.Client)+chain), sc.NoApproval)
		f.Contains("the message", sc.Ready(renamed.WaitReason(api.ReasonAwaitingApproval)).Message, words)
	}
	wantWait("unclaimed state app already tracks")
	f.DeleteNamespace()
	f.RecreateNamespace()
	wantWait("unclaimed state app may already track")
}

func TestAWorkspaceThatOnlyInheritedAStateDestroysNothing(t *testing.T) {
	f := start(t)
	old := f.chain()
	old.WaitReady()
	old.Delete()
	old.WaitGone()
	w := f.Apply("app", destroyOnDelete, sc.NoApproval, sc.Module(faketest.Header(f.cloud.Client)), sc.Spec(func(s *api.WorkspaceSpec) {
		s.Rules = []api.Rule{{Name: "nothing", Match: "true", Effect: api.EffectDeny}}
	}))
	w.WaitStalled(api.ReasonPlanDenied)
	w.Update(sc.Suspend(true), sc.Spec(func(s *api.WorkspaceSpec) { s.Rules = nil }))
	w.Delete()
	w.WaitGone()
	f.wantWhole(f.chain())
}

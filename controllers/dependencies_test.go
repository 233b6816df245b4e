package controllers

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
)

// checkWaits reconciles a workspace, and checks that it opens no run and says why.
func (f *fixture) checkWaits(name, reason, message string) {
	f.t.Helper()
	f.reconcileWorkspace(name)
	ready := meta.FindStatusCondition(f.workspace(name).Status.Conditions, v1alpha1.ConditionReady)
	if open := f.load(stateKey(name)).RunOpen(); open || ready.Reason != reason || !strings.Contains(ready.Message, message) {
		f.t.Errorf("%s has %+v, with an open run: %v; want %s: %s", name, ready, open, reason, message)
	}
}

func changeModule(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Source.Inline["main.tf"] += "\n" }

func TestAWorkspaceWaitsForEachDependency(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app", "db", "network")
	f.checkWaits("app", v1alpha1.ReasonWaitingForDependency, "db does not exist")
	f.addWorkspace("db", "network")
	f.addWorkspace("network")
	f.checkWaits("app", v1alpha1.ReasonWaitingForDependency, "db is not Ready")
	f.settle("network")
	f.reconcileWorkspace("db")
	f.checkWaits("app", v1alpha1.ReasonWaitingForDependency, "db is not Ready for its current inputs")
	f.settle("db")
	f.settle("app")
}

func TestAWorkspaceWaitsForAChangeThatItsDependenciesHaveNotSeenYet(t *testing.T) {
	for _, changed := range []string{"db", "network"} {
		f := newFixture(t)
		f.addWorkspace("network")
		f.addWorkspace("db", "network")
		f.addWorkspace("app", "db")
		f.settle("network")
		f.settle("db")
		f.editWorkspace(changed, changeModule)

		f.checkWaits("app", v1alpha1.ReasonWaitingForDependency, "db is not Ready for its current inputs")
		if f.load(stateKey(changed)).Phase.Name() != "Settled" {
			t.Errorf("the dependant wrote the ledger of %s", changed)
		}
	}
}

func TestACycleIsNamedOnlyByTheWorkspacesInIt(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("self", "self")
	f.addWorkspace("a", "missing", "b")
	f.addWorkspace("b", "c")
	f.addWorkspace("c", "a")
	f.addWorkspace("outside", "a")
	f.checkWaits("self", v1alpha1.ReasonDependencyCycle, "self -> self.")
	f.checkWaits("a", v1alpha1.ReasonDependencyCycle, "a -> b -> c -> a.")
	f.checkWaits("outside", v1alpha1.ReasonWaitingForDependency, "a is not Ready")

	var got []string
	for _, req := range f.workspaceReconciler.downstream(t.Context(), client.ObjectKey{Namespace: "team", Name: "b"}) {
		got = append(got, req.Name)
	}
	slices.Sort(got)
	if want := []string{"a", "c", "outside"}; !slices.Equal(got, want) {
		t.Errorf("downstream of b are %v, want %v", got, want)
	}
}

func TestADestroyWaitsForDependantsThatHaveObjects(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("network")
	f.addWorkspace("app", "network")
	f.addWorkspace("never-ran", "network")
	f.settle("network")
	f.settle("app")
	// This one may not depend on the network, so it must not be able to keep it from being destroyed.
	stranger := f.workspace("app")
	stranger.Namespace, stranger.ResourceVersion, stranger.Spec.DependsOn[0].Namespace = "other", "", "team"
	strangersLedger := store.NewEntry(store.KeyOf(stranger))
	strangersLedger.State.Resources = 1
	must(t, f.API.Create(t.Context(), stranger))
	must(t, f.Store.Commit(t.Context(), strangersLedger))
	f.editWorkspace("network", func(ws *v1alpha1.TerraformWorkspace) { ws.Spec.Mode = v1alpha1.ModeDestroy })

	f.checkWaits("network", v1alpha1.ReasonWaitingForDependants, "destroyed first: app.")
	f.editEntry(stateKey("app"), func(e *store.Entry) { e.State.Resources = 0 })
	f.settle("network")
}

package faults_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

var (
	orderCount = flag.Int("orders", 10, "how many random orders of deletion and re-creation to try")
	orderSeed  = flag.Uint64("seed", 1, "chooses those orders")
)

const (
	// ordersAtOnce namespaces take their steps in turn, so that their waits overlap.
	ordersAtOnce = 25
	orderLength  = 8
)

// oneObject gets a new id whenever it is created.
var oneObject = sc.Module(`resource "terraform_data" "a" {}` + "\n" + `output "id" { value = terraform_data.a.id }`)

// order is one namespace, with the steps that it has taken.
type order struct {
	*fixture

	w     *sc.Workspace
	id    string
	steps []string
}

// orderStep is one thing that a person or a GitOps tool does. None waits for the manager, except for a namespace to go.
type orderStep struct {
	name string
	do   func(o *order, managerRuns bool)
}

var orderSteps = []orderStep{
	{"delete the workspace", func(o *order, _ bool) {
		o.Must(client.IgnoreNotFound(o.Client.Delete(o.Ctx, o.Build("app"))))
	}},
	{"delete the Secrets", func(o *order, _ bool) { o.deleteSecrets() }},
	{"delete the ledger", func(o *order, _ bool) { o.deleteSecrets(store.KindLedger) }},
	{"delete the state", func(o *order, _ bool) { o.deleteSecrets(store.KindState) }},
	{"delete the namespace", func(o *order, _ bool) { o.DeleteNamespace() }},
	{"apply the manifests", (*order).applyManifests},
	{"apply the manifests, and adopt", func(o *order, managerRuns bool) {
		o.applyManifests(managerRuns)
		o.adoptIfStalled()
	}},
}

func (o *order) applyManifests(managerRuns bool) {
	if !o.NamespaceIsAlive() && managerRuns {
		o.RecreateNamespace()
	}
	if o.NamespaceIsAlive() {
		o.Must(client.IgnoreAlreadyExists(o.Client.Create(o.Ctx, o.Build("app", oneObject))))
	}
}

func (o *order) adoptIfStalled() {
	ws := &api.TerraformWorkspace{}
	if !o.NamespaceIsAlive() || !o.Read("app", ws) || !sc.Is(ws, api.ConditionStalled) || sc.Ready(ws).Reason != api.ReasonStateRetained {
		return
	}
	o.w.Adopt()
	// Any edit saves the wait for the manager's next look.
	o.Must(client.IgnoreNotFound(o.w.TryUpdate(sc.Annotation("example.com/adopted", "yes"))))
}

func TestNoOrderOfDeletionLosesAState(t *testing.T) {
	random := rand.New(rand.NewPCG(*orderSeed, 0))
	for done := 0; done < *orderCount && !t.Failed(); done += ordersAtOnce {
		var orders []*order
		for range min(ordersAtOnce, *orderCount-done) {
			f := alone(t)
			orders = append(orders, &order{fixture: f, w: f.Apply("app", oneObject)})
		}
		for _, o := range orders {
			o.w.WaitReady()
			o.id = o.w.Outputs()["id"]
		}
		takeSteps(t, random, orders)
		for _, o := range orders {
			o.Eventually("the workspace is back and in sync", o.bringBack)
		}
		for _, o := range orders {
			o.w.Check()
			if o.id == "" || !strings.Contains(o.w.State(), o.id) || o.w.Outputs()["id"] != o.id {
				t.Errorf("the object was lost or made again, after: %q", o.steps)
			}
		}
	}
}

// takeSteps takes random steps in all orders. The manager is down for two steps in a row.
func takeSteps(t *testing.T, random *rand.Rand, orders []*order) {
	manager, down := orders[0].env.Manager, random.IntN(orderLength-2)
	for i := range orderLength {
		switch i {
		case down:
			manager.Stop(t)
		case down + 2:
			manager.Start(t)
		}
		managerRuns := !slices.Contains([]int{down, down + 1}, i)
		for _, o := range orders {
			step := orderSteps[random.IntN(len(orderSteps))]
			o.steps = append(o.steps, step.name)
			step.do(o, managerRuns)
		}
	}
}

// bringBack does what is needed next to get the workspace back, and says whether it is in sync.
func (o *order) bringBack() bool {
	o.applyManifests(true)
	o.adoptIfStalled()
	ws := &api.TerraformWorkspace{}
	return o.Read("app", ws) && ws.DeletionTimestamp == nil && sc.Ready(ws).Reason == api.ReasonInSync
}

package controllers

import (
	"context"
	"errors"
	"flag"
	"os"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/notify"
	"github.com/driftsafe/driftsafe/internal/manager/poll"
	"github.com/driftsafe/driftsafe/internal/manager/queue"
	"github.com/driftsafe/driftsafe/internal/store"
)

func TestMain(m *testing.M) {
	// Seeded by default. Use -rapid.seed to try other cases.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// currentCache is a cache that is never behind. It has no informers.
type currentCache struct {
	cache.Informers
	client.Client
}

func (c currentCache) IndexField(_ context.Context, object client.Object, field string, keys client.IndexerFunc) error {
	return fake.AddIndex(c.Client, object, field, keys)
}

// fixture is both reconcilers on a fake API server. The tests say when each one runs.
type fixture struct {
	*Cluster

	t                   *testing.T
	workspaceReconciler *WorkspaceReconciler
	runReconciler       *RunReconciler
	// created counts the WorkspaceRuns that the test has made. Each is a second newer than the last.
	created int64
}

func newFixture(t *testing.T) *fixture {
	scheme := runtime.NewScheme()
	must(t, errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme), policyv1.AddToScheme(scheme)))
	api := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&v1alpha1.TerraformWorkspace{}, &v1alpha1.WorkspaceRun{}).
		WithIndex(&corev1.Secret{}, "type", func(client.Object) []string { return []string{"driftsafe.dev/store"} }).Build()
	c := &Cluster{API: api, Cache: currentCache{Client: api}, Ledgers: currentCache{Client: api}, Store: store.New(api), GatewayCA: func() string { return "ca" }}
	c.Retention = c.Store.Retention("system")
	must(t, c.Index(t.Context()))
	return &fixture{
		Cluster: c, t: t,
		workspaceReconciler: &WorkspaceReconciler{
			Cluster: c, Resolver: &inputs.Resolver{API: api, Workspaces: api, Ledgers: api, Store: c.Store},
			Poller: poll.New(time.Minute, t.TempDir(), func(string) {}), Notifier: notify.New(&events.FakeRecorder{}, ""),
		},
		runReconciler: &RunReconciler{Cluster: c, Queue: queue.New(5, 5, func(store.Key) {}), History: 2},
	}
}

func inTeam(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)}
}

func stateKey(name string) store.Key { return store.Key{Namespace: "team", State: name} }

func (f *fixture) read(name string, object client.Object) {
	f.t.Helper()
	must(f.t, f.API.Get(f.t.Context(), client.ObjectKey{Namespace: "team", Name: name}, object))
}

func (f *fixture) addWorkspace(name string, dependencies ...string) {
	ws := &v1alpha1.TerraformWorkspace{ObjectMeta: inTeam(name), Spec: v1alpha1.WorkspaceSpec{
		Source: v1alpha1.Source{Inline: map[string]string{"main.tf": ""}}, Mode: v1alpha1.ModeApply, Drift: v1alpha1.Drift{Policy: v1alpha1.DriftDisabled},
	}}
	for _, other := range dependencies {
		ws.Spec.DependsOn = append(ws.Spec.DependsOn, v1alpha1.WorkspaceReference{LocalReference: v1alpha1.LocalReference{Name: other}})
	}
	must(f.t, f.API.Create(f.t.Context(), ws))
}

func (f *fixture) workspace(name string) *v1alpha1.TerraformWorkspace {
	ws := &v1alpha1.TerraformWorkspace{}
	f.read(name, ws)
	return ws
}

func (f *fixture) editWorkspace(name string, edit func(*v1alpha1.TerraformWorkspace)) {
	ws := f.workspace(name)
	edit(ws)
	must(f.t, f.API.Update(f.t.Context(), ws))
}

// addRun makes a WorkspaceRun of workspace app.
func (f *fixture) addRun(name string, spec v1alpha1.RunSpec, status v1alpha1.RunStatus) {
	f.created++
	spec.Workspace = "app"
	run := &v1alpha1.WorkspaceRun{ObjectMeta: inTeam(name), Spec: spec}
	run.CreationTimestamp = metav1.Unix(f.created, 0)
	must(f.t, f.API.Create(f.t.Context(), run))
	run.Status = status
	must(f.t, f.API.Status().Update(f.t.Context(), run))
}

func (f *fixture) run(name string) *v1alpha1.WorkspaceRun {
	run := &v1alpha1.WorkspaceRun{}
	f.read(name, run)
	return run
}

func (f *fixture) load(key store.Key) *store.Entry {
	f.t.Helper()
	entry, err := f.Store.Load(f.t.Context(), key)
	must(f.t, err)
	return entry
}

func (f *fixture) editEntry(key store.Key, edit func(*store.Entry)) {
	entry := f.load(key)
	edit(entry)
	must(f.t, f.Store.Commit(f.t.Context(), entry))
}

func (f *fixture) reconcileWorkspace(name string) {
	f.t.Helper()
	_, err := f.workspaceReconciler.Reconcile(f.t.Context(), request("team", name))
	must(f.t, err)
}

func (f *fixture) reconcileRun(key store.Key) {
	f.t.Helper()
	_, err := f.runReconciler.Reconcile(f.t.Context(), requestFor(key))
	must(f.t, err)
}

// settle opens a workspace's run, and ends it as if it had applied one object.
func (f *fixture) settle(name string) {
	f.t.Helper()
	f.reconcileWorkspace(name)
	f.editEntry(stateKey(name), func(e *store.Entry) {
		if !e.RunOpen() {
			f.t.Fatalf("%s has no open run: %+v", name, f.workspace(name).Status)
		}
		e.Run.Result = &ledger.Result{Outcome: ledger.OutcomeApplied}
		e.Phase, e.Synced, e.LastApply, e.State.Resources = ledger.Settled{}, e.Run.Inputs, e.Run.Name, 1
	})
}

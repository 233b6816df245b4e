// Package scenario drives workspaces through the Kubernetes API alone, so that one test reads the same on envtest
// and on a real cluster.
//
//	s := cluster.New(t) // a namespace of the test's own
//	w := s.Apply("app", scenario.Module(hcl), scenario.Var("size", 3))
//	w.WaitReady()
//	w.Update(scenario.Var("size", 0))
//	w.Approve(w.WaitPlan().ID)
//	w.WaitReady()
//
// Every helper fails the test on an error. A failed test logs its workspaces, runs, Events and runners' output.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
)

// TimeoutVariable names the environment variable that replaces the default limit of a wait, such as 30s.
const TimeoutVariable = "DRIFTSAFE_TEST_TIMEOUT"

// TB is the part of testing.TB that a scenario needs, so that a program such as the benchmark can supply it too.
type TB interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

// Cluster is a cluster with driftsafe in it, seen by an administrator.
type Cluster struct {
	Config *rest.Config
	// Client reads from the API server, never from a cache.
	Client client.WithWatch
	// Timeout limits each wait.
	Timeout time.Duration
	// Disposable says that the cluster ends with the tests, so that namespaces need not be deleted.
	Disposable bool
	// Explain, if set, adds to what a failed test logs about a namespace.
	Explain func(namespace string) string

	core corev1client.CoreV1Interface
}

// Connect returns the cluster of config.
func Connect(config *rest.Config) (*Cluster, error) {
	c := &Cluster{Config: rest.CopyConfig(config), Timeout: 3 * time.Minute}
	c.Config.QPS = -1
	types := runtime.NewScheme()
	err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types))
	if err != nil {
		return nil, err
	}
	if text := os.Getenv(TimeoutVariable); text != "" {
		if c.Timeout, err = time.ParseDuration(text); err != nil {
			return nil, fmt.Errorf("%s: %w", TimeoutVariable, err)
		}
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: types}); err != nil {
		return nil, err
	}
	c.core, err = corev1client.NewForConfig(c.Config)
	return c, err
}

// Must fails the test on an error.
func Must(tb TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("%v", err)
	}
}

// Scenario is one test's namespace.
type Scenario struct {
	Cluster

	T         TB
	Namespace string
	// Ctx lasts until the scenario has cleaned up.
	Ctx context.Context

	history *recorder
}

// New makes a namespace that enforces the restricted Pod Security level, and empties it when the test ends.
func (c *Cluster) New(tb TB) *Scenario {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	tb.Cleanup(cancel)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	Must(tb, c.Client.Create(ctx, namespace))
	s := &Scenario{Cluster: *c, T: tb, Namespace: namespace.Name, Ctx: ctx}
	s.history = record(s)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("%s", s.Dump())
		}
		if err := s.cleanUp(namespace); err != nil {
			tb.Logf("cleaning up namespace %s: %v", s.Namespace, err)
		}
	})
	return s
}

// cleanUp lets every workspace go without destroying anything.
func (s *Scenario) cleanUp(namespace *corev1.Namespace) error {
	var list v1alpha1.TerraformWorkspaceList
	err := s.list(&list)
	for i := range list.Items {
		ws := &list.Items[i]
		before := ws.DeepCopy()
		Annotation(v1alpha1.ReleaseAnnotation, "true")(ws)
		err = errors.Join(err, client.IgnoreNotFound(s.Client.Patch(s.Ctx, ws, client.MergeFrom(before))),
			client.IgnoreNotFound(s.Client.Delete(s.Ctx, ws)))
	}
	if s.Disposable {
		return errors.Join(err, s.Client.DeleteAllOf(s.Ctx, &corev1.Pod{}, client.InNamespace(s.Namespace), client.GracePeriodSeconds(0)))
	}
	gone := wait.PollUntilContextTimeout(s.Ctx, pause, 30*time.Second, true, func(context.Context) (bool, error) {
		return s.list(&list) == nil && len(list.Items) == 0, nil
	})
	return errors.Join(err, gone, s.discardStates(), client.IgnoreNotFound(s.Client.Delete(s.Ctx, namespace)))
}

// discardStates removes the namespace's states, which the manager would otherwise retain.
func (s *Scenario) discardStates() error {
	var ledgers corev1.SecretList
	err := s.list(&ledgers, client.MatchingLabels{store.HoldsLabel: string(store.KindLedger)})
	for i := range ledgers.Items {
		err = errors.Join(err, store.New(s.Client).Purge(s.Ctx, store.KeyOfObject(&ledgers.Items[i])))
	}
	return err
}

// Key returns the key of an object in the namespace.
func (s *Scenario) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: name}
}

// Create creates an object in the namespace.
func (s *Scenario) Create(object client.Object) {
	s.T.Helper()
	object.SetNamespace(s.Namespace)
	Must(s.T, s.Client.Create(s.Ctx, object))
}

// Read fills in an object of the namespace, and says whether it exists.
func (s *Scenario) Read(name string, object client.Object) bool {
	s.T.Helper()
	err := s.Client.Get(s.Ctx, s.Key(name), object)
	Must(s.T, client.IgnoreNotFound(err))
	return err == nil
}

// List fills in a list from the namespace.
func (s *Scenario) List(list client.ObjectList, opts ...client.ListOption) {
	s.T.Helper()
	Must(s.T, s.list(list, opts...))
}

func (s *Scenario) list(list client.ObjectList, opts ...client.ListOption) error {
	return s.Client.List(s.Ctx, list, append(opts, client.InNamespace(s.Namespace))...)
}

// Remove deletes an object of the namespace, and does not wait.
func (s *Scenario) Remove(name string, object client.Object, opts ...client.DeleteOption) {
	s.T.Helper()
	object.SetNamespace(s.Namespace)
	object.SetName(name)
	Must(s.T, s.Client.Delete(s.Ctx, object, opts...))
}

// Secret creates a Secret, or replaces its data.
func (s *Scenario) Secret(name string, data map[string]string) {
	s.T.Helper()
	s.put(name, &corev1.Secret{StringData: data})
}

// SecretBytes is Secret for data such as a test server's credentials.
func (s *Scenario) SecretBytes(name string, data map[string][]byte) {
	s.T.Helper()
	s.put(name, &corev1.Secret{Data: data})
}

// ConfigMap creates a ConfigMap, or replaces its data.
func (s *Scenario) ConfigMap(name string, data map[string]string) {
	s.T.Helper()
	s.put(name, &corev1.ConfigMap{Data: data})
}

// Quota creates a ResourceQuota of one limit, and returns it once it is in force.
func (s *Scenario) Quota(name string, limited corev1.ResourceName, limit int64) *corev1.ResourceQuota {
	s.T.Helper()
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{limited: *resource.NewQuantity(limit, resource.DecimalSI)}},
	}
	s.Create(quota)
	s.Until("the quota is in force", &corev1.ResourceQuotaList{}, func() bool { return s.Read(name, quota) && len(quota.Status.Used) > 0 })
	return quota
}

func (s *Scenario) put(name string, object client.Object) {
	s.T.Helper()
	object.SetNamespace(s.Namespace)
	object.SetName(name)
	err := s.Client.Update(s.Ctx, object)
	if err != nil && client.IgnoreNotFound(err) == nil {
		err = s.Client.Create(s.Ctx, object)
	}
	Must(s.T, err)
}

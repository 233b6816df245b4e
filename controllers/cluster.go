package controllers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/job"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Cluster is how the reconcilers reach the API server.
type Cluster struct {
	// API does all writes. It also reads what must be current, or is not cached.
	API client.Client
	// Cache has workspaces, runs, Jobs, pods, and the metadata of Secrets and ConfigMaps.
	Cache cache.Cache
	// Ledgers has the Secrets of ledgers, previews and progress, with their data.
	Ledgers cache.Cache
	Store   *store.Store
	// Retention has the states whose Secrets were deleted.
	Retention *store.Retention

	// Job has the settings that all Jobs share. GatewayCA returns the gateway's certificates, which are renewed.
	Job       job.Config
	GatewayCA func() string
}

// Indexes of the cache.
const (
	byState      = "state"
	byInput      = "input"
	byDependency = "dependency"
	byWorkspace  = "workspace"
	byOpen       = "open"
)

// Index adds the cache's indexes.
func (c *Cluster) Index(ctx context.Context) error {
	workspaces := map[string]func(*v1alpha1.TerraformWorkspace) []string{
		byState: func(ws *v1alpha1.TerraformWorkspace) []string { return []string{ws.StateName()} },
		byInput: func(ws *v1alpha1.TerraformWorkspace) (keys []string) {
			for _, ref := range append(inputs.Refs(ws), inputs.Ref{Kind: inputs.Secret, Name: ws.OutputsSecretName()}) {
				keys = append(keys, ref.String())
			}
			return keys
		},
		byDependency: func(ws *v1alpha1.TerraformWorkspace) (keys []string) {
			for _, ref := range ws.Dependencies() {
				keys = append(keys, ref.Namespace+"/"+ref.Name)
			}
			return keys
		},
	}
	for name, keys := range workspaces {
		if err := index(ctx, c.Cache, &v1alpha1.TerraformWorkspace{}, name, keys); err != nil {
			return err
		}
	}
	runs := map[string]func(*v1alpha1.WorkspaceRun) []string{
		byWorkspace: func(run *v1alpha1.WorkspaceRun) []string { return []string{run.Spec.Workspace} },
		byOpen: func(run *v1alpha1.WorkspaceRun) []string {
			if run.Finished() {
				return nil
			}
			return []string{run.Spec.Workspace}
		},
	}
	for name, keys := range runs {
		if err := index(ctx, c.Cache, &v1alpha1.WorkspaceRun{}, name, keys); err != nil {
			return err
		}
	}
	return index(ctx, c.Cache, &corev1.Pod{}, byState, func(pod *corev1.Pod) []string { return []string{pod.Labels[store.StateLabel]} })
}

func index[T client.Object](ctx context.Context, c cache.Cache, object T, name string, keys func(T) []string) error {
	return c.IndexField(ctx, object, name, func(o client.Object) []string { return keys(o.(T)) })
}

// workspaces lists the cached workspaces that have a key in an index. The namespace "" means all namespaces.
func (c *Cluster) workspaces(ctx context.Context, namespace, index, key string) ([]v1alpha1.TerraformWorkspace, error) {
	var list v1alpha1.TerraformWorkspaceList
	err := c.Cache.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{index: key})
	return list.Items, err
}

func (c *Cluster) runs(ctx context.Context, namespace, index, workspace string) ([]v1alpha1.WorkspaceRun, error) {
	var list v1alpha1.WorkspaceRunList
	err := c.Cache.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{index: workspace})
	return list.Items, err
}

// get reads an object from the cache, and asks the API server before it believes that there is none.
func (c *Cluster) get(ctx context.Context, key client.ObjectKey, object client.Object) error {
	if err := c.Cache.Get(ctx, key, object); !apierrors.IsNotFound(err) {
		return err
	}
	return c.API.Get(ctx, key, object)
}

// jobConfig returns the Job's settings for a namespace.
func (c *Cluster) jobConfig(ctx context.Context, namespace string) (job.Config, error) {
	config := c.Job
	config.GatewayCA = c.GatewayCA()
	if config.CacheClaim == "" {
		return config, nil
	}
	claim := metadataOf("PersistentVolumeClaim")
	err := c.API.Get(ctx, client.ObjectKey{Namespace: namespace, Name: config.CacheClaim}, claim)
	if err != nil || claim.DeletionTimestamp != nil {
		config.CacheClaim = ""
	}
	return config, client.IgnoreNotFound(err)
}

func metadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

func ownerReference(ws *v1alpha1.TerraformWorkspace) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.WorkspaceKind, Name: ws.Name, UID: ws.UID, Controller: new(true)}
}

func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 8,
		ReconciliationTimeout:   time.Minute,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 30*time.Second),
	}
}

// requeueAt asks for another reconcile at the given time, or for none if that is zero. A conflict is not reported as an
// error: it only means that the cache was behind.
func requeueAt(at time.Time, err error) (reconcile.Result, error) {
	switch {
	case store.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil || at.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(at), time.Millisecond)}, nil
}

// waker lets the poller and the queue ask for a reconcile, which no watch would do for them.
type waker struct {
	mu    sync.Mutex
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	// since is when the controller started, which is when this replica became the leader.
	since time.Time
}

// Start makes the waker a source.Source.
func (w *waker) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue, w.since = queue, time.Now()
	return nil
}

func (w *waker) wake(namespace, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue != nil {
		w.queue.Add(request(namespace, name))
	}
}

func request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// UnclaimedStates lists the states of a namespace that no workspace claims, or only one that is being deleted.
func (c *Cluster) UnclaimedStates(ctx context.Context, namespace string) ([]store.Key, error) {
	var ledgers corev1.SecretList
	var workspaces v1alpha1.TerraformWorkspaceList
	err := errors.Join(
		c.Ledgers.List(ctx, &ledgers, client.InNamespace(namespace), client.MatchingLabels{store.HoldsLabel: string(store.KindLedger)}, client.UnsafeDisableDeepCopy),
		c.Cache.List(ctx, &workspaces, client.InNamespace(namespace), client.UnsafeDisableDeepCopy))
	claimed := map[store.Key]bool{}
	for i := range workspaces.Items {
		if ws := &workspaces.Items[i]; ws.DeletionTimestamp == nil {
			claimed[store.KeyOf(ws)] = true
		}
	}
	var unclaimed []store.Key
	for i := range ledgers.Items {
		if key := store.KeyOfObject(&ledgers.Items[i]); !claimed[key] {
			unclaimed = append(unclaimed, key)
		}
	}
	slices.SortFunc(unclaimed, func(a, b store.Key) int { return strings.Compare(a.State, b.State) })
	return unclaimed, err
}

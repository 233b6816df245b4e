package controllers

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/store"
)

// SetupWithManager says what makes a workspace worth another look.
func (r *WorkspaceReconciler) SetupWithManager(mgr manager.Manager) (err error) {
	claimants := func(ctx context.Context, secret client.Object) []reconcile.Request {
		if secret.GetLabels()[store.HoldsLabel] != string(store.KindLedger) {
			return nil
		}
		return r.requests(ctx, secret.GetNamespace(), byState, store.KeyOfObject(secret).State)
	}
	ofRun := func(_ context.Context, run client.Object) []reconcile.Request {
		return []reconcile.Request{request(run.GetNamespace(), run.(*v1alpha1.WorkspaceRun).Spec.Workspace)}
	}
	runFinished := predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return len(e.Object.GetOwnerReferences()) == 0 },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return e.ObjectOld.(*v1alpha1.WorkspaceRun).Finished() != e.ObjectNew.(*v1alpha1.WorkspaceRun).Finished()
		},
		DeleteFunc: func(e event.DeleteEvent) bool { return !e.Object.(*v1alpha1.WorkspaceRun).Finished() },
	}
	r.controller, err = builder.ControllerManagedBy(mgr).Named("workspace").WithOptions(controllerOptions()).
		For(&v1alpha1.TerraformWorkspace{}).
		Watches(&v1alpha1.TerraformWorkspace{}, handler.EnqueueRequestsFromMapFunc(r.related), builder.WithPredicates(predicate.Funcs{
			CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList },
			UpdateFunc: mattersToOthers,
		})).
		Watches(&v1alpha1.WorkspaceRun{}, handler.EnqueueRequestsFromMapFunc(ofRun), builder.WithPredicates(runFinished)).
		WatchesMetadata(&corev1.Secret{}, r.readersOf(inputs.Secret)).
		WatchesMetadata(&corev1.ConfigMap{}, r.readersOf(inputs.ConfigMap)).
		WatchesRawSource(source.Kind[client.Object](r.Ledgers, &corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(claimants))).
		WatchesRawSource(&r.waker).
		Build(r)
	return err
}

// SourceChanged asks for a reconcile of a workspace whose source has a new answer. The poller calls it. The workspace's
// dependants are reconciled too, since they may be waiting for that answer.
func (r *WorkspaceReconciler) SourceChanged(subscriber string) {
	parts := strings.Split(subscriber, "/")
	namespace, name := parts[0], parts[1]
	r.waker.wake(namespace, name)
	for _, req := range r.downstream(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}) {
		r.waker.wake(req.Namespace, req.Name)
	}
}

// watchFlux watches a kind of Flux source from the first time that a workspace uses it, so that Flux may be
// installed at any time.
func (r *WorkspaceReconciler) watchFlux(kind string) error {
	if _, watched := r.fluxKinds.Load(kind); watched {
		return nil
	}
	gvk, err := inputs.FluxKind(r.API.RESTMapper(), kind)
	if err != nil {
		return err
	}
	_, watched := r.fluxKinds.LoadOrStore(kind, true)
	if watched {
		return nil
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(gvk)
	return r.controller.Watch(source.Kind[client.Object](r.Cache, object, r.readersOf(kind)))
}

func (r *WorkspaceReconciler) readersOf(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return r.requests(ctx, object.GetNamespace(), byInput, inputs.Ref{Kind: kind, Name: object.GetName()}.String())
	})
}

// mattersToOthers says whether a change of a workspace can let a related one go on, or make it wait.
func mattersToOthers(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.TerraformWorkspace), e.ObjectNew.(*v1alpha1.TerraformWorkspace)
	ready := func(ws *v1alpha1.TerraformWorkspace) bool {
		return meta.IsStatusConditionTrue(ws.Status.Conditions, v1alpha1.ConditionReady)
	}
	hasRun := before.Status.LastRun != after.Status.LastRun || !before.Status.LastGoodCheckTime.Equal(after.Status.LastGoodCheckTime)
	return before.Generation != after.Generation || ready(before) != ready(after) || ready(after) && hasRun
}

// related lists the workspaces that share this one's state, that it depends on, and that depend on it.
func (r *WorkspaceReconciler) related(ctx context.Context, object client.Object) []reconcile.Request {
	ws := object.(*v1alpha1.TerraformWorkspace)
	requests := append(r.requests(ctx, ws.Namespace, byState, ws.StateName()), r.downstream(ctx, client.ObjectKeyFromObject(ws))...)
	for _, ref := range ws.Dependencies() {
		if r.Resolver.Serves(ref.Namespace) {
			requests = append(requests, request(ref.Namespace, ref.Name))
		}
	}
	return requests
}

// downstream lists the workspaces that depend on one, however indirectly.
func (r *WorkspaceReconciler) downstream(ctx context.Context, from client.ObjectKey) (requests []reconcile.Request) {
	seen := map[client.ObjectKey]bool{from: true}
	for queue := []client.ObjectKey{from}; len(queue) > 0; queue = queue[1:] {
		for _, req := range r.requests(ctx, "", byDependency, queue[0].String()) {
			if !seen[req.NamespacedName] {
				seen[req.NamespacedName] = true
				requests, queue = append(requests, req), append(queue, req.NamespacedName)
			}
		}
	}
	return requests
}

func (r *WorkspaceReconciler) requests(ctx context.Context, namespace, index, key string) (requests []reconcile.Request) {
	found, err := r.workspaces(ctx, namespace, index, key)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not list workspaces", "index", index)
	}
	for _, ws := range found {
		requests = append(requests, request(ws.Namespace, ws.Name))
	}
	return requests
}

package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

// expiryInterval is the time between two looks for retained states that have expired.
const expiryInterval = time.Hour

// RetentionReconciler copies a state to the manager's namespace when its Secrets are deleted, and then lets the deletion
// end. Its requests name a state. The workspace controller restores one.
type RetentionReconciler struct {
	*Cluster
}

// SetupWithManager says what makes a state worth a look.
func (r *RetentionReconciler) SetupWithManager(mgr manager.Manager) error {
	byLabel := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []reconcile.Request {
		return []reconcile.Request{requestFor(store.KeyOfObject(secret).WithPreview(""))}
	})
	needsLook := func(secret client.Object) bool { return store.IsHeldBack(secret) || store.WasRestored(secret) }
	changes := predicate.Funcs{
		// Only at the start: later, a ledger without the finalizer is one that is being purged.
		CreateFunc: func(e event.CreateEvent) bool {
			return needsLook(e.Object) || e.IsInInitialList && store.LacksFinalizer(e.Object)
		},
		UpdateFunc: func(e event.UpdateEvent) bool { return needsLook(e.ObjectNew) },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	}
	err := builder.ControllerManagedBy(mgr).Named("retention").WithOptions(controllerOptions()).
		WatchesMetadata(&corev1.Secret{}, byLabel, builder.WithPredicates(changes)).
		WatchesRawSource(source.Kind[client.Object](r.Ledgers, &corev1.Secret{}, byLabel, changes)).
		Complete(r)
	return errors.Join(err, mgr.Add(manager.RunnableFunc(r.expireRegularly)))
}

// Reconcile retains one state if any of its Secrets is being deleted. What it does cannot be undone, so it reads no cache.
func (r *RetentionReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	return requeueAt(time.Time{}, r.reconcile(ctx, keyOf(req)))
}

func (r *RetentionReconciler) reconcile(ctx context.Context, key store.Key) error {
	namespace := metadataOf("Namespace")
	if err := r.API.Get(ctx, client.ObjectKey{Name: key.Namespace}, namespace); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := r.Retention.FinishRestore(ctx, key, namespace.UID); err != nil {
		return err
	}
	deleted, err := r.Store.SpreadDeletion(ctx, key)
	if err != nil {
		return err
	}
	about := store.Retained{Origin: key, NamespaceUID: namespace.UID, Time: time.Now()}
	entry, err := r.Store.Load(ctx, key)
	switch {
	case apierrors.IsNotFound(err), store.IsUnusable(err):
		return r.retainIf(ctx, deleted, about) // nobody knows what it tracks, so it is kept
	case err != nil:
		return err
	case !deleted && entry.HasBeenUsed():
		return r.Store.Protect(ctx, key) // release 0.1.0 took the finalizer off the state of a deleted workspace
	case !deleted, entry.RunOpen():
		return nil // the run's end changes the ledger, which asks for another look
	}
	claimants, err := r.workspaces(ctx, key.Namespace, byState, key.State)
	if err != nil {
		return err
	}
	wanted := namespace.DeletionTimestamp == nil && slices.ContainsFunc(claimants, func(ws v1alpha1.TerraformWorkspace) bool {
		return ws.DeletionTimestamp == nil || policy.Destroys(&ws) && !entry.Empty()
	})
	about.Resources = entry.State.Resources
	switch policy.DecideRetention(entry.Ledger, wanted) {
	case policy.RetainNothing:
		return r.Store.Purge(ctx, key)
	case policy.RetainForAWhile:
		about.Expires = about.Time.Add(policy.RetentionTime)
	case policy.RetainUntilDiscarded:
	}
	return r.retainIf(ctx, true, about)
}

func (r *RetentionReconciler) retainIf(ctx context.Context, deleted bool, about store.Retained) error {
	if !deleted {
		return nil
	}
	id, err := r.Retention.Retain(ctx, about)
	if err == nil && id != "" {
		log.FromContext(ctx).Info("Retained a state whose Secrets were deleted", "state", about.Origin.String(), "id", id)
	}
	return err
}

// expireRegularly discards the retained states whose time is over, until ctx ends.
func (r *RetentionReconciler) expireRegularly(ctx context.Context) error {
	for {
		if err := r.Retention.DiscardExpired(ctx, time.Now()); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not discard the retained states that have expired")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(expiryInterval):
		}
	}
}

package controllers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/notify"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/manager/poll"
)

// obstacleRecheck is how often an obstacle is looked at again, for the few ends of one that no watch sees.
const obstacleRecheck = 10 * time.Second

// WorkspaceReconciler opens runs, and keeps a workspace's status and outputs current.
type WorkspaceReconciler struct {
	*Cluster

	Resolver *inputs.Resolver
	Poller   *poll.Poller
	Notifier *notify.Notifier

	waker      waker
	controller controller.Controller
	// fluxKinds holds the kinds of Flux source that are watched. By workspace, refreshed holds the request that its
	// source was last polled for, and unaccepted the accept-state request from before its ledger went missing.
	fluxKinds, refreshed, unaccepted sync.Map
}

// Reconcile brings one workspace up to date.
func (r *WorkspaceReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ws := &v1alpha1.TerraformWorkspace{}
	if err := r.Cache.Get(ctx, req.NamespacedName, ws); apierrors.IsNotFound(err) {
		r.Poller.Forget(req.String())
		r.Poller.Forget(previewSubscriber(req.NamespacedName))
		r.refreshed.Delete(req.String())
		r.unaccepted.Delete(req.String())
		return result(time.Time{}, errors.Join(
			r.failPreviews(ctx, req.NamespacedName, "The workspace does not exist."), r.deleteLeftRuns(ctx, req.NamespacedName)))
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return result(r.reconcile(ctx, ws))
}

func (r *WorkspaceReconciler) reconcile(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (time.Time, error) {
	entry, err := r.ledger(ctx, ws)
	if obstacle, is := errors.AsType[*policy.Obstacle](err); is {
		return r.withoutLedger(ctx, ws, obstacle)
	} else if err != nil {
		return time.Time{}, err
	}
	var hindrance *policy.Obstacle
	if ws.DeletionTimestamp != nil {
		var gone bool
		if gone, hindrance, err = r.depart(ctx, ws, entry); gone || err != nil {
			return time.Time{}, err
		}
	} else if err := r.protect(ctx, entry); err != nil {
		return time.Time{}, err
	}

	world, err := r.observe(ctx, ws, entry, hindrance)
	if err != nil {
		return time.Time{}, err
	}
	wake := policy.Schedule(world)
	if err := r.Store.Commit(ctx, entry); apierrors.IsForbidden(err) {
		return r.withoutLedger(ctx, ws, policy.LedgerRefused(err.Error()))
	} else if err != nil {
		return time.Time{}, err
	}
	// The finalizer comes after the ledger, so a workspace that has it has had a ledger.
	if ws.DeletionTimestamp == nil {
		if err := r.editFinalizer(ctx, ws, controllerutil.AddFinalizer); err != nil {
			return time.Time{}, err
		}
	}

	// Ready promises that the outputs are there.
	if trouble, err := r.publishOutputs(ctx, ws, entry); err != nil {
		return time.Time{}, err
	} else if trouble != nil && world.Obstacle == nil && (!entry.Busy() || entry.Run.ReadOnly()) {
		world.Obstacle = trouble
	}
	if world.Obstacle != nil {
		wake = earliest(wake, world.Now.Add(obstacleRecheck))
	}
	return wake, r.setStatus(ctx, ws, policy.Status(world))
}

func (r *WorkspaceReconciler) editFinalizer(ctx context.Context, ws *v1alpha1.TerraformWorkspace, edit func(client.Object, string) bool) error {
	before := ws.DeepCopy()
	if !edit(ws, v1alpha1.Finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.API.Patch(ctx, ws, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

func (r *WorkspaceReconciler) setStatus(ctx context.Context, ws *v1alpha1.TerraformWorkspace, status v1alpha1.WorkspaceStatus) error {
	before := ws.Status
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	ws.Status = *status.DeepCopy()
	if err := r.API.Status().Update(ctx, ws); err != nil {
		return client.IgnoreNotFound(err)
	}
	r.Notifier.StatusChanged(ws, before)
	return nil
}

// rivals lists the other workspaces that claim the workspace's state.
func (r *WorkspaceReconciler) rivals(ctx context.Context, ws *v1alpha1.TerraformWorkspace) ([]v1alpha1.TerraformWorkspace, error) {
	all, err := r.workspaces(ctx, ws.Namespace, byState, ws.StateName())
	return slices.DeleteFunc(all, func(other v1alpha1.TerraformWorkspace) bool { return other.Name == ws.Name }), err
}

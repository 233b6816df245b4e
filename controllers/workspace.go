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

// obstacleRecheck is how often an obstacle is looked at again, since a few can end without an event that is watched.
const obstacleRecheck = 10 * time.Second

// WorkspaceReconciler opens runs, and keeps a workspace's status and outputs current.
type WorkspaceReconciler struct {
	*Cluster

	Resolver *inputs.Resolver
	Poller   *poll.Poller
	Notifier *notify.Notifier

	waker      waker
	controller controller.Controller
	// fluxKinds has the kinds of Flux source that are watched.
	fluxKinds sync.Map
	// refreshed has, for each workspace, the reconcile request that its source was last polled for.
	refreshed sync.Map
	// earlierAccepts has, for each workspace whose ledger is missing, the accept-state request that it had already
	// when the loss was noticed.
	earlierAccepts sync.Map
	// previewSubscribers has the workspace of each preview whose ref is polled.
	previewSubscribers sync.Map
}

// Reconcile brings one workspace up to date.
func (r *WorkspaceReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ws := &v1alpha1.TerraformWorkspace{}
	if err := r.Cache.Get(ctx, req.NamespacedName, ws); apierrors.IsNotFound(err) {
		r.Poller.Forget(req.String())
		r.refreshed.Delete(req.String())
		r.earlierAccepts.Delete(req.String())
		previewsErr := r.failPreviews(ctx, req.NamespacedName, "The workspace does not exist.")
		return requeueAt(time.Time{}, errors.Join(previewsErr, r.deleteOwnerlessRuns(ctx, req.NamespacedName)))
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return requeueAt(r.reconcile(ctx, ws))
}

func (r *WorkspaceReconciler) reconcile(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (time.Time, error) {
	entry, err := r.ledger(ctx, ws)
	if obstacle, is := errors.AsType[*policy.Obstacle](err); is {
		wake, err := r.withoutLedger(ctx, ws, obstacle)
		return wake, errors.Join(err, r.failPreviews(ctx, client.ObjectKeyFromObject(ws), obstacle.Message))
	} else if err != nil {
		return time.Time{}, err
	}
	var obstacle *policy.Obstacle
	var gone bool
	if ws.DeletionTimestamp != nil {
		gone, obstacle, err = r.finalize(ctx, ws, entry)
	} else {
		err = r.protect(ctx, entry)
	}
	if gone || err != nil {
		return time.Time{}, err
	}

	snapshot, resolved, err := r.takeSnapshot(ctx, ws, entry, obstacle)
	if err != nil {
		return time.Time{}, err
	}
	policy.TakeEvents(snapshot)
	if snapshot.Obstacle == nil && policy.DependsOnOthers(entry.Ledger) {
		snapshot.WaitForOthers, err = asObstacle(r.awaitOthers(ctx, ws))
		if err != nil {
			return time.Time{}, err
		}
	}
	wake := policy.Schedule(snapshot)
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

	previewsErr := r.servePreviews(ctx, snapshot, entry, resolved.Remote())

	// Ready promises that the outputs are there.
	outputsObstacle, err := r.publishOutputs(ctx, ws, entry)
	if err != nil {
		return time.Time{}, err
	}
	if snapshot.Obstacle == nil && !entry.Leased() {
		snapshot.Obstacle = outputsObstacle
	}
	if snapshot.Obstacle != nil || snapshot.WaitForOthers != nil {
		wake = policy.Earliest(wake, snapshot.Now.Add(obstacleRecheck))
	}
	return wake, errors.Join(r.setStatus(ctx, ws, policy.Status(snapshot)), previewsErr)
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

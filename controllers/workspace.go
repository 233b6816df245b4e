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
	"github.com/driftsafe/driftsafe/internal/inputs"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/notify"
	"github.com/driftsafe/driftsafe/internal/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/source/poll"
	"github.com/driftsafe/driftsafe/internal/store"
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
	// fluxKinds holds the kinds of Flux source that are watched, and refreshed the request that each workspace's
	// source was last polled for.
	fluxKinds, refreshed sync.Map
}

// Reconcile brings one workspace up to date.
func (r *WorkspaceReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ws := &v1alpha1.TerraformWorkspace{}
	if err := r.Cache.Get(ctx, req.NamespacedName, ws); apierrors.IsNotFound(err) {
		r.Poller.Forget(req.String())
		r.refreshed.Delete(req.String())
		return result(time.Time{}, errors.Join(
			r.failPreviews(ctx, req.NamespacedName, "The workspace does not exist."), r.deleteLeftRuns(ctx, req.NamespacedName)))
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return result(r.reconcile(ctx, ws))
}

func (r *WorkspaceReconciler) reconcile(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (time.Time, error) {
	entry, err := r.ledger(ctx, ws)
	if store.IsUnusable(err) {
		return r.withoutLedger(ctx, ws, err)
	} else if err != nil {
		return time.Time{}, err
	}
	var hindrance *policy.Obstacle
	if ws.DeletionTimestamp != nil {
		var gone bool
		if gone, hindrance, err = r.depart(ctx, ws, entry); gone || err != nil {
			return time.Time{}, err
		}
	} else if err := r.adopt(ctx, ws, entry); err != nil {
		return time.Time{}, err
	}

	world, err := r.observe(ctx, ws, entry, hindrance)
	if err != nil {
		return time.Time{}, err
	}
	wake := policy.Schedule(world)
	if err := r.Store.Commit(ctx, entry); apierrors.IsForbidden(err) {
		return r.withoutLedger(ctx, ws, errors.New("the ledger cannot be stored: "+policy.Refused(err.Error())))
	} else if err != nil {
		return time.Time{}, err
	}

	// Ready promises that the outputs are there.
	if trouble, err := r.publishOutputs(ctx, ws, entry); err != nil {
		return time.Time{}, err
	} else if trouble != nil && !world.Blocked() && (!entry.Busy() || entry.Run.ReadOnly()) {
		world.Obstacle = trouble
	}
	if world.Obstacle != nil {
		wake = earliest(wake, world.Now.Add(obstacleRecheck))
	}
	return wake, r.setStatus(ctx, ws, policy.Status(world))
}

// ledger reads the workspace's ledger, or begins one.
func (r *WorkspaceReconciler) ledger(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*store.Entry, error) {
	key := store.KeyOf(ws)
	entry, err := store.Read(ctx, r.Ledgers, key)
	if apierrors.IsNotFound(err) {
		entry, err = r.Store.Load(ctx, key)
	}
	if !apierrors.IsNotFound(err) {
		return entry, err
	}
	entry = store.NewEntry(key)
	// Status outlives a ledger that someone deleted. What it says was tracked must not be created again.
	if state := ws.Status.State; state != nil && state.Backend == protocol.Managed {
		entry.State = ledger.State{Backend: protocol.Backend{Type: state.Backend}, Serial: state.Serial, Resources: state.Resources}
	}
	return entry, nil
}

// withoutLedger stalls a workspace whose ledger cannot be read or written.
func (r *WorkspaceReconciler) withoutLedger(ctx context.Context, ws *v1alpha1.TerraformWorkspace, cause error) (time.Time, error) {
	if ws.DeletionTimestamp != nil && !policy.Destroys(ws) {
		return time.Time{}, r.editFinalizer(ctx, ws, controllerutil.RemoveFinalizer)
	}
	now := time.Now()
	status := policy.Status(policy.World{Workspace: ws, Ledger: &ledger.Ledger{}, Now: now, Obstacle: policy.LedgerObstacle(cause)})
	status.State = ws.Status.State
	return now.Add(obstacleRecheck), r.setStatus(ctx, ws, status)
}

// adopt puts the finalizer on a workspace, and back on the state that an earlier one left.
func (r *WorkspaceReconciler) adopt(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) error {
	if err := r.editFinalizer(ctx, ws, controllerutil.AddFinalizer); err != nil || entry.Protected() {
		return err
	}
	if err := r.Store.Protect(ctx, entry.Key); err != nil {
		return err
	}
	protected, err := r.Store.Load(ctx, entry.Key)
	if err == nil {
		*entry = *protected
	}
	return err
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

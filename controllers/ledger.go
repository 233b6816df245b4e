package controllers

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

// ledger reads the workspace's ledger, or returns a new one for a new workspace. If the ledger is lost or cannot be
// read, the error is a *policy.Obstacle.
func (r *WorkspaceReconciler) ledger(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*store.Entry, error) {
	key, name := store.KeyOf(ws), client.ObjectKeyFromObject(ws).String()
	entry, err := store.Read(ctx, r.Ledgers, key)
	if apierrors.IsNotFound(err) {
		entry, err = r.Store.Load(ctx, key)
	}
	if apierrors.IsNotFound(err) && (ws.DeletionTimestamp == nil || policy.Destroys(ws)) {
		restored, restoreErr := r.restore(ctx, ws)
		if restoreErr != nil {
			return nil, restoreErr
		}
		if restored {
			entry, err = r.Store.Load(ctx, key)
		}
	}
	switch {
	case err == nil && entry.Deleted() && !entry.RunOpen():
		return nil, policy.NewObstacle(policy.Missing, v1alpha1.ReasonStateRetained,
			"The state's Secrets were deleted, and are being copied to the manager's namespace. If this lasts, see the manager's log.")
	case store.IsUnusable(err):
		return nil, policy.NewObstacle(policy.Invalid, v1alpha1.ReasonStateConflict, "No run can start, since %v.", err)
	case !apierrors.IsNotFound(err):
		r.earlierAccepts.Delete(name)
		return entry, err
	}
	// A ledger that was deleted, or is not restored yet, must not be taken for an empty state.
	if controllerutil.ContainsFinalizer(ws, v1alpha1.Finalizer) {
		request := ws.Annotations[v1alpha1.AcceptStateAnnotation]
		// Only a request from after the loss accepts it.
		earlier, _ := r.earlierAccepts.LoadOrStore(name, request)
		if request == earlier || request == "" || ws.DeletionTimestamp != nil {
			lost := policy.NewObstacle(policy.Invalid, string(diagnose.StateLost),
				"The workspace has run before, and its ledger is gone. Restore the Secrets labelled %s=%s. To start again without them, run: kubectl driftsafe state accept %s",
				store.StateLabel, key.State, ws.Name)
			lost.RulesOutDestroy = true
			return nil, lost
		}
	}
	return store.NewEntry(key), nil
}

// withoutLedger stalls a workspace whose ledger cannot be read or written. If the workspace is being deleted, it
// removes the finalizer instead, unless a destroy is wanted and may still become possible.
func (r *WorkspaceReconciler) withoutLedger(ctx context.Context, ws *v1alpha1.TerraformWorkspace, obstacle *policy.Obstacle) (time.Time, error) {
	if ws.DeletionTimestamp != nil && (!policy.Destroys(ws) || obstacle.RulesOutDestroy) {
		return time.Time{}, r.editFinalizer(ctx, ws, controllerutil.RemoveFinalizer)
	}
	now := time.Now()
	status := policy.Status(policy.Snapshot{Workspace: ws, Ledger: ledger.New(), Now: now, Obstacle: obstacle})
	status.Phase = "" // only the ledger knows it
	return now.Add(obstacleRecheck), r.setStatus(ctx, ws, status)
}

// protect puts the finalizer on a state that lacks it, such as one that a backup tool has restored. It then reads entry again.
func (r *WorkspaceReconciler) protect(ctx context.Context, entry *store.Entry) error {
	if entry.Protected() {
		return nil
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

// releaseUnclaimed takes the finalizer off a new ledger whose workspace was deleted before it got its own.
func (r *RunReconciler) releaseUnclaimed(ctx context.Context, entry *store.Entry) error {
	if entry.Key.Preview != "" || entry.RunOpen() || entry.HasBeenUsed() || entry.Deleted() || !entry.Protected() {
		return nil
	}
	if claimants, err := r.workspaces(ctx, entry.Key.Namespace, byState, entry.Key.State); err != nil || len(claimants) > 0 {
		return err
	}
	return r.Store.Release(ctx, entry.Key)
}

package controllers

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

// finalize removes the finalizer of a workspace that is being deleted, if nothing is left to do. If the workspace must
// stay and its destroy cannot start, the obstacle says why. It replaces entry with the ledger as it is stored now.
func (r *WorkspaceReconciler) finalize(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (gone bool, obstacle *policy.Obstacle, err error) {
	if !controllerutil.ContainsFinalizer(ws, v1alpha1.Finalizer) {
		return true, nil, nil
	}
	// What follows cannot be undone, so it is decided on the ledger as it is now.
	if current, err := r.Store.Load(ctx, entry.Key); err == nil {
		*entry = *current
	} else if !apierrors.IsNotFound(err) {
		return false, nil, err
	}
	deletionContext, err := r.deletionContext(ctx, ws)
	if err != nil {
		return false, nil, err
	}
	deletion, obstacle := policy.DecideDeletion(ws, entry.Ledger, deletionContext)
	switch deletion {
	case policy.Stay:
		return false, obstacle, nil
	case policy.Leave:
		entry.Warm, entry.DestroyInputs = nil, nil
		if entry.Stored() {
			err = r.Store.Commit(ctx, entry)
		}
	case policy.RemoveState:
		if policy.DecideRetention(entry.Ledger, false) == policy.RetainNothing {
			err = r.Store.Purge(ctx, entry.Key)
		} else {
			err = r.Store.DeleteLedger(ctx, entry)
		}
	case policy.HandToSuccessor:
	}
	if err != nil {
		return false, nil, err
	}
	return true, nil, r.editFinalizer(ctx, ws, controllerutil.RemoveFinalizer)
}

func (r *WorkspaceReconciler) deletionContext(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (found policy.DeletionContext, err error) {
	rivals, err := r.rivals(ctx, ws)
	if err != nil {
		return found, err
	}
	// Of several workspaces that are being deleted, the last by name deals with the state.
	found.Successor = slices.ContainsFunc(rivals, func(other v1alpha1.TerraformWorkspace) bool {
		return other.DeletionTimestamp == nil || other.Name > ws.Name && controllerutil.ContainsFinalizer(&other, v1alpha1.Finalizer)
	})
	found.NamespaceTerminating, err = r.terminating(ctx, metadataOf("Namespace"), ws.Namespace)
	if err != nil || !policy.Destroys(ws) {
		return found, err
	}
	for _, plural := range []string{"terraformworkspaces", "workspaceruns"} {
		crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
		found.Uninstalling, err = r.terminating(ctx, crd, plural+"."+v1alpha1.GroupVersion.Group)
		if found.Uninstalling || err != nil {
			break
		}
	}
	return found, err
}

func (r *WorkspaceReconciler) terminating(ctx context.Context, object *metav1.PartialObjectMetadata, name string) (bool, error) {
	err := r.API.Get(ctx, client.ObjectKey{Name: name}, object)
	return apierrors.IsNotFound(err) || object.DeletionTimestamp != nil, client.IgnoreNotFound(err)
}

// deleteOwnerlessRuns deletes the runs of a deleted workspace that ended too late to get it as their owner. The garbage
// collector deletes the others.
func (r *WorkspaceReconciler) deleteOwnerlessRuns(ctx context.Context, workspace client.ObjectKey) error {
	runs, err := r.runs(ctx, workspace.Namespace, byWorkspace, workspace.Name)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if len(run.OwnerReferences) > 0 || run.Spec.StateName == "" {
			continue
		}
		entry, err := r.Store.Load(ctx, store.Key{Namespace: run.Namespace, State: run.Spec.StateName})
		if apierrors.IsNotFound(err) || err == nil && (!entry.RunOpen() || entry.Run.Name != run.Name) {
			err = r.API.Delete(ctx, &run)
		}
		if client.IgnoreNotFound(err) != nil && !store.IsUnusable(err) {
			return err
		}
	}
	return nil
}

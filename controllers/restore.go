package controllers

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

// restore brings back the workspace's retained state, and says whether it has one. The error of one that this namespace
// may not have is a *policy.Obstacle.
func (r *WorkspaceReconciler) restore(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (bool, error) {
	key := store.KeyOf(ws)
	retained, err := r.Retention.ListFrom(ctx, key)
	retained = slices.DeleteFunc(retained, func(about store.Retained) bool { return !about.Lasting() })
	if err != nil || len(retained) == 0 {
		return false, err
	}
	namespace := metadataOf("Namespace")
	if err := r.API.Get(ctx, client.ObjectKey{Name: key.Namespace}, namespace); err != nil {
		return false, err
	}
	own := slices.IndexFunc(retained, func(about store.Retained) bool { return about.NamespaceUID == namespace.UID })
	switch {
	case namespace.DeletionTimestamp != nil:
		going := policy.NewObstacle(policy.Invalid, v1alpha1.ReasonStateRetained, "The namespace is being deleted. Nothing is destroyed, and the state is retained.")
		going.RulesOutDestroy = true
		return false, going
	case own < 0:
		return false, policy.NewObstacle(policy.Invalid, v1alpha1.ReasonStateRetained,
			"A state named %[1]s is retained from an earlier namespace %[2]s, which may have been someone else's. If it is this workspace's, have an administrator run: "+
				"kubectl driftsafe state adopt %[1]s -n %[2]s. If not, make the workspace again with another spec.stateName.", key.State, key.Namespace)
	}
	err = r.Retention.Restore(ctx, retained[own])
	if apierrors.IsForbidden(err) {
		return false, policy.NewObstacle(policy.Missing, v1alpha1.ReasonStateRetained, "The state is retained, but its Secrets cannot be made again: %s.", policy.RefusalCause(err.Error()))
	}
	if err == nil {
		r.Notifier.StateRestored(ws)
	}
	return err == nil, err
}

package controllers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

// awaitOthers returns an obstacle until it is the workspace's turn: after its dependencies or, for a destroy, after
// its dependants.
func (r *WorkspaceReconciler) awaitOthers(ctx context.Context, ws *v1alpha1.TerraformWorkspace) error {
	if policy.PlansToDestroy(ws) {
		return r.awaitDependants(ctx, ws)
	}
	return r.awaitDependencies(ctx, ws, map[client.ObjectKey]bool{})
}

// awaitDependencies returns an obstacle unless each dependency, direct or not, is Ready for its current inputs. It does
// not trust their status, which may not show a commit yet that this workspace has already seen. ready has the answer for
// each workspace so far. It has false while a workspace is being looked at, so that a cycle ends.
func (r *WorkspaceReconciler) awaitDependencies(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ready map[client.ObjectKey]bool) error {
	for _, ref := range ws.Dependencies() {
		key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
		isReady, seen := ready[key]
		if isReady {
			continue
		}
		ready[key] = false
		other, entry, err := r.Resolver.Dependency(ctx, ws, ref)
		if err != nil {
			return err
		}
		snapshot := policy.Snapshot{Workspace: other, Ledger: entry.Ledger, Now: time.Now()}
		_, err = r.resolve(ctx, &snapshot, entry)
		if err == nil && !seen {
			policy.TakeEvents(snapshot) // on a copy of that workspace's ledger
			if policy.ReadyForDependants(snapshot) {
				err = r.awaitDependencies(ctx, other, ready)
				ready[key] = err == nil
			}
		}
		if ready[key] {
			continue
		}
		if _, obstructed := errors.AsType[*policy.Obstacle](err); err != nil && !obstructed {
			return err
		}
		return policy.NewObstacle(policy.Missing, v1alpha1.ReasonWaitingForDependency, "Workspace %s is not Ready for its current inputs.", nameFrom(ws, other))
	}
	return nil
}

func (r *WorkspaceReconciler) awaitDependants(ctx context.Context, ws *v1alpha1.TerraformWorkspace) error {
	if err := r.checkCycle(ctx, ws); err != nil {
		if _, inCycle := errors.AsType[*policy.Obstacle](err); inCycle {
			return nil // in a cycle, each workspace would wait for the next for ever
		}
		return err
	}
	dependants, err := r.dependants(ctx, ws)
	if err != nil {
		return err
	}
	var names []string
	for _, other := range dependants {
		entry, err := store.Read(ctx, r.Ledgers, store.KeyOf(&other))
		if client.IgnoreNotFound(err) != nil && !store.IsUnusable(err) {
			return err
		}
		if err == nil && !entry.Empty() {
			names = append(names, nameFrom(ws, &other))
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return policy.NewObstacle(policy.Missing, v1alpha1.ReasonWaitingForDependants,
		"Workspaces that depend on this one are destroyed first: %s. Destroy or delete them, or remove their references.", strings.Join(names, ", "))
}

// dependants lists the workspaces that depend on ws, except those in a namespace that ws does not share its outputs with.
func (c *Cluster) dependants(ctx context.Context, ws *v1alpha1.TerraformWorkspace) ([]v1alpha1.TerraformWorkspace, error) {
	all, err := c.workspaces(ctx, "", byDependency, client.ObjectKeyFromObject(ws).String())
	return slices.DeleteFunc(all, func(other v1alpha1.TerraformWorkspace) bool { return !inputs.Shares(ws, other.Namespace) }), err
}

// checkCycle returns an obstacle if the workspace depends on itself.
func (r *WorkspaceReconciler) checkCycle(ctx context.Context, ws *v1alpha1.TerraformWorkspace) error {
	seen := map[client.ObjectKey]bool{}
	var visit func(from *v1alpha1.TerraformWorkspace, path []string) error
	visit = func(from *v1alpha1.TerraformWorkspace, path []string) error {
		for _, ref := range from.Dependencies() {
			other, err := r.Resolver.Referenced(ctx, from, ref)
			if _, missing := errors.AsType[*policy.Obstacle](err); missing {
				continue
			} else if err != nil {
				return err
			}
			key, longer := client.ObjectKeyFromObject(other), slices.Concat(path, []string{nameFrom(ws, other)})
			if key == client.ObjectKeyFromObject(ws) {
				return policy.NewObstacle(policy.Invalid, v1alpha1.ReasonDependencyCycle, "These workspaces depend on each other: %s. Remove one reference.", strings.Join(longer, " -> "))
			}
			if !seen[key] {
				seen[key] = true
				if err := visit(other, longer); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return visit(ws, []string{ws.Name})
}

// nameFrom returns the name of other, with its namespace if that is not the namespace of ws.
func nameFrom(ws, other *v1alpha1.TerraformWorkspace) string {
	if ws.Namespace == other.Namespace {
		return other.Name
	}
	return client.ObjectKeyFromObject(other).String()
}

package controllers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/job"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/internal/store"
)

// observe gathers what the policy needs to know of a workspace. hindrance, if set, is why no run may start.
func (r *WorkspaceReconciler) observe(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry, hindrance *policy.Obstacle) (policy.World, error) {
	world := policy.World{Workspace: ws, Ledger: entry.Ledger, Now: time.Now(), Since: r.waker.since, Obstacle: hindrance}
	var resolved inputs.Resolved
	var err error
	if hindrance == nil && ws.DeletionTimestamp == nil {
		err = r.checkCycle(ctx, ws)
	}
	if err == nil && hindrance == nil {
		resolved, err = r.resolve(ctx, &world, entry)
	}
	if err == nil && hindrance == nil && world.Pending() && !entry.Busy() {
		err = r.awaitOthers(ctx, ws)
	}
	if err == nil && hindrance == nil && ws.Spec.Runner.KeepWarm.Duration > 0 {
		err = r.keyPods(ctx, &world, resolved.Module.Env)
	}
	if obstacle, is := errors.AsType[*policy.Obstacle](err); is {
		world.Obstacle = obstacle
	} else if err != nil {
		return world, err
	}
	return world, r.observeRuns(ctx, &world, resolved.Module.Source.Remote)
}

// resolve validates the workspace, and fills in its inputs and revision.
func (r *WorkspaceReconciler) resolve(ctx context.Context, world *policy.World, entry *store.Entry) (inputs.Resolved, error) {
	ws := world.Workspace
	if err := r.validate(ctx, ws); err != nil {
		return inputs.Resolved{}, err
	}
	resolved, err := r.Resolver.Resolve(ctx, ws, entry)
	if flux := ws.Spec.Source.Flux; flux != nil && !resolved.Kept {
		err = cmp.Or(r.watchFlux(flux.Kind), err)
	}
	if err != nil {
		return resolved, err
	}
	current := ledger.Inputs{Digest: resolved.Digest}
	remote := resolved.Module.Source.Remote
	if remote == nil {
		r.Poller.Forget(client.ObjectKeyFromObject(ws).String())
	}
	switch {
	case resolved.Kept:
		world.Revision = source.Revision{Name: entry.Revision, Pin: resolved.Module.Source.Pin}
	case resolved.Artifact != nil:
		world.Revision, current.Source = resolved.Artifact.Revision, resolved.Artifact.Pin
	case remote != nil:
		if world.Revision, current.Source, err = r.poll(ws, entry.Ledger, *remote, current.Digest); err != nil {
			return resolved, err
		}
	}
	world.Inputs = current
	return resolved, nil
}

func (r *WorkspaceReconciler) validate(ctx context.Context, ws *v1alpha1.TerraformWorkspace) error {
	err := policy.Validate(ws)
	if err == nil && ws.Spec.Runner.PodTemplate != nil {
		_, err = job.Pod(ws, false, r.Job)
	}
	if err != nil {
		return policy.Obstruct(policy.Invalid, v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	if ws.DeletionTimestamp != nil {
		return nil
	}
	rivals, err := r.rivals(ctx, ws)
	if err != nil {
		return err
	}
	if len(rivals) > 0 {
		rival := slices.MinFunc(rivals, func(a, b v1alpha1.TerraformWorkspace) int { return cmp.Compare(a.Name, b.Name) })
		return policy.Obstruct(policy.Invalid, v1alpha1.ReasonStateConflict,
			"Workspace %s claims state %s too. Delete one of the two: the other takes the state over, and nothing is destroyed.", rival.Name, ws.StateName())
	}
	return nil
}

// poll returns the source's revision, and what stands for it in the inputs: an older revision, if no path that the
// module reads has changed since.
func (r *WorkspaceReconciler) poll(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, remote source.Remote, digest string) (source.Revision, string, error) {
	subscriber := client.ObjectKeyFromObject(ws).String()
	revision, known, err := r.Poller.Lookup(subscriber, remote)
	if asked := ws.Annotations[v1alpha1.ReconcileAnnotation]; asked != l.Handled.Reconcile && asked != "" {
		if last, _ := r.refreshed.Swap(subscriber, asked); last != asked {
			r.Poller.Refresh(subscriber)
			revision, known, err = r.Poller.Lookup(subscriber, remote)
		}
	}
	if err = sourceObstacle(known, err); err != nil {
		return revision, "", err
	}
	watch := l.Watch
	if watch.Content == "" || watch.Inputs != (ledger.Inputs{Digest: digest, Source: l.Tried.Inputs.Source}) || watch.Inputs.Source == revision.Pin {
		return revision, revision.Pin, nil
	}
	// A commit whose content cannot be had is taken for a change.
	content, known, _ := r.Poller.Content(subscriber, remote, revision.Pin, watch.Paths)
	if content == watch.Content {
		return revision, watch.Inputs.Source, nil
	}
	return revision, revision.Pin, sourceObstacle(known, nil)
}

func sourceObstacle(known bool, err error) error {
	problem, is := errors.AsType[*source.Error](err)
	switch {
	case !known:
		return policy.Obstruct(policy.Unanswered, v1alpha1.ReasonQueued, "Asking the source for its revision.")
	case !is:
		return err
	case problem.Retryable:
		return policy.Obstruct(policy.Missing, problem.Reason, "%s", problem.Message)
	}
	return policy.Obstruct(policy.Invalid, v1alpha1.ReasonInvalidSpec, "%s", problem.Message)
}

// keyPods digests what a warm runner cannot change once it has started.
func (r *WorkspaceReconciler) keyPods(ctx context.Context, world *policy.World, env []protocol.Value) error {
	ws := world.Workspace
	config, err := r.jobConfig(ctx, ws.Namespace)
	if err != nil {
		return err
	}
	for readOnly, key := range map[bool]*string{false: &world.PodKey, true: &world.ReadOnlyPodKey} {
		pod, err := job.Pod(ws, readOnly, config)
		if err != nil {
			return err
		}
		podJSON, podErr := json.Marshal(pod)
		envJSON, envErr := json.Marshal(env)
		if err := errors.Join(podErr, envErr); err != nil {
			return err
		}
		parts := []string{string(podJSON), string(envJSON)}
		for _, name := range job.Secrets(pod.Spec) {
			secret := metadataOf(inputs.Secret)
			if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: ws.Namespace, Name: name}, secret); client.IgnoreNotFound(err) != nil {
				return err
			}
			parts = append(parts, secret.ResourceVersion)
		}
		*key = plan.Digest(world.Ledger.DigestKey, parts...)
	}
	return nil
}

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
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/internal/store"
)

// takeSnapshot gathers what the policy needs to know of a workspace. If obstacle is set, no run may start, and the
// inputs are not read.
func (r *WorkspaceReconciler) takeSnapshot(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry, obstacle *policy.Obstacle) (policy.Snapshot, inputs.Resolved, error) {
	snapshot := policy.Snapshot{Workspace: ws, Ledger: entry.Ledger, Now: time.Now(), LeaderSince: r.waker.since, Obstacle: obstacle}
	var resolved inputs.Resolved
	open, err := r.runs(ctx, ws.Namespace, byOpen, ws.Name)
	snapshot.LastRunUnreported = entry.Run != nil && slices.ContainsFunc(open, func(run v1alpha1.WorkspaceRun) bool { return store.Shows(&run, entry.Run) })
	if err != nil || obstacle != nil {
		return snapshot, resolved, err
	}
	resolved, err = r.resolve(ctx, &snapshot, entry)
	if !snapshot.StateIsShared && ws.DeletionTimestamp == nil {
		err = cmp.Or(r.checkCycle(ctx, ws), err)
	}
	if err == nil && ws.Spec.Runner.KeepWarm.Duration > 0 {
		err = r.setPodKeys(ctx, &snapshot, resolved.Module.Env)
	}
	snapshot.Obstacle, err = asObstacle(err)
	return snapshot, resolved, err
}

// asObstacle separates an obstacle from any other error.
func asObstacle(err error) (*policy.Obstacle, error) {
	if obstacle, is := errors.AsType[*policy.Obstacle](err); is {
		return obstacle, nil
	}
	return nil, err
}

// resolve validates the workspace, and fills in the snapshot's inputs, credentials and revision.
func (r *WorkspaceReconciler) resolve(ctx context.Context, snapshot *policy.Snapshot, entry *store.Entry) (inputs.Resolved, error) {
	ws := snapshot.Workspace
	if err := r.validate(ctx, snapshot); err != nil {
		return inputs.Resolved{}, err
	}
	resolved, err := r.Resolver.Resolve(ctx, ws, entry)
	if flux := ws.Spec.Source.Flux; flux != nil && !resolved.IsDestroyCopy {
		err = cmp.Or(r.watchFlux(flux.Kind), err)
	}
	if err != nil {
		return resolved, err
	}
	digests := policy.UpdateDigestRule(ws, entry.Ledger, func(rule ledger.DigestRule) policy.Digests { return resolved.Digests(entry.DigestKey, rule) })
	current := ledger.Inputs{Digest: digests.Intent, Dependencies: digests.Dependencies}
	remote := resolved.Remote()
	if remote == nil {
		r.Poller.Forget(client.ObjectKeyFromObject(ws).String())
	}
	switch {
	case resolved.IsDestroyCopy:
		snapshot.Revision = ledger.Revision{Name: entry.SyncedRevision, Pin: resolved.Module.Source.Pin}
	case resolved.Artifact != nil:
		snapshot.Revision, current.Source = resolved.Artifact.Revision, resolved.Artifact.Pin
	case remote != nil:
		snapshot.Revision, current.Source, err = r.poll(ws, entry.Ledger, *remote, current.Digest)
		if err != nil {
			return resolved, err
		}
	}
	snapshot.Inputs, snapshot.Credentials = current, digests.Credentials
	return resolved, nil
}

// validate returns an obstacle if the spec is invalid, or if another workspace claims the state. In the second case, it
// also sets the snapshot's StateIsShared.
func (r *WorkspaceReconciler) validate(ctx context.Context, snapshot *policy.Snapshot) error {
	ws := snapshot.Workspace
	rivals, err := r.rivals(ctx, ws)
	if err != nil {
		return err
	}
	if len(rivals) > 0 && ws.DeletionTimestamp == nil {
		snapshot.StateIsShared = true
		rival := slices.MinFunc(rivals, func(a, b v1alpha1.TerraformWorkspace) int { return cmp.Compare(a.Name, b.Name) })
		return policy.NewObstacle(policy.Invalid, v1alpha1.ReasonStateConflict,
			"Workspace %s claims state %s too. Delete one of the two: the other takes the state over, and nothing is destroyed.", rival.Name, ws.StateName())
	}
	err = policy.Validate(ws)
	if err == nil && ws.Spec.Runner.PodTemplate != nil {
		_, err = job.Pod(ws, false, r.Job)
	}
	if err != nil {
		return policy.NewObstacle(policy.Invalid, v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	return nil
}

// poll returns the source's newest revision, and the pin to put in the inputs. If the newer commits change no path that
// the module reads, the pin stays the old one, so that they start no run.
func (r *WorkspaceReconciler) poll(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, remote source.Remote, digest string) (ledger.Revision, string, error) {
	subscriber := client.ObjectKeyFromObject(ws).String()
	found, known, err := r.Poller.Lookup(subscriber, remote)
	if asked := ws.Annotations[v1alpha1.ReconcileAnnotation]; asked != l.Handled.Reconcile && asked != "" {
		last, _ := r.refreshed.Swap(subscriber, asked)
		if last != asked {
			r.Poller.Refresh(subscriber)
			found, known, err = r.Poller.Lookup(subscriber, remote)
		}
	}
	revision := ledger.Revision(found)
	if err := sourceObstacle(known, err); err != nil {
		return revision, "", err
	}
	watch := l.Watch
	watchIsCurrent := watch.Content != "" && watch.Inputs.Digest == digest && watch.Inputs.Source == l.Seen.Inputs.Source
	if !watchIsCurrent || watch.Inputs.Source == revision.Pin {
		return revision, revision.Pin, nil
	}
	// A commit whose content cannot be read counts as a change.
	content, known, _ := r.Poller.Content(subscriber, remote, revision.Pin, watch.Paths)
	if content == watch.Content {
		return revision, watch.Inputs.Source, nil
	}
	return revision, revision.Pin, sourceObstacle(known, nil)
}

// sourceObstacle turns the poller's answer into an obstacle, or nil.
func sourceObstacle(known bool, err error) error {
	failure, is := errors.AsType[*source.Error](err)
	switch {
	case !known:
		return policy.NewObstacle(policy.Unanswered, v1alpha1.ReasonQueued, "Asking the source for its revision.")
	case !is:
		return err
	case failure.Retryable:
		return policy.NewObstacle(policy.Missing, failure.Reason, "%s", failure.Message)
	}
	return policy.NewObstacle(policy.Invalid, v1alpha1.ReasonInvalidSpec, "%s", failure.Message)
}

// setPodKeys puts in the snapshot a digest of what a warm runner cannot change once it has started.
func (r *WorkspaceReconciler) setPodKeys(ctx context.Context, snapshot *policy.Snapshot, env []ledger.Value) error {
	ws := snapshot.Workspace
	config, err := r.jobConfig(ctx, ws.Namespace)
	if err != nil {
		return err
	}
	configMaps, err := r.Resolver.PodConfigMaps(ctx, ws)
	if err != nil {
		return err
	}
	for readOnly, key := range map[bool]*string{false: &snapshot.PodKey, true: &snapshot.ReadOnlyPodKey} {
		pod, err := job.Pod(ws, readOnly, config)
		if err != nil {
			return err
		}
		podJSON, podErr := json.Marshal(pod)
		envJSON, envErr := json.Marshal(env)
		configMapsJSON, configMapsErr := json.Marshal(configMaps)
		if err := errors.Join(podErr, envErr, configMapsErr); err != nil {
			return err
		}
		parts := []string{string(podJSON), string(envJSON), string(configMapsJSON)}
		for _, name := range job.Secrets(pod.Spec) {
			secret := metadataOf(inputs.Secret)
			if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: ws.Namespace, Name: name}, secret); client.IgnoreNotFound(err) != nil {
				return err
			}
			parts = append(parts, secret.ResourceVersion)
		}
		*key = plan.Digest(snapshot.Ledger.DigestKey, parts...)
	}
	return nil
}

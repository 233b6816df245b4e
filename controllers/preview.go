package controllers

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/source"
)

// observeRuns looks at the workspace's unfinished WorkspaceRuns: the last run's, and the previews that people made.
func (r *WorkspaceReconciler) observeRuns(ctx context.Context, world *policy.World, remote *source.Remote) error {
	ws, last := world.Workspace, world.Ledger.Run
	runs, err := r.runs(ctx, ws.Namespace, byOpen, ws.Name)
	if err != nil {
		return err
	}
	isLast := func(run v1alpha1.WorkspaceRun) bool { return last != nil && last.ShownBy(&run) }
	world.Unrecorded = slices.ContainsFunc(runs, isLast)
	runs = slices.DeleteFunc(runs, func(run v1alpha1.WorkspaceRun) bool { return isLast(run) || !waitingPreview(&run) })
	switch {
	case len(runs) == 0:
		r.Poller.Forget(previewSubscriber(client.ObjectKeyFromObject(ws)))
		return nil
	case ws.Spec.Suspend:
		return r.failPreviews(ctx, client.ObjectKeyFromObject(ws), "The workspace is suspended.")
	case world.Obstacle != nil && world.Obstacle.Kind != policy.Unanswered:
		return r.failPreviews(ctx, client.ObjectKeyFromObject(ws), world.Obstacle.Message)
	case world.Obstacle != nil:
		return nil
	}
	oldest := slices.MinFunc(runs, func(a, b v1alpha1.WorkspaceRun) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	revision, err := r.previewRevision(world, remote, oldest.Spec.Ref)
	if obstacle, is := errors.AsType[*policy.Obstacle](err); is && obstacle.Kind == policy.Unanswered {
		return nil
	} else if is {
		return r.refuseRun(ctx, &oldest, obstacle.Message)
	} else if err != nil {
		return err
	}
	world.Preview = &policy.Preview{Name: oldest.Name, UID: oldest.UID, Spec: oldest.Spec, Revision: revision}
	return nil
}

func (r *WorkspaceReconciler) previewRevision(world *policy.World, remote *source.Remote, ref string) (source.Revision, error) {
	if ref == "" {
		return world.Revision, nil
	}
	if remote == nil || remote.Kind != source.Git {
		return source.Revision{}, policy.Obstruct(policy.Invalid, v1alpha1.ReasonInvalidSpec, "Only a git source has other refs to preview.")
	}
	other := *remote
	other.Ref = ref
	revision, known, err := r.Poller.Lookup(previewSubscriber(client.ObjectKeyFromObject(world.Workspace)), other)
	return revision, sourceObstacle(known, err)
}

// previewSuffix tells a workspace's subscription to a previewed ref from its own.
const previewSuffix = "/preview"

func previewSubscriber(workspace client.ObjectKey) string { return workspace.String() + previewSuffix }

func waitingPreview(run *v1alpha1.WorkspaceRun) bool {
	return run.Spec.Trigger == v1alpha1.TriggerPreview && run.Status.Phase == ""
}

// failPreviews ends the previews that wait for a workspace which cannot run them.
func (r *WorkspaceReconciler) failPreviews(ctx context.Context, workspace client.ObjectKey, why string) error {
	runs, err := r.runs(ctx, workspace.Namespace, byOpen, workspace.Name)
	for _, run := range runs {
		if err == nil && waitingPreview(&run) {
			err = r.refuseRun(ctx, &run, why)
		}
	}
	return err
}

// refuseRun ends a WorkspaceRun that no ledger has open.
func (c *Cluster) refuseRun(ctx context.Context, run *v1alpha1.WorkspaceRun, why string) error {
	run.Status.Phase, run.Status.Outcome, run.Status.Message = v1alpha1.PhaseFinished, v1alpha1.OutcomeFailed, why
	run.Status.CompletionTime, run.Status.Progress = new(metav1.NowMicro()), nil
	return client.IgnoreNotFound(c.API.Status().Update(ctx, run))
}

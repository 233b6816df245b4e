package controllers

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/internal/store"
)

// maxOpenPreviews is how many previews of one workspace are open at once. Later ones wait for their turn.
const maxOpenPreviews = 10

// servePreviews opens the previews that people have asked for, and passes a cancel on to those that are open. A preview
// waits neither for the workspace's own run nor for its dependencies.
func (r *WorkspaceReconciler) servePreviews(ctx context.Context, snapshot policy.Snapshot, entry *store.Entry, remote *source.Remote) error {
	ws := snapshot.Workspace
	requests, err := r.unfinishedPreviews(ctx, client.ObjectKeyFromObject(ws))
	if err != nil {
		return err
	}
	var subscribers []string
	for _, request := range requests[:min(len(requests), maxOpenPreviews)] {
		record, err := r.previewRecord(ctx, entry.Key, &request)
		switch {
		case store.IsUnusable(err):
			err = r.refuseRun(ctx, &request, "The preview cannot run, since "+err.Error()+".")
		case err != nil:
		case record != nil:
			policy.StopIfCancelled(ws, record.Run)
			err = r.Store.Commit(ctx, record)
		default:
			subscribers = append(subscribers, previewSubscriber(&request))
			r.previewSubscribers.Store(previewSubscriber(&request), client.ObjectKeyFromObject(ws))
			err = r.openPreview(ctx, snapshot, entry, &request, remote)
		}
		if err != nil {
			return err
		}
	}
	r.forgetPreviewRefs(client.ObjectKeyFromObject(ws), subscribers...)
	return nil
}

// unfinishedPreviews lists the previews of a workspace that have no outcome. Those that are open come first, and
// then the others, oldest first.
func (r *WorkspaceReconciler) unfinishedPreviews(ctx context.Context, workspace client.ObjectKey) ([]v1alpha1.WorkspaceRun, error) {
	runs, err := r.runs(ctx, workspace.Namespace, byOpen, workspace.Name)
	runs = slices.DeleteFunc(runs, func(run v1alpha1.WorkspaceRun) bool { return run.Spec.Trigger != v1alpha1.TriggerPreview })
	rank := func(run v1alpha1.WorkspaceRun) int {
		if run.Status.Phase != "" {
			return 0
		}
		return 1
	}
	slices.SortFunc(runs, func(a, b v1alpha1.WorkspaceRun) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return runs, err
}

// previewRecord returns the record of a preview, or nil. It asks the API server before it believes that there is none.
func (r *WorkspaceReconciler) previewRecord(ctx context.Context, state store.Key, request *v1alpha1.WorkspaceRun) (*store.Entry, error) {
	for _, reader := range []client.Reader{r.Ledgers, r.API} {
		record, err := store.Read(ctx, reader, state.WithPreview(request.Name))
		if err == nil && store.Shows(request, record.Run) {
			return record, nil
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return nil, nil
}

// openPreview stores the record of a preview once its revision is known, or refuses the preview.
func (r *WorkspaceReconciler) openPreview(ctx context.Context, snapshot policy.Snapshot, entry *store.Entry, request *v1alpha1.WorkspaceRun, remote *source.Remote) error {
	switch {
	case request.Status.Phase != "":
		return r.refuseRun(ctx, request, "The preview's record is gone, as after an upgrade or a restore. Ask for the preview again.")
	case snapshot.Workspace.Spec.Suspend:
		return r.refuseRun(ctx, request, "The workspace is suspended.")
	}
	revision, err := r.previewRevision(snapshot, request, remote)
	obstacle, err := asObstacle(err)
	switch {
	case err != nil || obstacle != nil && obstacle.Kind == policy.Unanswered:
		return err
	case obstacle != nil:
		return r.refuseRun(ctx, request, obstacle.Message)
	}
	run := policy.OpenPreview(snapshot, request, revision)
	if err := r.Store.Commit(ctx, entry); err != nil {
		return err
	}
	err = r.Store.CreatePreview(ctx, entry.Key, request, run)
	if apierrors.IsForbidden(err) || store.IsUnusable(err) {
		return r.refuseRun(ctx, request, "The preview's record cannot be stored: "+policy.RefusalCause(err.Error())+".")
	}
	return err
}

func (r *WorkspaceReconciler) previewRevision(snapshot policy.Snapshot, request *v1alpha1.WorkspaceRun, remote *source.Remote) (ledger.Revision, error) {
	switch {
	case snapshot.Obstacle != nil:
		return ledger.Revision{}, snapshot.Obstacle
	case request.Spec.Ref == "":
		return snapshot.Revision, nil
	case remote == nil || remote.Kind != source.Git:
		return ledger.Revision{}, policy.NewObstacle(policy.Invalid, v1alpha1.ReasonInvalidSpec, "Only a git source has other refs to preview.")
	}
	other := *remote
	other.Ref = request.Spec.Ref
	revision, known, err := r.Poller.Lookup(previewSubscriber(request), other)
	return ledger.Revision(revision), sourceObstacle(known, err)
}

// previewSubscriber names a preview to the poller. Like a workspace's own name there, it starts with namespace/workspace.
func previewSubscriber(request *v1alpha1.WorkspaceRun) string {
	return request.Namespace + "/" + request.Spec.Workspace + "/" + string(request.UID)
}

// forgetPreviewRefs stops the polling for all previews of a workspace, except some.
func (r *WorkspaceReconciler) forgetPreviewRefs(workspace client.ObjectKey, except ...string) {
	for key, owner := range r.previewSubscribers.Range {
		if subscriber := key.(string); owner == workspace && !slices.Contains(except, subscriber) {
			r.Poller.Forget(subscriber)
			r.previewSubscribers.Delete(subscriber)
		}
	}
}

// failPreviews ends all previews of a workspace. It is for when the workspace or its ledger is missing.
func (r *WorkspaceReconciler) failPreviews(ctx context.Context, workspace client.ObjectKey, why string) error {
	r.forgetPreviewRefs(workspace)
	requests, err := r.unfinishedPreviews(ctx, workspace)
	for _, request := range requests {
		if err == nil {
			err = r.refuseRun(ctx, &request, why)
		}
	}
	return err
}

// refuseRun marks a WorkspaceRun as failed. It is for a run with no record that could show its end.
func (c *Cluster) refuseRun(ctx context.Context, run *v1alpha1.WorkspaceRun, why string) error {
	run.Status.Phase, run.Status.Outcome, run.Status.Message = v1alpha1.PhaseFinished, v1alpha1.OutcomeFailed, why
	run.Status.CompletionTime, run.Status.Progress = new(metav1.NowMicro()), nil
	return client.IgnoreNotFound(c.API.Status().Update(ctx, run))
}

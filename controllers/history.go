package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/metrics"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

const (
	// minorHistory is how many checks, and other runs that changed nothing, are kept. They have their own limit, so that
	// they do not push applies out of the history.
	minorHistory = 3
	// showDelay is how long a step must last to be shown on its WorkspaceRun before the run ends.
	showDelay = 500 * time.Millisecond
)

// showRun copies the run's record to its WorkspaceRun. If it puts that off, it returns the time to try again.
func (r *RunReconciler) showRun(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (time.Time, error) {
	progress, err := r.currentProgress(ctx, entry)
	if err != nil {
		return time.Time{}, err
	}
	run, status := entry.Run, policy.RunStatus(entry.Run, progress)
	object := &v1alpha1.WorkspaceRun{}
	err = r.Cache.Get(ctx, client.ObjectKey{Namespace: entry.Key.Namespace, Name: run.Name}, object)
	if apierrors.IsNotFound(err) && entry.RunOpen() && run.Preview == nil {
		object.ObjectMeta = metav1.ObjectMeta{Namespace: entry.Key.Namespace, Name: run.Name, Labels: map[string]string{v1alpha1.WorkspaceLabel: run.Workspace}}
		object.Spec = policy.RunSpec(run, entry.Key.State)
		err = r.API.Create(ctx, object)
		if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
			return time.Time{}, nil // the namespace or the CRD is being deleted, and the run goes on without a WorkspaceRun
		}
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err):
	case err != nil:
		return time.Time{}, err
	case object.Finished(), !store.Shows(object, run), equality.Semantic.DeepEqual(object.Status, status):
	default:
		if n := len(run.Timings); entry.RunOpen() && n > 0 && object.Status.PodName != "" {
			if due := run.Timings[n-1].Start.Add(showDelay); time.Now().Before(due) {
				return due, nil
			}
		}
		object.Status = status
		if err := r.API.Status().Update(ctx, object); err != nil {
			return time.Time{}, client.IgnoreNotFound(err)
		}
		if object.Finished() {
			metrics.ObserveRun(run)
		}
	}
	if ws == nil || entry.RunOpen() {
		return time.Time{}, nil
	}
	return time.Time{}, r.pruneHistory(ctx, ws, run)
}

// currentProgress returns what heartbeats have reported of the state's last apply. It deletes the stored progress once
// no journal needs the ids in it.
func (r *RunReconciler) currentProgress(ctx context.Context, entry *store.Entry) (ledger.Progress, error) {
	if entry.Run.Preview != nil {
		return ledger.Progress{}, nil
	}
	progress, err := store.ReadProgress(ctx, r.Ledgers, entry.Key)
	if err == nil && progress.Stored() && !entry.RunOpen() && entry.Journal == nil && progress.Apply.Sequence <= entry.Run.Sequence {
		err = r.Store.DeleteProgress(ctx, progress)
	}
	return progress.Progress, err
}

// pruneHistory gives finished runs their owner, and deletes the oldest. An open run has no owner, so that deleting the
// workspace in the foreground does not reach it. ended is the run that has just ended.
func (r *RunReconciler) pruneHistory(ctx context.Context, ws *v1alpha1.TerraformWorkspace, ended *ledger.Run) error {
	runs, err := r.runs(ctx, ws.Namespace, byWorkspace, ws.Name)
	if err != nil {
		return err
	}
	for _, run := range runsToDelete(runs, r.History, ended.Name, ws.Status.LastRun) {
		if err := r.API.Delete(ctx, &run, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
			return err
		}
		runs = slices.DeleteFunc(runs, func(other v1alpha1.WorkspaceRun) bool { return other.Name == run.Name })
	}
	for _, run := range runs {
		switch {
		case run.Finished() && !metav1.IsControlledBy(&run, ws):
			before := run.DeepCopy()
			run.OwnerReferences = []metav1.OwnerReference{ownerReference(ws)}
			err = r.API.Patch(ctx, &run, client.MergeFrom(before))
		case !run.Finished() && ended.Preview == nil && run.Name != ended.Name && run.Spec.Trigger != v1alpha1.TriggerPreview:
			err = r.refuseRun(ctx, &run, "No record of this run's end exists: it was restored from a backup, or not made by driftsafe.")
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// runsToDelete lists the finished runs that are past the limit of their category, except those with a name to keep.
func runsToDelete(runs []v1alpha1.WorkspaceRun, limit int, keep ...string) (old []v1alpha1.WorkspaceRun) {
	newestFirst := func(a, b v1alpha1.WorkspaceRun) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Status.Sequence, a.Status.Sequence))
	}
	room := map[category]int{majorRuns: limit, minorRuns: minorHistory, previews: limit}
	for _, run := range slices.SortedFunc(slices.Values(runs), newestFirst) {
		if !run.Finished() {
			continue
		}
		category := categoryOf(&run)
		room[category]--
		if room[category] < 0 && !slices.Contains(keep, run.Name) {
			old = append(old, run)
		}
	}
	return old
}

// category is a part of the history with a limit of its own.
type category int

const (
	majorRuns category = iota
	minorRuns
	previews
)

func categoryOf(run *v1alpha1.WorkspaceRun) category {
	switch {
	case run.Spec.Trigger == v1alpha1.TriggerPreview:
		return previews
	case run.Spec.Trigger == v1alpha1.TriggerCheck, run.Status.Reason == v1alpha1.ReasonStateLocked,
		run.Status.Outcome == v1alpha1.OutcomeNoChanges, run.Status.Outcome == v1alpha1.OutcomeSuperseded:
		return minorRuns
	}
	return majorRuns
}

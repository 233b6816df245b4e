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
	"github.com/driftsafe/driftsafe/internal/manager/metrics"
	"github.com/driftsafe/driftsafe/internal/store"
)

const (
	// minorHistory is how many runs that did and found nothing are kept, apart from the others, which they never push out.
	minorHistory = 3
	// recordDelay is how long a step must last to be shown on its WorkspaceRun before the run ends.
	recordDelay = 500 * time.Millisecond
)

// record mirrors the ledger's run to its WorkspaceRun. It returns when a write that it has put off is due.
func (r *RunReconciler) record(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (time.Time, error) {
	run := entry.Run
	object := &v1alpha1.WorkspaceRun{}
	err := r.Cache.Get(ctx, client.ObjectKey{Namespace: entry.Key.Namespace, Name: run.Name}, object)
	if apierrors.IsNotFound(err) && entry.Busy() && run.PreviewUID == "" {
		object.ObjectMeta = metav1.ObjectMeta{Namespace: entry.Key.Namespace, Name: run.Name, Labels: map[string]string{v1alpha1.WorkspaceLabel: run.Spec.Workspace}}
		object.Spec = run.Spec
		if err = r.API.Create(ctx, object); apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
			return time.Time{}, nil // the namespace or the CRD is going, and the run goes on without a record
		}
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err):
	case err != nil:
		return time.Time{}, err
	case object.Finished(), !run.ShownBy(object), equality.Semantic.DeepEqual(object.Status, run.RunStatus):
	default:
		if n := len(run.Steps); entry.Busy() && n > 0 && object.Status.PodName != "" {
			if due := run.Steps[n-1].StartTime.Add(recordDelay); time.Now().Before(due) {
				return due, nil
			}
		}
		object.Status = *run.DeepCopy()
		if err := r.API.Status().Update(ctx, object); err != nil {
			return time.Time{}, client.IgnoreNotFound(err)
		}
		if object.Finished() {
			metrics.ObserveRun(run)
		}
	}
	if ws == nil || entry.Busy() {
		return time.Time{}, nil
	}
	return time.Time{}, r.tidy(ctx, ws, run.Name)
}

// tidy gives finished runs their owner, and deletes the oldest. An open run has no owner, so that deleting the
// workspace in the foreground does not reach it.
func (r *RunReconciler) tidy(ctx context.Context, ws *v1alpha1.TerraformWorkspace, newest string) error {
	runs, err := r.runs(ctx, ws.Namespace, byWorkspace, ws.Name)
	slices.SortFunc(runs, func(a, b v1alpha1.WorkspaceRun) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Status.Sequence, a.Status.Sequence))
	})
	room := map[shelf]int{major: r.History, minor: minorHistory, previews: r.History}
	for _, run := range runs {
		if err != nil {
			break
		}
		switch shelf := shelfOf(&run); {
		case !run.Finished():
			if run.Name != newest && !waitingPreview(&run) {
				err = r.refuseRun(ctx, &run, "No record of this run's end exists: it was restored from a backup, or not made by driftsafe.")
			}
		case room[shelf] == 0 && run.Name != newest && run.Name != ws.Status.LastRun:
			err = r.API.Delete(ctx, &run, client.PropagationPolicy(metav1.DeletePropagationBackground))
		default:
			room[shelf] = max(0, room[shelf]-1)
			if before := run.DeepCopy(); !metav1.IsControlledBy(&run, ws) {
				run.OwnerReferences = []metav1.OwnerReference{ownerReference(ws)}
				err = r.API.Patch(ctx, &run, client.MergeFrom(before))
			}
		}
		err = client.IgnoreNotFound(err)
	}
	return err
}

// shelf is a part of the history with a limit of its own.
type shelf int

const (
	major shelf = iota
	minor
	previews
)

func shelfOf(run *v1alpha1.WorkspaceRun) shelf {
	switch {
	case run.Spec.Trigger == v1alpha1.TriggerPreview:
		return previews
	case run.Spec.Trigger == v1alpha1.TriggerCheck, run.Status.Reason == v1alpha1.ReasonStateLocked,
		run.Status.Outcome == v1alpha1.OutcomeNoChanges, run.Status.Outcome == v1alpha1.OutcomeSuperseded:
		return minor
	}
	return major
}

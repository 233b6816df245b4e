package controllers

import (
	"context"
	"errors"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/job"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/manager/queue"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// budgetDelay is how long an apply runs before it gets a PodDisruptionBudget. Most end sooner, and need none.
const budgetDelay = time.Second

// RunReconciler looks after the newest run of each state. Its requests name a state, not an object.
type RunReconciler struct {
	*Cluster

	Queue *queue.Queue
	// Limits times supervision; its Plan comes from each workspace.
	Limits policy.Limits
	// History is how many runs that did or found something are kept for each workspace.
	History int

	waker waker
	// counted says that the Jobs of an earlier leader are in the queue.
	counted struct {
		sync.Mutex
		done bool
	}
}

// SetupWithManager says what makes a run worth another look.
func (r *RunReconciler) SetupWithManager(mgr manager.Manager) error {
	byLabel := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{request(object.GetNamespace(), object.GetLabels()[store.StateLabel])}
	})
	return builder.ControllerManagedBy(mgr).Named("run").WithOptions(controllerOptions()).
		Watches(&batchv1.Job{}, byLabel).
		Watches(&corev1.Pod{}, byLabel).
		Watches(&policyv1.PodDisruptionBudget{}, byLabel).
		Watches(&v1alpha1.WorkspaceRun{}, handler.EnqueueRequestsFromMapFunc(r.stateOfRun)).
		WatchesRawSource(source.Kind[client.Object](r.Ledgers, &corev1.Secret{}, byLabel)).
		WatchesRawSource(&r.waker).
		Complete(r)
}

// Wake is the queue's notification.
func (r *RunReconciler) Wake(key store.Key) { r.waker.wake(key.Namespace, key.State) }

func (r *RunReconciler) stateOfRun(ctx context.Context, object client.Object) []reconcile.Request {
	run, ws := object.(*v1alpha1.WorkspaceRun), &v1alpha1.TerraformWorkspace{}
	if run.Spec.StateName != "" {
		return []reconcile.Request{request(run.Namespace, run.Spec.StateName)}
	}
	if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.Workspace}, ws); err != nil {
		return nil // a preview of no workspace is the workspace controller's to refuse
	}
	return []reconcile.Request{request(run.Namespace, ws.StateName())}
}

// Reconcile brings the Job and the record of a state's newest run up to date.
func (r *RunReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := store.Key{Namespace: req.Namespace, State: req.Name}
	if err := r.countJobs(ctx); err != nil {
		return reconcile.Result{}, err
	}
	entry, err := store.Read(ctx, r.Ledgers, key)
	if apierrors.IsNotFound(err) || store.IsUnusable(err) {
		r.Queue.Release(key)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.releaseUnclaimed(ctx, entry); err != nil || entry.Run == nil {
		return result(time.Time{}, err)
	}
	// A run outlives its workspace, which then is nil.
	ws := &v1alpha1.TerraformWorkspace{}
	if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: entry.Run.Spec.Workspace}, ws); apierrors.IsNotFound(err) || err == nil && ws.StateName() != key.State {
		ws = nil
	} else if err != nil {
		return reconcile.Result{}, err
	}

	var wake time.Time
	if entry.Busy() {
		wake, err = r.supervise(ctx, ws, entry)
	}
	if err == nil && !entry.Busy() {
		wake, err = r.retire(ctx, entry)
	}
	if err != nil {
		return result(wake, err)
	}
	guardAt, guardErr := r.guard(ctx, entry)
	recordAt, recordErr := r.record(ctx, ws, entry)
	return result(earliest(wake, earliest(guardAt, recordAt)), errors.Join(guardErr, recordErr))
}

// countJobs gives the runs that an earlier leader launched their slots, before any new one gets one.
func (r *RunReconciler) countJobs(ctx context.Context) error {
	r.counted.Lock()
	defer r.counted.Unlock()
	if r.counted.done {
		return nil
	}
	var jobs batchv1.JobList
	if err := r.Cache.List(ctx, &jobs); err != nil {
		return err
	}
	for _, j := range jobs.Items {
		if key := store.KeyOfObject(&j); !job.Finished(&j) {
			r.Queue.Occupy(key)
			r.Wake(key)
		}
	}
	r.counted.done = true
	return nil
}

// supervise launches the open run or watches its pod, and closes it if its runner will never report.
func (r *RunReconciler) supervise(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (time.Time, error) {
	run, limits := entry.Run, r.Limits
	if ws != nil {
		limits.Plan = ws.Spec.Runner.PlanTimeout.Duration
	} else {
		policy.Disown(run)
	}
	var seen policy.Sighting
	var recheck bool
	var err error
	switch {
	case !run.Launched.IsZero():
		r.Queue.Occupy(entry.Key)
		seen, recheck, err = r.look(ctx, entry.Key, run)
	case run.Stop == "" && r.Queue.Admit(entry.Key, run.Spec.Trigger == v1alpha1.TriggerCheck):
		seen.Trouble, err = r.launch(ctx, ws, entry)
		recheck = true
	}
	if err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	wake := policy.Supervise(entry.Ledger, seen, limits, now)
	if recheck {
		wake = earliest(wake, now.Add(recheckAfter(run, now)))
	}
	return wake, r.Store.Commit(ctx, entry)
}

// launch makes the run's Job, or says why it is refused.
func (r *RunReconciler) launch(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (ledger.Note, error) {
	run := entry.Run
	config, err := r.jobConfig(ctx, ws.Namespace)
	if err != nil {
		return ledger.Note{}, err
	}
	object, err := job.Build(ws, run.JobName, entry.MayOnlyRead(run), config)
	if err != nil {
		return ledger.Note{Reason: v1alpha1.ReasonPodNotStarted, Message: err.Error()}, nil
	}
	switch err := r.API.Create(ctx, object); {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		r.Queue.Release(entry.Key)
		return job.Refusal(err.Error()), nil
	case err != nil && !apierrors.IsAlreadyExists(err):
		return ledger.Note{}, err
	}
	run.Launched = time.Now()
	return ledger.Note{}, nil
}

// retire frees the slot of a closed run, unless its runner stays warm, and deletes a Job that would not end by itself.
func (r *RunReconciler) retire(ctx context.Context, entry *store.Entry) (time.Time, error) {
	if warm := entry.Warm; warm != nil {
		pod := &corev1.Pod{}
		err := r.get(ctx, client.ObjectKey{Namespace: entry.Key.Namespace, Name: warm.Pod.Name}, pod)
		if client.IgnoreNotFound(err) != nil {
			return time.Time{}, err
		}
		alive := err == nil && pod.DeletionTimestamp == nil && job.Inspect(pod).State == policy.PodLive
		if alive && time.Now().Before(warm.Until) && r.Queue.Idle(entry.Key) {
			return warm.Until, nil
		}
		entry.Warm = nil
		if err := r.Store.Commit(ctx, entry); err != nil {
			return time.Time{}, err
		}
	}
	r.Queue.Release(entry.Key)
	object := &batchv1.Job{}
	err := r.Cache.Get(ctx, client.ObjectKey{Namespace: entry.Key.Namespace, Name: entry.Run.JobName}, object)
	if err == nil && entry.Run.Abandoned && !job.Finished(object) {
		err = r.API.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	return time.Time{}, client.IgnoreNotFound(err)
}

// guard keeps a PodDisruptionBudget on the run's pod from its first apply until it closes.
func (r *RunReconciler) guard(ctx context.Context, entry *store.Entry) (time.Time, error) {
	run := entry.Run
	key := client.ObjectKey{Namespace: entry.Key.Namespace, Name: run.JobName}
	budget := &policyv1.PodDisruptionBudget{}
	err := r.Cache.Get(ctx, key, budget)
	switch {
	case err == nil && (!entry.Busy() || run.Applies == 0):
		return time.Time{}, client.IgnoreNotFound(r.API.Delete(ctx, budget))
	case !apierrors.IsNotFound(err):
		return time.Time{}, err
	case !entry.Busy() || run.Step.Kind != protocol.StepApply:
		return time.Time{}, nil
	}
	if due := run.Steps[len(run.Steps)-1].StartTime.Add(budgetDelay); time.Now().Before(due) {
		return due, nil
	}
	object := &batchv1.Job{}
	if err = r.Cache.Get(ctx, key, object); err == nil {
		err = r.API.Create(ctx, job.Budget(object))
	}
	if apierrors.IsForbidden(err) {
		return time.Time{}, nil // a quota or a terminating namespace; an eviction is still graceful
	}
	return time.Time{}, client.IgnoreAlreadyExists(client.IgnoreNotFound(err))
}

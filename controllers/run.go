package controllers

import (
	"context"
	"errors"
	"path"
	"strings"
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
	"github.com/driftsafe/driftsafe/internal/store"
)

// budgetDelay is how long an apply runs before it gets a PodDisruptionBudget. Most end sooner, and need none.
const budgetDelay = time.Second

// RunReconciler looks after the newest run of each state, and after each preview. Its requests name a store.Key, not
// an object.
type RunReconciler struct {
	*Cluster

	Queue *queue.Queue
	// Limits has the timeouts for a runner. Its Plan is not used: each workspace sets its own.
	Limits policy.Limits
	// History is how many runs that did or found something are kept for each workspace.
	History int

	waker waker
	// counted is done once the Jobs that an earlier leader launched have their slots in the queue.
	counted struct {
		sync.Mutex
		done bool
	}
}

// SetupWithManager says what makes a run worth another look.
func (r *RunReconciler) SetupWithManager(mgr manager.Manager) error {
	byLabel := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{requestFor(store.KeyOfObject(object))}
	})
	return builder.ControllerManagedBy(mgr).Named("run").WithOptions(controllerOptions()).
		Watches(&batchv1.Job{}, byLabel).
		Watches(&corev1.Pod{}, byLabel).
		Watches(&policyv1.PodDisruptionBudget{}, byLabel).
		Watches(&v1alpha1.WorkspaceRun{}, handler.EnqueueRequestsFromMapFunc(r.requestsForRun)).
		WatchesRawSource(source.Kind[client.Object](r.Ledgers, &corev1.Secret{}, byLabel)).
		WatchesRawSource(&r.waker).
		Complete(r)
}

// requestFor returns the request for a key, and keyOf is the reverse. No name of a state has a slash.
func requestFor(key store.Key) reconcile.Request {
	return request(key.Namespace, path.Join(key.State, key.Preview))
}

func keyOf(req reconcile.Request) store.Key {
	state, preview, _ := strings.Cut(req.Name, "/")
	return store.Key{Namespace: req.Namespace, State: state, Preview: preview}
}

// Wake asks for a reconcile. The queue calls it when a run has got a slot, or must give one up.
func (r *RunReconciler) Wake(key store.Key) { r.waker.wake(key.Namespace, requestFor(key).Name) }

func (r *RunReconciler) requestsForRun(ctx context.Context, object client.Object) []reconcile.Request {
	run, ws := object.(*v1alpha1.WorkspaceRun), &v1alpha1.TerraformWorkspace{}
	if run.Spec.StateName != "" && run.Spec.Trigger != v1alpha1.TriggerPreview {
		return []reconcile.Request{request(run.Namespace, run.Spec.StateName)}
	}
	if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.Workspace}, ws); err != nil {
		return nil // the workspace controller refuses a preview of no workspace
	}
	key := store.KeyOf(ws)
	return []reconcile.Request{requestFor(key), requestFor(key.WithPreview(run.Name))}
}

// Reconcile brings the Job and the WorkspaceRun of one run up to date.
func (r *RunReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := keyOf(req)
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
	if entry.Run == nil {
		r.Queue.Release(key) // countJobs may have given a slot to a Job whose run the ledger no longer has
	}
	if err := r.releaseUnclaimed(ctx, entry); err != nil || entry.Run == nil {
		return requeueAt(time.Time{}, err)
	}
	// A run can last longer than its workspace. ws is then nil.
	ws := &v1alpha1.TerraformWorkspace{}
	if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: entry.Run.Workspace}, ws); apierrors.IsNotFound(err) || err == nil && ws.StateName() != key.State {
		ws = nil
	} else if err != nil {
		return reconcile.Result{}, err
	}

	var wake time.Time
	if entry.RunOpen() {
		wake, err = r.supervise(ctx, ws, entry)
	}
	if err == nil && !entry.RunOpen() {
		wake, err = r.releaseRunner(ctx, entry)
	}
	if err != nil {
		return requeueAt(wake, err)
	}
	budgetAt, budgetErr := r.updateBudget(ctx, entry)
	showAt, showErr := r.showRun(ctx, ws, entry)
	return requeueAt(policy.Earliest(wake, policy.Earliest(budgetAt, showAt)), errors.Join(budgetErr, showErr))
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
		policy.Supersede(run)
	}
	var seen policy.PodObservation
	var recheck bool
	var err error
	switch {
	case !run.Launched.IsZero():
		r.Queue.Occupy(entry.Key)
		seen, recheck, err = r.observePod(ctx, entry.Key, run)
	case run.Stop == "" && r.Queue.Admit(entry.Key, run.Background()):
		seen.Problem, err = r.launch(ctx, ws, entry)
		recheck = true
	}
	if err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	wake := policy.Supervise(entry.Ledger, seen, limits, now)
	if recheck {
		wake = policy.Earliest(wake, now.Add(recheckAfter(run, now)))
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
	object, err := job.Build(ws, entry, config)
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

// releaseRunner frees the slot of a closed run, unless its runner stays warm, and deletes a Job that would not end by itself.
func (r *RunReconciler) releaseRunner(ctx context.Context, entry *store.Entry) (time.Time, error) {
	if warm := entry.Warm; warm != nil {
		pod := &corev1.Pod{}
		err := r.get(ctx, client.ObjectKey{Namespace: entry.Key.Namespace, Name: warm.Pod.Name}, pod)
		if client.IgnoreNotFound(err) != nil {
			return time.Time{}, err
		}
		alive := err == nil && pod.DeletionTimestamp == nil && job.Inspect(pod).Status == policy.PodLive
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
	if err == nil && entry.Run.Result.Abandoned && !job.Finished(object) {
		err = r.API.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	return time.Time{}, client.IgnoreNotFound(err)
}

// updateBudget keeps a PodDisruptionBudget on the run's pod from its first apply until it closes.
func (r *RunReconciler) updateBudget(ctx context.Context, entry *store.Entry) (time.Time, error) {
	run := entry.Run
	key := client.ObjectKey{Namespace: entry.Key.Namespace, Name: run.JobName}
	budget := &policyv1.PodDisruptionBudget{}
	err := r.Cache.Get(ctx, key, budget)
	switch {
	case err == nil && (!entry.RunOpen() || run.Applies == 0):
		return time.Time{}, client.IgnoreNotFound(r.API.Delete(ctx, budget))
	case !apierrors.IsNotFound(err):
		return time.Time{}, err
	case !entry.RunOpen() || run.Step.Kind != ledger.StepApply:
		return time.Time{}, nil
	}
	if due := run.Timings[len(run.Timings)-1].Start.Add(budgetDelay); time.Now().Before(due) {
		return due, nil
	}
	object := &batchv1.Job{}
	err = r.Cache.Get(ctx, key, object)
	if err == nil {
		err = r.API.Create(ctx, job.Budget(object))
	}
	if apierrors.IsForbidden(err) {
		return time.Time{}, nil // a quota or a terminating namespace refuses it; an evicted runner still saves its state
	}
	return time.Time{}, client.IgnoreAlreadyExists(client.IgnoreNotFound(err))
}

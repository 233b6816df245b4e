package controllers

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/job"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

const (
	// problemRecheck is how often a Job without a running pod is looked at. Only Events tell why, and none is watched.
	problemRecheck = 3 * time.Second
	// nodeSilence is how long a node must not have renewed its Lease before a pod on it that is not ready counts as
	// unreachable.
	nodeSilence = 40 * time.Second
)

// recheckAfter returns the time until the next look. It grows, up to a minute, while the API server refuses the Job.
func recheckAfter(run *ledger.Run, now time.Time) time.Duration {
	if !run.Launched.IsZero() {
		return problemRecheck
	}
	return min(max(problemRecheck, now.Sub(run.Opened)/8), time.Minute)
}

// observePod finds out what the open run's pod is doing. recheck is true if the caller must ask again later, because
// the answer can change without an event.
func (r *RunReconciler) observePod(ctx context.Context, key store.Key, run *ledger.Run) (seen policy.PodObservation, recheck bool, err error) {
	if run.Pod == nil {
		return r.observeJob(ctx, key, run)
	}
	pod := &corev1.Pod{}
	if err := r.get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: run.Pod.Name}, pod); client.IgnoreNotFound(err) != nil {
		return seen, false, err
	}
	seen = job.Gone(run.JobName)
	if string(pod.UID) == run.Pod.UID {
		seen = job.Inspect(pod)
	}
	if seen.Status == policy.PodLive || seen.Status == policy.PodEnded {
		return seen, false, nil
	}
	lease := &coordinationv1.Lease{}
	err = r.API.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: run.Pod.Node}, lease)
	seen.NodeRemoved = apierrors.IsNotFound(err)
	if lease.Spec.RenewTime != nil {
		seen.NodeSeen = lease.Spec.RenewTime.Time
	}
	if seen.Status == policy.PodUnreachable && time.Since(seen.NodeSeen) < nodeSilence {
		seen = policy.PodObservation{} // the node answers, so a sidecar or a readiness gate keeps the pod from being ready
	}
	return seen, true, client.IgnoreNotFound(err)
}

// observeJob finds out why no pod has claimed the run yet.
func (r *RunReconciler) observeJob(ctx context.Context, key store.Key, run *ledger.Run) (seen policy.PodObservation, recheck bool, err error) {
	var pods corev1.PodList
	if err := r.Cache.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingFields{byState: key.State}); err != nil {
		return seen, false, err
	}
	var subject client.Object
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return owner != nil && owner.Name == run.JobName
	}); i >= 0 {
		subject, seen = &pods.Items[i], job.Inspect(&pods.Items[i])
		if seen.Status == policy.PodUnreachable {
			seen = policy.PodObservation{}
		}
	} else {
		object := &batchv1.Job{}
		err := r.get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: run.JobName}, object)
		if apierrors.IsNotFound(err) || err == nil && job.Finished(object) {
			return job.Gone(run.JobName), false, nil
		} else if err != nil {
			return seen, false, err
		}
		subject = object
	}
	if seen != (policy.PodObservation{}) || time.Since(run.Launched) < problemRecheck {
		return seen, true, nil
	}
	seen.Problem, err = r.newestWarning(ctx, subject)
	return seen, true, err
}

// newestWarning reads the newest warning about a Job without a pod, or a pod without a container.
func (r *RunReconciler) newestWarning(ctx context.Context, subject client.Object) (ledger.Note, error) {
	pod, isPod := subject.(*corev1.Pod)
	if isPod && (pod.Status.Phase != corev1.PodPending || time.Since(pod.CreationTimestamp.Time) < 5*problemRecheck) {
		return ledger.Note{}, nil
	}
	var events corev1.EventList
	err := r.API.List(ctx, &events, client.InNamespace(subject.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(subject.GetUID()), "type": corev1.EventTypeWarning})
	if err != nil || len(events.Items) == 0 {
		return ledger.Note{}, err
	}
	newest := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	if isPod {
		return ledger.Note{Reason: v1alpha1.ReasonPodNotStarted, Message: "The pod cannot start (" + newest.Reason + "). See: kubectl describe pod " + pod.Name}, nil
	}
	return job.Refusal(newest.Message), nil
}

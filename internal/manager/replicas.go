package manager

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// format1Replicas selects the manager's pods that know only format 1. Later charts give every pod the label.
const format1Replicas = "app.kubernetes.io/name=driftsafe,!driftsafe.dev/format"

// awaitFormat1Replicas returns once no such replica is running. One that meets a ledger of a later format tells the
// runner to give up, which would lose the state of an apply. So no ledger may be migrated while one is left.
func awaitFormat1Replicas(ctx context.Context, api client.Reader, namespace string) error {
	selector, err := labels.Parse(format1Replicas)
	if err != nil {
		return err
	}
	var lastLogged string
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		var reason string
		if err := api.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
			reason = err.Error()
		}
		for _, pod := range pods.Items {
			if mayBeRunning(&pod, time.Now()) {
				reason = "pod " + pod.Name + " is from the chart of release 0.1.0"
			}
		}
		if reason != "" && reason != lastLogged {
			log.FromContext(ctx).Info("Waiting until no earlier release is running", "reason", reason)
			lastLogged = reason
		}
		return reason == "", nil
	})
}

// mayBeRunning is false once a pod has ended, or was deleted longer ago than its grace period.
func mayBeRunning(pod *corev1.Pod, now time.Time) bool {
	pastGracePeriod := pod.DeletionTimestamp != nil && now.After(pod.DeletionTimestamp.Time)
	return !pastGracePeriod && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

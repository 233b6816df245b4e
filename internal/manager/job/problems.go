package job

import (
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// Inspect says what a runner's pod is doing.
func Inspect(pod *corev1.Pod) policy.PodObservation {
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == protocol.Container })
	var runner corev1.ContainerState
	if i >= 0 {
		runner = pod.Status.ContainerStatuses[i].State
	}
	switch {
	case runner.Terminated != nil && runner.Terminated.Reason == "OOMKilled":
		return policy.PodObservation{Status: policy.PodEnded, Problem: note(v1alpha1.ReasonOutOfMemory,
			"Pod %s ran out of memory. Raise the limit of container runner in spec.runner.podTemplate.", pod.Name)}
	case runner.Terminated != nil:
		return policy.PodObservation{Status: policy.PodEnded, Problem: note(v1alpha1.ReasonRunnerLost,
			"The runner ended with exit code %d (%s) before it reported. See: kubectl logs %s", runner.Terminated.ExitCode, runner.Terminated.Reason, pod.Name)}
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		return Gone(pod.Name)
	case runner.Running != nil && conditionOf(pod, corev1.PodReady).Status == corev1.ConditionFalse:
		return policy.PodObservation{Status: policy.PodUnreachable, Problem: note(v1alpha1.ReasonRunnerLost, "Node %s of pod %s stopped answering.", pod.Spec.NodeName, pod.Name)}
	}
	return policy.PodObservation{Problem: startProblem(pod)}
}

// Gone is the observation of a pod that was removed.
func Gone(name string) policy.PodObservation {
	return policy.PodObservation{Status: policy.PodGone, Problem: note(v1alpha1.ReasonRunnerLost, "The pod of %s was removed before its runner reported.", name)}
}

func startProblem(pod *corev1.Pod) ledger.Note {
	if scheduled := conditionOf(pod, corev1.PodScheduled); scheduled.Reason == corev1.PodReasonUnschedulable {
		return note(v1alpha1.ReasonUnschedulable, "No node can take pod %s: %s Add capacity, or change spec.runner.podTemplate.", pod.Name, scheduled.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.State.Waiting == nil {
			continue
		}
		switch status.State.Waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable":
			return note(v1alpha1.ReasonImagePullFailed, "Image %s cannot be pulled. Correct spec.runner.image, or add imagePullSecrets to spec.runner.podTemplate.", status.Image)
		case "CreateContainerConfigError", "CreateContainerError", "CrashLoopBackOff":
			return note(v1alpha1.ReasonPodNotStarted, "Container %s cannot start (%s). See: kubectl describe pod %s", status.Name, status.State.Waiting.Reason, pod.Name)
		}
	}
	return ledger.Note{}
}

// Refusal explains the API server's refusal of a Job or its pod.
func Refusal(message string) ledger.Note {
	message = policy.RefusalCause(message)
	if strings.Contains(message, "exceeded quota") || strings.Contains(message, "failed quota") {
		return note(v1alpha1.ReasonQuotaExceeded, "The namespace's quota refuses the runner: %s. Raise it, or set resources in spec.runner.podTemplate.", message)
	}
	return note(v1alpha1.ReasonPodNotStarted, "The runner's pod is refused: %s. Correct that, or spec.runner.", message)
}

// Finished says whether a Job will start no more pods.
func Finished(job *batchv1.Job) bool {
	return job.DeletionTimestamp != nil || slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func note(reason, format string, args ...any) ledger.Note {
	return ledger.Note{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

package job

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

func TestInspect(t *testing.T) {
	container := func(name string, state corev1.ContainerState) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{Name: name, State: state}}
	}
	waiting := func(reason string) []corev1.ContainerStatus {
		return container(protocol.Container, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}})
	}
	ended := func(name, reason string) []corev1.ContainerStatus {
		return container(name, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason}})
	}
	running := container(protocol.Container, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	notReady := []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	unschedulable := []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	for name, c := range map[string]struct {
		pod  corev1.PodStatus
		want policy.PodObservation
	}{
		"new":                   {},
		"being created":         {pod: corev1.PodStatus{ContainerStatuses: waiting("ContainerCreating"), Conditions: notReady}},
		"running":               {pod: corev1.PodStatus{ContainerStatuses: running}},
		"another one has ended": {pod: corev1.PodStatus{ContainerStatuses: append(ended("injected", "OOMKilled"), running...)}},
		"no node":               {corev1.PodStatus{Conditions: unschedulable}, observed(policy.PodLive, v1alpha1.ReasonUnschedulable)},
		"no image":              {corev1.PodStatus{ContainerStatuses: waiting("ImagePullBackOff")}, observed(policy.PodLive, v1alpha1.ReasonImagePullFailed)},
		"an init container":     {corev1.PodStatus{InitContainerStatuses: waiting("CrashLoopBackOff")}, observed(policy.PodLive, v1alpha1.ReasonPodNotStarted)},
		"not ready":             {corev1.PodStatus{ContainerStatuses: running, Conditions: notReady}, observed(policy.PodUnreachable, v1alpha1.ReasonRunnerLost)},
		"out of memory":         {corev1.PodStatus{ContainerStatuses: ended(protocol.Container, "OOMKilled")}, observed(policy.PodEnded, v1alpha1.ReasonOutOfMemory)},
		"crashed":               {corev1.PodStatus{ContainerStatuses: ended(protocol.Container, "Error")}, observed(policy.PodEnded, v1alpha1.ReasonRunnerLost)},
		// Only the kubelet's word on the container proves that the process has ended.
		"marked as failed": {corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: running}, observed(policy.PodGone, v1alpha1.ReasonRunnerLost)},
	} {
		got := Inspect(&corev1.Pod{Status: c.pod})
		if got.Status != c.want.Status || got.Problem.Reason != c.want.Problem.Reason {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func observed(status policy.PodStatus, reason string) policy.PodObservation {
	return policy.PodObservation{Status: status, Problem: note(reason, "")}
}

func TestRefusal(t *testing.T) {
	for message, want := range map[string]string{
		`pods "a" is forbidden: exceeded quota: compute`:                      v1alpha1.ReasonQuotaExceeded,
		`pods "a" is forbidden: failed quota: compute: must specify cpu`:      v1alpha1.ReasonQuotaExceeded,
		`pods "a" is forbidden: error looking up service account team/writer`: v1alpha1.ReasonPodNotStarted,
	} {
		if got := Refusal(message); got.Reason != want {
			t.Errorf("%s: got %+v, want %s", message, got, want)
		}
	}
}

func TestFinished(t *testing.T) {
	for condition, want := range map[batchv1.JobCondition]bool{
		{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}:      true,
		{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue}: true,
		{Type: batchv1.JobFailed, Status: corev1.ConditionFalse}:       false,
		{Type: batchv1.JobSuspended, Status: corev1.ConditionTrue}:     false,
	} {
		if got := Finished(&batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{condition}}}); got != want {
			t.Errorf("%+v: got %v", condition, got)
		}
	}
}

package testenv

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// live takes the pod from its creation to its removal.
func (p *Process) live(ctx context.Context) error {
	note("running pod "+p.key.String(), p.host(ctx))
	close(p.exited)
	select {
	case <-p.deleting:
		return p.node.client.Delete(ctx, p.pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &p.pod.UID})
	case <-ctx.Done():
		return nil
	}
}

func (p *Process) host(ctx context.Context) error {
	if len(p.pod.Spec.NodeSelector) > 0 {
		return p.report(ctx, corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.",
		}}})
	}
	binding := &corev1.Binding{Target: corev1.ObjectReference{Kind: "Node", Name: NodeName}, ObjectMeta: metav1.ObjectMeta{Name: p.key.Name}}
	if err := p.node.client.SubResource("binding").Create(ctx, p.pod, binding); err != nil {
		return err
	}
	if image := p.pod.Spec.Containers[0].Image; !strings.HasPrefix(image, runnerRepository+":") {
		return p.stayPending(ctx, "ImagePullBackOff", `Back-off pulling image "`+image+`"`)
	}
	env, err := p.prepare(ctx)
	if err == nil {
		err = p.start(env)
	}
	if err != nil {
		return p.stayPending(ctx, "CreateContainerConfigError", err.Error())
	}
	started := metav1.Now()
	note("reporting on pod "+p.key.String(),
		p.reportState(ctx, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}))
	end := p.wait(ctx)
	end.StartedAt, end.FinishedAt = started, metav1.Now()
	phase := corev1.PodFailed
	if end.ExitCode == 0 {
		phase = corev1.PodSucceeded
	}
	return p.reportState(ctx, phase, corev1.ContainerState{Terminated: &end})
}

// stayPending reports a container that cannot start, until its pod is deleted.
func (p *Process) stayPending(ctx context.Context, reason, message string) error {
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	if err := p.reportState(ctx, corev1.PodPending, waiting); err != nil {
		return err
	}
	select {
	case <-p.deleting:
		return p.reportState(ctx, corev1.PodFailed, waiting)
	case <-ctx.Done():
		return nil
	}
}

func (p *Process) reportState(ctx context.Context, phase corev1.PodPhase, state corev1.ContainerState) error {
	running, ready := state.Running != nil, corev1.ConditionFalse
	if running {
		ready = corev1.ConditionTrue
	}
	container := p.pod.Spec.Containers[0]
	return p.report(ctx, corev1.PodStatus{
		Phase: phase, StartTime: &p.pod.CreationTimestamp,
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: p.pod.CreationTimestamp},
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
		},
		ContainerStatuses: []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, State: state, Ready: running, Started: &running}},
	})
}

func (p *Process) report(ctx context.Context, status corev1.PodStatus) error {
	pod := p.pod.DeepCopy()
	status.QOSClass = pod.Status.QOSClass
	pod.Status = status
	// A strategic merge keeps the conditions that others have added, such as DisruptionTarget.
	return p.node.client.Status().Patch(ctx, pod, client.StrategicMergeFrom(p.pod))
}

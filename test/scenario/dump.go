package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// A dump shows the end of the output of the newest pods.
const (
	dumpedPods  = 2
	dumpedLines = 30
)

// Dump describes the namespace for someone who looks into a failure.
func (s *Scenario) Dump() string {
	var (
		out        strings.Builder
		workspaces v1alpha1.TerraformWorkspaceList
		events     corev1.EventList
		pods       corev1.PodList
	)
	fmt.Fprintf(&out, "namespace %s\n", s.Namespace)
	if err := errors.Join(s.list(&workspaces), s.list(&events), s.list(&pods)); err != nil {
		fmt.Fprintln(&out, err)
	}
	for i := range workspaces.Items {
		s.dumpWorkspace(&out, &workspaces.Items[i])
	}
	for _, e := range events.Items {
		if e.Type == corev1.EventTypeWarning {
			fmt.Fprintf(&out, "warning on %s %s: %s: %s\n", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message)
		}
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pods.Items[max(0, len(pods.Items)-dumpedPods):] {
		logs, err := s.logs(pod.Name, new(int64(dumpedLines)))
		if err != nil {
			logs = err.Error() + "\n"
		}
		fmt.Fprintf(&out, "pod %s, %s:\n%s", pod.Name, pod.Status.Phase, logs)
	}
	if s.Explain != nil {
		out.WriteString(s.Explain(s.Namespace))
	}
	return out.String()
}

func (s *Scenario) dumpWorkspace(out *strings.Builder, ws *v1alpha1.TerraformWorkspace) {
	status := ws.Status
	fmt.Fprintf(out, "workspace %s, generation %d, observed %d, went through %v\n",
		ws.Name, ws.Generation, status.ObservedGeneration, Reasons(s.history.of(ws.Name)))
	for _, c := range status.Conditions {
		fmt.Fprintf(out, "  %s=%s %s: %s\n", c.Type, c.Status, c.Reason, c.Message)
	}
	fmt.Fprintf(out, "  plan %+v, drift %+v, findings %+v, retries %d\n", status.Plan, status.Drift, status.Findings, status.Retries)
	runs, err := s.Workspace(ws.Name).runs()
	if err != nil {
		fmt.Fprintln(out, err)
	}
	for _, run := range runs {
		fmt.Fprintf(out, "  run %s: %s %s %s %v %s: %s\n", run.Name, run.Spec.Trigger, run.Status.Phase, run.Status.Outcome,
			Steps(run), run.Status.Reason, run.Status.Message)
	}
}

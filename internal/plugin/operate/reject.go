package operate

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// applyingReasons are the reasons of the Ready condition after an apply has begun.
var applyingReasons = []string{v1alpha1.ReasonApplying, v1alpha1.ReasonReplanning, v1alpha1.ReasonDestroying}

// WaitingPlanID returns the id of the plan that waits for approval, for its apply window, or for its apply to begin.
// It is empty if there is no such plan.
func WaitingPlanID(ws *v1alpha1.TerraformWorkspace) string {
	if ws.Status.Plan == nil {
		return ""
	}
	return ws.Status.Plan.ID
}

// Reject asks the manager to reject the waiting plan, if that plan has this id. It reads only the workspace's
// status, so the user needs no right to read Secrets.
func (c *Client) Reject(ctx context.Context, ws *v1alpha1.TerraformWorkspace, id string) (*Request, error) {
	if err := checkRejectable(ws, id); err != nil {
		return nil, err
	}
	after, err := c.annotate(ctx, ws, map[string]string{v1alpha1.RejectAnnotation: id})
	if err != nil {
		return nil, err
	}
	noLongerWaits := func(now *v1alpha1.TerraformWorkspace) bool { return observed(after)(now) && WaitingPlanID(now) != id }
	return &Request{Workspace: after, answered: noLongerWaits, stops: true}, nil
}

func checkRejectable(ws *v1alpha1.TerraformWorkspace, id string) error {
	waiting := WaitingPlanID(ws)
	ready := meta.FindStatusCondition(ws.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case waiting == "" && ready != nil && slices.Contains(applyingReasons, ready.Reason):
		return fmt.Errorf("%w: the apply of %s has begun, so it is too late to reject its plan. To stop it, run `kubectl driftsafe cancel %s -n %s`",
			ErrRefused, ws.Name, ws.Name, ws.Namespace)
	case waiting == "":
		return fmt.Errorf("%w: no plan waits in %s (it is %s), so there is nothing to reject", ErrRefused, ws.Name, Summarize(ws).Reason)
	case waiting != id:
		return fmt.Errorf("%w: the plan that waits in %s is %s, not %q. Review it with `kubectl driftsafe plan %s -n %s`",
			ErrRefused, ws.Name, waiting, id, ws.Name, ws.Namespace)
	}
	return nil
}

// IsRejected reports whether the workspace is paused because its plan was rejected.
func IsRejected(ws *v1alpha1.TerraformWorkspace) bool {
	stalled := meta.FindStatusCondition(ws.Status.Conditions, v1alpha1.ConditionStalled)
	return stalled != nil && stalled.Reason == v1alpha1.ReasonRejected
}

package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Cancel gracefully stops the workspace's open run, or the run that is about to follow its last one. That also ends any
// approval. If the workspace has neither, it stops the newest open preview.
func (c *Client) Cancel(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Request, error) {
	runs, err := c.Runs(ctx, ws.Namespace, ws.Name)
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run v1alpha1.WorkspaceRun) bool { return run.Finished() || run.Status.Sequence == 0 })
	own := slices.IndexFunc(runs, func(run v1alpha1.WorkspaceRun) bool { return run.Spec.Trigger != v1alpha1.TriggerPreview })
	var name string
	answered := func(now *v1alpha1.TerraformWorkspace) bool { return !runFollows(now) }
	switch {
	case own >= 0:
		name = runs[own].Name
	case runFollows(ws) && ws.Status.LastRun != "":
		name = ws.Status.LastRun
	case len(runs) > 0:
		name, answered = runs[0].Name, observed(ws)
	default:
		return nil, fmt.Errorf("%w: %s has no open run", ErrRefused, ws.Name)
	}
	value := name
	if earlier, _, _ := strings.Cut(ws.Annotations[v1alpha1.CancelAnnotation], " "); earlier == name {
		value += " " + freshValue() // the manager handles each value only once
	}
	after, err := c.annotate(ctx, ws, map[string]string{v1alpha1.CancelAnnotation: value})
	if err != nil {
		return nil, err
	}
	return &Request{Workspace: after, answered: answered, stops: true, run: name, cancelsOpenRun: own >= 0}, nil
}

// runFollows says whether a run that may apply is open, or will start without a person.
func runFollows(ws *v1alpha1.TerraformWorkspace) bool {
	switch ledger.PhaseName(ws.Status.Phase) {
	case ledger.PhaseRunOwed, ledger.PhaseRunning, ledger.PhaseBackingOff, ledger.PhaseAwaitingLock, ledger.PhaseAwaitingWindow:
		return true
	}
	// Status may not show an approval that was given a moment ago.
	id := WaitingPlanID(ws)
	return id != "" && (id == ws.Annotations[v1alpha1.ApproveAnnotation] || id == ws.Spec.ApprovedPlan)
}

package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// Stops reports whether the request is meant to stop work. If so, ending up paused or suspended is not a failure.
func (r *Request) Stops() bool { return r.stops }

// Wait waits until the manager has handled a request and no more runs follow. It returns the workspace, or nil if the
// workspace was deleted. It passes each new line of progress to report, and keeps waiting while the API server is
// unavailable.
func (c *Client) Wait(ctx context.Context, r *Request, report func(string)) (*v1alpha1.TerraformWorkspace, error) {
	report = withoutRepeats(report)
	var ws *v1alpha1.TerraformWorkspace
	err := poll(ctx, ignoringOutages(report, func() (done bool, err error) {
		ws, err = c.Workspace(ctx, r.Workspace.Namespace, r.Workspace.Name)
		if err != nil {
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		}
		if name := cmp.Or(r.run, ws.Status.LastRun); name != "" {
			run, err := c.Run(ctx, ws.Namespace, name)
			if client.IgnoreNotFound(err) != nil {
				return false, err
			}
			if err == nil && !run.Finished() {
				report(DescribeProgress(run))
				return false, nil
			}
		}
		reconciling := meta.IsStatusConditionTrue(ws.Status.Conditions, v1alpha1.ConditionReconciling)
		s := Summarize(ws)
		if s.Health == Waiting {
			report(s.Reason + ": " + s.Message)
		}
		// A request that names a run is about that run only. One that stops work does not wait for later retries.
		stillWorking := r.run == "" && s.Health == Working
		willRetry := !r.stops && reconciling
		return r.answered(ws) && !stillWorking && !willRetry, nil
	}))
	return ws, err
}

// Shortfall says how a request that Wait has followed did not get its way, where the workspace's status does not show
// that. Otherwise it returns "".
func (c *Client) Shortfall(ctx context.Context, r *Request) (string, error) {
	if !r.cancelsOpenRun && r.onceID == "" {
		return "", nil
	}
	runs, err := c.Runs(ctx, r.Workspace.Namespace, r.Workspace.Name)
	for _, run := range runs { // the newest is first
		switch scope := run.Spec.Scope; {
		case r.cancelsOpenRun && run.Name == r.run && run.Status.Outcome == v1alpha1.OutcomeApplied:
			return fmt.Sprintf("The cancel came too late: run %s applied its whole plan.", run.Name), nil
		case r.onceID == "" || scope == nil || scope.ID != r.onceID:
		case run.Status.Outcome == v1alpha1.OutcomeFailed:
			return fmt.Sprintf("The one-time run %s failed. %s", run.Name, run.Status.Message), nil
		default:
			return "", nil
		}
	}
	return "", err
}

// DescribeProgress says in one line what an open run is doing.
func DescribeProgress(run *v1alpha1.WorkspaceRun) string {
	line := run.Name + ": " + cmp.Or(run.Status.Phase, v1alpha1.ReasonQueued)
	if p := run.Status.Progress; p != nil && p.Total > 0 {
		line += fmt.Sprintf(", %d of %s", p.Done, Count(int(p.Total), "resource"))
	}
	if run.Status.Reason != "" && run.Status.Message != "" {
		line += " (" + run.Status.Message + ")"
	}
	return line
}

// ignoringOutages wraps a function for poll, so that polling goes on while the API server is unavailable.
func ignoringOutages(report func(string), done func() (bool, error)) func() (bool, error) {
	return func() (bool, error) {
		ok, err := done()
		_, unreachable := errors.AsType[*net.OpError](err)
		if unreachable || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) {
			report("The API server does not answer; still waiting.")
			return false, nil
		}
		return ok, err
	}
}

func withoutRepeats(report func(string)) func(string) {
	var last string
	return func(line string) {
		if line != last {
			last = line
			report(line)
		}
	}
}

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

// Stops says whether the request ends work, so that a paused or suspended workspace is no failure of it.
func (r *Request) Stops() bool { return r.stops }

// Wait follows a request until the workspace has come to rest, and returns it, or nil if it is gone.
// It passes each new line of progress to report, and rides out an outage of the API server.
func (c *Client) Wait(ctx context.Context, r *Request, report func(string)) (*v1alpha1.TerraformWorkspace, error) {
	report = withoutRepeats(report)
	var ws *v1alpha1.TerraformWorkspace
	err := poll(ctx, patiently(report, func() (done bool, err error) {
		if ws, err = c.Workspace(ctx, r.Workspace.Namespace, r.Workspace.Name); err != nil {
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
		return r.answered(ws) && (r.run != "" || s.Health != Working) && (r.stops || !reconciling), nil
	}))
	return ws, err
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

// patiently takes an outage of the API server for "not yet".
func patiently(report func(string), done func() (bool, error)) func() (bool, error) {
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

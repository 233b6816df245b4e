package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

func (a *app) rejectCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use: "reject NAME [PLAN]", Short: "Reject the plan that waits, and end any approval of it", Args: cobra.RangeArgs(1, 2),
		Long: "Reject the plan that waits, and end any approval of it. The workspace pauses until `retry` or a new input.\n" +
			"The same changes then wait under a new id. To stop an apply that has begun, use `cancel`.",
		Example: "  kubectl driftsafe reject db --wait\n  kubectl driftsafe reject db PLAN_ID",
	}
	wait.register(cmd)
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, args []string) error {
		id := operate.WaitingPlanID(ws)
		if len(args) > 0 {
			id = strings.TrimSpace(args[0])
		}
		request, err := a.client.Reject(ctx, ws, id)
		if err != nil {
			return err
		}
		a.announce(request, "Asked to reject "+id+".")
		if !wait.wait {
			return nil
		}
		waiting, cancel := wait.limit(ctx)
		defer cancel()
		return a.followRejection(waiting, request, id)
	})
}

// followRejection waits for the manager, and fails unless the plan was rejected. An approved plan's apply can begin
// just before the manager sees the request.
func (a *app) followRejection(waiting context.Context, request *operate.Request, id string) error {
	ws, err := a.client.Wait(waiting, request, a.progress)
	if err != nil {
		return a.timedOut(waiting, err)
	}
	if ws == nil {
		return fmt.Errorf("%s is gone, so %s may have been applied before the rejection arrived", request.Workspace.Name, id)
	}
	a.printHeadline(operate.Summarize(ws))
	if !operate.IsRejected(ws) {
		return fmt.Errorf("%s no longer waits, but the workspace is not paused as %s. The apply began first, or an input changed. "+
			"See `kubectl driftsafe history %s -n %s`", id, v1alpha1.ReasonRejected, ws.Name, ws.Namespace)
	}
	a.printNext(operate.NextFor(ws))
	return nil
}

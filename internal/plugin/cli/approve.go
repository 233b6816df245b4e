package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

func (a *app) approveCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use: "approve NAME [PLAN]", Short: "Show the plan that waits, ask, and approve it", Args: cobra.RangeArgs(1, 2),
		Example: "  kubectl driftsafe approve db --wait\n  kubectl driftsafe approve db PLAN_ID --yes",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "Do not ask")
	wait.register(cmd)
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, args []string) error {
		id, err := a.review(ctx, ws, strings.TrimSpace(append(args, "")[0]))
		if err == nil && !*yes {
			err = a.confirm("Apply this plan to " + ws.Namespace + "/" + ws.Name + "?")
		}
		if err != nil {
			return err
		}
		request, err := a.client.Approve(ctx, ws, id)
		if err != nil {
			return err
		}
		return a.reportRequest(ctx, request, "Approved "+id+".", wait)
	})
}

// review shows the waiting plan and returns its id. Someone who names the plan needs no right to read it.
func (a *app) review(ctx context.Context, ws *v1alpha1.TerraformWorkspace, wanted string) (string, error) {
	p, err := a.client.WaitingPlan(ctx, ws)
	switch {
	case apierrors.IsForbidden(err) && wanted != "":
		a.err.printf("You have no right to read the plan, so it is not shown.\n")
		return wanted, nil
	case apierrors.IsForbidden(err):
		return "", fmt.Errorf("%w\nTo approve a plan that you have reviewed elsewhere, give its id after the name", err)
	case err != nil:
		return "", err
	case p.Summary.ID == "":
		return "", fmt.Errorf("the plan of %s cannot be approved. %s", ws.Name, cmp.Or(p.Note, operate.Summarize(ws).Message))
	case wanted != "" && wanted != p.Summary.ID:
		return "", fmt.Errorf("the plan that waits is %s, not %s; review it with `kubectl driftsafe plan`", p.Summary.ID, wanted)
	}
	a.printPlan(p)
	a.out.printf("\n")
	return p.Summary.ID, nil
}

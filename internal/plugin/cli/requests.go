package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

// requester makes a request of a workspace.
type requester func(context.Context, *v1alpha1.TerraformWorkspace) (*operate.Request, error)

// requestCommand sets up a command that makes one request of a workspace. If warning is not empty, the command shows
// it and asks for confirmation first. It prints done after the request.
func (a *app) requestCommand(cmd *cobra.Command, warning, done string, ask requester) *cobra.Command {
	var wait waitFlags
	wait.register(cmd)
	yes := warning == ""
	if !yes {
		cmd.Long = cmd.Short + ".\n" + warning
		cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask")
	}
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, _ []string) error {
		if !yes {
			a.printHeadline(operate.Summarize(ws))
			if err := a.confirm(warning + " Go on?"); err != nil {
				return err
			}
		}
		request, err := ask(ctx, ws)
		if err != nil {
			return err
		}
		return a.reportRequest(ctx, request, done, wait)
	})
}

func (a *app) reconcileCommand() *cobra.Command {
	var once v1alpha1.Scope
	cmd := &cobra.Command{
		Use: "reconcile NAME", Short: "Check now, or run once for some addresses",
		Long: "Check for new commits and drift now. With --exclude, --target or --replace, run once within those\n" +
			"limits, also while the workspace is paused. The usual approval rules hold.",
		Example: "  kubectl driftsafe reconcile db --wait\n  kubectl driftsafe reconcile app --exclude helm_release.app",
	}
	cmd.Flags().StringArrayVar(&once.Exclude, "exclude", nil, "Leave this address alone; can be repeated")
	cmd.Flags().StringArrayVar(&once.Target, "target", nil, "Change only this address and what it depends on; can be repeated")
	cmd.Flags().StringArrayVar(&once.Replace, "replace", nil, "Replace this resource instance; can be repeated")
	return a.requestCommand(cmd, "", "Asked for a run.",
		func(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*operate.Request, error) {
			if len(once.Exclude)+len(once.Target)+len(once.Replace) > 0 {
				return a.client.RunOnce(ctx, ws, once)
			}
			return a.client.Reconcile(ctx, ws)
		})
}

func (a *app) retryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retry NAME", Short: "Reset the retry counts and try again"}
	return a.requestCommand(cmd, "", "Asked to try again.", a.client.Retry)
}

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel NAME", Short: "Stop the open or queued run gracefully, keeping its state and ending its approval"}
	return a.requestCommand(cmd, "", "Asked the run to stop.", a.client.Cancel)
}

func (a *app) upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "upgrade NAME", Short: "Choose engine and provider versions anew, within their constraints"}
	return a.requestCommand(cmd, "", "Asked to choose versions anew.", a.client.Upgrade)
}

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "release NAME", Short: "Let a workspace that is being deleted go without destroying anything"}
	return a.requestCommand(cmd, "Its resources go on existing, and nothing manages them.", "Released.", a.client.Release)
}

func (a *app) unlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "unlock NAME ID", Short: "Release the backend lock that a workspace waits for", Args: cobra.ExactArgs(2),
		Long: "Release the backend lock that a workspace waits for. `status` shows its id and holder.\n" +
			"Be sure that the holder has stopped: two writers can damage a state.",
	}
	return a.requestCommand(cmd, "", "Asked to release the lock.",
		func(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*operate.Request, error) {
			return a.client.Unlock(ctx, ws, strings.TrimSpace(cmd.Flags().Arg(1)))
		})
}

func (a *app) suspendCommand(suspend bool) *cobra.Command {
	var (
		filter workspaceFilter
		wait   waitFlags
	)
	cmd, done := &cobra.Command{Use: "resume [NAME...]", Short: "Let workspaces run again"}, "Resumed."
	if suspend {
		cmd, done = &cobra.Command{Use: "suspend [NAME...]", Short: "Stop new runs; a running apply ends by itself"}, "Suspended."
	}
	all := cmd.Flags().Bool("all", false, "Every workspace of the namespace, or with -A of the cluster")
	filter.register(cmd)
	wait.register(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.completeName(cmd, nil, prefix)
	}
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if many := *all || filter.selector != ""; many == (len(names) > 0) || filter.allNamespaces && !many {
			return errors.New("give either names, or --all or --selector; -A goes with the last two")
		}
		return nil
	}
	return a.withCluster(cmd, func(ctx context.Context, names []string) error {
		workspaces, err := a.chooseWorkspaces(ctx, names, filter)
		if err != nil {
			return err
		}
		// Go on after an error, so that one refusal does not leave the other workspaces running.
		var requests []*operate.Request
		var failures []error
		for i := range workspaces {
			request, err := a.client.Suspend(ctx, &workspaces[i], suspend)
			if err != nil {
				failures = append(failures, err)
				continue
			}
			a.announce(request, done)
			requests = append(requests, request)
		}
		if len(failures) > 0 || !wait.wait {
			return errors.Join(failures...)
		}
		return a.followAll(ctx, requests, wait)
	})
}

// chooseWorkspaces returns the named workspaces. If there are no names, it returns those that match the filter.
func (a *app) chooseWorkspaces(ctx context.Context, names []string, filter workspaceFilter) ([]v1alpha1.TerraformWorkspace, error) {
	if len(names) == 0 {
		query := filter.query(a.namespace)
		query.Exact = true
		list, err := a.client.Workspaces(ctx, query)
		if err != nil {
			return nil, err
		}
		if len(list.Items) == 0 {
			a.err.printf("No workspaces found.\n")
		}
		return list.Items, nil
	}
	var workspaces []v1alpha1.TerraformWorkspace
	for _, name := range names {
		ws, err := a.client.Workspace(ctx, a.namespace, workspaceName(name))
		if err != nil {
			return nil, err
		}
		workspaces = append(workspaces, *ws)
	}
	return workspaces, nil
}

// followAll follows each request, and returns the highest of their exit codes.
func (a *app) followAll(ctx context.Context, requests []*operate.Request, wait waitFlags) error {
	waiting, cancel := wait.limit(ctx)
	defer cancel()
	var worst exit
	for _, request := range requests {
		err := a.follow(waiting, request)
		code, ok := errors.AsType[exit](err)
		if err != nil && (!ok || code == ExitTimeout) {
			return err
		}
		worst = max(worst, code)
	}
	if worst == ExitOK {
		return nil
	}
	return worst
}

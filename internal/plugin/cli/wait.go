package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

// waitFlags has the flags --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
}

func (w *waitFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&w.wait, "wait", "w", false, "Show progress until the workspace comes to rest")
	w.registerTimeout(cmd)
}

func (w *waitFlags) registerTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "Stop waiting after this long, such as 10m; the run goes on (default: no limit)")
}

func (w waitFlags) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.timeout > 0 {
		return context.WithTimeout(ctx, w.timeout)
	}
	return context.WithCancel(ctx)
}

// timedOut returns ExitTimeout if err ended a wait because --timeout passed. Otherwise it returns err.
func (a *app) timedOut(waiting context.Context, err error) error {
	if err != nil && errors.Is(waiting.Err(), context.DeadlineExceeded) {
		a.err.printf("Stopped waiting, since --timeout has passed. Nothing was cancelled.\n")
		return exit(ExitTimeout)
	}
	return err
}

func (a *app) progress(line string) { a.err.printf("%s\n", a.err.paint(faint, line)) }

// reportRequest prints that a request was made. With --wait, it then waits for the result.
func (a *app) reportRequest(ctx context.Context, request *operate.Request, done string, w waitFlags) error {
	a.announce(request, done)
	if !w.wait {
		return nil
	}
	waiting, cancel := w.limit(ctx)
	defer cancel()
	return a.follow(waiting, request)
}

func (a *app) announce(request *operate.Request, done string) {
	ws := request.Workspace
	a.out.printf("%s/%s: %s\n", ws.Namespace, ws.Name, done)
	if ws.Spec.Suspend && !request.Stops() {
		a.err.printf("It is suspended, so nothing runs until `kubectl driftsafe resume %s -n %s`.\n", ws.Name, ws.Namespace)
	}
}

// follow waits for a request's result, prints it, and returns its exit code.
func (a *app) follow(waiting context.Context, request *operate.Request) error {
	ws, err := a.client.Wait(waiting, request, a.progress)
	if err != nil {
		return a.timedOut(waiting, err)
	}
	if ws == nil {
		a.out.printf("%s/%s is gone.\n", request.Workspace.Namespace, request.Workspace.Name)
		return nil
	}
	s := operate.Summarize(ws)
	a.printHeadline(s)
	shortfall, err := a.client.Shortfall(waiting, request)
	switch {
	case err != nil:
		return a.timedOut(waiting, err)
	case shortfall != "":
		a.out.printf("%s\n", shortfall)
		return exit(ExitStopped)
	case request.Stops():
		return nil
	}
	drifted := meta.FindStatusCondition(ws.Status.Conditions, v1alpha1.ConditionDrifted)
	checkFailed := drifted != nil && drifted.Reason == v1alpha1.ReasonCheckFailed
	if checkFailed {
		a.out.printf("%s\n", drifted.Message)
	}
	if s.Health != operate.Ready || checkFailed {
		a.printNext(operate.NextFor(ws))
	}
	if checkFailed {
		return exit(ExitStopped)
	}
	return exitFor(s.Health)
}

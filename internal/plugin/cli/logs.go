package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs NAME", Aliases: []string{"log"}, Short: "Print a run's log, live or after its pod is gone"}
	which := cmd.Flags().String("run", "", "The run, by name or number (default: the last that is no preview)")
	follow := cmd.Flags().BoolP("follow", "f", false, "Go on until the run ends")
	return a.withName(cmd, func(ctx context.Context, name string, _ []string) error {
		run, err := a.client.FindRun(ctx, a.namespace, name, *which)
		if err != nil {
			return err
		}
		if *follow && !run.Finished() && run.Status.PodName == "" {
			a.progress("Waiting for the pod of run " + run.Name + ".")
		}
		return a.client.Log(ctx, run, *follow, func(line string) { a.out.printf("%s\n", line) })
	})
}

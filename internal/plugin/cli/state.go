package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

func (a *app) stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "state", Short: "Read and edit managed state", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	accept := a.requestCommand(&cobra.Command{Use: "accept NAME", Short: "Accept the empty or different state that a stalled workspace now reads"},
		"Whatever only the old state tracked is no longer managed, and may be created a second time. A rescued state is dropped.", "Accepted the state.", a.client.AcceptState)
	cmd.AddCommand(a.statePull(), a.stateList(), a.stateVersions(), a.statePush(), a.stateRestore(), a.stateRemove(), accept,
		a.stateRetained(), a.stateAdopt(), a.stateDiscard())
	return cmd
}

// readState completes a command that reads a state, which may have outlived its workspace.
func (a *app) readState(cmd *cobra.Command, run func(context.Context, *operate.State, []string) error) *cobra.Command {
	retained := cmd.Flags().Bool("retained", false, "Read a retained state, by its name or ID")
	manager := managerNamespaceFlag(cmd)
	read := func(ctx context.Context, name string) (*operate.State, error) {
		if !*retained {
			return a.client.State(ctx, a.namespace, name)
		}
		retention := a.client.Retention(ctx, *manager)
		about, err := retention.Find(ctx, a.namespace, name)
		if err != nil {
			return nil, err
		}
		return retention.State(ctx, about)
	}
	return a.withName(cmd, func(ctx context.Context, name string, args []string) error {
		state, err := read(ctx, name)
		if err != nil {
			return err
		}
		return run(ctx, state, args)
	})
}

func (a *app) warnLeftBehind(state *operate.State) {
	if backend := state.OwnBackend(); backend != "" {
		a.err.printf("This is the managed state that was left behind. The module now uses its own %q backend.\n", backend)
	}
}

func (a *app) statePull() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pull NAME", Short: "Print the state as a plain state file",
		Long: "Print the state as a plain state file. If the workspace was deleted, NAME is its state name.",
	}
	number := cmd.Flags().Int64("version", 0, "A kept version, by number (default: the current one)")
	rescued := cmd.Flags().Bool("rescued", false, "The state that the module's own backend would not take")
	cmd.MarkFlagsMutuallyExclusive("version", "rescued")
	return a.readState(cmd, func(ctx context.Context, state *operate.State, _ []string) error {
		version, err := state.Version(*number)
		if *rescued {
			version, err = state.Rescued()
		} else if err == nil {
			a.warnLeftBehind(state)
		}
		if err != nil {
			return err
		}
		return state.Pull(ctx, version, a.out.w)
	})
}

func (a *app) stateList() *cobra.Command {
	cmd := &cobra.Command{Use: "list NAME [ADDRESS...]", Short: "List the resources in the state", Args: cobra.MinimumNArgs(1)}
	format := outputFlag(cmd)
	number := cmd.Flags().Int64("version", 0, "A kept version, by number (default: the current one)")
	return a.readState(cmd, func(ctx context.Context, state *operate.State, within []string) error {
		file, err := state.File(ctx, *number)
		if err != nil {
			return err
		}
		addresses, err := file.Addresses(within...)
		if err != nil {
			return err
		}
		a.warnLeftBehind(state)
		return show(a.out, format, addresses, func() {
			for _, address := range addresses {
				a.out.printf("%s\n", address)
			}
		})
	})
}

// stateVersion is a ledger.Version without its place in the store.
type stateVersion struct {
	Version   int64     `json:"version"`
	Current   bool      `json:"current"`
	Serial    int64     `json:"serial"`
	Lineage   string    `json:"lineage"`
	Resources int32     `json:"resources"`
	Time      time.Time `json:"time"`
	Run       string    `json:"run,omitempty"`
}

func (a *app) stateVersions() *cobra.Command {
	cmd := &cobra.Command{Use: "versions NAME", Short: "List the kept versions of the state, newest first"}
	format := outputFlag(cmd)
	return a.readState(cmd, func(_ context.Context, state *operate.State, _ []string) error {
		stored, err := state.Versions()
		if err != nil {
			return err
		}
		a.warnLeftBehind(state)
		var versions []stateVersion
		rows := [][]cell{cells("VERSION", "SERIAL", "RESOURCES", "WRITTEN BY", "AGE", "LINEAGE")}
		for i, v := range slices.Backward(stored) {
			versions = append(versions, stateVersion{v.Number, i == len(stored)-1, v.Serial, v.Lineage, v.Resources, v.Time, v.Run})
			rows = append(rows, cells(fmt.Sprint(v.Number), fmt.Sprint(v.Serial), fmt.Sprint(v.Resources), cmp.Or(v.Run, "(plugin)"), ago(v.Time), v.Lineage))
		}
		return show(a.out, format, versions, func() { a.out.table("", rows) })
	})
}

func registerEditFlags(cmd *cobra.Command) *waitFlags {
	w := &waitFlags{}
	cmd.Flags().BoolVarP(&w.wait, "wait", "w", false, "If a run is using the state, wait for it to end")
	w.registerTimeout(cmd)
	return w
}

func (a *app) editState(ctx context.Context, ws *v1alpha1.TerraformWorkspace, w *waitFlags, edit operate.Edit) error {
	var report func(string)
	if w.wait {
		report = a.progress
	}
	waiting, cancel := w.limit(ctx)
	defer cancel()
	version, err := a.client.EditState(waiting, ws, edit, report)
	if err != nil {
		return a.timedOut(waiting, err)
	}
	a.out.printf("%s/%s: Stored version %d, with serial %d and %s.\n",
		ws.Namespace, ws.Name, version.Number, version.Serial, operate.Count(int(version.Resources), "resource"))
	when := "now"
	if ws.Spec.Suspend {
		when = "once the workspace is resumed"
	}
	a.err.printf("A plan follows %s. If it has changes, it waits for approval.\n", when)
	return nil
}

func (a *app) statePush() *cobra.Command {
	cmd := &cobra.Command{
		Use: "push NAME FILE", Short: "Store a state file, plain or gzipped; - is standard input", Args: cobra.ExactArgs(2),
		Example: "  terraform state pull | kubectl driftsafe state push db -",
	}
	force := cmd.Flags().Bool("force", false, "Store it even if it has another lineage or an older serial")
	wait := registerEditFlags(cmd)
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, args []string) error {
		r, err := a.open(args[0])
		if err != nil {
			return err
		}
		defer r.Close()
		file, err := operate.ReadStateFile(r)
		if err != nil {
			return err
		}
		return a.editState(ctx, ws, wait, operate.Push(file, *force))
	})
}

func (a *app) stateRestore() *cobra.Command {
	cmd := &cobra.Command{Use: "restore NAME VERSION", Short: "Store the content of a kept version as a new one", Args: cobra.ExactArgs(2)}
	wait := registerEditFlags(cmd)
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, args []string) error {
		number, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil || number < 1 {
			return usageError("VERSION is a number that `kubectl driftsafe state versions` lists")
		}
		return a.editState(ctx, ws, wait, operate.Restore(number))
	})
}

func (a *app) stateRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rm NAME ADDRESS...", Short: "Forget resources, without destroying them", Args: cobra.MinimumNArgs(2),
		Long: "Forget resources, without destroying them. `state list` with the same addresses shows what would go.",
	}
	wait := registerEditFlags(cmd)
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, addresses []string) error {
		var removed []string
		if err := a.editState(ctx, ws, wait, operate.Remove(addresses, &removed)); err != nil {
			return err
		}
		for _, address := range removed {
			a.out.printf("Removed %s\n", address)
		}
		return nil
	})
}

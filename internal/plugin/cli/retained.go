package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/internal/plugin/operate"
	"github.com/driftsafe/driftsafe/internal/store"
)

func managerNamespaceFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("manager-namespace", "", "Where the manager runs (default: look for it, then driftsafe-system)")
}

// retainedState is a store.Retained as it is printed.
type retainedState struct {
	ID        string    `json:"id"`
	Namespace string    `json:"namespace"`
	State     string    `json:"state"`
	Resources int32     `json:"resources"`
	Time      time.Time `json:"time"`
	Expires   time.Time `json:"expires,omitzero"`
}

func (a *app) stateRetained() *cobra.Command {
	cmd := &cobra.Command{Use: "retained", Short: "List the states that were kept when their namespace or their Secrets were deleted", Args: cobra.NoArgs}
	format, manager := outputFlag(cmd), managerNamespaceFlag(cmd)
	return a.withCluster(cmd, func(ctx context.Context, _ []string) error {
		all, err := a.client.Retention(ctx, *manager).List(ctx)
		if err != nil {
			return err
		}
		states, rows := []retainedState{}, [][]cell{cells("NAMESPACE", "STATE", "RESOURCES", "AGE", "EXPIRES", "ID")}
		for _, r := range all {
			expires := "never"
			if !r.Expires.IsZero() {
				expires = r.Expires.Format(time.DateOnly)
			}
			states = append(states, retainedState{r.ID, r.Origin.Namespace, r.Origin.State, r.Resources, r.Time, r.Expires})
			rows = append(rows, cells(r.Origin.Namespace, r.Origin.State, fmt.Sprint(r.Resources), ago(r.Time), expires, r.ID))
		}
		return show(a.out, format, states, func() {
			if len(all) == 0 {
				a.err.printf("No state is retained.\n")
			} else {
				a.out.table("", rows)
			}
		})
	})
}

func (a *app) stateAdopt() *cobra.Command {
	cmd := &cobra.Command{
		Use: "adopt NAME|ID | --all", Short: "Give a retained state to the namespace that now has its old namespace's name", Args: cobra.MaximumNArgs(1),
		Long: "Give a retained state to the namespace that now has its old namespace's name.\nWhoever can read Secrets there can then read the state.",
	}
	all, manager := cmd.Flags().Bool("all", false, "Every retained state that does not expire, in all namespaces"), managerNamespaceFlag(cmd)
	return a.withCluster(cmd, func(ctx context.Context, args []string) error {
		if *all == (len(args) == 1) {
			return usageError("name one state, or give --all")
		}
		retention := a.client.Retention(ctx, *manager)
		chosen, err := a.statesToAdopt(ctx, retention, args)
		if err != nil {
			return err
		}
		var errs []error
		for _, about := range chosen {
			if err := retention.Adopt(ctx, about); err != nil {
				errs = append(errs, err)
				continue
			}
			a.out.printf("%s: Adopted. A workspace with that state name gets it within a few seconds.\n", about.Origin)
		}
		return errors.Join(errs...)
	})
}

// statesToAdopt returns the named state or, with no name, the newest lasting state of each origin.
func (a *app) statesToAdopt(ctx context.Context, retention *operate.Retention, names []string) ([]store.Retained, error) {
	if len(names) == 1 {
		about, err := retention.Find(ctx, a.namespace, names[0])
		return []store.Retained{about}, err
	}
	all, err := retention.List(ctx)
	seen := map[store.Key]bool{}
	return slices.DeleteFunc(all, func(about store.Retained) bool {
		if !about.Lasting() || seen[about.Origin] {
			return true
		}
		seen[about.Origin] = true
		return false
	}), err
}

func (a *app) stateDiscard() *cobra.Command {
	cmd := &cobra.Command{Use: "discard NAME|ID", Short: "Delete for good a state that is retained, or that no workspace claims"}
	yes, manager := cmd.Flags().BoolP("yes", "y", false, "Do not ask"), managerNamespaceFlag(cmd)
	confirmed := func(what string, resources int32, discard func() error) error {
		if !*yes {
			question := fmt.Sprintf("Delete %s for good? It tracks %s, which nothing would manage any more.", what, operate.Count(int(resources), "resource"))
			if err := a.confirm(question); err != nil {
				return err
			}
		}
		if err := discard(); err != nil {
			return err
		}
		a.out.printf("Discarded %s.\n", what)
		return nil
	}
	return a.withName(cmd, func(ctx context.Context, name string, _ []string) error {
		state, err := a.client.Unclaimed(ctx, a.namespace, name)
		if err != nil {
			return err
		}
		if state != nil {
			return confirmed("the state "+a.namespace+"/"+name, state.Resources(), func() error { return state.Discard(ctx) })
		}
		retention := a.client.Retention(ctx, *manager)
		about, err := retention.Find(ctx, a.namespace, name)
		if err != nil {
			return err
		}
		return confirmed("the retained state "+about.Origin.String(), about.Resources, func() error { return retention.Discard(ctx, about) })
	})
}

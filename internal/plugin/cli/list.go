package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

// maxListedMessageLength is how many characters of a message a list shows without -o wide.
const maxListedMessageLength = 80

func (a *app) listCommand() *cobra.Command {
	var filter workspaceFilter
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls", "get"}, Short: "List workspaces, those that need a person first", Args: cobra.NoArgs,
	}
	filter.register(cmd)
	format := outputFlag(cmd, "wide", "name")
	return a.withCluster(cmd, func(ctx context.Context, _ []string) error {
		list, err := a.client.Workspaces(ctx, filter.query(a.namespace))
		if err != nil {
			return err
		}
		summaries := make([]operate.Summary, 0, len(list.Items))
		for _, ws := range operate.SortByAttention(list.Items) {
			summaries = append(summaries, operate.Summarize(ws))
		}
		return show(a.out, format, summaries, func() { a.printList(summaries, filter, format.value) })
	})
}

func (a *app) printList(summaries []operate.Summary, filter workspaceFilter, format string) {
	switch {
	case len(summaries) == 0 && filter.allNamespaces:
		a.err.printf("No workspaces found. Make one with `kubectl driftsafe create`.\n")
		return
	case len(summaries) == 0:
		a.err.printf("No workspaces found in namespace %s. Look in all with -A.\n", a.namespace)
		return
	case format == "name":
		for _, s := range summaries {
			a.out.printf("%s\n", s.Name)
		}
		return
	}
	row := func(namespace, name string, health cell, reason, plan, resources, checked, revision, message string) []cell {
		all := append(append(cells(namespace, name), health), cells(reason, plan, resources, checked)...)
		if !filter.allNamespaces {
			all = all[1:]
		}
		if format == "wide" {
			all = append(all, cell{text: revision})
		}
		return append(all, cell{text: message})
	}
	rows := [][]cell{row("NAMESPACE", "NAME", cell{text: "HEALTH"}, "REASON", "PLAN", "RESOURCES", "CHECKED", "REVISION", "MESSAGE")}
	for _, s := range summaries {
		checked := "-"
		if s.Checked != nil {
			checked = ago(s.Checked.Time)
		}
		switch {
		case format == "wide":
		case s.Health == operate.Ready:
			s.Message = ""
		default:
			s.Message = truncate(s.Message, maxListedMessageLength)
		}
		rows = append(rows, row(s.Namespace, s.Name, cell{string(s.Health), healthStyles[s.Health]},
			s.Reason, shortCounts(s.Plan), fmt.Sprint(s.Resources), checked, orDash(s.Revision), s.Message))
	}
	a.out.table("", rows)
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}

// shortCounts writes a plan's counts as "+1 ~0 -1". A replace counts as both an add and a destroy. The rarer
// kinds of change follow only if the plan has them, as in "+0 ~0 -0 forget:2".
func shortCounts(p *v1alpha1.PlanSummary) string {
	if p == nil {
		return "-"
	}
	text := fmt.Sprintf("+%d ~%d -%d", p.Add+p.Replace, p.Change, p.Destroy+p.Replace)
	for _, rare := range []struct {
		name  string
		count int32
	}{{"import", p.Import}, {"move", p.Move}, {"forget", p.Forget}, {"invoke", p.Invoke}} {
		if rare.count > 0 {
			text += fmt.Sprintf(" %s:%d", rare.name, rare.count)
		}
	}
	return text
}

var outcomeStyles = map[v1alpha1.Outcome]style{
	v1alpha1.OutcomeApplied: green, v1alpha1.OutcomePlanned: yellow, v1alpha1.OutcomePaused: red, v1alpha1.OutcomeFailed: red, "": blue,
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/operate"
)

// listedMessage is how many characters of a message a list shows without -o wide.
const listedMessage = 80

func (a *app) listCommand() *cobra.Command {
	var where scope
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls", "get"}, Short: "List workspaces, those that need a person first", Args: cobra.NoArgs,
	}
	where.register(cmd)
	format := outputFlag(cmd, "wide", "name")
	return a.connected(cmd, func(ctx context.Context, _ []string) error {
		list, err := a.client.Workspaces(ctx, where.query(a.namespace))
		if err != nil {
			return err
		}
		summaries := make([]operate.Summary, 0, len(list.Items))
		for _, ws := range operate.SortByAttention(list.Items) {
			summaries = append(summaries, operate.Summarize(ws))
		}
		return show(a.out, format, summaries, func() { a.printList(summaries, where, format.value) })
	})
}

func (a *app) printList(summaries []operate.Summary, where scope, format string) {
	switch {
	case len(summaries) == 0 && where.allNamespaces:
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
		if !where.allNamespaces {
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
			s.Message = cut(s.Message, listedMessage)
		}
		rows = append(rows, row(s.Namespace, s.Name, cell{string(s.Health), healthStyles[s.Health]},
			s.Reason, shortCounts(s.Plan), fmt.Sprint(s.Resources), checked, dash(s.Revision), s.Message))
	}
	a.out.table("", rows)
}

func dash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}

// shortCounts writes a plan as +add ~change -destroy, where a replace is one of each end.
func shortCounts(p *v1alpha1.PlanSummary) string {
	if p == nil {
		return "-"
	}
	return fmt.Sprintf("+%d ~%d -%d", p.Add+p.Replace, p.Change, p.Destroy+p.Replace)
}

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history NAME", Short: "List a workspace's runs, newest first"}
	format := outputFlag(cmd, "wide")
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, _ []string) error {
		runs, err := a.client.Runs(ctx, ws.Namespace, ws.Name)
		if err != nil {
			return err
		}
		return show(a.out, format, append([]v1alpha1.WorkspaceRun{}, runs...), func() {
			if len(runs) == 0 {
				a.err.printf("%s has had no run.\n", ws.Name)
				return
			}
			a.printRuns("", runs, format.value == "wide")
		})
	})
}

var outcomeStyles = map[v1alpha1.Outcome]style{
	v1alpha1.OutcomeApplied: green, v1alpha1.OutcomePlanned: yellow, v1alpha1.OutcomePaused: red, v1alpha1.OutcomeFailed: red, "": blue,
}

func (a *app) printRuns(indent string, runs []v1alpha1.WorkspaceRun, wide bool) {
	rows := [][]cell{cells("RUN", "TRIGGER", "OUTCOME", "PLAN", "APPROVED BY", "TOOK", "AGE")}
	if wide {
		rows[0] = append(rows[0], cells("REVISION", "STEPS", "MESSAGE")...)
	}
	for _, run := range runs {
		s := run.Status
		outcome, approver, took := string(s.Outcome), "", ""
		if !run.Finished() {
			outcome = strings.TrimPrefix(operate.DescribeProgress(&run), run.Name+": ")
		}
		if s.Approval != nil {
			approver = cmp.Or(s.Approval.User, "("+strings.ToLower(s.Approval.Via)+")")
		}
		if s.StartTime != nil && s.CompletionTime != nil {
			took = s.CompletionTime.Sub(s.StartTime.Time).Round(100 * time.Millisecond).String()
		}
		row := append(cells(run.Name, string(run.Spec.Trigger)), cell{outcome, outcomeStyles[s.Outcome]})
		row = append(row, cells(shortCounts(s.Plan), dash(approver), dash(took), ago(run.CreationTimestamp.Time))...)
		if wide {
			row = append(row, cells(dash(operate.ShortRevision(s.Revision)), dash(describeSteps(s.Steps)), s.Message)...)
		}
		rows = append(rows, row)
	}
	a.out.table(indent, rows)
}

func describeSteps(steps []v1alpha1.RunStep) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		if names[i] = step.Name; step.Failed {
			names[i] += "(failed)"
		}
	}
	return strings.Join(names, ",")
}

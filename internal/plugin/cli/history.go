package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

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
		row = append(row, cells(shortCounts(s.Plan), orDash(approver), orDash(took), ago(run.CreationTimestamp.Time))...)
		if wide {
			row = append(row, cells(orDash(operate.ShortRevision(s.Revision)), orDash(describeSteps(s.Steps)), s.Message)...)
		}
		rows = append(rows, row)
	}
	a.out.table(indent, rows)
}

func describeSteps(steps []v1alpha1.RunStep) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = step.Name
		if step.Failed {
			names[i] += "(failed)"
		}
	}
	return strings.Join(names, ",")
}

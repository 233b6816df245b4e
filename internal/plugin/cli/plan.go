package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

type planOptions struct {
	run, ref          string
	preview, exitCode bool
	format            *choice
	wait              waitFlags
}

func (a *app) planCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use: "plan NAME", Short: "Show the plan that waits, or preview a branch",
		Long: "Show the plan that waits or, if none does, that of the last run.\n" +
			"--ref and --preview make a new plan. They never apply, and leave status and state alone.\n" +
			"Their verdict says whether the plan would be applied, would wait, or is denied. A denied plan exits with 4.",
		Example: "  kubectl driftsafe plan db\n  kubectl driftsafe plan db --ref my-branch -o markdown > comment.md",
	}
	o.format = outputFlag(cmd, "markdown")
	cmd.Flags().StringVar(&o.run, "run", "", "Show the plan of this run, by name or number")
	cmd.Flags().StringVar(&o.ref, "ref", "", "Preview this git branch, tag or commit")
	cmd.Flags().BoolVar(&o.preview, "preview", false, "Preview the workspace's own source")
	cmd.Flags().BoolVar(&o.exitCode, "exit-code", false, "Exit with 3 if the plan has changes")
	o.wait.registerTimeout(cmd)
	cmd.MarkFlagsMutuallyExclusive("run", "ref", "preview")
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, _ []string) error {
		if cmd.Flags().Changed("ref") && o.ref == "" {
			return usageError("--ref is empty; name a branch, tag or commit")
		}
		p, err := a.choosePlan(ctx, ws, o)
		if err != nil {
			return err
		}
		err = show(a.out, o.format, p, func() {
			if o.format.value == "markdown" {
				a.out.printf("%s", markdown(ws, o.ref, p))
				return
			}
			a.printPlan(p)
			if p.Summary.ID != "" && !operate.IsApproved(ws, p.Summary.ID) {
				a.printNext(operate.Next{Advice: "To apply it", Command: fmt.Sprintf("kubectl driftsafe approve %s %s -n %s", ws.Name, p.Summary.ID, ws.Namespace)})
			}
		})
		switch {
		case err != nil:
			return err
		case p.Verdict != nil && p.Verdict.Decision == v1alpha1.DecisionDenied:
			return exit(ExitStopped)
		case o.exitCode && !p.Empty():
			return exit(ExitPending)
		}
		return nil
	})
}

func (a *app) choosePlan(ctx context.Context, ws *v1alpha1.TerraformWorkspace, o planOptions) (*operate.Plan, error) {
	if o.preview || o.ref != "" {
		return a.preview(ctx, ws, o)
	}
	if o.run == "" {
		if p, err := a.client.WaitingPlan(ctx, ws); !errors.Is(err, operate.ErrNoPlan) {
			return p, err
		}
	}
	run, err := a.client.FindRun(ctx, ws.Namespace, ws.Name, o.run)
	if err != nil {
		return nil, err
	}
	if o.run == "" {
		a.err.printf("No plan waits. This is about the last run, %s (%s).\n", run.Name, cmp.Or(string(run.Status.Outcome), run.Status.Phase))
	}
	return a.client.PlanOf(ctx, run)
}

func (a *app) preview(ctx context.Context, ws *v1alpha1.TerraformWorkspace, o planOptions) (*operate.Plan, error) {
	waiting, cancel := o.wait.limit(ctx)
	defer cancel()
	run, err := a.client.Preview(waiting, ws, o.ref, a.progress)
	if err != nil {
		return nil, a.timedOut(waiting, err)
	}
	outcome := run.Status.Outcome
	if outcome == v1alpha1.OutcomePlanned || outcome == v1alpha1.OutcomeNoChanges || run.Status.Verdict != nil {
		return a.client.PlanOf(ctx, run)
	}
	a.err.printf("%s %s\n", a.err.paint(red, "The preview failed:"), run.Status.Message)
	if run.Status.PodName != "" {
		a.err.printf("Read its log:\n  kubectl driftsafe logs %s -n %s --run %s\n", ws.Name, ws.Namespace, run.Name)
	}
	return nil, exit(ExitStopped)
}

var lineStyles = map[operate.LineKind]style{
	operate.LineAdd: green, operate.LineChange: yellow, operate.LineDestroy: red, operate.LineReplace: magenta,
	operate.LineForget: red, operate.LineInvoke: cyan, operate.LineHeading: bold, operate.LineComment: faint,
}

var decisionStyles = map[v1alpha1.Decision]style{
	v1alpha1.DecisionApplies: green, v1alpha1.DecisionWaits: yellow, v1alpha1.DecisionDenied: red,
}

func (a *app) printPlan(p *operate.Plan) {
	var text strings.Builder
	for _, line := range p.Lines() {
		text.WriteString(string(a.out.paint(lineStyles[line.Kind], line.Text)) + "\n")
	}
	a.out.printf("%s", painted(text.String()))
	// The engine's own totals can leave out moves and forgets, so the counts follow even if the plan has no id.
	if p.Summary != (v1alpha1.PlanSummary{}) {
		a.out.printf("\n%s: %s.\n", a.out.paint(bold, cmp.Or(p.Summary.ID, "In total")), p.Summary.Counts())
	}
	if p.Note != "" {
		a.out.printf("%s\n", p.Note)
	}
	if verdict := p.Verdict; verdict != nil {
		a.out.printf("\nVerdict: %s. %s\n", a.out.paint(decisionStyles[verdict.Decision], string(verdict.Decision)), verdict.Message)
	}
}

// diffLine moves a line's marker to the first column, where a Markdown diff block looks for it to colour the line.
func diffLine(line operate.Line) string {
	marker, sign := " ", ""
	switch line.Kind {
	case operate.LineAdd:
		marker, sign = "+", "+ "
	case operate.LineDestroy:
		marker, sign = "-", "- "
	case operate.LineChange:
		marker, sign = "!", "~ "
	case operate.LineForget:
		marker = "-" // The line keeps its own dot, which shows that the object is not destroyed.
	case operate.LineReplace, operate.LineInvoke:
		marker = "!"
	}
	text := line.Text
	if sign != "" && !line.Quoted && strings.HasPrefix(strings.TrimLeft(text, " "), sign) {
		text = strings.Replace(text, sign, "  ", 1)
	}
	return strings.TrimRight(marker+" "+text, " ")
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

const recentRuns = 5

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status NAME", Aliases: []string{"describe"}, Short: "Say how a workspace is, why, and what to do next"}
	format := outputFlag(cmd, "wide")
	exitCode := cmd.Flags().Bool("exit-code", false, "Exit with 3 if a plan waits or there is drift, 4 if paused or suspended, and 5 if at work")
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, _ []string) error {
		detail, err := a.client.Describe(ctx, ws)
		if err != nil {
			return err
		}
		var ledger []operate.Fact
		if format.value == "wide" {
			if ledger, err = a.client.LedgerFacts(ctx, ws); err != nil {
				return err
			}
		}
		if err := show(a.out, format, detail, func() { a.printStatus(detail, ledger) }); err != nil || !*exitCode {
			return err
		}
		return exitFor(detail.Health)
	})
}

func exitFor(health operate.Health) error {
	switch health {
	case operate.Ready:
		return nil
	case operate.Approval, operate.Drifted:
		return exit(ExitPending)
	case operate.Paused, operate.Suspended:
		return exit(ExitStopped)
	}
	return exit(ExitTimeout)
}

func (a *app) printStatus(d *operate.Detail, ledger []operate.Fact) {
	a.printHeadline(d.Summary)
	a.out.printf("\n")
	for _, fact := range facts(d) {
		if fact[1] != "" {
			a.out.printf("%s %s\n", a.out.paint(faint, fmt.Sprintf("%-10s", fact[0]+":")), fact[1])
		}
	}
	if len(d.Status.Findings) > 0 {
		a.out.printf("\n%s\n", a.out.paint(bold, "Findings"))
		a.printFindings("  ", d.Status.Findings)
	}
	if len(d.Status.Drift) > 0 {
		a.out.printf("\n%s\n", a.out.paint(bold, "Drift"))
		for _, drift := range d.Status.Drift {
			a.out.printf("  %s  %s\n", drift.Address, a.out.paint(faint, cmp.Or(strings.Join(drift.Paths, " "), "(the whole object)")))
		}
	}
	if len(ledger) > 0 {
		a.out.printf("\n%s\n", a.out.paint(bold, "Ledger"))
		for _, fact := range ledger {
			a.out.printf("  %s %s\n", a.out.paint(faint, fmt.Sprintf("%-11s", fact.Label+":")), fact.Text)
		}
	}
	if len(d.Runs) > 0 {
		a.out.printf("\n%s\n", a.out.paint(bold, "Runs"))
		a.printRuns("  ", d.Runs[:min(len(d.Runs), recentRuns)], false)
	}
	a.printNext(d.Next)
}

func (a *app) printHeadline(s operate.Summary) {
	headline := string(s.Health)
	if s.Reason != headline {
		headline += " (" + s.Reason + ")"
	}
	a.out.printf("%s: %s\n", a.out.paint(bold, s.Namespace+"/"+s.Name), a.out.paint(healthStyles[s.Health], headline))
	if s.Message != "" {
		a.out.printf("%s\n", s.Message)
	}
}

func (a *app) printNext(next operate.Next) {
	a.out.printf("\n%s:\n  %s\n", next.Advice, a.out.paint(bold, next.Command))
}

// facts lists labels and values. An empty value is not shown.
func facts(d *operate.Detail) [][2]string {
	policy := fmt.Sprintf("mode %s, approval %s", d.Mode, d.RequireApproval)
	if d.Suspended {
		policy += ", suspended"
	}
	if d.Deleting {
		policy += ", being deleted"
	}
	list := [][2]string{
		{"Source", d.Source}, {"Applied", d.Revision}, {"Engine", d.Status.Engine}, {"Policy", policy},
		{"Checks", describeChecks(d)}, {"Needs", strings.Join(d.Needs, ", ")},
	}
	if s := d.Status.State; s != nil {
		list = append(list, [2]string{"State", fmt.Sprintf("%s, serial %d, %s", s.Backend, s.Serial, operate.Count(int(s.Resources), "resource"))})
	}
	if p := d.Plan; p != nil {
		list = append(list, [2]string{"Plan", p.Counts()}, [2]string{"Plan id", p.ID})
	}
	if approval := d.Status.Approval; approval != nil {
		list = append(list, [2]string{"Approved", approval.Plan + ", by " + cmp.Or(approval.User, "someone who did not sign")})
	}
	if d.Status.Retries > 0 {
		list = append(list, [2]string{"Failures", fmt.Sprintf("%d in a row", d.Status.Retries)})
	}
	if lock := d.Status.Lock; lock != nil {
		held := lock.ID + ", held by " + cmp.Or(lock.Holder, "someone")
		if lock.Since != nil {
			held += " for " + ago(lock.Since.Time)
		}
		list = append(list, [2]string{"Lock", held})
	}
	return list
}

func describeChecks(d *operate.Detail) string {
	text := d.Checks
	if d.Checked != nil {
		text += "; last good one " + ago(d.Checked.Time) + " ago"
	}
	if drifted := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.ConditionDrifted); drifted != nil &&
		drifted.Status == metav1.ConditionUnknown && drifted.Message != "" {
		text += ". " + drifted.Message
	}
	return text
}

// printFindings prints as one those findings that differ only in their paths.
func (a *app) printFindings(indent string, findings []v1alpha1.Finding) {
	var groups []v1alpha1.Finding
	paths := map[v1alpha1.Finding][]string{}
	for _, finding := range findings {
		group := finding
		if group.Path = ""; paths[group] == nil {
			groups = append(groups, group)
		}
		paths[group] = append(paths[group], finding.Path)
	}
	for i, group := range groups {
		if i > 0 {
			a.out.printf("\n")
		}
		group.Path = strings.Join(paths[group], " ")
		a.printFinding(indent, group)
	}
}

func (a *app) printFinding(indent string, f v1alpha1.Finding) {
	title, colour := f.Class, red
	if f.Cause != "" {
		title += " (" + f.Cause + ")"
	}
	if f.Resolved {
		title, colour = title+", resolved", green
	}
	a.out.printf("%s%s  %s\n", indent, a.out.paint(colour, title), strings.TrimSpace(f.Address+"  "+f.Path))
	if f.Hint != "" {
		a.out.printf("%s  %s\n", indent, strings.ReplaceAll(f.Hint, "\n", "\n  "+indent))
	}
	docs := diagnose.Docs(diagnose.Finding{Class: diagnose.Class(f.Class), Cause: diagnose.Cause(f.Cause)})
	a.out.printf("%s  %s\n", indent, a.out.paint(faint, "More: "+docs))
}

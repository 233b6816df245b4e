package cli

import (
	"fmt"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

// These limits keep a plan and its verdict within the 65,536 characters of a comment on GitHub.
const (
	maxMarkdownBytes = 60_000
	maxVerdictLength = 1000
)

// markdown writes a plan as a comment on a pull request.
func markdown(ws *v1alpha1.TerraformWorkspace, ref string, p *operate.Plan) string {
	title := fmt.Sprintf("### Plan for `%s/%s`", ws.Namespace, ws.Name)
	if ref != "" {
		title += " at " + codeSpan(ref)
	}
	if p.Empty() {
		return title + "\n\nNo changes.\n"
	}
	summary := "**" + p.Summary.Counts() + "**"
	if verdict := p.Verdict; verdict != nil {
		// The message can quote a rule's name and an address. In a code span they cannot become markup, links or mentions.
		summary += fmt.Sprintf("\n\n**Verdict: %s.** %s", verdict.Decision, codeSpan(truncate(verdict.Message, maxVerdictLength)))
	}
	var diff strings.Builder
	var footer string
	lines := p.Lines()
	for i, line := range lines {
		if diff.Len()+len(line.Text) > maxMarkdownBytes {
			footer = fmt.Sprintf("\nLeft out: %s. `kubectl driftsafe plan` shows them.\n", operate.Count(len(lines)-i, "line"))
			break
		}
		diff.WriteString(diffLine(line) + "\n")
	}
	if p.Summary.ID != "" {
		footer += fmt.Sprintf("\nTo approve it, set `spec.approvedPlan: %q`.\n", p.Summary.ID)
	}
	fence := safeFence("```", diff.String())
	return fmt.Sprintf("%s\n\n%s\n\n<details><summary>Show the plan</summary>\n\n%sdiff\n%s%s\n\n</details>\n%s",
		title, summary, fence, diff.String(), fence, footer)
}

func codeSpan(text string) string {
	fence := safeFence("`", text)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + strings.ReplaceAll(text, "\n", " ") + fence
}

// safeFence makes a fence of backticks longer until text does not contain it, so that text cannot close the fence.
func safeFence(fence, text string) string {
	for strings.Contains(text, fence) {
		fence += fence[:1+len(fence)/8]
	}
	return fence
}

package operate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/store"
)

// ErrNoPlan says that there is no plan to show.
var ErrNoPlan = errors.New("no plan")

// Plan is a plan as people read it.
type Plan struct {
	// Run is the run that made it, or empty for the plan that waits.
	Run string `json:"run,omitempty"`
	// Summary has an id only if the plan can be approved.
	Summary v1alpha1.PlanSummary `json:"summary"`
	// Verdict says what would happen to a preview's plan. Other plans have none.
	Verdict *v1alpha1.Verdict `json:"verdict,omitempty"`
	// Note says why the plan waits.
	Note    string   `json:"note,omitempty"`
	Changes []Change `json:"changes"`
	// Text is the engine's output, redacted, or a list of the changes if only they were kept.
	Text string `json:"text"`
}

// Change is what a plan does to one resource instance.
type Change struct {
	Address string      `json:"address"`
	Action  plan.Action `json:"action"`
	// TriggeredBy and TriggerEvent say which resource instance invokes a Terraform action, and when.
	TriggeredBy  string `json:"triggeredBy,omitempty"`
	TriggerEvent string `json:"triggerEvent,omitempty"`
}

// WaitingPlan returns the plan that was made and not applied.
func (c *Client) WaitingPlan(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Plan, error) {
	entry, err := c.ledger(ctx, store.KeyOf(ws))
	if err != nil {
		return nil, err
	}
	shown := entry.UnappliedPlan()
	if shown == nil {
		return nil, fmt.Errorf("%w waits in %s (it is %s)", ErrNoPlan, ws.Name, Summarize(ws).Reason)
	}
	stored, err := store.Get[plan.Plan](ctx, c.store, entry.Key, shown.Blob)
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	p := present(&stored)
	p.Summary, p.Note = v1alpha1.PlanSummary(shown.PlanSummary), shown.Note.Message
	return p, nil
}

// PlanOf returns the plan that a finished run applied, or else its last.
func (c *Client) PlanOf(ctx context.Context, run *v1alpha1.WorkspaceRun) (*Plan, error) {
	if !run.Finished() {
		return nil, fmt.Errorf("%w yet: run %s is open", ErrNoPlan, run.Name)
	}
	transcript, err := c.transcript(ctx, run)
	if err != nil {
		return nil, err
	}
	if transcript.Plan == nil && run.Status.Outcome != v1alpha1.OutcomeNoChanges {
		return nil, fmt.Errorf("%w was made by run %s. %s", ErrNoPlan, run.Name, run.Status.Message)
	}
	if transcript.Plan == nil {
		transcript.Plan = &plan.Plan{}
	}
	p := present(transcript.Plan)
	p.Verdict = run.Status.Verdict
	if p.Run = run.Name; run.Status.Plan != nil {
		p.Summary = *run.Status.Plan
		p.Summary.ID = ""
	}
	return p, nil
}

var markers = map[plan.Action]string{
	plan.Create: "  +", plan.Update: "  ~", plan.Delete: "  -", plan.Replace: "-/+", plan.Forget: "  .", plan.Keep: "   ",
	plan.Invoke: "  >",
}

func present(stored *plan.Plan) *Plan {
	p := &Plan{Changes: []Change{}, Text: stored.Text}
	var outline strings.Builder
	for _, change := range stored.Changes {
		p.Changes = append(p.Changes, Change{change.Address, change.Action, change.TriggeredBy, change.TriggerEvent})
		notes := string(change.Action)
		if change.Import != "" {
			notes += ", import"
		}
		if change.MovedFrom != "" {
			notes += ", moved from " + change.MovedFrom
		}
		if change.Deposed != "" {
			notes += ", deposed object " + change.Deposed
		}
		if change.TriggeredBy != "" {
			notes += ", on " + change.TriggerEvent + " of " + change.TriggeredBy
		}
		fmt.Fprintf(&outline, "%s %s (%s)\n", markers[change.Action], change.Address, notes)
	}
	for _, output := range stored.Outputs {
		fmt.Fprintf(&outline, "  ~ output %s\n", output.Path)
	}
	if stored.Empty() {
		outline.WriteString("No changes.\n")
	}
	if strings.TrimSpace(p.Text) == "" {
		p.Text = outline.String()
	}
	return p
}

// Empty says whether the plan would do nothing.
func (p *Plan) Empty() bool { return len(p.Changes) == 0 && p.Summary.Outputs == 0 }

// LineKind says what a line of a plan shows.
type LineKind string

// The kinds of line. Any other has the empty kind.
const (
	LineAdd     LineKind = "add"
	LineChange  LineKind = "change"
	LineDestroy LineKind = "destroy"
	LineReplace LineKind = "replace"
	LineForget  LineKind = "forget"
	LineInvoke  LineKind = "invoke"
	LineHeading LineKind = "heading"
	LineComment LineKind = "comment"
)

// Line is one line of a plan.
type Line struct {
	Kind LineKind `json:"kind,omitempty"`
	Text string   `json:"text"`
	// Quoted says that the line has no marker of its own, and takes the kind of the string that it is part of.
	Quoted bool `json:"-"`
}

var lineKinds = map[string]LineKind{
	"+": LineAdd, "~": LineChange, "-": LineDestroy, "-/+": LineReplace, "+/-": LineReplace, "#": LineComment, "Plan:": LineHeading,
	".": LineForget, ">": LineInvoke,
}

// legend is the paragraph about symbols that the engines start a plan with.
var legend = regexp.MustCompile(`^\s*\w+ used the selected providers(.+\n)+\n\w+ will perform the following actions:\n`)

// Lines splits the plan's text, to be shown as a diff.
func (p *Plan) Lines() []Line {
	var lines []Line
	// Inside a multi-line string, only a marker in this column is one: the rest is text, such as a YAML list.
	column, whole := 0, LineKind("")
	for text := range strings.SplitSeq(strings.Trim(legend.ReplaceAllString(p.Text, ""), "\n"), "\n") {
		trimmed := strings.TrimLeft(text, " ")
		indent := len(text) - len(trimmed)
		word, _, _ := strings.Cut(trimmed, " ")
		kind, quoted := lineKinds[word], column > 0 && indent != column
		switch {
		case column > 0:
			if quoted {
				kind = whole
			}
			if indent < column && strings.HasPrefix(trimmed, "EOT") {
				column = 0
			}
		case strings.HasSuffix(strings.TrimSuffix(text, " # forces replacement"), "<<-EOT"):
			if column, whole = indent+4, kind; kind == "" {
				column -= 2
			} else if kind == LineChange {
				whole = ""
			}
		case kind == LineComment && indent <= 2 && !strings.HasPrefix(trimmed, "# ("):
			kind = LineHeading
		}
		lines = append(lines, Line{kind, text, quoted})
	}
	return lines
}

package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// approvalOf returns the workspace's approval of a plan id, or nil.
func approvalOf(ws *v1alpha1.TerraformWorkspace, id string) *v1alpha1.Approval {
	approval := &v1alpha1.Approval{Plan: id}
	switch id {
	case "":
		return nil
	case strings.TrimSpace(ws.Annotations[v1alpha1.ApproveAnnotation]):
		approval.Via = "Annotation"
	case strings.TrimSpace(ws.Spec.ApprovedPlan):
		approval.Via = "Spec"
	default:
		return nil
	}
	if user, ok := strings.CutPrefix(ws.Annotations[v1alpha1.ApprovedByAnnotation], id+":"); ok {
		approval.User = user
	}
	return approval
}

// planID identifies a described plan by its content. A plan that differs from the waiting one only in values that
// differ on every plan keeps that one's id.
func (r *round) planID() string {
	if waiting := r.l.Waiting; waiting != nil && waiting.Summary.ID != "" && r.sameAsWaiting() {
		return waiting.Summary.ID
	}
	p := r.Report.Plan
	parts := []string{r.ws.Namespace, r.ws.StateName(), r.l.LastApply, p.Configuration}
	addFields := func(fields []plan.Field) {
		for _, f := range fields {
			parts = append(parts, f.Path, f.Before, f.After, fmt.Sprint(f.Unknown))
		}
	}
	for _, c := range p.Changes {
		parts = append(parts, "change", c.Address, c.Deposed, string(c.Action), c.Import, c.MovedFrom, c.Prior)
		addFields(c.Fields)
	}
	parts = append(parts, "outputs")
	addFields(p.Outputs)
	return "plan-" + plan.Digest(r.l.DigestKey, parts...)[:12]
}

// strict compares the plan with the waiting one, in a world that must not have moved since. A field that differs on
// every plan could hide a changed variable, so it is let off only while the variables are the same.
func (r *round) strict() coverage {
	return coverage{fields: true, exact: true, unstable: r.l.Waiting.Inputs.Digest == r.run.Inputs.Digest}
}

func (r *round) sameAsWaiting() bool {
	return r.sameShape() && r.strict().uncovered(r.Waiting, r.Report.Plan).Empty() && droppedFields(r.Waiting, r.Report.Plan) == 0
}

// sameShape says whether the plan does the same things to the same objects as the waiting one, by the same code.
func (r *round) sameShape() bool {
	p := r.Report.Plan
	return r.l.Waiting != nil && r.Waiting != nil && r.Waiting.Configuration == p.Configuration &&
		slices.EqualFunc(r.Waiting.Changes, p.Changes, func(a, b plan.Change) bool {
			return a.Address == b.Address && a.Deposed == b.Deposed && a.Action == b.Action
		})
}

// droppedFields counts the fields of old, in plans of the same shape, that p lacks although it has no unstable field
// beside them.
func droppedFields(old, p *plan.Plan) (missing int) {
	lacking := func(was, now []plan.Field) {
		if !slices.ContainsFunc(now, func(f plan.Field) bool { return f.Unstable }) {
			missing += max(0, len(was)-len(now))
		}
	}
	for i, c := range p.Changes {
		lacking(old.Changes[i].Fields, c.Fields)
	}
	lacking(old.Outputs, p.Outputs)
	return missing
}

// onlyValuesMoved says whether the plan would be the one that waits or was approved, if some values proved unstable.
func (r *round) onlyValuesMoved() bool {
	p, l := r.Report.Plan, r.l
	byAction := coverage{}
	if l.Allowed != nil && l.Allowed.Approval != nil && r.Allowed != nil {
		return !r.unapproved().Empty() && len(byAction.uncovered(r.Allowed, p).Changes) == 0
	}
	return l.Waiting != nil && l.Waiting.Summary.ID != "" && r.Waiting != nil && r.strict().unstable &&
		r.Waiting.Configuration == p.Configuration &&
		len(byAction.uncovered(r.Waiting, p).Changes) == 0 && !r.strict().uncovered(r.Waiting, p).Empty()
}

// approvalOfWider returns the approval of the waiting plan, if its inputs are the same and it covers this plan.
func (r *round) approvalOfWider() *v1alpha1.Approval {
	waiting, p := r.l.Waiting, r.Report.Plan
	if waiting == nil || r.Waiting == nil || !p.Described || waiting.Inputs != r.run.Inputs ||
		r.Waiting.Configuration != p.Configuration || !r.strict().uncovered(r.Waiting, p).Empty() {
		return nil
	}
	return approvalOf(r.ws, waiting.Summary.ID)
}

// unapproved returns the part of the plan that inherits no approval from an earlier attempt.
func (r *round) unapproved() *plan.Plan {
	allowed := r.l.Allowed
	if allowed == nil || allowed.Approval == nil || r.Allowed == nil || r.Allowed.Configuration != r.Report.Plan.Configuration {
		return r.Report.Plan
	}
	c := coverage{fields: true, unstable: true, spent: allowed.Spent, named: openFindings(r.l.Findings)}
	return c.uncovered(r.Allowed, r.Report.Plan)
}

// whatMoved says how the plan differs from an approved one that it replaces.
func (r *round) whatMoved(id string) string {
	var old string
	var rest *plan.Plan
	switch l := r.l; {
	case l.Allowed != nil && l.Allowed.Approval != nil:
		old, rest = l.Allowed.Approval.Plan, r.unapproved()
	case l.Waiting != nil && r.Waiting != nil && l.Waiting.Summary.ID != id && approvalOf(r.ws, l.Waiting.Summary.ID) != nil:
		old, rest = l.Waiting.Summary.ID, r.strict().uncovered(r.Waiting, r.Report.Plan)
	default:
		return ""
	}
	if rest.Empty() {
		return ""
	}
	return fmt.Sprintf(" The approved %s does not cover what moved since: %s.", old, describeSpots(spots(rest, anyField)))
}

// approvalRemark says why an approval that the workspace carries approves nothing.
func approvalRemark(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) (remark string) {
	id := l.Waiting.Summary.ID
	if approvalOf(ws, id) != nil {
		return ""
	}
	for _, given := range []string{ws.Annotations[v1alpha1.ApproveAnnotation], ws.Spec.ApprovedPlan} {
		switch given = clip(strings.TrimSpace(given), 64); {
		case given == "":
		case slices.Contains(l.UsedApprovals, given):
			remark += fmt.Sprintf(" The approval %q was already used, and works only once.", given)
		case strings.Contains(id, strings.ToLower(given)):
			remark += fmt.Sprintf(" The approval %q approves nothing: give the whole id, exactly.", given)
		default:
			remark += fmt.Sprintf(" The approval %q approves nothing: it is not this plan's id.", given)
		}
	}
	return remark
}

package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

func specApproval(ws *v1alpha1.TerraformWorkspace) string {
	return strings.TrimSpace(ws.Spec.ApprovedPlan)
}

func annotatedApproval(ws *v1alpha1.TerraformWorkspace) string {
	return strings.TrimSpace(ws.Annotations[v1alpha1.ApproveAnnotation])
}

// takeApproval records an approval of the plan that was shown, or refuses it if that plan no longer waits.
func (s Snapshot) takeApproval() {
	l, ws, work := s.Ledger, s.Workspace, s.Ledger.Phase.Unfinished()
	shown := work.Shown
	if shown == nil || shown.ID == "" || work.Approval != nil && work.Approval.PlanID == shown.ID {
		return
	}
	approval := &ledger.Approval{PlanID: shown.ID, Time: s.Now}
	switch shown.ID {
	case specApproval(ws):
		approval.Via = ledger.ViaSpec
	case annotatedApproval(ws):
		approval.Via = ledger.ViaAnnotation
	default:
		return
	}
	if user, signed := strings.CutPrefix(ws.Annotations[v1alpha1.ApprovedByAnnotation], shown.ID+":"); signed {
		approval.User = user
	}
	name := approvedTooLate
	if l.WaitingPlan() != nil {
		name = approved
	} else if approval.Via == ledger.ViaSpec && !shown.IntentChanged {
		// The commit that approves a plan can be a new revision of the module too, and so start a run.
		name = approvedInSpec
	}
	move(l, event{name: name, approval: approval}, s.Now)
}

// approvalCoversPlan says whether a person approved this very plan, or one with the same intent that does all of it.
func (r *reportContext) approvalCoversPlan() bool {
	approval, p := r.work().Approval, r.Report.Plan
	return approval != nil && !approval.ApplyStarted && p.Described &&
		sameTarget(r.Shown, p) && exactCoverage.uncovered(r.Shown, p).Empty()
}

// inheritsApproval says whether an approved apply has begun, and is not finished.
func (r *reportContext) inheritsApproval() bool {
	approval := r.work().Approval
	return approval != nil && approval.ApplyStarted && r.l.Allowed != nil
}

// unapprovedPart returns the part of the plan that inherits no approval from an earlier attempt to apply it.
func (r *reportContext) unapprovedPart() *plan.Plan {
	if !r.inheritsApproval() || !sameTarget(r.Allowed, r.Report.Plan) {
		return r.Report.Plan
	}
	cv := coverage{sameValues: true, destroyed: r.l.Allowed.Destroyed, named: openFindings(r.l.Findings)}
	return cv.uncovered(r.Allowed, r.Report.Plan)
}

// planID returns the id of a plan that is going to wait. The shown plan's id is kept for the same content, unless it
// has been approved. Any other plan gets an id that no plan had before, since the run's name is part of it.
func (r *reportContext) planID() string {
	work, p := r.work(), r.Report.Plan
	if shown := work.Shown; shown != nil && shown.ID != "" && (work.Approval == nil || work.Approval.PlanID != shown.ID) && r.sameAsShown() {
		return shown.ID
	}
	parts := []string{r.ws.Namespace, r.ws.StateName(), r.run.Name, p.Configuration}
	addFields := func(fields []plan.Field) {
		for _, f := range fields {
			parts = append(parts, f.Path, f.Before, f.After, fmt.Sprint(f.Unknown))
		}
	}
	for _, c := range p.Changes {
		parts = append(parts, "change", c.Address, c.Deposed, c.TriggeredBy, c.TriggerEvent, string(c.Action), c.Import, c.MovedFrom, c.Prior)
		addFields(c.Fields)
	}
	parts = append(parts, "outputs")
	addFields(p.Outputs)
	addFields(p.ProviderInputs)
	return "plan-" + plan.Digest(r.l.DigestKey, parts...)[:12]
}

// sameAsShown says whether the plan equals the shown one, except in values that differ on every plan.
func (r *reportContext) sameAsShown() bool {
	shown, p := r.Shown, r.Report.Plan
	sameChange := func(a, b plan.Change) bool {
		return subjectOf(a) == subjectOf(b) && a.Action == b.Action && !lacksFields(a.Fields, b.Fields)
	}
	return sameTarget(shown, p) && slices.EqualFunc(shown.Changes, p.Changes, sameChange) &&
		!lacksFields(shown.Outputs, p.Outputs) && exactCoverage.uncovered(shown, p).Empty()
}

// lacksFields says whether now has fewer fields than before, and lacks one in an attribute where no unstable field
// could explain that.
func lacksFields(before, now []plan.Field) bool {
	if len(now) >= len(before) {
		return false
	}
	present, unstable := map[string]bool{}, map[string]bool{}
	for _, f := range now {
		present[f.Path] = true
		if f.Unstable {
			unstable[attributeOf(f.Path)] = true
		}
	}
	return slices.ContainsFunc(before, func(f plan.Field) bool { return !present[f.Path] && !f.Unstable && !unstable[attributeOf(f.Path)] })
}

// attributeOf returns the name of the top-level attribute, or the output, in which a path lies.
func attributeOf(path string) string {
	name := strings.TrimPrefix(path, ".")
	if end := strings.IndexAny(name, ".["); end >= 0 {
		return name[:end]
	}
	return name
}

// onlyValuesMoved says whether the plan would be the one that was shown or approved, if some values proved unstable.
func (r *reportContext) onlyValuesMoved() bool {
	p, shown := r.Report.Plan, r.work().Shown
	sameActions := func(earlier *plan.Plan) bool {
		return earlier != nil && earlier.Configuration == p.Configuration && len(coverage{}.uncovered(earlier, p).Changes) == 0
	}
	if r.inheritsApproval() {
		return sameActions(r.Allowed) && !r.unapprovedPart().Empty()
	}
	return shown != nil && shown.ID != "" && sameActions(r.Shown) && (!sameTarget(r.Shown, p) || !exactCoverage.uncovered(r.Shown, p).Empty())
}

// whatMoved returns a sentence that says how the plan differs from the approved one, or "" if there is no such plan.
func (r *reportContext) whatMoved() string {
	approval, p := r.work().Approval, r.Report.Plan
	var earlier, rest *plan.Plan
	switch {
	case r.inheritsApproval():
		earlier, rest = r.Allowed, r.unapprovedPart()
	case approval == nil || approval.ApplyStarted || r.Shown == nil:
		return ""
	default:
		earlier, rest = r.Shown, exactCoverage.uncovered(r.Shown, p)
		if rest.Empty() && r.Shown.Configuration != p.Configuration {
			return fmt.Sprintf(" The approved %s does not cover it, since the module's files, its variables or its environment changed.", approval.PlanID)
		}
	}
	if moved := movedProviderInputs(earlier, p); len(moved) > 0 {
		return fmt.Sprintf(" The approved %s does not cover it, since a provider may now point elsewhere: %s changed.", approval.PlanID, list(moved))
	}
	if rest.Empty() {
		return ""
	}
	return fmt.Sprintf(" The approved %s does not cover what moved since: %s.", approval.PlanID, describeDrift(changedPlaces(rest, anyField)))
}

// approvalRemark says why an approval that the workspace carries does not approve the waiting plan. An approval that
// was simply used for an earlier plan is no mistake, and gets no remark.
func approvalRemark(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, id string) (remark string) {
	for _, given := range []string{annotatedApproval(ws), specApproval(ws)} {
		given = clip(given, 64)
		used := slices.IndexFunc(l.UsedApprovals, func(u ledger.UsedApproval) bool { return u.PlanID == given })
		switch {
		case given == "" || given == id:
		case used >= 0 && l.UsedApprovals[used].End == ledger.ApprovalRefused:
			remark += fmt.Sprintf(" The approval %q was refused: it came when that plan no longer waited.", given)
		case used >= 0:
		case strings.Contains(id, strings.ToLower(given)):
			remark += fmt.Sprintf(" The approval %q approves nothing: give the whole id, exactly.", given)
		default:
			remark += fmt.Sprintf(" The approval %q approves nothing: it is not this plan's id.", given)
		}
	}
	return remark
}

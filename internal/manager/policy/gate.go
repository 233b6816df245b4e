package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// maxUsedApprovals is how many used plan ids are remembered, to say so. An older one is still not valid again, since
// a plan's id depends on the last apply.
const maxUsedApprovals = 10

// verdict is why a plan is not applied.
type verdict struct {
	note ledger.Note
	// approvable says that an approval lifts it, and pause that the workspace is paused meanwhile.
	approvable bool
	pause      *ledger.Pause
	findings   []v1alpha1.Finding
}

// gate applies the plan, or says why not.
func (r *round) gate() protocol.Step {
	p := r.Report.Plan
	r.holdUnplanned()
	var id string
	if p.Described {
		id = r.planID()
	}
	approval := approvalOf(r.ws, id)
	if approval == nil {
		approval = r.approvalOfWider()
	}
	v := r.objection(approval != nil)
	switch {
	case v != nil && !p.Described:
		return r.describe()
	case v != nil:
		return r.wait(id, *v)
	case r.run.ReadOnly():
		return r.handOver()
	case outdated(r.ws, r.l):
		return r.stop()
	}
	return r.apply(approval)
}

// objection returns the first reason not to apply the plan now, or nil.
func (r *round) objection(approved bool) *verdict {
	spec, p := r.ws.Spec, r.Report.Plan
	denials := matchRules(spec.Rules, v1alpha1.EffectDeny, p.Changes)
	switch {
	case spec.Mode == v1alpha1.ModeObserve:
		return &verdict{note: ledger.Note{Reason: v1alpha1.ReasonDriftDetected, Message: "mode is Observe, so it is not applied"}}
	case len(denials) > 0 && r.reporting():
		return &verdict{note: ledger.Note{Reason: v1alpha1.ReasonDriftDetected, Message: "it is denied: " + strings.Join(denials, "; ")}}
	case len(denials) > 0:
		note := ledger.Note{Reason: v1alpha1.ReasonPlanDenied, Message: "The plan is denied: " + strings.Join(denials, "; ") + ". Change the module or spec.rules."}
		return &verdict{note: note, pause: &ledger.Pause{Note: note}}
	}
	if !approved {
		if v := r.needsPerson(); v != nil {
			return v
		}
	}
	if current := r.l.Current(); current != nil && current.Blob.Size > protocol.MaxStateBytes/10 && !r.run.Destroy {
		note := ledger.Note{Reason: v1alpha1.ReasonStateTooLarge, Message: fmt.Sprintf(
			"The managed state is over %d MiB, compressed. Split the module, or give it a backend of its own.", protocol.MaxStateBytes/10>>20)}
		return &verdict{note: note, pause: &ledger.Pause{Note: note}}
	}
	if opens := nextOpening(spec.ApplyWindows, r.Now); r.run.Applies == 0 && opens.After(r.Now) {
		return &verdict{approvable: true, note: ledger.Note{
			Reason: v1alpha1.ReasonWaitingForWindow, Message: "the next apply window opens at " + opens.UTC().Format(time.RFC3339),
		}}
	}
	return nil
}

// needsPerson returns the first reason why policy alone may not apply the plan, or nil.
func (r *round) needsPerson() *verdict {
	if v := r.heldBack(); v != nil {
		return v
	}
	if standing := r.standingPause(); standing != nil {
		return &verdict{note: standing.Note, pause: standing}
	}
	rest := r.unapproved()
	switch {
	case rest.Empty():
		return nil
	case r.reporting():
		return &verdict{approvable: true, note: ledger.Note{Reason: v1alpha1.ReasonDriftDetected, Message: "it would correct drift"}}
	}
	if v := r.perpetualDiff(); v != nil {
		return v
	}
	if reasons := r.approvalReasons(rest); len(reasons) > 0 {
		return &verdict{approvable: true, note: ledger.Note{Reason: v1alpha1.ReasonAwaitingApproval, Message: strings.Join(reasons, "; ")}}
	}
	return nil
}

// approvalReasons lists why the changes in p need approval.
func (r *round) approvalReasons(p *plan.Plan) (reasons []string) {
	spec, l := r.ws.Spec, r.l
	var destroyed []string
	for _, c := range p.Changes {
		if c.Action.Destroys() {
			destroyed = append(destroyed, c.Address)
		}
	}
	switch {
	case spec.RequireApproval == v1alpha1.ApprovalNever:
	case len(destroyed) > 0:
		reasons = append(reasons, "it deletes or replaces "+list(destroyed))
	case spec.RequireApproval != v1alpha1.ApprovalDestructive:
		reasons = append(reasons, "requireApproval is Always")
	}
	if !l.Adopted && r.run.Backend.Type != protocol.Managed && spec.RequireApproval != v1alpha1.ApprovalNever {
		reasons = append(reasons, "it is the first plan on the module's own backend, where a mistyped key would read as an empty state")
	}
	if l.Foreign {
		reasons = append(reasons, "someone else wrote the state since the last run")
	}
	if touched := r.touchedDrift(p); len(touched) > 0 {
		reasons = append(reasons, "it touches what has drifted: "+describeSpots(touched))
	}
	return append(reasons, matchRules(spec.Rules, v1alpha1.EffectRequireApproval, p.Changes)...)
}

// standingPause returns the pause that an apply caused, while the plan would try the same again.
func (r *round) standingPause() *ledger.Pause {
	p := stickyOf(r.l)
	if p == nil || r.run.Spec.Scope != nil && r.run.Applies == 0 {
		return nil
	}
	if len(p.Addresses) == 0 || slices.ContainsFunc(r.Report.Plan.Changes, func(c plan.Change) bool { return slices.Contains(p.Addresses, c.Address) }) {
		return p
	}
	return nil
}

// wait ends the run, and keeps its plan for people to read and perhaps approve.
func (r *round) wait(id string, v verdict) protocol.Step {
	l := r.l
	r.conclude(v.findings...)
	if !v.approvable {
		id = ""
	}
	moved := r.whatMoved(id)
	note, outcome := v.note, v1alpha1.OutcomePlanned
	if v.pause != nil {
		outcome = v1alpha1.OutcomePaused
		pause(l, *v.pause)
		l.Scope = r.run.Spec.Scope
	} else {
		note.Message = fmt.Sprintf("A plan with %s waits: %s.%s", summarize(r.Report.Plan).Counts(), note.Message, moved)
		if r.run.Spec.Scope == nil {
			l.Pause = nil
		}
		if l.Retry = (ledger.Retry{Count: l.Retry.Count}); note.Reason != v1alpha1.ReasonWaitingForWindow {
			l.Allowed, l.Retry.Count = nil, 0
		}
	}
	if r.ws.Spec.Mode == v1alpha1.ModeObserve {
		l.Outputs = r.Outputs
	} else if r.drifting() {
		r.keepInputs()
	}
	r.keepWaiting(id, note)
	return r.end(outcome, note)
}

func (r *round) keepWaiting(id string, note ledger.Note) {
	summary := summarize(r.Report.Plan)
	summary.ID = id
	r.l.Waiting = &ledger.Waiting{Summary: summary, Plan: r.Plan, Inputs: r.run.Inputs, Note: note}
	r.l.Tried.Approval = ""
	if note.Reason == v1alpha1.ReasonWaitingForWindow && approvalOf(r.ws, id) != nil {
		r.l.Tried.Approval = id // the window, not the approval, starts the next run
	}
	if r.run.Applies == 0 {
		r.run.Plan = &summary
	}
}

// apply records the plan in the journal and tells the runner to apply it.
func (r *round) apply(approval *v1alpha1.Approval) protocol.Step {
	l, run, p := r.l, r.run, r.Report.Plan
	if r.Report.Terminating {
		return r.next(protocol.Step{Kind: protocol.StepApply}) // which fails the run, and uses up nothing
	}
	r.conclude()
	if approval != nil {
		l.UsedApprovals = append(l.UsedApprovals[max(0, len(l.UsedApprovals)+1-maxUsedApprovals):], approval.Plan)
		l.Holds = slices.DeleteFunc(l.Holds, r.blocks())
	}
	if approval != nil || l.Allowed == nil {
		l.Allowed = &ledger.Allowance{Plan: r.Plan, Approval: approval}
	}
	if run.Applies == 0 {
		run.Plan = new(summarize(p))
	}
	if run.Approval = l.Allowed.Approval; approval != nil {
		run.Plan.ID = approval.Plan
	}
	if run.Inputs != l.Settled {
		l.Settled = ledger.Inputs{} // from here on, even the old inputs would be a change
	}
	if run.Spec.Scope == nil {
		l.Pause = nil
	}
	r.keepInputs()
	l.Journal, l.State.Uncertain = &ledger.Journal{Plan: r.Plan}, true
	l.Waiting, l.LastApply, l.Adopted = nil, run.Name, true
	run.Applies++
	if run.Phase = v1alpha1.ReasonApplying; run.Destroy {
		run.Phase = v1alpha1.ReasonDestroying
	}
	return r.next(protocol.Step{Kind: protocol.StepApply})
}

// Unwritable takes the place of Advance when the API server refuses new Secrets, so that the state of the next apply,
// or the report's data, could not be stored.
func Unwritable(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, facts Facts, why string) protocol.Step {
	r := &round{Facts: facts, ws: ws, l: l, run: l.Run}
	r.endStep()
	if r.run.Writing() {
		r.noteOwnWrite()
	}
	waiting := l.Waiting
	ending := r.stateFailure(diagnose.StateNotSaved, "Nothing more is applied until Secrets can be stored: "+why+".")
	if ending.Outcome == v1alpha1.OutcomePaused {
		// The next check tries again, so it comes sooner than usual, the first few times.
		l.Retry.Count++
		l.Check.Failures, l.Waiting = int(l.Retry.Count), waiting
	}
	return r.end(ending.Outcome, ending.Note)
}

package policy

import (
	"fmt"
	"slices"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// judge reads a plan. It runs again from the top on the same plan, described or probed, when it asks for that.
func (r *round) judge() protocol.Step {
	p := r.Report.Plan
	if stall := r.checkState(); stall != nil {
		return r.pause(*stall)
	}
	r.l.Check = ledger.Check{Last: r.l.Check.Last, Good: r.Now}
	r.readJournal()
	r.reviewHolds()
	if addresses := r.untaintable(); len(addresses) > 0 && !r.run.ReadOnly() {
		return r.untaint(addresses)
	}
	if p.Empty() {
		return r.settle()
	}
	if step, done := r.leaveOutExcluded(); done {
		return step
	}
	if !p.Described && r.needsDetails() {
		return r.describe()
	}
	if !p.Probed && r.needsProbe() {
		return r.next(protocol.Step{Kind: protocol.StepProbe, Plan: r.run.Options, Message: "Planning again, to see what differs on every plan."})
	}
	signal := withoutNoise(p)
	r.noteDrift(signal)
	if findings := r.nondeterminism(); len(findings) > 0 {
		return r.fallBackOrPause(findings, signal)
	}
	if stuck := r.run.Stuck; len(stuck) > 0 {
		return r.pause(stickyPause(stuck))
	}
	if r.drifting() && signal.Empty() {
		return r.settle()
	}
	return r.gate()
}

// needsDetails says whether the plan's outline is too little to judge it by. Details cost a `show`, which loads every
// provider's schema.
func (r *round) needsDetails() bool {
	l := r.l
	return r.drifting() || len(r.ws.Spec.Rules) > 0 || len(l.Drift) > 0 || l.Waiting != nil || len(r.suspects()) > 0 ||
		l.Allowed != nil && l.Allowed.Approval != nil ||
		slices.ContainsFunc(r.Report.Plan.Changes, func(c plan.Change) bool {
			return c.Outside || c.Type == plan.HelmRelease && c.Action != plan.Delete || c.Action.Destroys() && l.Allowed != nil && l.Allowed.Recovering
		})
}

// needsProbe says whether a second plan could change the decision.
func (r *round) needsProbe() bool {
	p := r.Report.Plan
	if len(r.suspects()) > 0 || r.onlyValuesMoved() {
		return true
	}
	// Drift is explained by an outside change. Any other diff under unchanged inputs may be noise.
	unexplained := func(f plan.Field) bool { return r.drifting() && f.Changed() && !f.Unknown && !f.Outside }
	for _, c := range p.Changes {
		for _, f := range c.Fields {
			if f.Rendered != nil && f.Changed() && !f.Unknown || c.Action != plan.Create && unexplained(f) {
				return true
			}
		}
	}
	return !slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Outside && !c.Scratch }) && slices.ContainsFunc(p.Outputs, unexplained)
}

// suspects lists the attributes that made an apply fail, and may differ on every plan.
func (r *round) suspects() []v1alpha1.Finding {
	if p := r.l.Pause; p != nil && p.Reason == string(diagnose.NondeterministicValue) {
		return slices.DeleteFunc(openFindings(r.l.Findings), func(f v1alpha1.Finding) bool { return f.Class != p.Reason })
	}
	return r.run.Stuck
}

// nondeterminism lists what a probe has proven to differ on every plan, and to matter.
func (r *round) nondeterminism() (findings []v1alpha1.Finding) {
	suspects := r.suspects()
	for _, c := range r.Report.Plan.Changes {
		for _, f := range c.Fields {
			switch {
			case !f.Unstable:
			case f.Rendered != nil && !c.InputsMoved:
				findings = append(findings, r.toFinding(diagnose.Finding{
					Class: diagnose.NondeterministicManifest, Cause: diagnose.HelmManifest, Address: c.Address, Path: f.Path,
					Hint: diagnose.ManifestAdvice(f.Rendered.Object, f.Rendered.Field, f.Rendered.Function),
				}))
			case slices.ContainsFunc(suspects, func(s v1alpha1.Finding) bool { return s.Address == c.Address && overlap(f.Path, s.Path) }):
				findings = append(findings, r.newFinding(diagnose.NondeterministicValue, c.Address, f.Path))
			}
		}
	}
	return findings
}

func (r *round) fallBackOrPause(findings []v1alpha1.Finding, signal *plan.Plan) protocol.Step {
	r.conclude(findings...)
	if len(r.ws.Spec.Nondeterminism.FallbackVars) > 0 && !r.l.Fallback {
		// The fallback variables are new inputs, so what they change is no drift.
		r.l.Fallback, r.l.Settled, r.run.Stuck = true, ledger.Inputs{}, nil
		if r.run.ReadOnly() {
			return r.handOver()
		}
		r.run.Phase = v1alpha1.ReasonReplanning
		return r.plan("The plan differs each time. Planning with nondeterminism.fallbackVars.")
	}
	note := findingsNote(findings)
	if others := spots(signal, anyField); len(others) > 0 {
		note.Message += " The plan also changes " + describeSpots(others) + "."
	}
	pause(r.l, ledger.Pause{Note: note})
	r.keepWaiting("", note)
	return r.end(v1alpha1.OutcomePaused, note)
}

// leaveOutExcluded plans again with only the other changes as targets, since Terraform has no -exclude.
func (r *round) leaveOutExcluded() (protocol.Step, bool) {
	scope := r.run.Spec.Scope
	if scope == nil {
		return protocol.Step{}, false
	}
	var excluded, others []string
	for _, c := range r.Report.Plan.Changes {
		if slices.ContainsFunc(scope.Exclude, func(outer string) bool { return plan.Within(c.Address, outer) }) {
			excluded = append(excluded, c.Address)
		} else {
			others = append(others, c.Address)
		}
	}
	switch {
	case len(excluded) == 0:
		return protocol.Step{}, false
	case len(others) > 0 && slices.Equal(r.run.Options.Target, scope.Target) && !slices.Equal(others, scope.Target):
		options := r.run.Options
		options.Target = others
		return r.planWith(options, "Planning again without "+list(excluded)+"."), true
	}
	r.l.Scope, r.l.Followup = nil, true
	if len(others) == 0 {
		return r.end(r.settledOutcome(), ledger.Note{Message: "Nothing but the excluded addresses is left to change."}), true
	}
	return r.end(v1alpha1.OutcomeFailed, ledger.Note{
		Reason:  v1alpha1.ReasonPlanFailed,
		Message: fmt.Sprintf("Refused: the other changes depend on %s, so it cannot be excluded. Exclude those too, or target fewer.", list(excluded)),
	}), true
}

// partial says whether the plan leaves out part of the module.
func (r *round) partial() bool { return len(r.run.Options.Target) > 0 }

// settle ends a run whose work is done.
func (r *round) settle() protocol.Step {
	l, run := r.l, r.run
	l.Outputs, l.Allowed, l.Waiting, l.Scope = r.Outputs, nil, nil, nil
	l.Retry = ledger.Retry{}
	if r.partial() {
		l.Followup = true
		return r.end(r.settledOutcome(), ledger.Note{Message: "The one-time run is done."})
	}
	if run.Step.Kind != protocol.StepApply {
		r.noteCleanPlan()
	} else if !run.Destroy {
		tracked := setOf(r.Report.State.Addresses)
		l.Holds = slices.DeleteFunc(l.Holds, func(h ledger.Hold) bool { return tracked[h.Address] })
	}
	r.keepInputs()
	l.Settled, l.Revision, l.Adopted, l.State.Destroyed = run.Inputs, run.Source.Name, true, run.Destroy
	l.Pause, l.Drift, l.Foreign = nil, nil, false
	l.Findings = resolve(l.Findings, func(v1alpha1.Finding) bool { return true })
	note := ledger.Note{Reason: v1alpha1.ReasonInSync, Message: "No changes."}
	if run.Applies > 0 {
		note.Message = fmt.Sprintf("Applied a plan with %s.", run.Plan.Counts())
	}
	return r.end(r.settledOutcome(), note)
}

func (r *round) settledOutcome() v1alpha1.Outcome {
	if r.run.Applies > 0 {
		return v1alpha1.OutcomeApplied
	}
	return v1alpha1.OutcomeNoChanges
}

// keepInputs makes the run's inputs those that a destroy on deletion uses.
func (r *round) keepInputs() {
	l := r.l
	if r.ws.Spec.DeletionPolicy != v1alpha1.DeletionDestroy {
		l.Kept = nil
	} else if r.run.Keep != nil {
		l.Kept = new(*r.run.Keep)
	}
	if l.Kept != nil && l.Kept.Inputs == r.run.Inputs {
		l.Kept.Fallback = l.Fallback
	}
}

// handOver ends a check whose plan may be applied. Another run does that, with a lock and the right to write.
func (r *round) handOver() protocol.Step {
	// An approval holds only beside the plan that it was given for.
	if waiting := r.l.Waiting; waiting != nil && approvalOf(r.ws, waiting.Summary.ID) == nil {
		r.l.Waiting = nil
	}
	r.l.Followup, r.l.Pause = true, stickyOf(r.l)
	r.run.Plan = new(summarize(r.Report.Plan))
	return r.end(v1alpha1.OutcomePlanned, ledger.Note{Message: "The plan may be applied, so another run follows."})
}

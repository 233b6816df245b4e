package policy

import (
	"fmt"
	"slices"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// evaluatePlan decides what to do with a plan. If it asks for the plan to be described or probed, it is called again
// with the result, and starts from the top.
func (r *reportContext) evaluatePlan() ledger.Step {
	p := r.Report.Plan
	if pause := r.checkState(); pause != nil {
		return r.finish(pausedEnding(*pause))
	}
	r.l.Check.LastGood, r.l.Check.Failures, r.l.Check.Failure = r.Now, 0, ledger.Note{}
	r.turnJournalIntoHolds()
	r.dropDisprovedHolds()
	if addresses := r.untaintable(); len(addresses) > 0 && r.mayWrite() {
		return r.untaint(addresses)
	}
	if unmatched := r.unmatchedReplacements(); len(unmatched) > 0 {
		return r.failOnce(ledger.Note{Reason: v1alpha1.ReasonPlanFailed, Message: fmt.Sprintf(
			"Refused: the plan has no resource to replace at %s. Give the whole address of an instance, with its index or key.", list(unmatched))})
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
		return r.probe()
	}
	signal := withoutNoise(p)
	r.recordDrift(signal)
	if findings := r.nondeterminism(); len(findings) > 0 {
		return r.fallBackOrPause(findings, signal)
	}
	if stuck := r.run.Stuck; len(stuck) > 0 {
		return r.finish(pausedEnding(pauseForFindings(stuck)))
	}
	if r.diffIsDrift() && signal.Empty() {
		return r.settle()
	}
	return r.gate()
}

// needsDetails says whether the plan's outline is too little to decide on. Details cost a `show`, which loads every
// provider's schema.
func (r *reportContext) needsDetails() bool {
	l := r.l
	return r.diffIsDrift() || len(r.ws.Spec.Rules) > 0 || len(l.Drift) > 0 || r.work().Shown != nil || len(r.suspects()) > 0 ||
		r.inheritsApproval() || r.Rejected != nil ||
		slices.ContainsFunc(r.Report.Plan.Changes, func(c plan.Change) bool {
			return c.Outside || c.Type == plan.HelmRelease && c.Action != plan.Delete || c.Action.Destroys() && l.Allowed != nil && l.Allowed.Recovering
		})
}

// needsProbe says whether a second plan could change the decision.
func (r *reportContext) needsProbe() bool {
	p := r.Report.Plan
	if len(r.suspects()) > 0 || r.onlyValuesMoved() {
		return true
	}
	// Drift is explained by an outside change. Any other diff under unchanged inputs may be noise.
	unexplained := func(f plan.Field) bool { return r.diffIsDrift() && f.Changed() && !f.Unknown && !f.Outside }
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
func (r *reportContext) suspects() []ledger.Finding {
	if pause := r.work().Pause; pause != nil && pause.Kind == ledger.PauseUnstableValue {
		return slices.DeleteFunc(openFindings(r.l.Findings), func(f ledger.Finding) bool { return f.Class != string(diagnose.NondeterministicValue) })
	}
	return r.run.Stuck
}

// nondeterminism lists what a probe has proven to differ on every plan, and to matter.
func (r *reportContext) nondeterminism() (findings []ledger.Finding) {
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
			case slices.ContainsFunc(suspects, func(s ledger.Finding) bool { return s.Address == c.Address && overlap(f.Path, s.Path) }):
				findings = append(findings, r.newFinding(diagnose.NondeterministicValue, c.Address, f.Path))
			}
		}
	}
	return findings
}

func (r *reportContext) fallBackOrPause(findings []ledger.Finding, signal *plan.Plan) ledger.Step {
	r.updateFindings(findings...)
	if len(r.ws.Spec.Nondeterminism.FallbackVars) > 0 && !r.l.UsesFallback {
		// The fallback variables are new inputs, so what they change is no drift.
		r.l.UsesFallback, r.l.Synced, r.run.Stuck = true, ledger.Inputs{}, nil
		if r.run.Background() {
			return r.handToNextRun()
		}
		return r.plan("The plan differs each time. Planning with nondeterminism.fallbackVars.")
	}
	note := findingsNote(findings)
	if others := changedPlaces(signal, anyField); len(others) > 0 {
		note.Message += " The plan also changes " + describeDrift(others) + "."
	}
	pause := ledger.Pause{Kind: ledger.PauseInconsistent, Note: note}
	if gravestClass(findings) == diagnose.NondeterministicValue {
		pause.Kind = ledger.PauseUnstableValue
	}
	e := pausedEnding(pause)
	e.event.plan = r.showPlan(note)
	return r.finish(e)
}

// settle ends a run whose work is done.
func (r *reportContext) settle() ledger.Step {
	l, run := r.l, r.run
	l.Outputs, l.Allowed = r.Outputs, nil
	if r.partial() {
		return r.finish(ending{outcome: r.settledOutcome(), note: ledger.Note{Message: "The one-time run is done."}, event: event{name: onceEnded}})
	}
	if run.Step.Kind != ledger.StepApply {
		r.recordCleanPlan()
	} else if !run.Destroy {
		tracked := setOf(r.Report.State.Addresses)
		l.Holds = slices.DeleteFunc(l.Holds, func(h ledger.Hold) bool { return tracked[h.Address] })
	}
	r.updateDestroyInputs()
	l.Synced, l.SyncedRevision, l.BackendConfirmed, l.State.Destroyed = run.Inputs, run.Source.Name, true, run.Destroy
	l.Drift, l.WrittenByOthers, l.Inherited, l.RejectedPlan = nil, false, false, ledger.Blob{}
	l.Findings = resolve(l.Findings, func(ledger.Finding) bool { return true })
	note := ledger.Note{Reason: v1alpha1.ReasonInSync, Message: "No changes."}
	if run.Applies > 0 {
		note.Message = fmt.Sprintf("Applied a plan with %s.", inWords(*run.Plan))
	}
	return r.finish(ending{outcome: r.settledOutcome(), note: note, event: event{name: inSync}})
}

func (r *reportContext) settledOutcome() ledger.Outcome {
	if r.run.Applies > 0 {
		return ledger.OutcomeApplied
	}
	return ledger.OutcomeNoChanges
}

// updateDestroyInputs makes the run's inputs those that a destroy on deletion uses.
func (r *reportContext) updateDestroyInputs() {
	l := r.l
	if r.ws.Spec.DeletionPolicy != v1alpha1.DeletionDestroy {
		l.DestroyInputs = nil
	} else if r.run.NewDestroyInputs != nil {
		l.DestroyInputs = new(*r.run.NewDestroyInputs)
	}
	if l.DestroyInputs != nil && l.DestroyInputs.Inputs == r.run.Inputs {
		l.DestroyInputs.UsesFallback = l.UsesFallback
	}
}

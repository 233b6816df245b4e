package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

func (r *reportContext) afterApply() ledger.Step {
	report, l := r.Report, r.l
	applied := *cmp.Or(report.Applied, &protocol.Applied{})
	if report.State != nil {
		l.Rescued = nil // a runner reads the state only once the backend has all of it
	}
	r.recordOwnWrite()
	r.closeJournal(applied)
	if !report.Failed() {
		if report.State == nil {
			return r.fail(protocol.Failure{Kind: protocol.FailedEngine, Retryable: true, Message: "The state could not be read after the apply."})
		}
		if r.run.Destroy && !r.partial() && report.State.Resources > 0 {
			if r.run.Applies >= MaxApplies {
				return r.fail(protocol.Failure{Kind: protocol.FailedEngine, Message: "The state still tracks resources after the destroy."})
			}
			return r.plan("The state still tracks resources. Planning again, to verify the destroy.")
		}
		corrected := r.diffIsDrift() && r.run.Approval == nil
		if corrected && r.countCorrections() && r.run.Stop == "" && !report.Terminating {
			l.Allowed = nil
			return r.plan("Planning again, to see whether this correction holds.")
		}
		return r.settle()
	}
	if len(report.Findings) > 0 {
		return r.recover(applied)
	}
	if r.run.Stop == ledger.OutcomeCancelled {
		markPodDead(l)
		return r.stop()
	}
	return r.fail(*report.Failure)
}

// closeJournal keeps the journal only if the apply was interrupted, and records what the allowed plan has destroyed.
func (r *reportContext) closeJournal(applied protocol.Applied) {
	report, l := r.Report, r.l
	complete := !applied.Killed && report.State != nil
	interrupted := !complete
	if f := report.Failure; f != nil {
		switch f.Kind {
		case protocol.FailedStopped, protocol.FailedTimeout, protocol.FailedMemory:
			interrupted = true
		case protocol.FailedLocked, protocol.FailedStale:
			interrupted = applied.Killed || applied.Completed > 0
		}
	}
	if interrupted && l.Journal != nil {
		l.Journal.StateIsComplete = complete
		JournalCreated(l, applied.Created)
	} else {
		l.Journal = nil
	}
	if l.Allowed != nil {
		l.Allowed.Destroyed = append(l.Allowed.Destroyed, applied.Deleted...)
		l.Allowed.Recovering = l.Allowed.Recovering || interrupted || len(report.Findings) > 0
	}
}

// recover answers the inconsistencies of an apply, by the table of responses.
func (r *reportContext) recover(applied protocol.Applied) ledger.Step {
	run, failure := r.run, r.Report.Failure
	findings := r.reportedFindings()
	r.raiseFindings(findings...)
	response, causes, toUntaint := r.respondToFindings(findings, applied.Completed > 0)
	if response != halt && run.Applies >= MaxApplies {
		response, causes = halt, findings
	}
	pause := pauseForFindings(causes)
	if run.Applies >= MaxApplies {
		pause.Note.Message += fmt.Sprintf(" %d applies in a row met inconsistencies.", MaxApplies)
	}
	switch {
	case response == halt:
		move(r.l, event{name: pauseExpected, pause: &pause}, r.Now)
		run.PendingOutcome = &ledger.PendingOutcome{}
	case run.Stop == ledger.OutcomeCancelled:
		// The run ends below, after the untaint if there is one.
	case response == review:
		if failure != nil {
			pause.Addresses = nil // the other error stands too, so nothing is applied
		}
		move(r.l, event{name: pauseExpected, pause: &pause}, r.Now)
	case failure != nil:
		run.PendingOutcome = &ledger.PendingOutcome{Failure: new(r.takeFailure(*failure))}
	case response == probe:
		run.Stuck = causes
	}
	switch {
	case len(toUntaint) > 0 && r.mayWrite() && !r.Report.Terminating && r.Report.State != nil && r.l.Journal == nil:
		return r.untaint(toUntaint)
	case run.PendingOutcome != nil:
		return r.finishPending()
	case run.Stop == ledger.OutcomeCancelled:
		return r.stop()
	}
	return r.plan(fmt.Sprintf("%s at %s. Planning again.", findings[0].Class, placeOf(findings[0])))
}

// finishPending ends the run as its PendingOutcome says.
func (r *reportContext) finishPending() ledger.Step {
	failure, pause := r.run.PendingOutcome.Failure, r.work().Pause
	switch {
	case failure == nil && pause != nil:
		return r.finish(pausedEnding(*pause))
	case failure == nil || r.run.Stop == ledger.OutcomeCancelled:
		return r.stop()
	}
	return r.finish(countFailure(r.l, *failure, r.Now, r.RetryBase))
}

// respondToFindings looks up each finding and places its hold. It returns the most cautious response, the findings that call
// for it, and the addresses to untaint.
func (r *reportContext) respondToFindings(findings []ledger.Finding, progress bool) (worst response, causes []ledger.Finding, toUntaint []string) {
	planned := map[string]plan.Action{}
	for _, c := range cmp.Or(r.Journal, &plan.Plan{}).Changes {
		if planned[c.Address] == "" { // a deposed object's delete comes second
			planned[c.Address] = c.Action
		}
	}
	earlier := setOf(r.run.ErrorsMet)
	var holds []ledger.Hold
	for i, f := range r.Report.Findings {
		key := plan.Digest(r.l.DigestKey, string(f.Class), f.Address, f.Path)
		if !earlier[key] {
			r.run.ErrorsMet = append(r.run.ErrorsMet, key)
		}
		row := respond(situation{f.Class, planned[f.Address], earlier[key], progress, f.Tainted, f.Unfinished})
		if row.hold != "" && f.Address != "" {
			holds = append(holds, ledger.Hold{Address: f.Address, Kind: row.hold, Class: string(f.Class), Untaint: row.untaint, Replacing: planned[f.Address] == plan.Replace})
		} else if f.Tainted {
			holds = append(holds, ledger.Hold{Address: f.Address, Kind: ledger.HoldTaint, Class: string(f.Class)})
		}
		if row.untaint && !slices.Contains(toUntaint, f.Address) {
			toUntaint = append(toUntaint, f.Address)
		}
		if row.then > worst {
			worst, causes = row.then, nil
		}
		if row.then == worst {
			causes = append(causes, findings[i])
		}
	}
	addHolds(r.l, holds...)
	return worst, causes, toUntaint
}

// pauseForFindings returns a pause that lasts as long as plans change the addresses of the findings.
func pauseForFindings(findings []ledger.Finding) ledger.Pause {
	pause := ledger.Pause{Kind: ledger.PauseInconsistent, Note: findingsNote(findings), Sticky: true}
	if gravestClass(findings) == diagnose.StateNotSaved {
		// The runner reports only once the state is safe, so the next check may go on.
		return ledger.Pause{Kind: ledger.PauseState, Note: pause.Note}
	}
	if slices.ContainsFunc(findings, func(f ledger.Finding) bool { return f.Address == "" }) {
		return pause
	}
	for _, f := range findings {
		pause.Addresses = append(pause.Addresses, f.Address)
	}
	pause.Addresses = slices.Compact(pause.Addresses)
	return pause
}

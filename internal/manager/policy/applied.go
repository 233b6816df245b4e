package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// maxJournalIDs bounds the ids that the journal keeps, so that the ledger fits in its Secret.
const maxJournalIDs = 5000

func (r *round) afterApply() protocol.Step {
	report, l := r.Report, r.l
	applied := *cmp.Or(report.Applied, &protocol.Applied{})
	if report.State != nil {
		l.Rescued = nil // a runner reads the state only once the backend has all of it
	}
	r.noteOwnWrite()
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
		if r.drifting() && l.Allowed != nil && l.Allowed.Approval == nil && r.countCorrections() && r.run.Stop == "" && !report.Terminating {
			l.Allowed = nil
			return r.plan("Planning again, to see whether this correction holds.")
		}
		return r.settle()
	}
	if len(report.Findings) > 0 {
		return r.recover(applied)
	}
	if r.run.Stop == v1alpha1.OutcomeCancelled {
		bury(l)
		return r.stop()
	}
	return r.fail(*report.Failure)
}

// closeJournal keeps the journal only if the apply was interrupted, and books what the allowance has been used for.
func (r *round) closeJournal(applied protocol.Applied) {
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
		l.Journal.Final = complete
		journalize(l, applied.Created)
	} else {
		l.Journal = nil
	}
	if l.Allowed != nil {
		l.Allowed.Spent = append(l.Allowed.Spent, applied.Deleted...)
		l.Allowed.Recovering = l.Allowed.Recovering || interrupted || len(report.Findings) > 0
	}
}

// journalize adds the ids of objects that the running apply has made.
func journalize(l *ledger.Ledger, created []protocol.Created) {
	if j := l.Journal; j != nil {
		j.Created = append(j.Created, created[:min(len(created), max(0, maxJournalIDs-len(j.Created)))]...)
	}
}

// recover answers the inconsistencies of an apply, by the table of responses.
func (r *round) recover(applied protocol.Applied) protocol.Step {
	run := r.run
	findings := r.reportedFindings()
	r.raise(findings...)
	response, causes, keep := r.consult(findings, applied.Completed > 0)
	if response != halt && run.Applies >= MaxApplies {
		response, causes = halt, findings
	}
	p := stickyPause(causes)
	if run.Applies >= MaxApplies {
		p.Message += fmt.Sprintf(" %d applies in a row met inconsistencies.", MaxApplies)
	}
	if p.Reason == string(diagnose.StateNotSaved) {
		p.Sticky = false // the runner reports only once the state is safe, so the next check may go on
	}
	switch failure := r.Report.Failure; {
	case response == halt:
		pause(r.l, p)
		run.Then = &ledger.Ending{Outcome: v1alpha1.OutcomePaused, Note: p.Note}
	case run.Stop == v1alpha1.OutcomeCancelled:
		outcome, note := stopEnding(r.l)
		run.Then = &ledger.Ending{Outcome: outcome, Note: note}
	case failure != nil && response != review:
		run.Then = new(r.failure(*failure))
	case response == review:
		r.l.Pause = &p
		if failure != nil {
			p.Addresses = nil // the other error stands too, so nothing is applied
		}
	case response == probe:
		run.Stuck = causes
	}
	switch {
	case len(keep) > 0 && !r.Report.Terminating && r.Report.State != nil && r.l.Journal == nil:
		return r.untaint(keep)
	case run.Then != nil:
		return r.end(run.Then.Outcome, run.Then.Note)
	}
	return r.plan(fmt.Sprintf("%s at %s. Planning again.", findings[0].Class, place(findings[0])))
}

// consult looks up each finding and places its hold. It returns the most cautious response, the findings that call
// for it, and the addresses to untaint.
func (r *round) consult(findings []v1alpha1.Finding, progress bool) (worst response, causes []v1alpha1.Finding, keep []string) {
	planned := map[string]plan.Action{}
	for _, c := range cmp.Or(r.Journal, &plan.Plan{}).Changes {
		if planned[c.Address] == "" { // a deposed object's delete comes second
			planned[c.Address] = c.Action
		}
	}
	earlier := setOf(r.run.Errors)
	var holds []ledger.Hold
	for i, f := range r.Report.Findings {
		key := plan.Digest(r.l.DigestKey, string(f.Class), f.Address, f.Path)
		if !earlier[key] {
			r.run.Errors = append(r.run.Errors, key)
		}
		row := respond(situation{f.Class, planned[f.Address], earlier[key], progress, f.Tainted, f.Unfinished})
		if row.hold != "" && f.Address != "" {
			holds = append(holds, ledger.Hold{Address: f.Address, Kind: row.hold, Class: f.Class, Untaint: row.untaint, Replacing: planned[f.Address] == plan.Replace})
		} else if f.Tainted {
			holds = append(holds, ledger.Hold{Address: f.Address, Kind: ledger.HoldTaint, Class: f.Class})
		}
		if row.untaint && !slices.Contains(keep, f.Address) {
			keep = append(keep, f.Address)
		}
		if row.then > worst {
			worst, causes = row.then, nil
		}
		if row.then == worst {
			causes = append(causes, findings[i])
		}
	}
	addHolds(r.l, holds...)
	return worst, causes, keep
}

// stickyPause pauses for findings, for as long as plans change their addresses.
func stickyPause(findings []v1alpha1.Finding) ledger.Pause {
	p := ledger.Pause{Note: findingsNote(findings), Sticky: true}
	for _, f := range findings {
		if f.Address == "" {
			return ledger.Pause{Note: p.Note, Sticky: true}
		}
		p.Addresses = append(p.Addresses, f.Address)
	}
	p.Addresses = slices.Compact(p.Addresses)
	return p
}

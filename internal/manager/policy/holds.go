package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// addHolds adds holds, but none of a kind that its address has already.
func addHolds(l *ledger.Ledger, holds ...ledger.Hold) {
	type key struct {
		address string
		kind    ledger.HoldKind
		deposed bool
	}
	known := map[key]bool{}
	l.Holds = slices.DeleteFunc(append(l.Holds, holds...), func(h ledger.Hold) bool {
		k := key{h.Address, h.Kind, h.Deposed}
		seen := known[k]
		known[k] = true
		return seen
	})
}

// turnJournalIntoHolds deals with an interrupted apply. Each object that it was to create may be tainted and, unless the
// engine stopped in order, may exist untracked. dropDisprovedHolds then drops the holds that the state and the plan disprove.
func (r *reportContext) turnJournalIntoHolds() {
	journal := r.l.Journal
	if journal == nil {
		return
	}
	interrupted := cmp.Or(r.Journal, r.Report.Plan) // if its Secret is gone, any create may have been in it
	ids := map[string]string{}
	createdObjects := journal.Created
	if r.Progress != nil && r.Progress.Apply == journal.Apply {
		createdObjects = slices.Concat(r.Progress.Created, createdObjects)
	}
	for _, created := range createdObjects {
		ids[created.Address] = created.ID
	}
	var holds []ledger.Hold
	for _, c := range interrupted.Changes {
		if !c.Action.Creates() || c.Scratch {
			continue
		}
		if !journal.StateIsComplete {
			holds = append(holds, ledger.Hold{Address: c.Address, Kind: ledger.HoldCreate, Class: string(diagnose.Interrupted), ID: ids[c.Address], Replacing: c.Action == plan.Replace})
		}
		holds = append(holds, ledger.Hold{Address: c.Address, Kind: ledger.HoldTaint, Class: string(diagnose.Interrupted)})
	}
	addHolds(r.l, holds...)
	r.l.Journal = nil
}

// stopsPlan returns a test of whether a hold stops a change of the plan.
func (r *reportContext) stopsPlan() func(ledger.Hold) bool {
	changes := map[string][]plan.Change{}
	for _, c := range r.Report.Plan.Changes {
		changes[c.Address] = append(changes[c.Address], c)
	}
	return func(h ledger.Hold) bool {
		return slices.ContainsFunc(changes[h.Address], func(c plan.Change) bool {
			switch h.Kind {
			case ledger.HoldCreate:
				return c.Action.Creates()
			case ledger.HoldTaint:
				return c.Action == plan.Replace && c.Tainted
			default:
				sameObject := h.Deposed == (c.Deposed != "") || !r.Report.Plan.Described // an outline does not tell
				return c.Action.Destroys() && sameObject && (!r.run.Destroy || r.l.Allowed != nil)
			}
		})
	}
}

// dropDisprovedHolds drops the holds whose danger a whole plan shows to be over. An object that may exist untracked stays
// held until it is tracked, even while the module leaves it out.
func (r *reportContext) dropDisprovedHolds() {
	if r.partial() || len(r.l.Holds) == 0 {
		return
	}
	stopsPlan, tracked := r.stopsPlan(), setOf(r.Report.State.Addresses)
	actions := map[string]plan.Action{}
	for _, c := range r.Report.Plan.Changes {
		if c.Deposed == "" {
			actions[c.Address] = c.Action
		}
	}
	// Under new inputs, an address may also have no change because the module has dropped it, and its old object is gone.
	unchangedExists := r.l.Allowed != nil || r.l.WrittenByOthers
	r.l.Holds = slices.DeleteFunc(r.l.Holds, func(h ledger.Hold) bool {
		switch action := actions[h.Address]; {
		case tracked[h.Address] && (r.run.Destroy || action == plan.Delete || action == plan.Forget):
			// A plan that removes an object shows neither its taint nor what the module would create there.
			return h.Kind == ledger.HoldCreate && !h.Replacing
		case stopsPlan(h):
			return false
		case h.Kind == ledger.HoldCreate:
			return tracked[h.Address] && (!h.Replacing || action != "" || unchangedExists)
		}
		return true
	})
}

// holdUnplannedChanges holds what a plan made during a recovery would destroy, or create again, beyond the allowed plan.
func (r *reportContext) holdUnplannedChanges() {
	allowed := r.l.Allowed
	if allowed == nil || !allowed.Recovering {
		return
	}
	bound := cmp.Or(r.Allowed, &plan.Plan{}) // if its Secret is gone, it covers nothing
	classes := map[string]diagnose.Class{}
	for _, f := range openFindings(r.l.Findings) {
		classes[f.Address] = diagnose.Class(f.Class)
	}
	var holds []ledger.Hold
	for _, c := range (coverage{destroyed: allowed.Destroyed}).uncovered(bound, r.Report.Plan).Changes {
		hold := ledger.Hold{Address: c.Address, Kind: ledger.HoldDestroy, Class: string(diagnose.ActionChanged), Deposed: c.Deposed != ""}
		if classes[c.Address] == diagnose.ResultDiffers {
			hold.Class = string(diagnose.ResultDiffers)
		}
		if c.Action.Destroys() {
			holds = append(holds, hold)
		}
	}
	// An object that was just made and cannot be read yet would be made a second time.
	made := map[string]bool{}
	for _, c := range bound.Changes {
		made[c.Address] = c.Action == plan.Create && !c.Outside
	}
	for _, c := range r.Report.Plan.Changes {
		if made[c.Address] && c.Action == plan.Create && c.Outside && !c.Scratch {
			holds = append(holds, ledger.Hold{Address: c.Address, Kind: ledger.HoldCreate, Class: string(diagnose.ResourceVanished)})
		}
	}
	addHolds(r.l, holds...)
}

// holdsObjection says which holds stop the plan. A hold on a delete or replace that the allowed plan
// did not have only needs approval. Any other also pauses the workspace.
func (r *reportContext) holdsObjection() *objection {
	stopsPlan := r.stopsPlan()
	var findings []ledger.Finding
	var created, destroyed []string
	for _, h := range r.l.Holds {
		if !stopsPlan(h) {
			continue
		}
		if h.Kind == ledger.HoldCreate {
			created = append(created, h.Address)
		} else {
			destroyed = append(destroyed, h.Address)
		}
		if len(findings) < maxListed || h.Kind == ledger.HoldCreate && len(created) == 1 {
			findings = append(findings, r.findingOf(h))
		}
	}
	if len(findings) == 0 {
		return nil
	}
	note := findingsNote(findings)
	var o *objection
	switch {
	case gravestClass(findings) == diagnose.ActionChanged:
		o = approvalObjection("it deletes or replaces " + list(destroyed) + ", which the allowed plan did not")
	case len(created) > 0:
		note.Message = fmt.Sprintf("%s: the plan would create %s, which may exist already, untracked. Import what exists (kubectl driftsafe imports %s prints the blocks); approve the plan only if nothing does.",
			note.Reason, list(created), r.ws.Name)
		o = pauseObjection(ledger.PauseRefused, note)
	default:
		note.Message += " The plan would destroy " + list(destroyed) + "."
		o = pauseObjection(ledger.PauseRefused, note)
	}
	o.approvable, o.findings = true, findings
	return o
}

// findingOf returns the finding that caused a hold, or a new one of its class.
func (r *reportContext) findingOf(h ledger.Hold) ledger.Finding {
	for _, f := range r.l.Findings {
		if f.Address == h.Address && f.Class == h.Class {
			f.Resolved = false
			return f
		}
	}
	return r.newFinding(diagnose.Class(h.Class), h.Address, "")
}

// untaintable lists the sound objects that the plan would replace only because they are still tainted.
func (r *reportContext) untaintable() (addresses []string) {
	stopsPlan := r.stopsPlan()
	for _, h := range r.l.Holds {
		if h.Untaint && stopsPlan(h) {
			addresses = append(addresses, h.Address)
		}
	}
	return addresses
}

func (r *reportContext) untaint(addresses []string) ledger.Step {
	return r.next(ledger.Step{Kind: ledger.StepUntaint, Addresses: addresses, Message: "Keeping " + list(addresses) + ": it exists, and only its result differed from the plan."})
}

// afterUntaint leaves a hold on each kept object, so that no plan replaces it for the same difference.
func (r *reportContext) afterUntaint() ledger.Step {
	r.recordOwnWrite()
	for i, h := range r.l.Holds {
		if h.Untaint && slices.Contains(r.run.Step.Addresses, h.Address) && !r.Report.Failed() {
			r.l.Holds[i] = ledger.Hold{Address: h.Address, Kind: ledger.HoldDestroy, Class: h.Class}
		}
	}
	switch {
	case r.run.PendingOutcome != nil:
		return r.finishPending()
	case r.run.Stop != "":
		return r.stop()
	case r.Report.Failed():
		return r.afterFailedPlan()
	}
	return r.plan("")
}

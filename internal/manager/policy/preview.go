package policy

import (
	"fmt"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// OpenPreview returns the record of a preview of a revision. In the ledger it only takes a number.
func OpenPreview(s Snapshot, request *v1alpha1.WorkspaceRun, revision ledger.Revision) *ledger.Run {
	run := s.newRun(ledger.TriggerPreview)
	run.Name, run.Source = request.Name, revision
	run.Preview = &ledger.Preview{UID: string(request.UID), Ref: request.Spec.Ref, State: s.Ledger.State}
	run.Scope = (*ledger.Scope)(request.Spec.Scope)
	if revision.Pin != s.Revision.Pin {
		run.Inputs.Source = revision.Pin
	}
	return run
}

// StopIfCancelled asks a preview to stop if the workspace's cancel annotation names it.
func StopIfCancelled(ws *v1alpha1.TerraformWorkspace, preview *ledger.Run) {
	if preview.Name == cancelledRun(ws) {
		preview.Stop = ledger.OutcomeCancelled
	}
}

// finishPreview ends a preview with what the gate would say of its plan.
func (r *reportContext) finishPreview() ledger.Step {
	p := r.Report.Plan
	if !p.Described {
		return r.describe()
	}
	if !p.Probed && r.needsProbe() {
		return r.probe()
	}
	r.run.Plan = new(summarize(p))
	if p.Empty() || r.diffIsDrift() && withoutNoise(p).Empty() && len(r.nondeterminism()) == 0 {
		return r.finish(ending{outcome: ledger.OutcomeNoChanges, note: ledger.Note{Message: "No changes."}})
	}
	decision, message := r.previewVerdict()
	r.run.Preview.Verdict = &ledger.Verdict{Decision: string(decision), Message: clip(message, maxMessage)}
	return r.finish(ending{outcome: ledger.OutcomePlanned, note: ledger.Note{Message: fmt.Sprintf("The plan has %s.", inWords(*r.run.Plan))}})
}

// previewVerdict asks the gate about the plan, as if the preview's inputs had become the workspace's. It edits the
// ledger to that end. A preview's ledger is a copy, which is never saved.
func (r *reportContext) previewVerdict() (v1alpha1.Decision, string) {
	l := r.l
	if denials := r.denials(); denials != "" {
		return v1alpha1.DecisionDenied, "The plan would be denied: " + denials + "."
	}
	if findings := r.nondeterminism(); len(findings) > 0 {
		if len(r.ws.Spec.Nondeterminism.FallbackVars) > 0 && !l.UsesFallback {
			return v1alpha1.DecisionWaits, "The plan differs each time, so it would be made again with nondeterminism.fallbackVars."
		}
		return v1alpha1.DecisionWaits, "The workspace would be paused. " + findingsNote(findings).Message
	}
	// The state can be compared with the ledger only if no run has changed either since the preview was opened.
	if !l.Leased() && l.State == r.run.Preview.State {
		if pause := r.checkState(); pause != nil {
			return v1alpha1.DecisionWaits, "The workspace would pause. " + pause.Note.Message
		}
		r.turnJournalIntoHolds()
		r.dropDisprovedHolds()
	}
	work := ledger.Work{}
	if r.run.Inputs == l.Seen.Inputs {
		work.Pause = l.Phase.Unfinished().Pause
	}
	l.Phase, l.Allowed = ledger.Running{Work: work}, nil
	r.recordDrift(withoutNoise(r.Report.Plan))
	o := r.firstObjection(false)
	switch {
	case o == nil:
		return v1alpha1.DecisionApplies, "The plan would be applied without approval."
	case o.pause != nil:
		return v1alpha1.DecisionWaits, "The workspace would be paused. " + o.note.Message
	case o.event == needsWindow:
		return v1alpha1.DecisionWaits, "The plan would wait: " + o.note.Message + "."
	case o.approvable:
		return v1alpha1.DecisionWaits, "The plan would wait for approval: " + o.note.Message + "."
	}
	return v1alpha1.DecisionWaits, "The plan would only be reported: " + o.note.Message + "."
}

package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// checkState compares the state that a plan was made from with the one that the last run left. It returns a pause if
// that one is gone, and otherwise records the new one.
func (r *reportContext) checkState() *ledger.Pause {
	l, seen, backend := r.l, r.Report.State, r.run.Backend
	known := l.State
	moved := known.Backend.Type != "" && known.Backend != backend
	replaced := known.Lineage != "" && seen.Lineage != known.Lineage
	lost := replaced || seen.Resources == 0 && !r.mayHaveEmptied()
	// A push to an empty backend makes a new lineage. A clean plan on as many resources shows that they have all arrived.
	arrived := moved && seen.Resources == known.Resources && r.Report.Plan.Empty() && !r.partial() && !r.run.Destroy
	confirm := "If this state is the right one, run: kubectl driftsafe state accept " + r.ws.Name
	switch {
	case known.Resources == 0, arrived:
	case moved && (lost || seen.Serial < known.Serial):
		return &ledger.Pause{Kind: ledger.PauseState, Note: ledger.Note{Reason: v1alpha1.ReasonBackendChanged, Message: fmt.Sprintf(
			"The backend changed (%s, now %s), and the new one does not hold the state that tracks %d resources. %s, or undo the change. %s",
			known.Backend.Type, backend.Type, known.Resources, howToMigrate(known.Backend, backend, r.ws.Name), confirm)}}
	case lost:
		r.raiseFindings(r.newFinding(diagnose.StateLost, "", ""))
		what := "reads as empty"
		if seen.Resources > 0 {
			what = "has another lineage"
		}
		return &ledger.Pause{Kind: ledger.PauseState, Note: ledger.Note{Reason: string(diagnose.StateLost), Message: fmt.Sprintf(
			"The state tracked %d resources and now %s. Nothing is applied until it is restored. %s", known.Resources, what, confirm)}}
	}
	written := seen.Resources > 0 && (seen.Serial != known.Serial || seen.Lineage != known.Lineage)
	if moved && known.Resources == 0 {
		l.BackendConfirmed = false
	} else if written && !moved && !known.Uncertain && known.Backend.Type != "" {
		l.WrittenByOthers, l.Allowed = true, nil
	}
	l.State = stateOf(backend, seen)
	return nil
}

// howToMigrate returns the start of a sentence on how to move a state between two backends.
func howToMigrate(from, to ledger.Backend, name string) string {
	switch {
	case from.Managed():
		return fmt.Sprintf("Migrate it with `kubectl driftsafe state pull %s > old.tfstate` and `terraform state push old.tfstate`", name)
	case to.Managed():
		return fmt.Sprintf("Migrate it with `terraform state pull > old.tfstate` and `kubectl driftsafe state push %s old.tfstate`", name)
	}
	return "Migrate it with `terraform init -migrate-state`"
}

// mayHaveEmptied says whether an apply of ours, whose end is not known, was to remove every tracked resource.
func (r *reportContext) mayHaveEmptied() bool {
	if !r.l.State.Uncertain || r.Journal == nil {
		return false
	}
	stays := func(c plan.Change) bool { return !c.Action.Destroys() && c.Action != plan.Forget }
	return len(slices.DeleteFunc(slices.Clone(r.Journal.Changes), stays)) >= int(r.l.State.Resources)
}

// recordOwnWrite records the state that an apply or an untaint left. One that met a lock or a newer state wrote
// nothing, so what it read is someone else's doing, for the next plan to find.
func (r *reportContext) recordOwnWrite() {
	report := r.Report
	wroteNothing := report.Failure != nil && (report.Failure.Kind == protocol.FailedLocked || report.Failure.Kind == protocol.FailedStale) &&
		(report.Applied == nil || report.Applied.Completed == 0)
	switch {
	case wroteNothing:
		r.l.State.Uncertain = false
	case report.State == nil:
		r.l.State.Uncertain = true
	default:
		r.l.State = stateOf(r.run.Backend, report.State)
	}
}

func stateOf(backend ledger.Backend, info *protocol.StateInfo) ledger.State {
	return ledger.State{Backend: backend, Lineage: info.Lineage, Serial: info.Serial, Resources: info.Resources}
}

// AddUploadedVersion makes a version that the open run's runner sent the current managed state. It refuses one that would roll
// the state back or replace it.
func AddUploadedVersion(l *ledger.Ledger, v ledger.Version) error {
	if current := l.Current(); current != nil && current.Resources > 0 && v.Lineage != current.Lineage {
		return fmt.Errorf("the stored state has lineage %s, not %s", current.Lineage, v.Lineage)
	} else if current != nil && v.Lineage == current.Lineage && v.Serial < current.Serial {
		return fmt.Errorf("the stored state has serial %d, which is newer than %d", current.Serial, v.Serial)
	}
	l.AddVersion(v)
	l.State.Lineage, l.State.Serial, l.State.Uncertain = v.Lineage, v.Serial, true
	if v.Resources > 0 { // an encrypted state does not tell
		l.State.Resources = v.Resources
	}
	if l.Run.HasProblem(ledger.ProblemStateNotSaved) {
		l.Run.Problem = nil
	}
	return nil
}

// ReportUnsavedState shows on the open run that its state is not where it belongs.
func ReportUnsavedState(run *ledger.Run, message string) {
	run.Problem = &ledger.Problem{Kind: ledger.ProblemStateNotSaved, Note: ledger.Note{Reason: string(diagnose.StateNotSaved), Message: message}}
}

// acceptState forgets the state that a stalled workspace misses. It says whether the workspace was stalled for that.
func acceptState(l *ledger.Ledger) bool {
	if paused, isPaused := l.Phase.(ledger.Paused); !isPaused || paused.Pause.Kind != ledger.PauseState {
		return false
	}
	if l.State.Missing {
		l.Versions = nil
	}
	l.State, l.Rescued, l.Synced, l.BackendConfirmed, l.Drift = ledger.State{Uncertain: true}, nil, ledger.Inputs{}, false, nil
	return true
}

// LedgerRefused is the obstacle of a workspace whose ledger the API server will not store.
func LedgerRefused(message string) *Obstacle {
	if strings.Contains(message, "exceeded quota") {
		return NewObstacle(Missing, v1alpha1.ReasonQuotaExceeded, "The ledger's Secret is refused: %s. Raise the quota.", RefusalCause(message))
	}
	return NewObstacle(Invalid, v1alpha1.ReasonStateConflict, "The ledger's Secret is refused: %s.", RefusalCause(message))
}

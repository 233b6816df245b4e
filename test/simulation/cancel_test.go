package simulation

import (
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

func TestTheSimulationFindsAnApprovalThatOutlivesACancel(t *testing.T) {
	for life := range uint64(300) {
		w := newWorld(1, life)
		w.forgetsCancels = true
		broken := w.live()
		if broken == "" {
			continue
		}
		restored := slices.ContainsFunc(w.trace, func(line string) bool { return strings.HasSuffix(line, approvalRestored) })
		if !restored || !strings.HasPrefix(string(broken), "promise 1: ") {
			t.Fatalf("life %d fails for another reason: %s", life, broken)
		}
		t.Logf("life %d: %s", life, broken)
		return
	}
	t.Fatal("no life broke a promise")
}

const approvalRestored = "the cancelled approval is put back"

// rememberCancelledApproval keeps the approval that a cancel has just ended. Call it before the ledger is stored.
func (w *world) rememberCancelledApproval(transitions []ledger.Transition) {
	endedByCancel := func(t ledger.Transition) bool { return t.Event == "Cancelled" && t.EndedApproval != "" }
	if w.forgetsCancels && slices.ContainsFunc(transitions, endedByCancel) {
		w.cancelledWork = w.read().Phase.Unfinished()
	}
}

// restoreCancelledApproval lets a check find the approval that a cancel ended. Paused has no place for an approval, so
// the check sees the one resting phase that has.
func (w *world) restoreCancelledApproval() {
	work := w.cancelledWork
	paused, isPaused := w.ledger.Phase.(ledger.Paused)
	if !isPaused || work.Approval == nil || work.Shown == nil || w.job.report.Plan == nil || !w.job.report.Plan.Described {
		return
	}
	w.logf(approvalRestored)
	w.ledger.Phase, w.cancelledWork = ledger.AwaitingWindow{Plan: *work.Shown, Approval: work.Approval, Pause: &paused.Pause}, ledger.Work{}
}

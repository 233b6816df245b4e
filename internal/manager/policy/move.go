package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

// maxUsedApprovals is how many ended approvals are remembered, for annotations and for the spec each. An older one is
// still never valid again, because no later plan gets its id.
const maxUsedApprovals = 5

// event is something that happened, with the data that its row of the table and the next phase need.
type event struct {
	name ledger.Event

	// plan is the plan that now waits, and approval the one that was given.
	plan     *ledger.ShownPlan
	approval *ledger.Approval
	pause    *ledger.Pause
	// scope is that of a new one-time run, or of one that goes on.
	scope *ledger.Scope
	// lock is the lock that was met.
	lock *ledger.Lock
	// note and until describe the wait for the next try.
	note             ledger.Note
	until            time.Time
	wantsCredentials bool
}

// move applies an event's row of the table to the ledger. It does nothing if the event has no row for the phase.
func move(l *ledger.Ledger, e event, now time.Time) {
	from := l.Phase
	row, found := findTransition(e.name, from.Name())
	if !found {
		return
	}
	work := from.Unfinished()
	ended := updateApproval(l, &work, row.approval, e.approval)
	work.Pause = nextPause(work, row.pause, e.pause)
	updateShownAndScope(&work, row, e)
	l.Phase = nextPhase(from, row, work, e)

	if row.retries != "" {
		l.Retries = ledger.Retries{}
	}
	if row.retries == resetAll {
		l.Corrections = nil
	}
	if row.startsOver || !keepsAllowedPlan(row.to, l.Allowed) {
		l.Allowed = nil
	}
	l.Check.Owed = l.Check.Owed || row.owesCheck
	switch {
	case !l.RunOpen() || l.Run.Stop == ledger.OutcomeCancelled:
	case row.stop != "":
		l.Run.Stop = row.stop
	case row.to != "" && l.Run.Background():
		l.Run.Stop = ledger.OutcomeSuperseded
	}
	l.LastTransition = ledger.Transition{Event: e.name, From: from.Name(), To: l.Phase.Name(), Time: now.Truncate(time.Second), EndedApproval: ended}
	l.NewTransitions = append(l.NewTransitions, l.LastTransition)
}

var approvalEnds = map[approvalEffect]ledger.ApprovalEnd{
	end: ledger.ApprovalSuperseded, endIfApplying: ledger.ApprovalSuperseded, record: ledger.ApprovalSuperseded, refuse: ledger.ApprovalRefused,
	endCancelled: ledger.ApprovalCancelled, endRejected: ledger.ApprovalRejected, endWithdrawn: ledger.ApprovalWithdrawn,
}

// updateApproval changes the work's approval, and returns the plan id of an approval that it ended.
func updateApproval(l *ledger.Ledger, work *ledger.Work, effect approvalEffect, given *ledger.Approval) (ended string) {
	current := work.Approval
	switch {
	case effect == refuse:
		return endApproval(l, work, *given, approvalEnds[effect])
	case effect == consume:
		started := *current
		started.ApplyStarted = true
		work.Approval = &started
		return ""
	case effect == "", effect == endIfApplying && current != nil && !current.ApplyStarted:
		return ""
	}
	work.Approval = given
	if current == nil {
		return ""
	}
	return endApproval(l, work, *current, approvalEnds[effect])
}

// endApproval remembers an approval as used. Its plan is dropped with it, so the same changes get a new id.
func endApproval(l *ledger.Ledger, work *ledger.Work, approval ledger.Approval, how ledger.ApprovalEnd) string {
	if work.Shown != nil && work.Shown.ID == approval.PlanID {
		work.Shown = nil
	}
	if approval.ApplyStarted && how == ledger.ApprovalSuperseded {
		how = ledger.ApprovalApplied
	}
	l.UsedApprovals = append(l.UsedApprovals, ledger.UsedApproval{Approval: approval, End: how})
	var sameVia []int
	for i, used := range l.UsedApprovals {
		if used.Via == approval.Via {
			sameVia = append(sameVia, i)
		}
	}
	if len(sameVia) > maxUsedApprovals {
		l.UsedApprovals = slices.Delete(l.UsedApprovals, sameVia[0], sameVia[0]+1)
	}
	return approval.PlanID
}

func nextPause(work ledger.Work, effect pauseEffect, given *ledger.Pause) *ledger.Pause {
	switch {
	case effect == liftUnlessStopped && isStopped(work):
		return stickyPause(work.Pause)
	case effect == lift, effect == liftUnlessStopped, effect == liftUnlessOnce && work.Scope == nil:
		return nil
	case effect == liftOne:
		return work.Pause.Underlying
	case effect != set:
		return work.Pause
	}
	pause, earlier := *given, stickyPause(work.Pause)
	switch {
	case !pause.Sticky:
		pause.Underlying = earlier
	case earlier != nil:
		// It takes the place of the earlier pause, so it must not end any sooner than that one would.
		if len(earlier.Addresses) == 0 || len(pause.Addresses) == 0 {
			pause.Addresses = nil
		} else {
			pause.Addresses = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Addresses, pause.Addresses))))
		}
		if earlier.Kind == ledger.PauseStopped {
			pause.Kind = ledger.PauseStopped
		} else if pause.Kind == ledger.PauseCredentials && earlier.Kind != pause.Kind {
			pause.Kind = ledger.PauseFailed
		}
	}
	return &pause
}

// stickyPause returns the pause if it is sticky, or else the sticky one under it, or nil.
func stickyPause(pause *ledger.Pause) *ledger.Pause {
	if pause == nil || pause.Sticky {
		return pause
	}
	return pause.Underlying
}

// isStopped says whether a cancel or a rejection of the work still stands.
func isStopped(work ledger.Work) bool {
	pause := stickyPause(work.Pause)
	return pause != nil && pause.Kind == ledger.PauseStopped
}

func updateShownAndScope(work *ledger.Work, row transition, e event) {
	switch e.name {
	case applyStarted, approvedApplyStarted:
		work.Shown = nil
	case cancelled, rejected, onceDropped:
		work.Shown, work.Scope = nil, nil
	case onceEnded:
		work.Scope = nil
	case newIntent, unreadableEdit, changedBeforeStop:
		if work.Shown != nil {
			shown := *work.Shown
			shown.IntentChanged = true
			work.Shown = &shown
		}
	}
	if row.startsOver {
		work.Scope = e.scope
	}
}

// triggerRanks orders the reasons for a run. If a run is owed for several, the highest is its trigger.
var triggerRanks = []ledger.Trigger{ledger.TriggerRetry, ledger.TriggerApproval, ledger.TriggerChange, ledger.TriggerOnce}

// nextPhase builds the row's phase from the parts of the work that it has room for.
func nextPhase(from ledger.Phase, row transition, work ledger.Work, e event) ledger.Phase {
	switch row.to {
	case ledger.PhaseSettled:
		return ledger.Settled{}
	case ledger.PhaseRunOwed:
		owed, _ := from.(ledger.RunOwed) // the zero value, unless a run is owed already
		lostItsScope := owed.Trigger == ledger.TriggerOnce && work.Scope == nil
		if lostItsScope || slices.Index(triggerRanks, row.trigger) > slices.Index(triggerRanks, owed.Trigger) {
			owed.Trigger = row.trigger
		}
		owed.Work = work
		return owed
	case ledger.PhaseRunning:
		return ledger.Running{Work: work}
	case ledger.PhaseAwaitingApproval:
		return ledger.AwaitingApproval{Plan: *e.plan, Pause: work.Pause}
	case ledger.PhaseAwaitingWindow:
		return ledger.AwaitingWindow{Plan: *e.plan, Approval: work.Approval, Pause: work.Pause}
	case ledger.PhaseDriftReported:
		return ledger.DriftReported{Plan: *e.plan}
	case ledger.PhaseBackingOff:
		return ledger.BackingOff{Work: work, Note: e.note, Until: e.until, WantsCredentials: e.wantsCredentials}
	case ledger.PhaseAwaitingLock:
		return ledger.AwaitingLock{Work: work, Note: e.note, Until: e.until, Lock: e.lock}
	case ledger.PhasePaused:
		return ledger.Paused{Pause: *work.Pause, Plan: e.plan}
	}
	return withWork(from, work)
}

// withWork returns the same phase with other work. No row changes the work of a phase that does not embed it.
func withWork(phase ledger.Phase, work ledger.Work) ledger.Phase {
	switch p := phase.(type) {
	case ledger.RunOwed:
		p.Work = work
		return p
	case ledger.Running:
		p.Work = work
		return p
	case ledger.BackingOff:
		p.Work = work
		return p
	case ledger.AwaitingLock:
		p.Work = work
		return p
	}
	return phase
}

// keepsAllowedPlan says whether the plan of an unfinished apply still matters in a new phase. A recovery goes on after
// a pause, so the plan that bounds it stays.
func keepsAllowedPlan(to ledger.PhaseName, allowed *ledger.AllowedPlan) bool {
	switch to {
	case ledger.PhaseSettled, ledger.PhaseAwaitingApproval, ledger.PhaseDriftReported:
		return false
	case ledger.PhasePaused:
		return cmp.Or(allowed, &ledger.AllowedPlan{}).Recovering
	}
	return true
}

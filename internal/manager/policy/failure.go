package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/source"
)

// Bounds of automatic retries.
const (
	// MaxRetries is how many more runs follow a failure that is no inconsistency.
	MaxRetries = 5
	// MaxApplies is how many applies one run may start.
	MaxApplies = 10
	// maxLockWait is the longest time between two looks at someone else's lock.
	maxLockWait = 5 * time.Minute
	// maxDeadPods is how many stopped runners are remembered.
	maxDeadPods = 10
)

func (r *round) afterFailedPlan() protocol.Step {
	if len(r.Report.Findings) == 0 {
		return r.fail(*r.Report.Failure)
	}
	findings := r.reportedFindings()
	ending := r.stall(findingsNote(findings), findings...)
	return r.end(ending.Outcome, ending.Note)
}

// stall pauses for findings that each plan judges anew. A preview only fails.
func (r *round) stall(note ledger.Note, findings ...v1alpha1.Finding) ledger.Ending {
	if r.run.Spec.Trigger == v1alpha1.TriggerPreview {
		r.run.Findings = addFindings(nil, findings)
		return ledger.Ending{Outcome: v1alpha1.OutcomeFailed, Note: note}
	}
	r.raise(findings...)
	pause(r.l, ledger.Pause{Note: note})
	return ledger.Ending{Outcome: v1alpha1.OutcomePaused, Note: note}
}

// fail answers a failure that is no inconsistency.
func (r *round) fail(f protocol.Failure) protocol.Step {
	if lock := f.Lock; f.Kind == protocol.FailedLocked && r.mayUnlock(lock) {
		r.run.Unlock = ""
		r.run.Errors = append(r.run.Errors, lock.ID)
		return r.next(protocol.Step{Kind: protocol.StepUnlock, LockID: lock.ID, Message: "Releasing the lock of " + lock.Who + "."})
	}
	ending := r.failure(f)
	return r.end(ending.Outcome, ending.Note)
}

// mayUnlock says whether a lock is that of a runner of ours which has stopped, or one that a person asked to release.
func (r *round) mayUnlock(lock *diagnose.Lock) bool {
	if lock == nil || lock.ID == "" || r.run.ReadOnly() || r.Report.Terminating || slices.Contains(r.run.Errors, lock.ID) {
		return false
	}
	host := lock.Who[strings.LastIndex(lock.Who, "@")+1:]
	return lock.ID == r.run.Unlock || host == r.run.Pod.Name || slices.Contains(r.l.DeadPods, host)
}

// failure books a failure, and says how the run ends.
func (r *round) failure(f protocol.Failure) ledger.Ending {
	l := r.l
	note := ledger.Note{Reason: v1alpha1.ReasonRetrying, Message: r.named(f.Message)}
	stalled := v1alpha1.ReasonPlanFailed
	if r.run.Writing() {
		stalled = v1alpha1.ReasonApplyFailed
	}
	switch f.Kind {
	case protocol.FailedSpec:
		stalled = v1alpha1.ReasonInvalidSpec
	case protocol.FailedSource:
		note.Reason = cmp.Or(f.Reason, v1alpha1.ReasonSourceUnavailable)
		if stalled = note.Reason; f.Reason == source.InvalidSource {
			stalled = v1alpha1.ReasonInvalidSpec
		}
	case protocol.FailedTimeout:
		note.Reason, stalled = v1alpha1.ReasonTimedOut, v1alpha1.ReasonTimedOut
		bury(l)
	case protocol.FailedMemory:
		note.Reason, stalled = v1alpha1.ReasonOutOfMemory, v1alpha1.ReasonOutOfMemory
		bury(l)
	case protocol.FailedStopped:
		bury(l)
	case protocol.FailedRescue:
		return r.stateFailure(diagnose.StateNotSaved, f.Message)
	case protocol.FailedMissing:
		l.State.Missing = true
		return r.stateFailure(diagnose.StateLost, fmt.Sprintf("The Secrets of the managed state are gone or damaged. Restore them, or an earlier version "+
			"(kubectl driftsafe state versions %[1]s). To start again with an empty state, run: kubectl driftsafe state accept %[1]s", r.ws.Name))
	case protocol.FailedLocked:
		if !r.run.ReadOnly() {
			return r.awaitLock(f)
		}
	}
	return bookFailure(l, failed{note, stalled, f.Retryable, r.run.Writing()}, r.Now, r.RetryBase)
}

func (r *round) stateFailure(class diagnose.Class, message string) ledger.Ending {
	return r.stall(ledger.Note{Reason: string(class), Message: message}, r.newFinding(class, "", ""))
}

func (r *round) awaitLock(f protocol.Failure) ledger.Ending {
	note := ledger.Note{Reason: v1alpha1.ReasonStateLocked, Message: f.Message}
	if lock := f.Lock; lock != nil {
		note.Message = fmt.Sprintf("The state is locked by %s since %s. driftsafe waits for it. If that process has ended, run: kubectl driftsafe unlock %s %s",
			lock.Who, lock.Created.UTC().Format(time.RFC3339), r.ws.Name, lock.ID)
	}
	retry := &r.l.Retry
	retry.Note, retry.Lock = note, f.Lock
	retry.At = r.Now.Add(min(r.RetryBase<<min(retry.LockWaits, 16), maxLockWait))
	retry.LockWaits++
	return ledger.Ending{Outcome: v1alpha1.OutcomeFailed, Note: note}
}

// failed is a failure as the retry rules see it.
type failed struct {
	// note is shown while a retry waits, and stalled is the reason when none follows.
	note      ledger.Note
	stalled   string
	retryable bool
	// applying says that a plan cannot show whether the cause is gone.
	applying bool
}

// bookFailure plans a retry, with a wait that triples each time, or pauses.
func bookFailure(l *ledger.Ledger, f failed, now time.Time, base time.Duration) ledger.Ending {
	final := ledger.Note{Reason: f.stalled, Message: f.note.Message}
	switch run := l.Run; {
	case run.Spec.Trigger == v1alpha1.TriggerPreview:
	case run.ReadOnly():
		l.Check.Failure = final
		l.Check.Failures++
	case f.retryable && l.Retry.Count < MaxRetries:
		wait := base
		for range l.Retry.Count {
			wait *= 3
		}
		l.Retry = ledger.Retry{Note: f.note, Count: l.Retry.Count + 1, At: now.Add(wait)}
		l.Retry.Message += fmt.Sprintf(" Retry %d of %d starts at %s.", l.Retry.Count, MaxRetries, l.Retry.At.UTC().Format(time.RFC3339))
	case run.Spec.Scope != nil && run.Applies == 0:
		l.Scope, l.Followup = nil, true // a one-time run that cannot be planned leaves the workspace as it was
	default:
		if f.retryable {
			final.Message += fmt.Sprintf(" %d retries failed too. To try again, run: kubectl driftsafe retry %s", MaxRetries, run.Spec.Workspace)
		}
		pause(l, ledger.Pause{Note: final, Sticky: f.applying})
	}
	return ledger.Ending{Outcome: v1alpha1.OutcomeFailed, Note: final}
}

// bury records that the open run's engine has stopped for good, so that a lock that it left may be released. A pod
// that stays warm will run another engine, but only for the one run that is open then.
func bury(l *ledger.Ledger) {
	if pod := l.Run.Pod; pod != nil && !slices.Contains(l.DeadPods, pod.Name) {
		l.DeadPods = append(l.DeadPods[max(0, len(l.DeadPods)+1-maxDeadPods):], pod.Name)
	}
}

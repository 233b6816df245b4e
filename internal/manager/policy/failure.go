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

func (r *reportContext) afterFailedPlan() ledger.Step {
	if len(r.Report.Findings) == 0 {
		return r.fail(*r.Report.Failure)
	}
	findings := r.reportedFindings()
	return r.finish(r.pauseUntilNextPlan(ledger.PauseInconsistent, findingsNote(findings), findings...))
}

// pauseUntilNextPlan opens findings, and returns an ending in a pause that each plan decides on again. A preview only fails.
func (r *reportContext) pauseUntilNextPlan(kind ledger.PauseKind, note ledger.Note, findings ...ledger.Finding) ending {
	r.raiseFindings(findings...)
	if r.run.Preview != nil {
		return ending{outcome: ledger.OutcomeFailed, note: note}
	}
	return pausedEnding(ledger.Pause{Kind: kind, Note: note})
}

func (r *reportContext) pauseForState(class diagnose.Class, message string) ending {
	return r.pauseUntilNextPlan(ledger.PauseState, ledger.Note{Reason: string(class), Message: message}, r.newFinding(class, "", ""))
}

// fail answers a failure that is no inconsistency.
func (r *reportContext) fail(f protocol.Failure) ledger.Step {
	switch lock := f.Lock; {
	case f.Kind == protocol.FailedLocked && r.mayUnlock(lock):
		r.run.ErrorsMet = append(r.run.ErrorsMet, lock.ID)
		return r.next(ledger.Step{Kind: ledger.StepUnlock, LockID: lock.ID, Message: "Releasing the lock of " + cmp.Or(lock.Who, "an unknown holder") + "."})
	case f.Kind == protocol.FailedLocked && !r.run.Background():
		return r.finish(r.awaitLock(f))
	case f.Kind == protocol.FailedRescue:
		return r.finish(r.pauseForState(diagnose.StateNotSaved, r.withWorkspaceName(f.Message)))
	case f.Kind == protocol.FailedMissing:
		r.l.State.Missing = true
		return r.finish(r.pauseForState(diagnose.StateLost, fmt.Sprintf("The Secrets of the managed state are gone or damaged. Restore them, or an earlier version "+
			"(kubectl driftsafe state versions %[1]s). To start again with an empty state, run: kubectl driftsafe state accept %[1]s", r.ws.Name)))
	}
	return r.finish(countFailure(r.l, r.takeFailure(f), r.Now, r.RetryBase))
}

// mayUnlock says whether a lock is that of a runner of ours which has stopped, or one that a person asked to release.
func (r *reportContext) mayUnlock(lock *diagnose.Lock) bool {
	if lock == nil || lock.ID == "" || !r.mayWrite() || r.Report.Terminating || slices.Contains(r.run.ErrorsMet, lock.ID) {
		return false
	}
	// The request stands for every later run, since asking again would give the annotation the same value.
	asked := lock.ID == r.l.Handled.Unlock && lock.ID == requestsOf(r.ws).Unlock
	host := lock.Who[strings.LastIndex(lock.Who, "@")+1:]
	return asked || host == r.run.Pod.Name || slices.Contains(r.l.DeadPods, host)
}

// takeFailure gives a reported failure its reasons. If the engine was killed or interrupted, it marks the pod as dead.
func (r *reportContext) takeFailure(f protocol.Failure) ledger.Failure {
	failure := ledger.Failure{
		Note:        ledger.Note{Reason: v1alpha1.ReasonRetrying, Message: r.withWorkspaceName(f.Message)},
		FinalReason: v1alpha1.ReasonPlanFailed, Retryable: f.Retryable, WhileWriting: r.run.Writing(), WantsCredentials: f.Credentials,
	}
	if failure.WhileWriting {
		failure.FinalReason = v1alpha1.ReasonApplyFailed
	}
	switch f.Kind {
	case protocol.FailedSpec:
		failure.FinalReason = v1alpha1.ReasonInvalidSpec
	case protocol.FailedSource:
		failure.Note.Reason = cmp.Or(f.Reason, v1alpha1.ReasonSourceUnavailable)
		failure.FinalReason = failure.Note.Reason
		if f.Reason == source.InvalidSource {
			failure.FinalReason = v1alpha1.ReasonInvalidSpec
		}
	case protocol.FailedTimeout:
		failure.Note.Reason, failure.FinalReason = v1alpha1.ReasonTimedOut, v1alpha1.ReasonTimedOut
		markPodDead(r.l)
	case protocol.FailedMemory:
		failure.Note.Reason, failure.FinalReason = v1alpha1.ReasonOutOfMemory, v1alpha1.ReasonOutOfMemory
		markPodDead(r.l)
	case protocol.FailedStopped:
		markPodDead(r.l)
	}
	return failure
}

// awaitLock returns the ending of a run that met someone else's lock. The wait doubles each time.
func (r *reportContext) awaitLock(f protocol.Failure) ending {
	note := ledger.Note{Reason: v1alpha1.ReasonStateLocked, Message: f.Message}
	if lock := f.Lock; lock != nil {
		holder := "someone whom the backend does not name"
		if lock.Who != "" {
			holder = lock.Who + " since " + lock.Created.UTC().Format(time.RFC3339)
		}
		note.Message = fmt.Sprintf("The state is locked by %s. driftsafe waits for it. If that process has ended, run: kubectl driftsafe unlock %s %s",
			holder, r.ws.Name, lock.ID)
	}
	until := r.Now.Add(min(r.RetryBase<<min(r.l.Retries.LockWaits, 16), maxLockWait))
	r.l.Retries.LockWaits++
	return ending{outcome: ledger.OutcomeFailed, note: note, event: event{name: lockMet, note: note, until: until, lock: (*ledger.Lock)(f.Lock)}}
}

// countFailure counts a failure, and returns the run's ending: a retry, whose wait triples each time, or a pause.
func countFailure(l *ledger.Ledger, f ledger.Failure, now time.Time, retryBase time.Duration) ending {
	e := ending{outcome: ledger.OutcomeFailed, note: ledger.Note{Reason: f.FinalReason, Message: f.Note.Message}}
	switch run := l.Run; {
	case run.Background():
		l.Check.Failure = e.note
		l.Check.Failures++
	case f.Retryable && l.Retries.Failures < MaxRetries:
		wait := retryBase
		for range l.Retries.Failures {
			wait *= 3
		}
		l.Retries.Failures++
		e.event = event{name: runFailed, note: f.Note, until: now.Add(wait), wantsCredentials: f.WantsCredentials}
		e.event.note.Message += fmt.Sprintf(" Retry %d of %d starts at %s.", l.Retries.Failures, MaxRetries, e.event.until.UTC().Format(time.RFC3339))
	case run.Scope != nil && run.Applies == 0:
		e.event = event{name: onceEnded} // a one-time run that cannot be planned leaves the workspace as it was
	default:
		if f.Retryable {
			e.note.Message += fmt.Sprintf(" %d retries failed too. To try again, run: kubectl driftsafe retry %s", MaxRetries, run.Workspace)
		} else if f.WantsCredentials && l.Retries.CredentialTries >= MaxRetries {
			e.note.Message += fmt.Sprintf(" New credentials failed %d times too. To try again, run: kubectl driftsafe retry %s", MaxRetries, run.Workspace)
		}
		// A check lifts the pause for a failed plan. If this run has applied, that repeats the apply, and counts as a retry.
		sticky := f.WhileWriting || run.Applies > 0 && l.Retries.Failures >= MaxRetries
		if run.Applies > 0 && !sticky {
			l.Retries.Failures++
		}
		e.event = event{name: needsPause, pause: &ledger.Pause{Kind: ledger.PauseFailed, Note: e.note, Sticky: sticky}}
		if f.WantsCredentials {
			e.event.pause.Kind = ledger.PauseCredentials
		}
	}
	return e
}

// markPodDead records that the open run's engine has stopped for good, so that a lock which it left may be released.
// A pod that stays warm will start another engine, but only for the one run that is open then.
func markPodDead(l *ledger.Ledger) {
	if pod := l.Run.Pod; pod != nil && !slices.Contains(l.DeadPods, pod.Name) {
		l.DeadPods = append(l.DeadPods[max(0, len(l.DeadPods)+1-maxDeadPods):], pod.Name)
	}
}

// PauseUnwritable takes the place of Advance when the API server refuses new Secrets, so that the report's data, or the
// state of the next apply, could not be stored.
func PauseUnwritable(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, facts Facts, why string) ledger.Step {
	r := newReportContext(ws, l, facts)
	r.recordStep()
	if r.run.Writing() {
		r.recordOwnWrite()
	} else if r.run.Stop != "" {
		return r.stop()
	}
	// The next check tries again, so it comes sooner than usual, the first few times.
	l.Retries.Failures++
	l.Check.Failures = int(l.Retries.Failures)
	return r.finish(r.pauseForState(diagnose.StateNotSaved, "Nothing more is applied until Secrets can be stored: "+why+"."))
}

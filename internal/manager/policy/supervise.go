package policy

import (
	"fmt"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// startTimeout is how long a Job may take to start its runner.
const startTimeout = 15 * time.Minute

// PodState is what Kubernetes says of a run's pod.
type PodState int

// The states.
const (
	// PodLive is a pod that is running, or that may yet start.
	PodLive PodState = iota
	// PodEnded is a pod whose kubelet has seen the runner end, or one that will never start.
	PodEnded
	// PodGone is a pod that was removed, or written off, without its kubelet's word. Its runner may still be running.
	PodGone
	// PodUnreachable is a pod whose node has stopped answering.
	PodUnreachable
)

// Sighting is what the run controller sees of the open run's Job.
type Sighting struct {
	State PodState
	// Trouble is why the pod does not start, or why it ended.
	Trouble ledger.Note
	// NodeSeen is when the pod's kubelet last renewed its lease. NodeRemoved says that the node no longer exists.
	NodeSeen    time.Time
	NodeRemoved bool
}

// Limits times the supervision of a run.
type Limits struct {
	// Plan is the time that a step other than an apply may take.
	Plan time.Duration
	// Silence is how long a runner whose pod is gone must not have called, to be taken for stopped.
	Silence   time.Duration
	RetryBase time.Duration
}

// hungMargin is how long past its own timeout a runner that only plans is waited for.
const hungMargin = 5 * time.Minute

// Supervise closes the open run if its runner will never report. It returns when to look again, or zero.
func Supervise(l *ledger.Ledger, seen Sighting, limits Limits, now time.Time) time.Time {
	run := l.Run
	switch {
	case !run.Started && run.Stop != "":
		outcome, note := stopEnding(l)
		closeRun(l, outcome, note, now)
		run.Abandoned = true
	case seen.State == PodEnded:
		lose(l, seen.Trouble, now, limits.RetryBase)
	case seen.State != PodLive && run.Writing():
		return awaitProof(l, seen, limits, now)
	case seen.State != PodLive:
		// A runner that only plans can do no harm if it lives on: its next call is refused. It may hold a lock, though.
		if seen.State == PodGone && run.Started && !run.ReadOnly() && run.Backend.Type != protocol.Managed && l.State.Backend.Type != protocol.Managed {
			return awaitProof(l, seen, limits, now)
		}
		abandon(l, seen.Trouble, now, limits.RetryBase)
	case !run.Started:
		run.Reason, run.Message = seen.Trouble.Reason, seen.Trouble.Message
		if run.Launched.IsZero() {
			return time.Time{}
		}
		if deadline := run.Launched.Add(startTimeout); now.Before(deadline) {
			return deadline
		}
		if seen.Trouble.Reason == "" {
			seen.Trouble = ledger.Note{Reason: v1alpha1.ReasonPodNotStarted, Message: fmt.Sprintf(
				"The runner did not reach the gateway. Check network policies, and: kubectl logs job/%s", run.JobName)}
		}
		abandon(l, seen.Trouble, now, limits.RetryBase)
	case run.Writing():
		if run.Reason == v1alpha1.ReasonRunnerUnreachable {
			run.Reason, run.Message = "", ""
		}
	default:
		if deadline := run.Steps[len(run.Steps)-1].StartTime.Add(limits.Plan + hungMargin); now.Before(deadline) {
			return deadline
		}
		abandon(l, ledger.Note{Reason: v1alpha1.ReasonTimedOut, Message: "The runner did not report within runner.planTimeout."}, now, limits.RetryBase)
	}
	return time.Time{}
}

// Beat records what the open run's runner has done so far, and tells it whether to stop.
func Beat(l *ledger.Ledger, beat protocol.Heartbeat, now time.Time) protocol.HeartbeatReply {
	run := l.Run
	if run.Step.Kind == protocol.StepApply {
		journalize(l, beat.Created)
		if beat.Total > 0 {
			run.Progress = &v1alpha1.Progress{Done: beat.Done, Total: beat.Total}
		}
	}
	if !run.GoneAt.IsZero() {
		run.SeenAt = now
	}
	return protocol.HeartbeatReply{Stop: run.Stop == v1alpha1.OutcomeCancelled || run.Stop != "" && !run.Writing()}
}

// awaitProof keeps the run open for a runner that may still be at work. A kubelet stops a deleted pod within
// seconds, so the proof is a kubelet that was in touch after the deletion, or a removed node, and a silent runner.
func awaitProof(l *ledger.Ledger, seen Sighting, limits Limits, now time.Time) time.Time {
	run := l.Run
	if seen.State == PodGone && run.GoneAt.IsZero() {
		run.GoneAt, run.SeenAt = now, now
	}
	silent := now.Sub(run.SeenAt) >= limits.Silence
	if seen.State == PodGone && silent && (seen.NodeRemoved || seen.NodeSeen.After(run.GoneAt.Add(limits.Silence/2))) {
		lose(l, seen.Trouble, now, limits.RetryBase)
		return time.Time{}
	}
	if seen.State == PodUnreachable || silent && now.Sub(run.GoneAt) > 3*limits.Silence {
		run.Reason = v1alpha1.ReasonRunnerUnreachable
		run.Message = fmt.Sprintf("Node %s does not answer, and pod %s may still be applying there. driftsafe waits until the node is back or deleted. "+
			"If you know that the machine is off, run: kubectl driftsafe retry %s", run.Pod.Node, run.Pod.Name, run.Spec.Workspace)
	}
	return now.Add(limits.Silence / 5)
}

// lose closes a run whose runner is proven to have stopped.
func lose(l *ledger.Ledger, why ledger.Note, now time.Time, retryBase time.Duration) {
	bury(l)
	abandon(l, why, now, retryBase)
}

// abandon closes a run without its runner's report. The journal of an apply stays, for the next plan to account for.
func abandon(l *ledger.Ledger, why ledger.Note, now time.Time, retryBase time.Duration) {
	run := l.Run
	if run.Writing() {
		l.State.Uncertain = true
		if l.Allowed != nil {
			l.Allowed.Recovering = true
		}
	}
	var ending ledger.Ending
	if run.Stop != "" {
		ending.Outcome, ending.Note = stopEnding(l)
	} else {
		ending = bookFailure(l, failed{note: why, stalled: why.Reason, retryable: true, applying: run.Writing()}, now, retryBase)
	}
	if len(run.Steps) > 0 {
		run.Steps[len(run.Steps)-1].Failed = true
	}
	closeRun(l, ending.Outcome, ending.Note, now)
	run.Abandoned = true
}

package policy

import (
	"fmt"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

const (
	// startTimeout is how long a Job may take to start its runner.
	startTimeout = 15 * time.Minute
	// hungMargin is how long past its own timeout a runner that only plans is waited for.
	hungMargin = 5 * time.Minute
)

// PodStatus is what Kubernetes says of a run's pod.
type PodStatus int

// The values of PodStatus.
const (
	// PodLive is a pod that is running, or that may yet start.
	PodLive PodStatus = iota
	// PodEnded is a pod whose kubelet has seen the runner end, or one that will never start.
	PodEnded
	// PodGone is a pod that was removed or marked as failed without its kubelet's word. Its runner may still be running.
	PodGone
	// PodUnreachable is a pod whose node has stopped answering.
	PodUnreachable
)

// PodObservation is what the run controller sees of the open run's Job.
type PodObservation struct {
	Status PodStatus
	// Problem is why the pod does not start, or why it ended.
	Problem ledger.Note
	// NodeSeen is when the pod's kubelet last renewed its lease. NodeRemoved is true if the node no longer exists.
	NodeSeen    time.Time
	NodeRemoved bool
}

// Limits has the times that the supervision of a run uses.
type Limits struct {
	// Plan is the time that a step other than an apply may take.
	Plan time.Duration
	// Silence is how long a runner whose pod is gone must not have called, before it counts as stopped.
	Silence   time.Duration
	RetryBase time.Duration
}

// Supervise closes the open run if its runner will never report. It returns when to look again, or zero.
func Supervise(l *ledger.Ledger, pod PodObservation, limits Limits, now time.Time) time.Time {
	run := l.Run
	mayHaveLock := run.Started() && run.MayWrite() && !run.Backend.Managed() && !l.State.Backend.Managed()
	switch {
	case !run.Started() && run.Stop != "":
		abandonRun(l, pod.Problem, now, limits.RetryBase)
	case pod.Status == PodEnded:
		closeDeadRun(l, pod.Problem, now, limits.RetryBase)
	case pod.Status != PodLive && run.Writing(), pod.Status == PodGone && mayHaveLock:
		return awaitProofOfStop(l, pod, limits, now)
	case pod.Status != PodLive:
		// A runner that only plans can do no harm if it lives on, because its next call is refused.
		abandonRun(l, pod.Problem, now, limits.RetryBase)
	case !run.Started():
		return awaitStart(l, pod, limits, now)
	case run.Writing():
		if run.HasProblem(ledger.ProblemUnreachable) {
			run.Problem = nil
		}
	default:
		if deadline := run.Timings[len(run.Timings)-1].Start.Add(limits.Plan + hungMargin); now.Before(deadline) {
			return deadline
		}
		abandonRun(l, ledger.Note{Reason: v1alpha1.ReasonTimedOut, Message: "The runner did not report within runner.planTimeout."}, now, limits.RetryBase)
	}
	return time.Time{}
}

// awaitStart shows why the runner has not called yet, and gives up on it after startTimeout.
func awaitStart(l *ledger.Ledger, pod PodObservation, limits Limits, now time.Time) time.Time {
	run := l.Run
	run.Problem = nil
	why := ledger.Note{Reason: v1alpha1.ReasonPodNotStarted, Message: "The runner did not reach the gateway. Check network policies, and: kubectl logs job/" + run.JobName}
	if pod.Problem != (ledger.Note{}) {
		why, run.Problem = pod.Problem, &ledger.Problem{Kind: ledger.ProblemNotStarted, Note: pod.Problem}
	}
	if run.Launched.IsZero() {
		return time.Time{}
	}
	if deadline := run.Launched.Add(startTimeout); now.Before(deadline) {
		return deadline
	}
	abandonRun(l, why, now, limits.RetryBase)
	return time.Time{}
}

// awaitProofOfStop keeps the run open for a runner that may still be at work. A kubelet stops a deleted pod within
// seconds. So the proof is a silent runner, together with a removed node or a kubelet that was alive after the deletion.
func awaitProofOfStop(l *ledger.Ledger, pod PodObservation, limits Limits, now time.Time) time.Time {
	run := l.Run
	if pod.Status == PodGone && run.PodGoneAt.IsZero() {
		run.PodGoneAt, run.LastCallAt = now, now
	}
	silent := now.Sub(run.LastCallAt) >= limits.Silence
	if pod.Status == PodGone && silent && (pod.NodeRemoved || pod.NodeSeen.After(run.PodGoneAt.Add(limits.Silence/2))) {
		closeDeadRun(l, pod.Problem, now, limits.RetryBase)
		return time.Time{}
	}
	if pod.Status == PodUnreachable || silent && now.Sub(run.PodGoneAt) > 3*limits.Silence {
		run.Problem = &ledger.Problem{Kind: ledger.ProblemUnreachable, Note: ledger.Note{Reason: v1alpha1.ReasonRunnerUnreachable, Message: fmt.Sprintf(
			"Node %s does not answer, and pod %s may still be applying there. driftsafe waits until the node is back or deleted. "+
				"If you know that the machine is off, run: kubectl driftsafe retry %s", run.Pod.Node, run.Pod.Name, run.Workspace)}}
	}
	return now.Add(limits.Silence / 5)
}

// closeDeadRun closes a run whose runner is proven to have stopped.
func closeDeadRun(l *ledger.Ledger, why ledger.Note, now time.Time, retryBase time.Duration) {
	markPodDead(l)
	abandonRun(l, why, now, retryBase)
}

// abandonRun closes a run without its runner's report. The journal of an apply stays, so that the next plan can be
// compared with it.
func abandonRun(l *ledger.Ledger, why ledger.Note, now time.Time, retryBase time.Duration) {
	run := l.Run
	if run.Writing() {
		l.State.Uncertain = true
		if l.Allowed != nil {
			l.Allowed.Recovering = true
		}
	}
	if len(run.Timings) > 0 {
		run.Timings[len(run.Timings)-1].Failed = true
	}
	if run.Stop != "" {
		closeRun(l, stoppedEnding(l), now)
	} else {
		closeRun(l, countFailure(l, ledger.Failure{Note: why, FinalReason: why.Reason, Retryable: true, WhileWriting: run.Writing()}, now, retryBase), now)
	}
	run.Result.Abandoned = true
}

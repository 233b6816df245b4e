package simulation

import (
	"bytes"
	"fmt"
	"reflect"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
)

var limits = policy.Limits{Plan: 30 * time.Minute, Silence: 30 * time.Second, RetryBase: 30 * time.Second}

func (w *world) credentialsDigest() string { return fmt.Sprint("credentials-", w.credentials) }

func (w *world) snapshot(l *ledger.Ledger, obstacle *policy.Obstacle) policy.Snapshot {
	s := policy.Snapshot{Workspace: w.ws, Ledger: l, Now: w.now, LeaderSince: w.leaderSince, PodKey: "writes", ReadOnlyPodKey: "reads"}
	switch {
	case obstacle != nil:
		s.Obstacle = obstacle
	case w.inputMissing:
		s.Obstacle = policy.NewObstacle(policy.Missing, v1alpha1.ReasonInputMissing, "A Secret is missing.")
	case w.sourceUnanswered:
		s.Obstacle = policy.NewObstacle(policy.Unanswered, v1alpha1.ReasonQueued, "Asking the source for its revision.")
	default:
		pin := fmt.Sprint("commit-", w.commits)
		s.Inputs, s.Credentials, s.Revision = w.inputs().digests(), w.credentialsDigest(), ledger.Revision{Name: pin, Pin: pin}
	}
	return s
}

// reconcile does what the workspace controller does.
func (w *world) reconcile() {
	if current := w.ws.ObjectMeta; w.cached != nil {
		w.ws.ObjectMeta = *w.cached
		defer func() { w.ws.ObjectMeta = current }()
	}
	var obstacle *policy.Obstacle
	if w.ws.DeletionTimestamp != nil {
		var decision policy.Deletion
		decision, obstacle = policy.DecideDeletion(w.ws, w.ledger, policy.DeletionContext{})
		if decision != policy.Stay {
			w.logf("controller: lets the workspace go")
			w.model.checkDeletion(decision)
			w.gone = true
			return
		}
	}
	idle := !w.changed && (w.wake.IsZero() || w.now.Before(w.wake))
	storedBefore, statusBefore := w.stored, w.ws.Status

	s := w.snapshot(w.ledger, obstacle)
	w.model.controllerLooks(s.Obstacle == nil)
	policy.TakeEvents(s)
	w.model.checkRotation(s)
	if s.Obstacle == nil && policy.DependsOnOthers(w.ledger) && w.dependencyNotReady {
		s.WaitForOthers = policy.NewObstacle(policy.Missing, v1alpha1.ReasonWaitingForDependency, "A dependency is not Ready.")
	}
	w.wake = policy.Schedule(s)
	if w.ledger.RunOpen() && (w.job == nil || w.job.run != w.ledger.Run.Name) {
		w.logf("controller: opens %s for %s", w.ledger.Run.Name, w.ledger.Run.Trigger)
		w.model.checkOpenedRun(w.ledger.Run)
		w.job = &runner{run: w.ledger.Run.Name, inputs: w.inputs()}
	}
	w.openPreview(s)
	w.save()

	s.Ledger = w.ledger
	w.ws.Status = policy.Status(s)
	statusChanged := !reflect.DeepEqual(statusBefore, w.ws.Status)
	w.model.checkStatus(s, statusChanged)
	if idle && (statusChanged || !bytes.Equal(storedBefore, w.stored)) && statusBefore.Phase == string(ledger.PhaseSettled) {
		w.failf("promise 8: a settled workspace was written, although nothing happened and no check was due")
	}
	w.changed = !bytes.Equal(storedBefore, w.stored)
}

// updateCache lets the workspace controller see the workspace as the gateway does, which reads the API server.
func (w *world) updateCache() {
	if w.cached != nil {
		w.logf("controller: its cache catches up")
		w.cached, w.changed = nil, true
	}
}

func (w *world) openPreview(s policy.Snapshot) {
	request := w.previewRequest
	w.previewRequest = nil
	if request == nil || s.Obstacle != nil || w.ws.Spec.Suspend {
		return
	}
	record, err := ledger.EncodePreview(policy.OpenPreview(s, request, s.Revision))
	w.must(err)
	w.runners = append(w.runners, &runner{run: request.Name, pod: request.Name, preview: record, inputs: w.inputs()})
}

// supervise does what the run controller does.
func (w *world) supervise() {
	w.superviseAt = time.Time{}
	if !w.ledger.RunOpen() {
		return
	}
	run, r := w.ledger.Run, w.job
	if r.pod == "" && run.Stop == "" && !w.podsCannotStart {
		r.pod = run.JobName + "-pod"
		w.runners = append(w.runners, r)
	}
	if run.Launched.IsZero() {
		run.Launched = w.now
	}
	w.superviseAt = policy.Supervise(w.ledger, w.observe(r), limits, w.now)
	if !w.ledger.RunOpen() {
		w.logf("run controller: closes %s as %s", run.Name, run.Result.Outcome)
		w.model.runAbandoned(r)
	}
	w.save()
}

func (w *world) observe(r *runner) policy.PodObservation {
	pod := policy.PodObservation{NodeSeen: w.now, NodeRemoved: r.nodeRemoved, Problem: ledger.Note{Reason: v1alpha1.ReasonRunnerLost, Message: "The runner is lost."}}
	if r.silent() {
		pod.NodeSeen = r.silentSince
	}
	switch {
	case r.pod == "":
		pod.Problem = ledger.Note{Reason: v1alpha1.ReasonUnschedulable, Message: "No node has room."}
	case r.deleted:
		pod.Status = policy.PodGone
	case r.silent():
		pod.Status = policy.PodUnreachable
	case r.ended:
		pod.Status = policy.PodEnded
	default:
		pod.Problem = ledger.Note{}
	}
	return pod
}

package simulation

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

const (
	// maxQuietSteps is how long a workspace may take to come to rest, and maxAnswers how often it may need a person.
	maxQuietSteps = 1500
	maxAnswers    = 8
)

// comeToRest ends the passing faults. The provider's quirks stay, and in some lives so do the failures of changes.
func (w *world) comeToRest() {
	w.logf("people and faults go quiet")
	w.faults = faults{changeFailures: pick(w, 0, w.changeFailures, 100), mishaps: w.mishaps}
	for _, r := range append(slices.Clone(w.liveRunners()), w.job) {
		if r != nil && r.silent() {
			w.endSilence(r)
		}
	}
	w.updateCache()
	w.changed = true
	w.runUntilIdle(2)
}

// runUntilIdle steps the system until some runs in a row have only checked, or met a lock, and led to nothing. The
// workspace controller runs only when it is woken, or at the time that it asked for.
func (w *world) runUntilIdle(idleRuns int) {
	lastRun, idle := w.ledger.LastRun, 0
	for range maxQuietSteps {
		w.tick()
		runners := w.liveRunners()
		switch {
		case w.gone:
			return
		case len(runners) > 0:
			w.stepRunner(runners[0])
		case w.ledger.RunOpen():
			w.sleepIfPodIsGone()
			w.supervise()
		case w.changed:
			w.reconcile()
		default:
			if w.ledger.LastRun != lastRun {
				lastRun = w.ledger.LastRun
				idle++
				if w.ledger.Run.Trigger != ledger.TriggerCheck && w.phase() != ledger.PhaseAwaitingLock {
					idle = 0
				}
			}
			waitsForTime := w.phase() == ledger.PhaseBackingOff || w.phase() == ledger.PhaseAwaitingWindow
			if idle >= idleRuns && !waitsForTime || !w.sleep() {
				w.checkRestIsExplained()
				return
			}
			w.reconcile()
		}
	}
	w.failf("liveness: the workspace does not come to rest")
}

func (w *world) sleepIfPodIsGone() {
	if w.job.deleted {
		w.sleep()
	}
}

// checkRestIsExplained fails if a workspace that has nothing more to do claims to be at work.
func (w *world) checkRestIsExplained() {
	if meta.IsStatusConditionTrue(w.ws.Status.Conditions, v1alpha1.ConditionReconciling) && w.phase() != ledger.PhaseAwaitingLock {
		w.failf("promise 9: nothing more happens, but the workspace shows as Reconciling: %s", w.readyReason())
	}
}

func (w *world) readyReason() string {
	if ready := meta.FindStatusCondition(w.ws.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

// bringInSync plays a person who mends the module, and does whatever the status asks for.
func (w *world) bringInSync() {
	if w.gone {
		return
	}
	w.logf("a willing person takes over")
	w.faults, w.cloud.quirks = faults{}, nil
	spec := w.editSpec()
	spec.Suspend, spec.Rules = false, nil
	if spec.Mode == v1alpha1.ModeObserve {
		spec.Mode = v1alpha1.ModeApply
	}
	w.request(v1alpha1.ReconcileAnnotation)
	for range maxAnswers {
		w.changed = true
		w.runUntilIdle(0)
		switch {
		case w.gone:
			return
		case w.readyReason() != v1alpha1.ReasonInSync || w.ws.DeletionTimestamp != nil:
			w.logf("person: answers %s with %s", w.readyReason(), w.answerStatus())
		case len(w.cloud.plan(w.inputs(), ledger.PlanOptions{Destroy: spec.Mode == v1alpha1.ModeDestroy}).changes) == 0:
			return
		default:
			w.logf("person: asks to reconcile %s", w.request(v1alpha1.ReconcileAnnotation))
		}
	}
	w.failf("liveness: a willing person cannot bring the workspace in sync; it is %s", w.readyReason())
}

func (w *world) answerStatus() string {
	switch status := w.ws.Status; {
	case w.ws.DeletionTimestamp != nil && w.ledger.Empty():
		return "release " + w.annotate(v1alpha1.ReleaseAnnotation, "true")
	case status.Lock != nil:
		w.request(v1alpha1.ReconcileAnnotation)
		return "unlock " + w.unlock()
	case w.readyReason() == "StateLost":
		w.lostState = &state{}
		return "accept " + w.acceptState()
	case status.Plan != nil && status.Plan.ID != "":
		return "approve " + w.annotate(v1alpha1.ApproveAnnotation, status.Plan.ID)
	}
	return "retry " + w.retry()
}

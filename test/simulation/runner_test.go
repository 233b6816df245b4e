package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// runner is the pod of one run.
type runner struct {
	run, pod string
	// preview is the stored record of the run, if that is a preview.
	preview []byte
	inputs  inputs

	step ledger.Step
	plan *enginePlan
	// report is the report on the step so far. It is sent once done is true.
	report protocol.Report
	done   bool
	// nextChange is the index of the change that an apply makes next, or -1 before it has begun.
	nextChange int

	ended, terminating bool
	// deleted is true if the pod's object is gone, and nodeRemoved if its node's is.
	deleted, nodeRemoved bool
	// silentSince is when the node stopped answering. The runner works on, but reaches no gateway.
	silentSince time.Time
}

func (r *runner) silent() bool { return !r.silentSince.IsZero() }

// writing says whether the runner may still change an object or the state.
func (r *runner) writing() bool {
	return !r.ended && !r.done && (r.step.Kind == ledger.StepApply || r.step.Kind == ledger.StepUntaint)
}

// take starts on the step that the gateway gave.
func (r *runner) take(step ledger.Step) {
	r.step, r.report, r.done, r.nextChange = step, protocol.Report{Number: step.Number}, false, -1
	r.ended = step.Kind == ledger.StepExit
}

func (r *runner) fail(failure protocol.Failure) {
	failure.Message = "The engine failed."
	r.report.Failure, r.done = &failure, true
}

// stepRunner lets a runner do one small thing: make a call, make a plan, or make one change.
func (w *world) stepRunner(r *runner) {
	switch {
	case r.silent() && (r.done || r.step.Number == 0 || w.backend.Managed()):
	case r.step.Number == 0:
		w.claim(r)
	case r.done:
		r.report.Terminating = r.terminating
		w.takeReport(r)
	case r.step.Kind == ledger.StepApply:
		w.stepApply(r)
	default:
		w.doStep(r)
	}
}

// doStep does any step but an apply.
func (w *world) doStep(r *runner) {
	r.done = true
	if r.step.Number == 1 {
		r.report.Setup = &protocol.Setup{EngineVersion: "1.12.0", Backend: protocol.Backend(w.backend)}
	}
	switch kind := r.step.Kind; {
	case r.terminating:
		r.fail(protocol.Failure{Kind: protocol.FailedStopped, Retryable: true})
	case kind == ledger.StepUnlock:
		if w.cloud.lock != nil && w.cloud.lock.ID == r.step.LockID {
			w.cloud.lock = nil
		}
	case kind == ledger.StepDescribe:
		r.report.Plan, r.report.State = r.plan.report(kind), r.plan.state
	case w.cloud.lock != nil && !r.step.Plan.NoLock:
		r.fail(protocol.Failure{Kind: protocol.FailedLocked, Lock: w.cloud.lock})
	case kind == ledger.StepUntaint:
		for _, address := range r.step.Addresses {
			w.cloud.edit(address, func(o *object) { o.tainted = false })
		}
		w.cloud.wroteState()
		w.upload(r)
	case w.refusesCredentials == refusesAll:
		r.fail(protocol.Failure{Kind: protocol.FailedEngine, Credentials: true, Retryable: w.chance(50)})
	case w.chance(w.planFailures):
		r.fail(protocol.Failure{Kind: pick(w, protocol.FailedEngine, protocol.FailedSource, protocol.FailedTimeout), Retryable: w.chance(70)})
	default:
		r.plan = w.cloud.plan(r.inputs, r.step.Plan)
		r.report.Plan, r.report.State = r.plan.report(kind), r.plan.state
	}
	if r.step.Kind == ledger.StepUntaint {
		r.report.State = w.cloud.state.info()
	}
}

// stepApply begins an apply, makes its next change, or ends it.
func (w *world) stepApply(r *runner) {
	interrupted := !r.silent() && w.heartbeat(r) || r.terminating
	switch {
	case r.ended:
		return
	case r.nextChange < 0:
		w.beginApply(r)
	case r.nextChange == len(r.plan.changes):
		r.done = true
	case interrupted:
		w.interruptChange(r, r.plan.changes[r.nextChange])
	default:
		w.applyChange(r, r.plan.changes[r.nextChange])
	}
	r.nextChange++
	w.upload(r)
	if r.done {
		r.report.State = w.cloud.state.info()
		if w.lockHolder == r {
			w.cloud.lock, w.lockHolder = nil, nil
		}
	}
}

func (w *world) beginApply(r *runner) {
	r.report.Applied = &protocol.Applied{}
	switch {
	case w.cloud.lock != nil:
		r.fail(protocol.Failure{Kind: protocol.FailedLocked, Lock: w.cloud.lock})
	case w.cloud.state.serial != r.plan.state.Serial:
		r.fail(protocol.Failure{Kind: protocol.FailedStale, Retryable: true})
	case w.refusesCredentials != refusesNone:
		r.fail(protocol.Failure{Kind: protocol.FailedEngine, Credentials: true, Retryable: w.chance(50)})
	default:
		w.takeLock(r)
		w.cloud.refresh(r.plan.options.Target)
	}
}

func (w *world) takeLock(r *runner) {
	if !w.backend.Managed() && w.cloud.lock == nil {
		w.cloud.lock, w.lockHolder = &diagnose.Lock{ID: fmt.Sprint("lock-", w.cloud.newID()), Who: "runner@" + r.pod}, r
	}
}

// mishap is what goes wrong with one change of an apply.
type mishap string

const (
	throttled     mishap = "is throttled"
	refused       mishap = "is refused"
	planChanged   mishap = "meets another final plan"
	invalidPlan   mishap = "meets an invalid plan"
	actionChanged mishap = "now needs a replacement"
	resultDiffers mishap = "has another result"
	unfinished    mishap = "has another result, and is unfinished"
	vanished      mishap = "vanishes"
)

var mishaps = []mishap{throttled, refused, planChanged, invalidPlan, actionChanged, resultDiffers, unfinished, vanished}

func (w *world) applyChange(r *runner, c change) {
	var trouble mishap
	path := ".size"
	if c.unstable && w.cloud.quirks[c.address] == nondeterministic {
		trouble, path = planChanged, ".token"
	} else if w.chance(w.changeFailures) {
		trouble = pick(w, w.mishaps...)
	}
	if trouble == throttled || trouble == refused {
		w.logf("runner: the %s of %s %s", c.action, c.address, trouble)
		retryable := trouble == throttled && (r.report.Failure == nil || r.report.Failure.Retryable)
		r.report.Failure = &protocol.Failure{Kind: protocol.FailedEngine, Retryable: retryable, Message: "The cloud said no."}
		return
	}
	w.removeOld(r, c)
	writes := c.action.Creates() || c.action == plan.Update
	if !writes || trouble == "" {
		if writes {
			w.cloud.write(c, false)
		}
		r.report.Applied.Completed++
		return
	}
	w.logf("runner: the %s of %s %s", c.action, c.address, trouble)
	finding := protocol.Finding{Finding: diagnose.Finding{Class: diagnose.PlanChanged, Address: c.address, Path: path}}
	switch trouble {
	case invalidPlan:
		finding.Class = diagnose.InvalidPlan
	case actionChanged:
		finding.Class = diagnose.ActionChanged
		w.cloud.edit(c.address, func(o *object) { o.forced = true })
	case resultDiffers, unfinished:
		c.after.size += w.random.IntN(2)
		finding.Class, finding.Tainted, finding.Unfinished = diagnose.ResultDiffers, c.action.Creates(), trouble == unfinished && c.action.Creates()
		w.model.leftBehind(w.cloud.write(c, true))
	case vanished:
		finding.Class = diagnose.ResourceVanished
		w.model.lostTrackOf(c)
	}
	if finding.Class == diagnose.ResultDiffers || finding.Class == diagnose.ResourceVanished {
		w.model.applyWentWrong(r.plan, c.address)
	} else {
		w.model.applyWentWrong(r.plan, "")
	}
	r.report.Findings = append(r.report.Findings, finding)
}

// removeOld does the part of a change that takes the existing object out of the state.
func (w *world) removeOld(r *runner, c change) {
	if c.action.Destroys() || c.action == plan.Forget {
		w.cloud.untrack(c.address)
	}
	if c.action.Destroys() {
		r.report.Applied.Deleted = append(r.report.Applied.Deleted, c.address)
	}
}

// interruptChange stops an apply in order. An object that it was creating stays tainted.
func (w *world) interruptChange(r *runner, c change) {
	w.logf("runner: is interrupted at the %s of %s", c.action, c.address)
	if c.action.Creates() && w.chance(50) {
		w.removeOld(r, c)
		w.model.leftBehind(w.cloud.write(c, true))
	}
	w.model.applyWentWrong(r.plan, c.address)
	r.fail(protocol.Failure{Kind: protocol.FailedStopped, Retryable: true})
}

// killEngine ends an engine with no chance to record its work. The change under way may have taken effect, and the
// lock stays.
func (w *world) killEngine(r *runner) {
	if r.step.Kind == ledger.StepPlan && !r.done && !r.step.Plan.NoLock {
		w.takeLock(r)
	}
	if !r.writing() || r.step.Kind != ledger.StepApply || r.nextChange < 0 {
		return
	}
	var c change
	if r.nextChange < len(r.plan.changes) && w.chance(70) {
		c = r.plan.changes[r.nextChange]
		w.logf("runner: the %s of %s took effect, and the state does not know", c.action, c.address)
	}
	if c.action.Destroys() {
		w.cloud.edit(c.address, func(o *object) { o.gone = true })
	}
	if c.action.Creates() {
		r.report.Applied.Created = []protocol.Created{{Address: c.address, ID: fmt.Sprint(secret, w.cloud.newID())}}
	}
	w.model.lostTrackOf(c)
	w.model.applyWentWrong(r.plan, c.address)
}

func (w *world) kill(r *runner) {
	if !r.ended {
		w.killEngine(r)
		r.ended = true
	}
}

// liveRunners lists the runners that have not ended.
func (w *world) liveRunners() []*runner {
	w.runners = slices.DeleteFunc(w.runners, func(r *runner) bool { return r.ended })
	return w.runners
}

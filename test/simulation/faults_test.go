package simulation

import (
	"fmt"
	"strconv"
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// rotate is also a person's reaction to a run that lacks credentials. The new ones are not always better.
var rotate = happening{"credentials rotate", 8, func(w *world) string {
	w.credentials++
	if w.chance(40) {
		w.refusesCredentials = refusesNone
	}
	return ""
}}

// worldEvents has everything that happens without a person's asking.
var worldEvents = []happening{
	rotate,
	{"the cloud refuses the credentials", 3, func(w *world) string {
		w.refusesCredentials = pick(w, refusesWrites, refusesAll)
		return ""
	}},
	{"an object drifts", 5, (*world).drift},
	{"the provider gets a quirk", 2, func(w *world) string {
		address := pick(w, addresses[:]...)
		w.cloud.quirks[address] = pick(w, noQuirk, noisy, nondeterministic, neverSettles)
		return fmt.Sprint(address, " ", w.cloud.quirks[address])
	}},
	{"the dependency applies", 1, func(w *world) string {
		w.revision.dependency++
		return ""
	}},
	{"the dependency is not Ready", 2, func(w *world) string { return w.toggle(&w.dependencyNotReady) }},
	{"an input is missing", 2, func(w *world) string { return w.toggle(&w.inputMissing) }},
	{"Secrets are unwritable", 2, func(w *world) string { return w.toggle(&w.secretsUnwritable) }},
	{"pods cannot start", 1, func(w *world) string { return w.toggle(&w.podsCannotStart) }},
	{"the manager restarts", 2, func(w *world) string {
		w.updateCache()
		w.leaderSince, w.sourceUnanswered = w.now, true
		return ""
	}},
	{"someone else's lock is", 4, (*world).lockOrRelease},
	{"someone else writes the state", 1, func(w *world) string {
		if w.backend.Managed() || w.cloud.lock != nil || len(w.cloud.state.objects) == 0 {
			return impossible
		}
		w.cloud.wroteState()
		w.model.othersWroteState()
		return ""
	}},
	{"the backend's state is", 3, (*world).loseOrRestoreState},
	{"the runner is killed", 4, onRunner(func(w *world, r *runner) { w.kill(r) })},
	{"the runner is evicted", 4, onRunner(func(_ *world, r *runner) { r.terminating = true })},
	{"the engine runs out of memory", 2, onRunner((*world).runOutOfMemory)},
	{"the runner's pod is deleted by force", 2, onRunner(func(w *world, r *runner) {
		r.deleted = true
		if !r.silent() {
			w.kill(r)
		}
	})},
	{"the runner's node falls silent", 2, onRunner(func(w *world, r *runner) {
		if r.silent() {
			return
		}
		w.updateCache()
		w.reconcile() // Kubernetes takes most of a minute to notice, so the controller has caught up by then
		r.silentSince = w.now
	})},
}

// toggle starts or ends a fault.
func (w *world) toggle(fault *bool) string {
	*fault = !*fault && w.chance(60)
	return strconv.FormatBool(*fault)
}

// mendSomeFault ends one kind of lasting fault, so that a life is seldom stuck for long.
func (w *world) mendSomeFault() {
	fault := pick(w, &w.inputMissing, &w.dependencyNotReady, &w.secretsUnwritable, &w.podsCannotStart)
	if *fault {
		*fault, w.changed = false, true
		w.logf("world: the faults are now %+v", w.faults)
	}
}

func onRunner(fault func(*world, *runner)) func(*world) string {
	return func(w *world) string {
		r := w.job
		if r == nil || r.pod == "" || r.ended {
			return impossible
		}
		fault(w, r)
		return r.run
	}
}

func (w *world) runOutOfMemory(r *runner) {
	if r.done || r.step.Kind != ledger.StepApply || r.nextChange < 0 {
		return
	}
	w.killEngine(r)
	r.fail(protocol.Failure{Kind: protocol.FailedMemory, Retryable: true})
	r.report.Applied.Killed, r.report.State = true, w.cloud.state.info()
}

func (w *world) drift() string {
	address := pick(w, addresses[:]...)
	if w.chance(25) {
		w.cloud.edit(address, func(o *object) { o.gone = true })
		return address + " is deleted"
	}
	size := 4 + w.random.IntN(3)
	w.cloud.edit(address, func(o *object) { o.live.size = size })
	return fmt.Sprint(address, " has size ", size)
}

func (w *world) lockOrRelease() string {
	switch {
	case w.backend.Managed(), w.cloud.lock != nil && w.lockHolder != nil:
		return impossible
	case w.cloud.lock != nil:
		w.cloud.lock = nil
		return "released"
	}
	w.cloud.lock, w.lockHolder = &diagnose.Lock{ID: fmt.Sprint("lock-", w.cloud.newID()), Who: "ada@laptop"}, nil
	return "taken"
}

// loseOrRestoreState empties the backend of a settled workspace, or undoes that.
func (w *world) loseOrRestoreState() string {
	switch {
	case w.lostState != nil:
		w.cloud.state, w.lostState = *w.lostState, nil
		return "restored"
	case w.backend.Managed() || w.phase() != ledger.PhaseSettled || len(w.cloud.state.objects) == 0:
		return impossible
	}
	w.lostState, w.cloud.state = new(w.cloud.state), state{objects: map[string]object{}}
	return "lost"
}

// endSilence brings back a silent node, whose kubelet then stops a deleted pod, or removes the node.
func (w *world) endSilence(r *runner) {
	if w.chance(50) {
		w.logf("world: the node of %s is removed", r.run)
		r.nodeRemoved, r.deleted = true, true
	} else {
		w.logf("world: the node of %s is back", r.run)
	}
	if r.deleted {
		w.kill(r)
	}
	r.silentSince = time.Time{}
}

package simulation

import (
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/internal/manager/policy"
)

// busySteps is how long people and faults are at work in one life.
const busySteps = 400

// live plays one life: a busy time, a quiet time, and a person who wants the workspace in sync. It returns the promise
// that was broken, or "".
func (w *world) live() (broken brokenPromise) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case brokenPromise:
			broken = cause
		default:
			panic(cause)
		}
	}()
	// Each life has only some kinds of event, and its own pace, so that rare orders of a few kinds come up too.
	people, events := w.someOf(peopleActions), w.someOf(worldEvents)
	pace, lag := pick(w, 2, 4, 8, 20), pick(w, 0, 50, 85)
	for i := 0; i < busySteps && !w.gone; i++ {
		w.tick()
		reactions := w.reactions()
		switch {
		case w.chance(pace):
			w.happen("person:", people)
		case len(reactions) > 0 && w.chance(8):
			w.happen("person:", reactions)
		case w.chance(pace / 2), w.chance(5) && w.job != nil && w.job.writing():
			w.happen("world:", events)
		default:
			w.stepSomeActor(lag)
		}
	}
	w.comeToRest()
	w.bringInSync()
	return ""
}

// tick counts a step, and lets a second pass.
func (w *world) tick() {
	w.totals.steps++
	w.now = w.now.Add(time.Second)
}

// someOf returns a random part of the happenings, each as often as its weight says.
func (w *world) someOf(all []happening) (some []happening) {
	share := pick(w, 35, 60, 100)
	for _, h := range all {
		if w.chance(share) {
			some = append(some, slices.Repeat([]happening{h}, h.weight)...)
		}
	}
	return some
}

func (w *world) happen(who string, choices []happening) {
	for range min(len(choices), 3) {
		if w.do(who, pick(w, choices...)) {
			return
		}
	}
}

// do says whether the happening was possible.
func (w *world) do(who string, h happening) bool {
	details := h.happen(w)
	if details == impossible {
		return false
	}
	w.logf("%s %s %s", who, h.name, details)
	w.totals.happenings[h.name]++
	w.changed = true
	return true
}

// stepSomeActor lets one part of the system take a step. The workspace controller misses lag percent of its turns.
func (w *world) stepSomeActor(lag int) {
	runners := w.liveRunners()
	switch {
	case w.sourceUnanswered && w.chance(30):
		w.sourceUnanswered, w.changed = false, true
	case w.cached != nil && w.chance(7):
		w.updateCache()
	case w.job != nil && w.job.silent() && w.chance(8):
		w.endSilence(w.job)
	case w.chance(3):
		w.mendSomeFault()
	case w.chance(2):
		w.now = w.now.Add(pick(w, time.Minute, 20*time.Minute, 3*time.Hour))
	case len(runners) > 0 && w.chance(75):
		w.stepRunner(pick(w, runners...))
	case w.ledger.RunOpen() && w.chance(35):
		w.supervise()
	case w.changed && w.chance(lag):
	case !w.changed && !w.ledger.RunOpen() && w.chance(15):
		w.sleep()
		w.reconcile()
	default:
		w.reconcile()
	}
}

// sleep lets the time pass until a controller wants to look again. It says whether one does.
func (w *world) sleep() bool {
	until := w.wake
	if w.ledger.RunOpen() {
		until = policy.Earliest(until, w.superviseAt)
	}
	if until.After(w.now) {
		w.now = until
	}
	return !until.IsZero()
}

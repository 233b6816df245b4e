// Package queue caps the Jobs that run at once, in all and in each namespace.
package queue

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/driftsafe/driftsafe/internal/store"
)

// Queue hands out slots, one for each state and one for each preview. Changes go before checks and previews.
// Among equals, the namespace that has the fewest slots goes first, and then whoever asked first.
type Queue struct {
	limit, namespaceLimit int
	wake                  func(store.Key)

	mu      sync.Mutex
	slots   map[store.Key]use
	taken   map[string]int
	waiting map[store.Key]ticket
	tickets int
}

// use says what a slot is used for.
type use int

const (
	// busy is the slot of an open run.
	busy use = iota + 1
	// idle is the slot of a warm runner.
	idle
	// evicted is the slot of a warm runner that was told to give it up.
	evicted
)

type ticket struct {
	number     int
	background bool
}

// New returns a Queue. It calls wake, which must not block, when a state has got its slot or must give it up.
func New(limit, namespaceLimit int, wake func(store.Key)) *Queue {
	return &Queue{
		limit: limit, namespaceLimit: namespaceLimit, wake: wake,
		slots: map[store.Key]use{}, taken: map[string]int{}, waiting: map[store.Key]ticket{},
	}
}

// Admit asks for a slot, and says whether the key has one. background is true for a check or a preview.
func (q *Queue) Admit(key store.Key, background bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.slots[key] == busy {
		return true
	}
	q.free(key) // a warm runner that the new run cannot use is on its way out
	t, waits := q.waiting[key]
	if waits && t.background == background {
		return false // nothing has changed since the last dispatch
	}
	if !waits {
		q.tickets++
		t.number = q.tickets
	}
	t.background = background
	q.waiting[key] = t
	q.dispatch(key)
	return q.slots[key] == busy
}

// Occupy gives a slot to a Job that exists, whatever the limits.
func (q *Queue) Occupy(key store.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.take(key, busy)
}

// Idle marks the slot as that of a warm runner. It says whether the runner may stay, or must give way.
func (q *Queue) Idle(key store.Key) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.slots[key] != evicted {
		q.take(key, idle)
		q.dispatch(key)
	}
	return q.slots[key] == idle
}

// Release ends a state's slot, or its wait.
func (q *Queue) Release(key store.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.waiting, key)
	if q.slots[key] != 0 {
		q.free(key)
		q.dispatch(key)
	}
}

// Counts returns how many runs wait, and how many slots are taken.
func (q *Queue) Counts() (waiting, taken int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting), len(q.slots)
}

func (q *Queue) take(key store.Key, u use) {
	if q.slots[key] == 0 {
		q.taken[key.Namespace]++
	}
	q.slots[key] = u
	delete(q.waiting, key)
}

func (q *Queue) free(key store.Key) {
	if q.slots[key] == 0 {
		return
	}
	delete(q.slots, key)
	q.taken[key.Namespace]--
	if q.taken[key.Namespace] == 0 {
		delete(q.taken, key.Namespace)
	}
}

// dispatch fills the free slots, and then evicts a warm runner whose slot a waiting run could use. It wakes each key
// that this concerns, except the caller's.
func (q *Queue) dispatch(caller store.Key) {
	tell := func(key store.Key) {
		if key != caller {
			q.wake(key)
		}
	}
	for len(q.slots) < q.limit {
		key, found := q.next()
		if !found {
			break
		}
		q.take(key, busy)
		tell(key)
	}
	if key, found := q.runnerToEvict(); found {
		q.slots[key] = evicted
		tell(key)
	}
}

func (q *Queue) next() (best store.Key, found bool) {
	rank := func(t ticket) int {
		if t.background {
			return 1
		}
		return 0
	}
	for key, t := range q.waiting {
		b := q.waiting[best]
		order := cmp.Or(rank(t)-rank(b), q.taken[key.Namespace]-q.taken[best.Namespace], t.number-b.number)
		if q.taken[key.Namespace] < q.namespaceLimit && (!found || order < 0) {
			best, found = key, true
		}
	}
	return best, found
}

// runnerToEvict picks a warm runner, unless one is being evicted already. Releasing that one's slot dispatches again.
func (q *Queue) runnerToEvict() (victim store.Key, found bool) {
	uses := slices.Collect(maps.Values(q.slots))
	if slices.Contains(uses, evicted) || !slices.Contains(uses, idle) {
		return store.Key{}, false
	}
	_, anyHelps := q.next()
	wanted := map[string]bool{}
	for key := range q.waiting {
		wanted[key.Namespace] = true
	}
	for key, u := range q.slots {
		if u == idle && (anyHelps || wanted[key.Namespace]) {
			victim, found = key, true
		}
	}
	return victim, found
}

package queue

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/internal/store"
)

func key(namespace, state string) store.Key { return store.Key{Namespace: namespace, State: state} }

func TestChangesGoFirstAndNamespacesTakeTurns(t *testing.T) {
	var woken []store.Key
	q := New(2, 2, func(k store.Key) { woken = append(woken, k) })
	q.Admit(key("big", "1"), false)
	q.Admit(key("big", "2"), false)
	q.Admit(key("idle", "check"), true)
	q.Admit(key("big", "3"), false)
	q.Admit(key("small", "1"), false)
	q.Release(key("big", "1"))
	q.Release(key("small", "1"))
	q.Release(key("big", "2"))
	if want := []store.Key{key("small", "1"), key("big", "3"), key("idle", "check")}; !slices.Equal(woken, want) {
		t.Errorf("admitted %v, want %v", woken, want)
	}
}

func TestAWarmRunnerGivesWayOnlyWhereThatHelps(t *testing.T) {
	q := New(3, 1, func(store.Key) {})
	q.Idle(key("a", "warm"))
	q.Idle(key("b", "warm"))
	if q.Admit(key("a", "new"), false) || !q.Idle(key("b", "warm")) || q.Idle(key("a", "warm")) {
		t.Fatal("only the warm runner of the full namespace should be told to go")
	}
	if q.Release(key("a", "warm")); !q.Admit(key("a", "new"), false) {
		t.Error("the freed slot was not handed on")
	}
}

func TestLimitsHoldAndNoSlotIsWasted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := New(3, 2, func(store.Key) {})
		for range 50 {
			k := key(rapid.StringMatching("[abc]").Draw(t, "namespace"), rapid.StringMatching("[1-4]").Draw(t, "state"))
			if rapid.Bool().Draw(t, "admit") {
				q.Admit(k, rapid.Bool().Draw(t, "routine"))
			} else {
				q.Release(k)
			}
			if len(q.slots) > 3 || q.taken[k.Namespace] > 2 {
				t.Fatalf("over the limits: %v", q.slots)
			}
			if next, found := q.next(); found && len(q.slots) < 3 {
				t.Fatalf("%v waits beside a free slot", next)
			}
		}
	})
}

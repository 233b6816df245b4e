package gateway

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// created is the heartbeat after an apply has made an object.
func created(done int32, id string) protocol.Heartbeat {
	return protocol.Heartbeat{Done: done, Total: 2, Created: []protocol.Created{{Address: "fake_object." + id, ID: id}}}
}

var bothObjects = []ledger.CreatedObject{{Address: "fake_object.a", ID: "a"}, {Address: "fake_object.b", ID: "b"}}

func (r runner) checkProgressHasBothObjects(t *testing.T) {
	t.Helper()
	progress, err := store.ReadProgress(t.Context(), r.f.API, r.key)
	must(t, err)
	if progress.Apply != r.f.load(r.key).Run.ApplyID() || progress.Done != 2 || !slices.Equal(progress.Created, bothObjects) {
		t.Errorf("the progress is %+v", progress.Progress)
	}
}

// freezeCache makes the cache of ledgers stay as it is now.
func (f *fixture) freezeCache() {
	var secrets corev1.SecretList
	must(f.t, f.API.List(f.t.Context(), &secrets))
	f.Ledgers = fake.NewClientBuilder().WithLists(&secrets).Build()
}

func TestHeartbeatsWriteOnlyNewsAndNeverTheLedger(t *testing.T) {
	f := newFixture(t)
	r := f.openRun("app").applying()

	r.heartbeat(protocol.Heartbeat{})
	f.checkWrites()
	r.heartbeat(created(1, "a"))
	f.checkWrites(store.KindProgress)
	r.heartbeat(protocol.Heartbeat{Done: 1, Total: 2})
	f.checkWrites()
	r.heartbeat(created(2, "b"))
	f.checkWrites(store.KindProgress)

	r.checkProgressHasBothObjects(t)
}

func TestNoIDIsLostToACacheThatIsBehind(t *testing.T) {
	for name, start := range map[string]func(runner){
		"the cache shows the plan": func(r runner) {
			r.planning().f.freezeCache()
			r.report(plannedCreate())
		},
		"the cache shows no progress": func(r runner) { r.applying().f.freezeCache() },
		"the cache shows an earlier apply": func(r runner) {
			r.applying().f.freezeCache()
			entry := r.f.load(r.key)
			entry.Run.Step.Number += 2
			must(t, r.f.Store.Commit(t.Context(), entry))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t).openRun("app")
			start(r)
			r.heartbeat(created(1, "a"))
			r.heartbeat(created(2, "b"))
			r.checkProgressHasBothObjects(t)
		})
	}
}

func TestIDsGoInTheJournalIfTheProgressCannotBeStored(t *testing.T) {
	for name, obstruct := range map[string]func(*fixture){
		"a quota": func(f *fixture) { f.refused = store.KindProgress },
		"another Secret has its name": func(f *fixture) {
			must(t, f.API.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "driftsafe-app-progress"}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			r := f.openRun("app").applying()
			obstruct(f)

			r.heartbeat(protocol.Heartbeat{Total: 2})
			if slices.Contains(f.writes, store.KindLedger) {
				t.Error("a heartbeat with no id wrote the ledger")
			}
			r.heartbeat(created(1, "a"))
			r.heartbeat(created(2, "b"))
			if got := f.load(r.key).Journal.Created; !slices.Equal(got, bothObjects) {
				t.Errorf("the journal has %+v", got)
			}
		})
	}
}

func TestOnlyACancelStopsAnApply(t *testing.T) {
	f := newFixture(t)
	r := f.openRun("app").applying()
	for stop, want := range map[ledger.Outcome]bool{"": false, ledger.OutcomeSuperseded: false, ledger.OutcomeCancelled: true} {
		entry := f.load(r.key)
		entry.Run.Stop = stop
		must(t, f.Store.Commit(t.Context(), entry))
		if got := r.heartbeat(protocol.Heartbeat{}).Stop; got != want {
			t.Errorf("%q: got %v", stop, got)
		}
	}
}

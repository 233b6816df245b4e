package gateway

import (
	"net/http"
	"reflect"
	"testing"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

func TestARepeatedReportGetsTheSameStepAndChangesNothing(t *testing.T) {
	f := newFixture(t)
	r := f.openRun("app").planning()
	applied := protocol.Report{Number: 2, Applied: &protocol.Applied{Completed: 1}, State: &protocol.StateInfo{Lineage: "l", Serial: 1, Resources: 1}}
	for i, report := range []protocol.Report{plannedCreate(), applied} {
		first := r.report(report)
		f.writes = nil
		second := r.report(report)
		if want := []protocol.StepKind{protocol.StepApply, protocol.StepExit}[i]; first.Kind != want || !reflect.DeepEqual(first, second) {
			t.Errorf("got %+v and then %+v, want %s twice", first, second, want)
		}
		f.checkWrites()
	}
	if entry := f.load(r.key); entry.Run.Applies != 1 || entry.Phase.Name() != ledger.PhaseSettled {
		t.Errorf("the phase is %s, after %d applies", entry.Phase.Name(), entry.Run.Applies)
	}
	r.checkEveryRoute(t, http.StatusGone)
	f.checkWrites()
}

func TestAReportOnAnotherStepIsRefused(t *testing.T) {
	f := newFixture(t)
	r := f.openRun("app").applying()
	for body, want := range map[string]int{`{"number": 0}`: http.StatusConflict, `{"number": 3}`: http.StatusConflict, `{"number": "2"}`: http.StatusBadRequest} {
		checkStatus(t, body, r.call(http.MethodPost, protocol.RouteReport, []byte(body)), want)
	}
	f.checkWrites()
}

func TestNoApplyStartsIfItsStateCouldNotBeStored(t *testing.T) {
	f := newFixture(t)
	r := f.openRun("app").planning()
	f.refused = store.KindState

	step := r.report(plannedCreate())

	if entry := f.load(r.key); step.Kind != protocol.StepExit || entry.Run.Applies != 0 || entry.Journal != nil {
		t.Errorf("the step is %+v, with the journal %+v", step, entry.Journal)
	}
}

func TestARunThatOnlyPlansUploadsNoState(t *testing.T) {
	f := newFixture(t)
	r := f.openRun("app").planning()
	checkStatus(t, "the upload", r.call(http.MethodPut, protocol.RouteState, gzipped(t, "state")), http.StatusConflict)
	f.checkWrites()
}

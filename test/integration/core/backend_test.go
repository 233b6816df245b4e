package core_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// stateServer serves the engines' http backend.
type stateServer struct {
	mu    sync.Mutex
	state []byte
	locks int
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	switch r.Method {
	case http.MethodGet:
		_, err = w.Write(s.state)
	case http.MethodPost:
		s.state, err = io.ReadAll(r.Body)
	case "LOCK":
		s.locks++
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (s *stateServer) read() (state string, locks int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.state), s.locks
}

// writeFromALaptop raises the serial, as an apply elsewhere does.
func (s *stateServer) writeFromALaptop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = regexp.MustCompile(`("serial": ?\d+)`).ReplaceAll(s.state, []byte("${1}0"))
}

// ownBackend returns a server, and an edit that makes a module use it.
func (f *fixture) ownBackend() (*stateServer, sc.Edit) {
	backend := &stateServer{}
	server := httptest.NewServer(backend)
	f.t.Cleanup(server.Close)
	return backend, sc.HTTPBackend(server.URL)
}

func TestOwnBackendIsRespectedAndItsFirstPlanWaits(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		backend, useIt := f.ownBackend()
		w := f.app(engine, useIt)
		plan := w.WaitPlan()
		f.wantCounts("", counts{})
		w.Approve(plan.ID)
		sc.Equal(f, "the backend", w.WaitReady().Status.State.Backend, "http")
		sc.Equal(f, "the managed state", w.State(), "")
		state, locks := backend.read()
		f.Contains("the backend's state", state, f.object("app").ID)
		sc.Equal(f, "the apply took the lock", locks > 0, true)

		f.wantNoDrift(w.Check())
		_, after := backend.read()
		sc.Equal(f, "the locks after a check", after, locks)
		w.Update(sc.Var("value", "two"))
		w.WaitReady()
	})
}

func TestPlansWaitAfterSomeoneElseWroteTheState(t *testing.T) {
	f := start(t)
	backend, useIt := f.ownBackend()
	w := f.readyApp(useIt, sc.NoApproval)
	backend.writeFromALaptop()
	w.Update(sc.Var("value", "two"), sc.RequireApproval(api.ApprovalDestructive))
	f.wantReady(w.WaitReason(api.ReasonAwaitingApproval), api.ReasonAwaitingApproval, "state")
	w.Update(sc.Var("value", "three"))
	w.WaitReason(api.ReasonAwaitingApproval)
	f.wantCounts("", counts{Creates: 1})

	w.Update(sc.Var("value", "one"))
	w.WaitReady()
	w.Update(sc.Var("value", "four"))
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1, Updates: 1})
}

func TestObserveNeverApplies(t *testing.T) {
	f := start(t)
	w := f.app(sc.Mode(api.ModeObserve), sc.NoApproval, sc.DriftPolicy(api.DriftCorrect))
	plan := w.WaitReason(api.ReasonDriftDetected).Status.Plan
	sc.Equal(f, "the additions", plan.Add, 1)
	w.Approve(plan.ID)
	f.wantReady(w.Check(), api.ReasonDriftDetected)
	f.wantCounts("", counts{})
	w.Update(sc.Mode(api.ModeApply))
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1})
}

package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

type workspace = v1alpha1.TerraformWorkspace

// planView is a plan in the form that the page shows.
type planView struct {
	Summary v1alpha1.PlanSummary `json:"summary"`
	Counts  string               `json:"counts"`
	Note    string               `json:"note"`
	Lines   []operate.Line       `json:"lines"`
}

// streamLine is one line of a streamed response. A line with an error is the last one.
type streamLine[T any] struct {
	Value T      `json:"value,omitzero"`
	Error string `json:"error,omitempty"`
}

func (s *Server) api() http.Handler {
	const workspacePath = "/api/workspaces/{namespace}/{name}"
	mux := http.NewServeMux()
	mux.Handle("GET /api/session", serveJSON(func(*http.Request) (Session, error) { return s.session, nil }))
	mux.Handle("GET /api/fleet", serveStream(func(r *http.Request, send func(operate.FleetEvent) error) error {
		return s.client.WatchFleet(r.Context(), s.session.Namespace, send)
	}))
	mux.Handle("GET "+workspacePath, serveJSON(func(r *http.Request) (*operate.Detail, error) {
		ws, err := s.workspace(r)
		if err != nil {
			return nil, err
		}
		return s.client.Describe(r.Context(), ws)
	}))
	mux.Handle("GET "+workspacePath+"/plan", serveJSON(s.plan))
	mux.Handle("GET "+workspacePath+"/runs/{run}/plan", serveJSON(s.plan))
	mux.Handle("GET "+workspacePath+"/runs/{run}/log", serveStream(s.log))
	mux.Handle("POST "+workspacePath+"/approve/{plan}", serveJSON(func(r *http.Request) (operate.Summary, error) {
		return s.act(r, func(ctx context.Context, ws *workspace) (*operate.Request, error) {
			return s.client.Approve(ctx, ws, r.PathValue("plan"))
		})
	}))
	mux.Handle("POST "+workspacePath+"/reject/{plan}", serveJSON(func(r *http.Request) (operate.Summary, error) {
		return s.act(r, func(ctx context.Context, ws *workspace) (*operate.Request, error) {
			return s.client.Reject(ctx, ws, r.PathValue("plan"))
		})
	}))
	suspend := func(suspend bool) action {
		return func(ctx context.Context, ws *workspace) (*operate.Request, error) {
			return s.client.Suspend(ctx, ws, suspend)
		}
	}
	for name, do := range map[string]action{
		"retry": s.client.Retry, "reconcile": s.client.Reconcile, "cancel": s.client.Cancel, "suspend": suspend(true), "resume": suspend(false),
	} {
		mux.Handle("POST "+workspacePath+"/"+name, serveJSON(func(r *http.Request) (operate.Summary, error) { return s.act(r, do) }))
	}
	return mux
}

type action func(context.Context, *workspace) (*operate.Request, error)

func (s *Server) act(r *http.Request, do action) (operate.Summary, error) {
	ws, err := s.workspace(r)
	if err != nil {
		return operate.Summary{}, err
	}
	request, err := do(r.Context(), ws)
	if err != nil {
		return operate.Summary{}, err
	}
	return operate.Summarize(request.Workspace), nil
}

func (s *Server) workspace(r *http.Request) (*workspace, error) {
	namespace := r.PathValue("namespace")
	if s.session.Namespace != "" && namespace != s.session.Namespace {
		return nil, fmt.Errorf("%w: this dashboard shows only namespace %s", operate.ErrRefused, s.session.Namespace)
	}
	return s.client.Workspace(r.Context(), namespace, r.PathValue("name"))
}

func (s *Server) run(r *http.Request) (*v1alpha1.WorkspaceRun, error) {
	ws, err := s.workspace(r)
	if err != nil {
		return nil, err
	}
	return s.client.FindRun(r.Context(), ws.Namespace, ws.Name, r.PathValue("run"))
}

func (s *Server) plan(r *http.Request) (planView, error) {
	p, err := s.choosePlan(r)
	if err != nil {
		return planView{}, err
	}
	return planView{p.Summary, p.Summary.Counts(), p.Note, p.Lines()}, nil
}

func (s *Server) choosePlan(r *http.Request) (*operate.Plan, error) {
	if r.PathValue("run") != "" {
		run, err := s.run(r)
		if err != nil {
			return nil, err
		}
		return s.client.PlanOf(r.Context(), run)
	}
	ws, err := s.workspace(r)
	if err != nil {
		return nil, err
	}
	return s.client.WaitingPlan(r.Context(), ws)
}

func (s *Server) log(r *http.Request, send func(string) error) error {
	run, err := s.run(r)
	if err != nil {
		return err
	}
	// A page that has gone away ends the request's context, and so the log.
	return s.client.Log(r.Context(), run, true, func(line string) { _ = send(line + "\n") })
}

// serveJSON serves a value as JSON, or an error as text.
func serveJSON[T any](get func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		value, err := get(r)
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // fails only if the page has gone away
	})
}

// serveStream serves values as they come, each as a line of JSON.
func serveStream[T any](produce func(*http.Request, func(T) error) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		encoder := json.NewEncoder(w)
		err := produce(r, func(value T) error {
			return errors.Join(encoder.Encode(streamLine[T]{Value: value}), http.NewResponseController(w).Flush())
		})
		if err != nil {
			_ = encoder.Encode(streamLine[T]{Error: err.Error()}) // fails only if the page has gone away
		}
	})
}

func statusOf(err error) int {
	switch {
	case apierrors.IsForbidden(err):
		return http.StatusForbidden
	case apierrors.IsNotFound(err), errors.Is(err, operate.ErrNoPlan):
		return http.StatusNotFound
	case errors.Is(err, operate.ErrRefused):
		return http.StatusConflict
	}
	return http.StatusBadGateway
}

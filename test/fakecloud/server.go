package fakecloud

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

const maxRequest = 64 << 20

// Server is the cloud. Each call is a POST of JSON to /TENANT/VERB, and a
// tenant exists from its first call. There is no authentication.
type Server struct {
	mux     *http.ServeMux
	mu      sync.Mutex
	tenants map[string]*tenant
}

// NewServer returns an empty cloud.
func NewServer() *Server {
	s := &Server{mux: http.NewServeMux(), tenants: map[string]*tenant{}}
	route(s, "call", (*tenant).call)
	route(s, "wait", (*tenant).wait)
	route(s, "abort", locked((*tenant).abort))
	route(s, "list", locked((*tenant).list))
	route(s, "counts", locked((*tenant).countsOf))
	route(s, "put", locked((*tenant).put))
	route(s, "remove", locked((*tenant).remove))
	route(s, "inject", locked((*tenant).inject))
	route(s, "clear", locked((*tenant).clear))
	route(s, "block", locked((*tenant).block))
	route(s, "release", locked((*tenant).release))
	return s
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func (s *Server) tenant(name string) *tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenants[name] == nil {
		s.tenants[name] = &tenant{counts: map[string]Counts{}, tokens: map[string]string{}}
	}
	return s.tenants[name]
}

func locked[In, Out any](method func(*tenant, In) (Out, error)) func(*tenant, context.Context, In) (Out, error) {
	return func(t *tenant, _ context.Context, in In) (Out, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		return method(t, in)
	}
}

func route[In, Out any](s *Server, verb string, method func(*tenant, context.Context, In) (Out, error)) {
	serve := func(w http.ResponseWriter, r *http.Request) error {
		// Only once the body is read to its end does the context notice a caller's death.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err != nil {
			return err
		}
		var in In
		if err := json.Unmarshal(body, &in); err != nil {
			return err
		}
		out, err := method(s.tenant(r.PathValue("tenant")), r.Context(), in)
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(out)
	}
	s.mux.HandleFunc("POST /{tenant}/"+verb, func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
}

package servers

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"
)

// Backend serves the engines' http backend, with locking. Its URL is the state's, the lock's and the unlock's address.
type Backend struct {
	*Server

	mu   sync.Mutex
	data BackendData
}

// BackendData is what a Backend holds.
type BackendData struct {
	State string
	// Lock is nil while the state is free.
	Lock *Lock
	// ReadOnly refuses every write of the state.
	ReadOnly bool
}

// Lock is a state lock, as the engines describe it.
type Lock struct {
	ID, Who, Operation string
	Created            time.Time
}

// NewBackend starts a backend that has no state yet.
func NewBackend(tb testing.TB, opts ...Option) *Backend {
	tb.Helper()
	b := &Backend{Server: newServer(tb, opts)}
	b.start(http.HandlerFunc(b.serve))
	return b
}

// Data returns what the backend holds now.
func (b *Backend) Data() (data BackendData) {
	b.Edit(func(d *BackendData) { data = *d })
	return data
}

// Edit changes what the backend holds, between two requests.
func (b *Backend) Edit(change func(*BackendData)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.data)
}

func (b *Backend) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // The client has gone.
	}
	b.Edit(func(d *BackendData) {
		switch {
		case req.Method == http.MethodGet:
			_, err = io.WriteString(w, d.State)
		case req.Method == "UNLOCK":
			d.Lock = nil
		case req.Method == "LOCK" && d.Lock != nil:
			w.WriteHeader(http.StatusLocked)
			err = json.NewEncoder(w).Encode(d.Lock)
		case req.Method == "LOCK":
			err = json.Unmarshal(body, &d.Lock)
		case d.ReadOnly:
			w.WriteHeader(http.StatusForbidden)
		default:
			d.State = string(body)
		}
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

// Package gateway is the HTTPS endpoint that runners call, on every replica of the manager. It keeps nothing between
// requests: each one reads the ledger, asks the policy, and saves the ledger by compare-and-swap before it answers.
package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Gateway serves the routes of package protocol.
type Gateway struct {
	// API reads from the API server, and Ledgers from a cache, for calls that can do with an older ledger.
	API      client.Client
	Ledgers  client.Reader
	Store    *store.Store
	Resolver *inputs.Resolver
	Defaults Defaults
	// Retention has the states whose Secrets were deleted.
	Retention *store.Retention
	// UnclaimedStates lists the states of a namespace that no workspace claims.
	UnclaimedStates func(ctx context.Context, namespace string) ([]store.Key, error)
	// RetryBase is the wait before the first retry.
	RetryBase time.Duration

	limits   limiter
	watchers watchers
	// largeBodies counts the large bodies in memory.
	largeBodies atomic.Int32
	// background counts the work that goes on after an answer.
	background sync.WaitGroup
}

// Defaults has the manager's settings for engines and providers.
type Defaults struct {
	// Engine is the name of the one that a workspace gets if it names none.
	Engine              string
	Terraform, OpenTofu protocol.EngineRequest
	CLIConfig           string
	ProviderMirror      string
}

// call is one request of a runner.
type call struct {
	*http.Request

	reply http.ResponseWriter
	// key is that of the ledger, until the call turns out to be a preview's.
	key   store.Key
	token string
}

// refusal is an answer other than success.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

var (
	errUnauthenticated = &refusal{http.StatusUnauthorized, "the token is missing, or not valid for the gateway"}
	errForbidden       = &refusal{http.StatusForbidden, "the caller is not this run's runner"}
	errBusy            = &refusal{http.StatusTooManyRequests, "too many requests"}
	errClosed          = &refusal{http.StatusGone, "the run is closed"}
)

// Handler returns the routes.
func (g *Gateway) Handler() http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, limit int64, serve func(*call) error) {
		mux.HandleFunc(method+" "+protocol.Base("{namespace}", "{state}")+path, func(w http.ResponseWriter, r *http.Request) {
			g.serve(w, r, limit, serve)
		})
	}
	run := func(route string) string { return protocol.RunPath("{run}", route) }
	const small = 4 << 10
	route(http.MethodPost, protocol.RouteClaim, small, g.claim)
	route(http.MethodPost, protocol.RouteNext, small, g.next)
	route(http.MethodPost, run(protocol.RouteReport), protocol.MaxReportBytes, g.report)
	route(http.MethodPost, run(protocol.RouteHeartbeat), largeBody, g.heartbeat)
	route(http.MethodGet, run(protocol.RouteState), small, g.getState)
	route(http.MethodPut, run(protocol.RouteState), protocol.MaxStateBytes, g.putState)
	route(http.MethodGet, run(protocol.RouteRescue), small, g.getRescue)
	route(http.MethodPut, run(protocol.RouteRescue), protocol.MaxStateBytes, g.putRescue)
	route(http.MethodGet, run(protocol.RouteSource), small, g.getSource)
	route(http.MethodPut, run(protocol.RouteSource), protocol.MaxSourceBytes, g.putSource)
	return mux
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, limit int64, serve func(*call) error) {
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	c := &call{Request: r, reply: w, key: store.Key{Namespace: r.PathValue("namespace"), State: r.PathValue("state")}}
	err := g.admit(c, func() error {
		if r.ContentLength > limit {
			return &http.MaxBytesError{Limit: limit}
		}
		return serve(c)
	})
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		http.Error(w, fmt.Sprintf("the body is over the limit of %d bytes", tooLarge.Limit), http.StatusRequestEntityTooLarge)
	} else if refused, is := errors.AsType[*refusal](err); is {
		http.Error(w, refused.text, refused.status)
	} else if err != nil {
		if r.Context().Err() == nil {
			log.FromContext(r.Context()).Error(err, "Could not serve a runner", "path", r.URL.Path)
		}
		why := "the manager could not reach the API server, or was refused by it"
		if errors.Is(err, ledger.ErrNewerFormat) {
			why = "this replica of the manager is older than the ledger's format"
		}
		http.Error(w, why, http.StatusServiceUnavailable)
	}
}

// readTimeout is how long a runner has to send a body.
const readTimeout = 15 * time.Minute

// Serve answers on listener until ctx ends.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener, config *tls.Config) error {
	server := &http.Server{
		Handler: g.Handler(), TLSConfig: config, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: readTimeout,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer g.background.Wait()
	// Runners repeat their calls, so nothing is gained by letting one finish.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// change edits a ledger. It returns new data, which is stored only if the ledger now refers to it.
type change func(*store.Entry) ([]*store.Packed, error)

// update applies a change to the stored ledger. If someone else wrote the ledger first, it reads it and tries again.
// entry saves the first read, and may be nil.
func (g *Gateway) update(c *call, entry *store.Entry, edit change) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 10
	return retry.OnError(backoff, store.IsConflict, func() (err error) {
		e := entry
		entry = nil
		if e == nil {
			if e, err = g.load(c, g.API); err != nil {
				return err
			}
		}
		packed, err := edit(e)
		if err != nil {
			return err
		}
		unused, err := g.Store.Save(c.Context(), e, packed...)
		g.drop(c, unused...)
		return err
	})
}

func (g *Gateway) load(c *call, from client.Reader) (*store.Entry, error) {
	entry, err := store.Read(c.Context(), from, c.key)
	if errors.Is(err, ledger.ErrNewerFormat) {
		return nil, err // the runner tries again, and reaches a replica of the later release
	}
	if apierrors.IsNotFound(err) || store.IsUnusable(err) {
		return nil, errForbidden
	}
	return entry, err
}

// drop deletes blobs without keeping the runner waiting.
func (g *Gateway) drop(c *call, blobs ...ledger.Blob) {
	if len(blobs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context()), 20*time.Second)
	g.background.Go(func() {
		defer cancel()
		if err := g.Store.Drop(ctx, c.key, blobs...); err != nil {
			log.FromContext(ctx).Error(err, "Could not delete unused data", "namespace", c.key.Namespace, "state", c.key.State)
		}
	})
}

// workspace reads the open run's workspace. One that is gone reads as an empty spec, which lets no apply start.
func (g *Gateway) workspace(c *call, run *ledger.Run) (*v1alpha1.TerraformWorkspace, error) {
	ws := &v1alpha1.TerraformWorkspace{}
	err := g.API.Get(c.Context(), client.ObjectKey{Namespace: c.key.Namespace, Name: run.Workspace}, ws)
	if apierrors.IsNotFound(err) || err == nil && ws.StateName() != c.key.State {
		ws = &v1alpha1.TerraformWorkspace{}
		ws.Namespace, ws.Name, ws.Spec.StateName = c.key.Namespace, run.Workspace, c.key.State
		policy.Supersede(run)
		return ws, nil
	}
	return ws, err
}

// Bounds of a JSON body. Decoded, an empty object or string takes fifty times its size.
const (
	maxObjects, maxMembers = 1 << 20, 4 << 20
	// largeBody is the size above which only largeAtOnce bodies are in memory, each for at most largeBodyTime.
	largeBody, largeAtOnce, largeBodyTime = 2 << 20, 2, time.Minute
)

func decode[T any](c *call) (body T, err error) {
	data, err := io.ReadAll(c.Body)
	switch {
	case err != nil:
	case bytes.Count(data, []byte("{")) > maxObjects || bytes.Count(data, []byte(",")) > maxMembers:
		err = &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has over %d objects, or over %d members", maxObjects, maxMembers)}
	case json.Unmarshal(data, &body) != nil:
		err = &refusal{http.StatusBadRequest, "the body is not the JSON that this route takes"}
	}
	return body, err
}

// reserve makes room in memory for the call's body, if that is large.
func (g *Gateway) reserve(c *call) (release func(), err error) {
	if c.ContentLength >= 0 && c.ContentLength <= largeBody {
		return func() {}, nil
	}
	release = func() { g.largeBodies.Add(-1) }
	if g.largeBodies.Add(1) > largeAtOnce {
		release()
		return nil, errBusy
	}
	_ = http.NewResponseController(c.reply).SetReadDeadline(time.Now().Add(largeBodyTime)) // else the server's own applies
	return release, nil
}

func answer[T any](c *call, body T) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	c.reply.Header().Set("Content-Type", "application/json")
	_, _ = c.reply.Write(data) // a runner that misses the answer asks again
	return nil
}

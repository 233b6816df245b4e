package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/internal/protocol"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// idleTimeout closes a connection on which nothing is sent or received. It is longer than the gateway lets a call
	// to RouteNext wait.
	idleTimeout = 2 * time.Minute
	// heartbeatTimeout is short, since a heartbeat is repeated anyway.
	heartbeatTimeout = 10 * time.Second
	// outageLogInterval is the time between two log lines that say that the gateway is still unreachable.
	outageLogInterval = time.Minute
)

// refusedError is an answer from the gateway that a retry will not change.
type refusedError struct {
	status int
	reason string
}

func (r *refusedError) Error() string {
	return fmt.Sprintf("the gateway refused it (%d %s): %s", r.status, http.StatusText(r.status), r.reason)
}

// runIsLost says whether err means that the run no longer belongs to this runner.
func runIsLost(err error) bool {
	r, ok := errors.AsType[*refusedError](err)
	return ok && (r.status == http.StatusGone || r.status == http.StatusForbidden || r.status == http.StatusUnauthorized)
}

var errNoRoom = errors.New("the gateway cannot store the state")

// gateway is the client of one ledger's routes.
type gateway struct {
	base, tokenFile, credential string
	client                      *http.Client
	log                         *log
}

func newGateway(base, ca, tokenFile string, log *log) (*gateway, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(ca)) && strings.HasPrefix(base, "https:") {
		return nil, fmt.Errorf("%s holds no certificate", protocol.EnvCA)
	}
	dialer := net.Dialer{
		Timeout:         5 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 3 * time.Second, Count: 3},
	}
	transport := &http.Transport{ // It has no Proxy, whatever the environment says.
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			return idleTimeoutConn{conn}, err
		},
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13},
		TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression:  true,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second},
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &gateway{base: base, tokenFile: tokenFile, credential: rand.Text(), client: client, log: log}, nil
}

// idleTimeoutConn fails once nothing was read or written for idleTimeout, however long a transfer takes.
type idleTimeoutConn struct{ net.Conn }

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// request is one call. read gets the body of an answer that has one.
type request struct {
	method, path, token string
	stateInfo           []byte
	body                []byte
	read                func(io.Reader) error
}

func (g *gateway) try(ctx context.Context, r request) error {
	req, err := http.NewRequestWithContext(ctx, r.method, g.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+cmp.Or(r.token, g.credential))
	if r.stateInfo != nil {
		req.Header.Set(protocol.HeaderState, string(r.stateInfo))
	}
	resp, err := g.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode < http.StatusMultipleChoices {
		if r.read == nil || resp.StatusCode == http.StatusNoContent {
			return nil
		}
		return r.read(resp.Body)
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 2048)) // The status says enough without it.
	reason := strings.TrimSpace(string(text))
	switch {
	case resp.StatusCode == http.StatusInsufficientStorage:
		return fmt.Errorf("%w: %s", errNoRoom, reason)
	case resp.StatusCode == http.StatusTooManyRequests, resp.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("%s: %s", resp.Status, reason)
	}
	return &refusedError{resp.StatusCode, reason}
}

// retry calls try until it succeeds, is refused, or ctx ends.
func (g *gateway) retry(ctx context.Context, try func() error) error {
	remind := time.Now().Add(time.Second)
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := try()
		if _, refused := errors.AsType[*refusedError](err); err == nil || refused {
			return err
		}
		if time.Now().After(remind) {
			g.log.printf("Waiting for the gateway: %v", err)
			remind = time.Now().Add(outageLogInterval)
		}
		if !sleep(ctx, backoff/2+mathrand.N(backoff/2)) {
			return fmt.Errorf("calling the gateway: %w", err)
		}
	}
}

func (g *gateway) call(ctx context.Context, r request) error {
	return g.retry(ctx, func() error { return g.try(ctx, r) })
}

// sleep returns false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// post builds a POST request with in as its JSON body. The decoded answer is stored in *out, but only if it is
// complete.
func post[In, Out any](path string, in In, out **Out) (request, error) {
	body, err := json.Marshal(in)
	return request{method: http.MethodPost, path: path, body: body, read: func(r io.Reader) error {
		var answer Out
		if err := json.NewDecoder(r).Decode(&answer); err != nil {
			return err
		}
		*out = &answer
		return nil
	}}, err
}

var errNoAnswer = errors.New("the gateway's answer is empty")

func (g *gateway) claim(ctx context.Context) (a *protocol.Assignment, err error) {
	r, err := post(protocol.RouteClaim, protocol.Claim{Credential: g.credential}, &a)
	if err != nil {
		return nil, err
	}
	err = g.retry(ctx, func() error {
		token, err := os.ReadFile(g.tokenFile) // The kubelet may renew it meanwhile.
		if err != nil {
			return err
		}
		r.token = strings.TrimSpace(string(token))
		if err := g.try(ctx, r); err != nil || a != nil {
			return err
		}
		return errNoAnswer
	})
	return a, err
}

func (g *gateway) next(ctx context.Context) (a *protocol.Assignment, err error) {
	r, err := post(protocol.RouteNext, struct{}{}, &a)
	for err == nil && a == nil {
		err = g.call(ctx, r)
	}
	return a, err
}

func (g *gateway) report(ctx context.Context, run string, report *protocol.Report) (step *protocol.Step, err error) {
	r, err := post(protocol.RunPath(run, protocol.RouteReport), report, &step)
	if len(r.body) > protocol.MaxReportBytes && report.Plan != nil {
		shorter := *report
		shorter.Plan, shorter.Failure = nil, &protocol.Failure{Kind: protocol.FailedSpec, Message: fmt.Sprintf(
			"The plan's description is over %d MiB. Split the module, or make the change in parts.", protocol.MaxReportBytes>>20)}
		return g.report(ctx, run, &shorter)
	}
	if err == nil {
		err = g.call(ctx, r)
	}
	if err == nil && step == nil {
		err = errNoAnswer
	}
	return step, err
}

// heartbeat sends one heartbeat, without retries.
func (g *gateway) heartbeat(ctx context.Context, run string, beat protocol.Heartbeat) (stop bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	var reply *protocol.HeartbeatReply
	r, err := post(protocol.RunPath(run, protocol.RouteHeartbeat), beat, &reply)
	if err == nil {
		err = g.try(ctx, r)
	}
	return reply != nil && reply.Stop, err
}

// download saves what a route has to a file, and says whether it had anything.
func (g *gateway) download(ctx context.Context, run, route, file string) (found bool, err error) {
	err = g.call(ctx, request{method: http.MethodGet, path: protocol.RunPath(run, route), read: func(r io.Reader) error {
		found = true
		return writeFile(file, r)
	}})
	return found, err
}

// writeFile writes a private file.
func writeFile(path string, r io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, r)
	return errors.Join(err, file.Close())
}

// putState uploads a state, without retries.
func (g *gateway) putState(ctx context.Context, run, route string, s *snapshot) error {
	header := s.state.StateInfo
	header.Addresses = nil
	info, err := json.Marshal(header)
	if err != nil {
		return err
	}
	return g.try(ctx, request{method: http.MethodPut, path: protocol.RunPath(run, route), stateInfo: info, body: s.gzipped})
}

// putStateWithRetries retries an upload until the gateway stores or refuses the state. noRoom is true if any try failed
// for lack of room.
func (g *gateway) putStateWithRetries(run, route string, s *snapshot) (noRoom bool, err error) {
	ctx := context.Background()
	err = g.retry(ctx, func() error {
		err := g.putState(ctx, run, route, s)
		noRoom = noRoom || errors.Is(err, errNoRoom)
		return err
	})
	return noRoom, err
}

func (g *gateway) putSource(ctx context.Context, run string, archive []byte) error {
	return g.call(ctx, request{method: http.MethodPut, path: protocol.RunPath(run, protocol.RouteSource), body: archive})
}

package testenv

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/driftsafe/driftsafe/test/scenario"
)

// Gateway stands in for the gateway's Service: it hands each connection to the next replica.
type Gateway struct {
	// URL is what runners are given.
	URL string

	mu       sync.Mutex
	replicas []*replica
	next     int
	cut      bool
}

// replica is an address, and a context whose end closes the connections to it.
type replica struct {
	address string
	ctx     context.Context
	hangUp  context.CancelFunc
}

func (r *replica) renew() { r.ctx, r.hangUp = context.WithCancel(context.Background()) }

func (e *Env) startGateway(tb testing.TB) *Gateway {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	scenario.Must(tb, err)
	e.onStop(listener.Close)
	g := &Gateway{URL: "https://" + listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go g.forward(conn)
		}
	}()
	return g
}

// Cut closes every connection and refuses new ones, until Mend or the end of the test.
func (g *Gateway) Cut(tb testing.TB) {
	tb.Cleanup(g.Mend)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cut = true
	for _, r := range g.replicas {
		r.hangUp()
		r.renew()
	}
}

// Mend undoes Cut.
func (g *Gateway) Mend() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cut = false
}

func (g *Gateway) add(address string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := &replica{address: address}
	r.renew()
	g.replicas = append(g.replicas, r)
}

func (g *Gateway) remove(address string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.IndexFunc(g.replicas, func(r *replica) bool { return r.address == address }); i >= 0 {
		g.replicas[i].hangUp()
		g.replicas = slices.Delete(g.replicas, i, i+1)
	}
}

func (g *Gateway) pick() (replica, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cut || len(g.replicas) == 0 {
		return replica{}, false
	}
	g.next++
	return *g.replicas[g.next%len(g.replicas)], true
}

// forward has nobody to tell of an error: the runner sees its connection end.
func (g *Gateway) forward(runner net.Conn) {
	defer func() { _ = runner.Close() }()
	target, ok := g.pick()
	if !ok {
		return
	}
	server, err := net.Dial("tcp", target.address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	ctx, end := context.WithCancel(target.ctx)
	defer end()
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		end()
	}
	go pipe(server, runner)
	go pipe(runner, server)
	<-ctx.Done()
}

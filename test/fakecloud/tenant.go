package fakecloud

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// tenant is one test's part of the cloud.
type tenant struct {
	mu      sync.Mutex
	objects []*Object
	counts  map[string]Counts
	faults  []*Fault
	gates   []*gate
	// tokens maps a create's token to its object's id, or to "" once aborted.
	tokens map[string]string
}

type gate struct {
	gateSpec
	used     bool
	reached  chan struct{}
	released chan struct{}
	release  func()
}

func (t *tenant) call(ctx context.Context, req Request) (Reply, error) {
	if err := t.pass(ctx, gateSpec{req.Op, req.Object.Name, Before}); err != nil {
		return Reply{}, err
	}
	reply := t.perform(req)
	return reply, t.pass(ctx, gateSpec{req.Op, req.Object.Name, After})
}

// pass waits at the first unused gate that matches, if there is one.
func (t *tenant) pass(ctx context.Context, at gateSpec) error {
	g := t.claim(at)
	if g == nil {
		return nil
	}
	close(g.reached)
	select {
	case <-g.released:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (t *tenant) claim(at gateSpec) *gate {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.gates {
		if !g.used && g.Op == at.Op && g.When == at.When && (g.Name == "" || g.Name == at.Name) {
			g.used = true
			return g
		}
	}
	return nil
}

func (t *tenant) perform(req Request) Reply {
	t.mu.Lock()
	defer t.mu.Unlock()
	reply := Reply{Fault: t.takeFault(req)}
	if reply.Error = refusals[reply.Fault]; reply.Error != "" {
		return reply
	}
	stored := t.find(req.Object.ID)
	switch req.Op {
	case Read:
		reply.Object = clone(stored)
	case Plan, FinalPlan:
		if stored != nil {
			stored.Frozen = stored.Frozen || reply.Fault == ChangeAction
			reply.Frozen = stored.Frozen
		}
		if networks := t.named(req.Object.Network); req.Object.Network != "" && len(networks) > 0 {
			reply.Object = &networks[0]
		}
	case Create:
		if _, aborted := t.tokens[req.Token]; aborted {
			return Reply{Error: "the create was aborted"}
		}
		stored = t.add()
		if req.Token != "" {
			t.tokens[req.Token] = stored.ID
		}
		t.count(req.Object.Name, Counts{Creates: 1})
		write(stored, req.Object, &reply)
	case Update:
		if stored == nil {
			return Reply{Error: "status 404: no such object"}
		}
		t.count(stored.Name, Counts{Updates: 1})
		write(stored, req.Object, &reply)
	case Delete:
		if stored != nil {
			t.count(stored.Name, Counts{Deletes: 1})
			t.drop(stored.ID)
		}
	}
	return reply
}

// write stores an object as the reply's fault demands.
func write(stored *Object, wanted Object, reply *Reply) {
	wanted.ID, wanted.Frozen = stored.ID, stored.Frozen
	*stored = wanted
	switch reply.Fault {
	case ChangeComputed:
		stored.ETag = rand.Text()
	case LowerValue:
		stored.Value = strings.ToLower(stored.Value)
	case LowerZone:
		stored.Zone = strings.ToLower(stored.Zone)
	case FailLate:
		reply.Error = "the object did not become healthy"
	}
	reply.Object = clone(stored)
	if reply.Fault == Revert {
		stored.Value += "-reverted"
	}
}

func (t *tenant) takeFault(req Request) Kind {
	for i, f := range t.faults {
		affects := f.Op == req.Op || f.Op == "" && slices.Contains(defaultOps[f.Kind], req.Op)
		if !affects || f.Name != "" && f.Name != req.Object.Name || f.Kind == ChangeAction && req.Object.ID == "" {
			continue
		}
		switch f.Times {
		case Always:
		case 1:
			t.faults = slices.Delete(t.faults, i, i+1)
		default:
			f.Times--
		}
		return f.Kind
	}
	return ""
}

func clone(o *Object) *Object {
	if o == nil {
		return nil
	}
	return new(*o)
}

func (t *tenant) add() *Object {
	o := &Object{ID: "obj-" + strings.ToLower(rand.Text()[:12])}
	t.objects = append(t.objects, o)
	return o
}

func (t *tenant) drop(id string) {
	t.objects = slices.DeleteFunc(t.objects, func(o *Object) bool { return o.ID == id })
}

func (t *tenant) find(id string) *Object {
	for _, o := range t.objects {
		if o.ID == id {
			return o
		}
	}
	return nil
}

func (t *tenant) named(name string) []Object {
	var found []Object
	for _, o := range t.objects {
		if name == "" || o.Name == name {
			found = append(found, *o)
		}
	}
	return found
}

func (t *tenant) count(name string, more Counts) {
	for _, key := range []string{name, ""} {
		c := t.counts[key]
		t.counts[key] = Counts{c.Creates + more.Creates, c.Updates + more.Updates, c.Deletes + more.Deletes}
	}
}

// The methods below serve a test's calls. The server holds the lock for them.

func (t *tenant) list(name string) ([]Object, error) { return t.named(name), nil }

func (t *tenant) countsOf(name string) (Counts, error) { return t.counts[name], nil }

func (t *tenant) put(o Object) (Object, error) {
	stored := t.find(o.ID)
	if o.ID == "" {
		stored = t.add()
	} else if stored == nil {
		return Object{}, fmt.Errorf("no object has id %q", o.ID)
	}
	o.ID = stored.ID
	*stored = o
	return o, nil
}

func (t *tenant) remove(id string) (nothing, error) {
	if t.find(id) == nil {
		return nothing{}, fmt.Errorf("no object has id %q", id)
	}
	t.drop(id)
	return nothing{}, nil
}

func (t *tenant) inject(f Fault) (nothing, error) {
	if defaultOps[f.Kind] == nil || f.Times < 0 {
		return nothing{}, fmt.Errorf("fault %+v needs a known kind, and times of 0 or more", f)
	}
	t.faults = append(t.faults, &f)
	return nothing{}, nil
}

func (t *tenant) clear(nothing) (nothing, error) {
	t.faults = nil
	return nothing{}, nil
}

func (t *tenant) abort(token string) (*Object, error) {
	id := t.tokens[token]
	t.tokens[token] = id
	return clone(t.find(id)), nil
}

func (t *tenant) block(spec gateSpec) (int, error) {
	if spec.When != Before && spec.When != After {
		return 0, fmt.Errorf("a gate holds a call %q or %q its effect, not %q", Before, After, spec.When)
	}
	g := &gate{gateSpec: spec, reached: make(chan struct{}), released: make(chan struct{})}
	g.release = sync.OnceFunc(func() { close(g.released) })
	t.gates = append(t.gates, g)
	return len(t.gates) - 1, nil
}

func (t *tenant) gate(id int) (*gate, error) {
	if id < 0 || id >= len(t.gates) {
		return nil, errors.New("no such gate")
	}
	return t.gates[id], nil
}

func (t *tenant) release(id int) (nothing, error) {
	g, err := t.gate(id)
	if err == nil {
		g.release()
	}
	return nothing{}, err
}

// wait takes the lock itself, since it must not hold it while it waits.
func (t *tenant) wait(ctx context.Context, id int) (nothing, error) {
	t.mu.Lock()
	g, err := t.gate(id)
	t.mu.Unlock()
	if err != nil {
		return nothing{}, err
	}
	select {
	case <-g.reached:
		return nothing{}, nil
	case <-ctx.Done():
		return nothing{}, ctx.Err()
	}
}

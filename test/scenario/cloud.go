package scenario

import (
	"context"

	"github.com/driftsafe/driftsafe/test/fakecloud"
)

// Cloud adds to a fake cloud's client the calls that fail the test on an error.
type Cloud struct {
	*fakecloud.Client

	s *Scenario
}

// Cloud ties a fake cloud to the scenario's test, context and timeout.
func (s *Scenario) Cloud(client *fakecloud.Client) Cloud { return Cloud{client, s} }

// Named returns the objects of a name, or all for "", oldest first.
func (c Cloud) Named(name string) []fakecloud.Object {
	c.s.T.Helper()
	objects, err := c.Objects(c.s.Ctx, name)
	Must(c.s.T, err)
	return objects
}

// Writes returns the provider's writes to the objects of a name, or to all for "".
func (c Cloud) Writes(name string) fakecloud.Counts {
	c.s.T.Helper()
	counts, err := c.Counts(c.s.Ctx, name)
	Must(c.s.T, err)
	return counts
}

// Gate holds one call to a Cloud.
type Gate struct {
	s    *Scenario
	gate fakecloud.Gate
}

// Hold sets a gate for the next call of op on an object of the name.
func (c Cloud) Hold(op fakecloud.Op, name string, when fakecloud.When) Gate {
	c.s.T.Helper()
	gate, err := c.Block(c.s.Ctx, op, name, when)
	Must(c.s.T, err)
	return Gate{c.s, gate}
}

// WaitReached waits until a call is held.
func (g Gate) WaitReached() {
	g.s.T.Helper()
	ctx, cancel := context.WithTimeout(g.s.Ctx, g.s.Timeout)
	defer cancel()
	Must(g.s.T, g.gate.Wait(ctx))
}

// Release lets the call go on.
func (g Gate) Release() {
	g.s.T.Helper()
	Must(g.s.T, g.gate.Release(g.s.Ctx))
}

package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

var addresses = [...]string{"fake.a", "fake.b", "fake.c"}

const (
	actionAddress = "action.fake.notify"
	// secret is part of every value and every object id that the policy gets.
	secret = "s3cret"
)

// attributes are an object's arguments. A new zone replaces the object.
type attributes struct{ size, zone int }

// block is what the module says of one address.
type block struct {
	attributes

	// present is a resource block, and forgotten a removed block that keeps the object.
	present, forgotten bool
}

// intent is the part of the inputs that the spec and the variables decide.
type intent struct {
	blocks [len(addresses)]block
	// invokes makes each change of the first address invoke an action.
	invokes           bool
	destroy, deletion bool
}

// revision is the part of the inputs that moves by itself.
type revision struct {
	// source counts the commits that touch the module's directory, and code those that change the module.
	source, code int
	// dependency counts the applies of the workspace that this one depends on.
	dependency int
}

type inputs struct {
	intent
	revision
}

func (in inputs) digests() ledger.Inputs {
	return ledger.Inputs{Digest: fmt.Sprint(in.intent), Source: fmt.Sprint("commit-", in.source), Dependencies: fmt.Sprint(in.dependency)}
}

// object is an object that the state tracks.
type object struct {
	id int
	// recorded is what the state says, and live what the cloud has.
	recorded, live attributes
	gone, tainted  bool
	// forced is true if the provider now wants to replace the object.
	forced bool
}

// quirk is a lasting misbehaviour of the provider at one address.
type quirk int

const (
	noQuirk quirk = iota
	// noisy has a value that differs on every plan, and applies all the same.
	noisy
	// nondeterministic has such a value too, and fails each apply, unless the fallback variables are used.
	nondeterministic
	// neverSettles reads back another size than was applied.
	neverSettles
)

// state is the engine's state.
type state struct {
	objects map[string]object
	lineage string
	serial  int64
}

func (s *state) info() *protocol.StateInfo {
	info := &protocol.StateInfo{Lineage: s.lineage, Serial: s.serial, Resources: int32(len(s.objects))}
	for _, address := range addresses {
		if _, tracked := s.objects[address]; tracked {
			info.Addresses = append(info.Addresses, address)
		}
	}
	return info
}

// cloud is the engine's side of the world.
type cloud struct {
	state  state
	quirks map[string]quirk
	// lock is the lock of the module's own backend, or nil.
	lock *diagnose.Lock
	// lastID numbers objects, locks and plans.
	lastID int
}

func (c *cloud) newID() int {
	c.lastID++
	return c.lastID
}

func (c *cloud) wroteState() {
	c.state.serial++
	if c.state.lineage == "" {
		c.state.lineage = fmt.Sprint("lineage-", c.newID())
	}
}

// change is what a plan really does to one address.
type change struct {
	address string
	action  plan.Action
	// object is the id of the existing object, or 0.
	object                     int
	before, after              attributes
	tainted, outside, unstable bool
}

// enginePlan is a plan with its values. The policy only ever gets its outline or its description.
type enginePlan struct {
	id      int
	inputs  inputs
	options ledger.PlanOptions
	state   *protocol.StateInfo
	changes []change
}

func (p *enginePlan) String() string {
	var parts []string
	for _, c := range p.changes {
		text := fmt.Sprintf("%s %s #%d %v>%v", c.action, c.address, c.object, c.before, c.after)
		for i, is := range []bool{c.tainted, c.outside, c.unstable} {
			if is {
				text += []string{" tainted", " drifted", " unstable"}[i]
			}
		}
		parts = append(parts, text)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (p *enginePlan) changeAt(address string) change {
	for _, c := range p.changes {
		if c.address == address {
			return c
		}
	}
	return change{}
}

func (c *cloud) plan(in inputs, options ledger.PlanOptions) *enginePlan {
	p := &enginePlan{id: c.newID(), inputs: in, options: options, state: c.state.info()}
	for i, address := range addresses {
		want := in.blocks[i]
		if options.Destroy {
			want = block{}
		}
		if i == len(addresses)-1 {
			want.size += in.code / 2 % 2 // every other new version of the code changes the last object
		}
		if len(options.Target) > 0 && !slices.Contains(options.Target, address) {
			continue
		}
		if planned := c.planAddress(address, want, options); planned.action != "" {
			p.changes = append(p.changes, planned)
		}
	}
	if first := p.changeAt(addresses[0]); in.invokes && (first.action.Creates() || first.action == plan.Update) {
		p.changes = append(p.changes, change{address: actionAddress, action: plan.Invoke})
	}
	return p
}

func (c *cloud) planAddress(address string, want block, options ledger.PlanOptions) change {
	have, tracked := c.state.objects[address]
	exists := tracked && !have.gone
	planned := change{address: address}
	if exists {
		planned.object = have.id
	}
	switch {
	case !want.present && !exists:
	case want.forgotten:
		planned.action = plan.Forget
	case !want.present:
		planned.action = plan.Delete
	default:
		planned.after = want.attributes
		planned.unstable = c.quirks[address] == noisy || c.quirks[address] == nondeterministic && !options.Fallback
		if !exists {
			planned.action, planned.outside = plan.Create, tracked
			break
		}
		planned.before, planned.outside = have.live, have.live.size != have.recorded.size && have.live.size != want.size
		if have.tainted || have.forced || have.live.zone != want.zone || slices.Contains(options.Replace, address) {
			planned.action, planned.tainted = plan.Replace, have.tainted
		} else if have.live.size != want.size || planned.unstable {
			planned.action = plan.Update
		}
	}
	return planned
}

// report returns the plan as a runner reports it after a step of this kind.
func (p *enginePlan) report(kind ledger.StepKind) *plan.Plan {
	reported := &plan.Plan{Described: kind != ledger.StepPlan || len(p.changes) == 0, Probed: kind == ledger.StepProbe}
	if reported.Described {
		reported.Configuration = fmt.Sprint("code-", p.inputs.code)
	}
	for _, c := range p.changes {
		wire := plan.Change{Address: c.address, Type: "fake", Action: c.action, Tainted: c.tainted, Outside: c.outside}
		if c.action == plan.Invoke {
			wire.TriggeredBy, wire.TriggerEvent = addresses[0], "after_update"
		}
		if reported.Described && c.object != 0 {
			wire.Prior = fmt.Sprint(secret, c.object)
		}
		if reported.Described && (c.action.Creates() || c.action == plan.Update) {
			wire.Fields = p.fieldsOf(c, reported.Probed)
		}
		reported.Changes = append(reported.Changes, wire)
	}
	slices.SortFunc(reported.Changes, func(a, b plan.Change) int { return strings.Compare(a.Address, b.Address) })
	return reported
}

func (p *enginePlan) fieldsOf(c change, probed bool) (fields []plan.Field) {
	add := func(f plan.Field, before, after int) {
		f.After = fmt.Sprint(secret, after)
		if c.action != plan.Create {
			f.Before = fmt.Sprint(secret, before)
		}
		if f.Changed() || c.action.Creates() {
			fields = append(fields, f)
		}
	}
	add(plan.Field{Path: ".size", Outside: c.outside && c.action != plan.Create}, c.before.size, c.after.size)
	if c.unstable {
		add(plan.Field{Path: ".token", Unstable: probed}, 0, p.id)
	}
	add(plan.Field{Path: ".zone"}, c.before.zone, c.after.zone)
	return fields
}

// refresh writes what the cloud has into the state, as each apply does first.
func (c *cloud) refresh(targets []string) {
	for address, o := range c.state.objects {
		switch {
		case len(targets) > 0 && !slices.Contains(targets, address):
		case o.gone:
			delete(c.state.objects, address)
		default:
			o.recorded = o.live
			c.state.objects[address] = o
		}
	}
	c.wroteState()
}

// write creates or updates an object, and tracks it.
func (c *cloud) write(planned change, tainted bool) object {
	o := c.state.objects[planned.address]
	if planned.action.Creates() {
		o = object{id: c.newID(), tainted: tainted}
	}
	o.live = planned.after
	if c.quirks[planned.address] == neverSettles {
		o.live.size += 10
	}
	o.recorded = o.live
	c.state.objects[planned.address] = o
	c.wroteState()
	return o
}

func (c *cloud) untrack(address string) {
	delete(c.state.objects, address)
	c.wroteState()
}

// edit changes a tracked object, if there is one.
func (c *cloud) edit(address string, edit func(*object)) {
	if o, tracked := c.state.objects[address]; tracked {
		edit(&o)
		c.state.objects[address] = o
	}
}

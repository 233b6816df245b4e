package fakecloud

// Object is a thing in the cloud.
type Object struct {
	ID      string
	Name    string
	Zone    string
	Value   string
	Secret  string
	Network string
	ETag    string
	// Frozen makes the provider plan a replace for any change.
	Frozen bool
}

// Link returns the object's long name.
func (o Object) Link() string { return "https://cloud.test/objects/" + o.Name }

// Counts are the writes that took effect under one name.
type Counts struct {
	Creates, Updates, Deletes int
}

// Op is a kind of call from the provider.
type Op string

// The calls.
const (
	Create Op = "create"
	Read   Op = "read"
	Update Op = "update"
	Delete Op = "delete"
	// Plan is the planning of an object during a plan.
	Plan Op = "plan"
	// FinalPlan is its second planning, during the apply.
	FinalPlan Op = "final-plan"
)

// Kind is a way to misbehave.
type Kind string

// The kinds of Fault, with the class that each leads to.
const (
	// ChangePlan plans another etag during the apply: PlanChanged. Two plans
	// are equal, so even for ever it is no NondeterministicValue.
	ChangePlan Kind = "change-plan"
	// ChangeAction turns an update into a replace during the apply:
	// ActionChanged. It freezes the object, so the next plan shows the replace.
	ChangeAction Kind = "change-action"
	// Unstable plans a new etag each time that it plans a change: PlanChanged
	// from the engine, and NondeterministicValue from a probe. Use it for ever.
	Unstable Kind = "unstable"
	// BreakPlan plans a value that the configuration does not have: InvalidPlan.
	BreakPlan Kind = "break-plan"

	// ChangeComputed returns another etag than planned: ResultDiffers, with a
	// clean plan after an untaint.
	ChangeComputed Kind = "change-computed"
	// LowerValue stores value in lower case: ResultDiffers, if it has a capital.
	// For ever, the update that follows an untaint fails the same way.
	LowerValue Kind = "lower-value"
	// LowerZone stores zone in lower case: ResultDiffers, if it has a capital,
	// and then a plan that replaces the object.
	LowerZone Kind = "lower-zone"
	// LeaveUnknown returns link as unknown: ResultDiffers, with a clean plan
	// after an untaint.
	LeaveUnknown Kind = "leave-unknown"
	// Vanish writes the object and returns null: ResourceVanished.
	Vanish Kind = "vanish"
	// Revert reports success and then changes value. For ever, it is a PerpetualDiff.
	Revert Kind = "revert"

	// Throttle refuses a write, or the Op given, with a rate limit error.
	Throttle Kind = "throttle"
	// Deny refuses a write, or the Op given, with a credentials error.
	Deny Kind = "deny"
	// Fail refuses a write, or the Op given, with an ordinary error.
	Fail Kind = "fail"
	// FailLate writes the object and returns it with an ordinary error, which
	// taints it after a create.
	FailLate Kind = "fail-late"
)

// defaultOps are the calls that a kind affects when the fault names no Op.
var defaultOps = map[Kind][]Op{
	ChangePlan:     {FinalPlan},
	ChangeAction:   {FinalPlan},
	Unstable:       {Plan, FinalPlan},
	BreakPlan:      {Plan},
	ChangeComputed: {Create, Update},
	LowerValue:     {Create, Update},
	LowerZone:      {Create, Update},
	LeaveUnknown:   {Create, Update},
	Vanish:         {Create, Update},
	Revert:         {Create, Update},
	Throttle:       {Create, Update, Delete},
	Deny:           {Create, Update, Delete},
	Fail:           {Create, Update, Delete},
	FailLate:       {Create, Update},
}

var refusals = map[Kind]string{
	Throttle: "status 429: rate limit exceeded",
	Deny:     "status 403: access denied",
	Fail:     "the cloud had an internal fault",
}

// Always is the Times of a fault that lasts until Clear.
const Always = 0

// Fault makes calls misbehave. A call suffers the oldest fault that matches it,
// so faults that are injected in a row play in that order.
type Fault struct {
	Kind Kind
	// Name limits the fault to the objects of one name.
	Name string
	// Op limits the fault to one kind of call.
	Op Op
	// Times is how many calls suffer it, or Always.
	Times int
}

// When is the moment at which a Gate holds a call.
type When string

// The moments, relative to the call's effect.
const (
	Before When = "before"
	After  When = "after"
)

// Request is a call from the provider.
type Request struct {
	Op     Op
	Object Object
	// Token identifies a create, for Client.Abort.
	Token string
}

// Reply answers a Request.
type Reply struct {
	// Object is nil if there is none. For a plan it is the network that was named.
	Object *Object
	// Fault is the misbehaviour that the provider must act out, if any.
	Fault Kind
	// Error is the cloud's error. With an Object, the write took effect.
	Error string
	// Frozen tells a plan whether the object is frozen.
	Frozen bool
}

type gateSpec struct {
	Op   Op
	Name string
	When When
}

type nothing struct{}

package ledger

import "time"

// Phase is where a workspace is in its lifecycle. Each phase is a type with only the data that makes sense in it. For
// example, Paused has no field for an approval, so no approval can outlast a pause.
type Phase interface {
	Name() PhaseName
	// Unfinished returns what the phase knows of work that is not done.
	Unfinished() Work
}

// PhaseName names a Phase.
type PhaseName string

// The names of the phases.
const (
	PhaseSettled          PhaseName = "Settled"
	PhaseRunOwed          PhaseName = "RunOwed"
	PhaseRunning          PhaseName = "Running"
	PhaseAwaitingApproval PhaseName = "AwaitingApproval"
	PhaseAwaitingWindow   PhaseName = "AwaitingWindow"
	PhaseDriftReported    PhaseName = "DriftReported"
	PhaseBackingOff       PhaseName = "BackingOff"
	PhaseAwaitingLock     PhaseName = "AwaitingLock"
	PhasePaused           PhaseName = "Paused"
)

// Event names something that moves a workspace from one phase to the next. Package policy has the table of them.
type Event string

// Transition is one move through the lifecycle.
type Transition struct {
	Event Event     `json:"event"`
	From  PhaseName `json:"from"`
	To    PhaseName `json:"to"`
	Time  time.Time `json:"time"`
	// EndedApproval is the id of the plan whose approval the event ended, if it ended one.
	EndedApproval string `json:"endedApproval,omitempty"`
}

// Work is what passes from phase to phase until a change is done.
type Work struct {
	// Scope is that of a one-time run.
	Scope *Scope `json:"scope,omitempty"`
	// Shown is the last plan that waited. A later plan with the same content keeps its id.
	Shown *ShownPlan `json:"shown,omitempty"`
	// Approval is for the Shown plan, unless its apply has started.
	Approval *Approval `json:"approval,omitempty"`
	// Pause is a pause that has not been lifted. The next plan decides whether the workspace goes back to it.
	Pause *Pause `json:"pause,omitempty"`
}

// Unfinished returns the work itself, for the phases that embed it.
func (w Work) Unfinished() Work { return w }

// Settled is the phase in which the objects match the inputs.
type Settled struct{}

// RunOwed is the phase in which a run starts as soon as nothing is in its way.
type RunOwed struct {
	Work `json:"work,omitzero"`

	Trigger Trigger `json:"trigger"`
}

// Running is the phase in which the ledger's run has the state's lease.
type Running struct {
	Work `json:"work,omitzero"`
}

// AwaitingApproval is the phase in which a plan waits for a person.
type AwaitingApproval struct {
	Plan ShownPlan `json:"plan"`
	// Pause is the pause that a one-time run goes around.
	Pause *Pause `json:"pause,omitempty"`
}

// AwaitingWindow is the phase in which an allowed plan waits for an apply window.
type AwaitingWindow struct {
	Plan     ShownPlan `json:"plan"`
	Approval *Approval `json:"approval,omitempty"`
	// Pause is the pause that a one-time run goes around.
	Pause *Pause `json:"pause,omitempty"`
}

// DriftReported is the phase in which the objects differ from the inputs, and only a person may correct that.
type DriftReported struct {
	Plan ShownPlan `json:"plan"`
}

// BackingOff is the phase between a failed run and the next try.
type BackingOff struct {
	Work `json:"work,omitzero"`

	Note  Note      `json:"note"`
	Until time.Time `json:"until"`
	// WantsCredentials is true if the run failed because of its credentials.
	WantsCredentials bool `json:"wantsCredentials,omitempty"`
}

// AwaitingLock is the phase between a run that met someone else's backend lock and the next try.
type AwaitingLock struct {
	Work `json:"work,omitzero"`

	Note  Note      `json:"note"`
	Until time.Time `json:"until"`
	// Lock is nil if the engine did not describe it.
	Lock *Lock `json:"lock,omitempty"`
}

// Paused is the phase in which nothing is applied automatically.
type Paused struct {
	Pause Pause `json:"pause"`
	// Plan is the plan that is not applied, if there is one to read.
	Plan *ShownPlan `json:"plan,omitempty"`
}

// Name makes Settled a Phase.
func (Settled) Name() PhaseName { return PhaseSettled }

// Name makes RunOwed a Phase.
func (RunOwed) Name() PhaseName { return PhaseRunOwed }

// Name makes Running a Phase.
func (Running) Name() PhaseName { return PhaseRunning }

// Name makes AwaitingApproval a Phase.
func (AwaitingApproval) Name() PhaseName { return PhaseAwaitingApproval }

// Name makes AwaitingWindow a Phase.
func (AwaitingWindow) Name() PhaseName { return PhaseAwaitingWindow }

// Name makes DriftReported a Phase.
func (DriftReported) Name() PhaseName { return PhaseDriftReported }

// Name makes BackingOff a Phase.
func (BackingOff) Name() PhaseName { return PhaseBackingOff }

// Name makes AwaitingLock a Phase.
func (AwaitingLock) Name() PhaseName { return PhaseAwaitingLock }

// Name makes Paused a Phase.
func (Paused) Name() PhaseName { return PhasePaused }

// Unfinished returns no work.
func (Settled) Unfinished() Work { return Work{} }

// Unfinished returns the plan that waits.
func (p AwaitingApproval) Unfinished() Work {
	return Work{Scope: p.Plan.Scope, Shown: &p.Plan, Pause: p.Pause}
}

// Unfinished returns the plan that waits, with its approval.
func (p AwaitingWindow) Unfinished() Work {
	return Work{Scope: p.Plan.Scope, Shown: &p.Plan, Approval: p.Approval, Pause: p.Pause}
}

// Unfinished returns the plan that would correct the drift.
func (p DriftReported) Unfinished() Work { return Work{Scope: p.Plan.Scope, Shown: &p.Plan} }

// Unfinished returns the pause, with its plan.
func (p Paused) Unfinished() Work {
	work := Work{Shown: p.Plan, Pause: &p.Pause}
	if p.Plan != nil {
		work.Scope = p.Plan.Scope
	}
	return work
}

// WaitingPlan returns the plan that waits now, or nil. Only this plan can be approved, and only if it has an id.
func (l *Ledger) WaitingPlan() *ShownPlan {
	switch l.Phase.(type) {
	case AwaitingApproval, AwaitingWindow, DriftReported, Paused:
		return l.Phase.Unfinished().Shown
	}
	return nil
}

// UnappliedPlan returns the plan that waits, or else the approved plan whose apply has not begun, or nil.
func (l *Ledger) UnappliedPlan() *ShownPlan {
	if work := l.Phase.Unfinished(); work.Approval != nil && !work.Approval.ApplyStarted {
		return work.Shown
	}
	return l.WaitingPlan()
}

// Lock is a backend lock that someone else has.
type Lock struct {
	ID string `json:"id"`
	// Who is user@hostname.
	Who       string    `json:"who,omitempty"`
	Operation string    `json:"operation,omitempty"`
	Created   time.Time `json:"created,omitzero"`
}

// Pause says why nothing is applied automatically.
type Pause struct {
	Kind PauseKind `json:"kind"`
	Note Note      `json:"note"`
	// Sticky is true if a plan cannot tell whether the cause is gone. The pause then lasts as long as plans change one
	// of Addresses or, if there are none, anything at all. Each new plan decides again about any other pause.
	Sticky    bool     `json:"sticky,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// Underlying is the sticky pause that comes back when this one, which is not sticky, ends.
	Underlying *Pause `json:"underlying,omitempty"`
}

// PauseKind says what caused a Pause.
type PauseKind string

// The kinds of Pause.
const (
	// PauseStopped is for a cancel or a rejection.
	PauseStopped PauseKind = "Stopped"
	// PauseFailed is for a failure that no retry is left for, and PauseCredentials for one that new credentials could mend.
	PauseFailed      PauseKind = "Failed"
	PauseCredentials PauseKind = "Credentials"
	// PauseRefused is for a plan that a rule, a hold or a limit does not let through.
	PauseRefused PauseKind = "Refused"
	// PauseInconsistent is for findings, and PauseUnstableValue for a value that differs on every plan.
	PauseInconsistent  PauseKind = "Inconsistent"
	PauseUnstableValue PauseKind = "UnstableValue"
	// PauseState is for a state that is lost, unsaved or in another backend. A person may accept the state as it reads.
	PauseState PauseKind = "State"
)

package ledger

import "time"

// ShownPlan is a plan that was not applied, and is kept for people to read.
type ShownPlan struct {
	PlanSummary `json:"summary"`

	// Blob is a plan.Plan.
	Blob Blob `json:"blob"`
	// IntentChanged is true if the workspace's intent has changed since the plan waited, even if it was changed back.
	IntentChanged bool `json:"intentChanged,omitempty"`
	// Scope is that of the one-time run which made the plan.
	Scope *Scope `json:"scope,omitempty"`
	// Note says why the plan waits.
	Note Note `json:"note"`
}

// PlanSummary counts a plan's changes.
type PlanSummary struct {
	// ID is empty if the plan cannot be approved.
	ID      string `json:"id,omitempty"`
	Add     int32  `json:"add,omitempty"`
	Change  int32  `json:"change,omitempty"`
	Destroy int32  `json:"destroy,omitempty"`
	Replace int32  `json:"replace,omitempty"`
	Import  int32  `json:"import,omitempty"`
	Move    int32  `json:"move,omitempty"`
	Forget  int32  `json:"forget,omitempty"`
	Invoke  int32  `json:"invoke,omitempty"`
	Outputs int32  `json:"outputs,omitempty"`
}

// Scope limits a one-time run to some addresses.
type Scope struct {
	ID      string   `json:"id,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	Target  []string `json:"target,omitempty"`
	Replace []string `json:"replace,omitempty"`
}

// Approval records that a person approved one plan.
type Approval struct {
	PlanID string      `json:"planID"`
	Via    ApprovalVia `json:"via"`
	// User is empty if the approval was not signed.
	User string    `json:"user,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// ApplyStarted is true once the plan's apply has begun. From then on, the approval covers only what is left of the
	// ledger's Allowed plan.
	ApplyStarted bool `json:"applyStarted,omitempty"`
}

// ApprovalVia says where an approval was given.
type ApprovalVia string

// The places of an approval.
const (
	ViaAnnotation ApprovalVia = "Annotation"
	ViaSpec       ApprovalVia = "Spec"
)

// UsedApproval is an approval that has ended. It approves nothing ever again.
type UsedApproval struct {
	Approval

	End ApprovalEnd `json:"end"`
}

// ApprovalEnd says how an approval ended.
type ApprovalEnd string

// The ends of an approval.
const (
	ApprovalApplied    ApprovalEnd = "Applied"
	ApprovalCancelled  ApprovalEnd = "Cancelled"
	ApprovalRejected   ApprovalEnd = "Rejected"
	ApprovalSuperseded ApprovalEnd = "Superseded"
	ApprovalWithdrawn  ApprovalEnd = "Withdrawn"
	// ApprovalRefused is for one that was given when its plan no longer waited.
	ApprovalRefused ApprovalEnd = "Refused"
)

// AllowedPlan is the plan that policy or a person allowed, from the start of its apply until its work is done.
type AllowedPlan struct {
	Plan Blob `json:"plan"`
	// Destroyed lists the addresses whose object the apply has already destroyed.
	Destroyed []string `json:"destroyed,omitempty"`
	// Recovering is true if the apply met an inconsistency or was interrupted.
	Recovering bool `json:"recovering,omitempty"`
}

// Journal is the plan of an apply that is running, or that was interrupted and has not been compared with the state yet.
type Journal struct {
	Plan  Blob    `json:"plan"`
	Apply ApplyID `json:"apply"`
	// Created lists objects that the apply made. The apply's Progress can list more.
	Created []CreatedObject `json:"created,omitempty"`
	// StateIsComplete is true if the engine stopped in order, so that the state has everything that it made.
	StateIsComplete bool `json:"stateIsComplete,omitempty"`
}

// ApplyID names one apply of a state, by its run's sequence and its step's number.
type ApplyID struct {
	Sequence int64 `json:"sequence"`
	Step     int   `json:"step"`
}

// Before says whether the apply started before another.
func (a ApplyID) Before(other ApplyID) bool {
	return a.Sequence < other.Sequence || a.Sequence == other.Sequence && a.Step < other.Step
}

// CreatedObject is an object that an apply made. Its id can be a secret.
type CreatedObject struct {
	Address string `json:"address"`
	ID      string `json:"id"`
}

// Progress is what the heartbeats of an apply have reported. It is stored apart from the ledger.
type Progress struct {
	Apply   ApplyID         `json:"apply"`
	Done    int32           `json:"done,omitempty"`
	Total   int32           `json:"total,omitempty"`
	Created []CreatedObject `json:"created,omitempty"`
}

// Hold makes certain changes to an address wait for approval, whatever the policy and the inputs.
type Hold struct {
	Address string   `json:"address"`
	Kind    HoldKind `json:"kind"`
	// Class is that of the finding which caused the hold.
	Class string `json:"class"`
	// Deposed is true if a HoldDestroy is for the address's deposed objects, not for its current one.
	Deposed bool `json:"deposed,omitempty"`
	// ID is that of the object that may exist untracked, if it is known. It can be a secret.
	ID string `json:"id,omitempty"`
	// Replacing is true if the object that the state tracks at the address may be the old one of a replacement.
	Replacing bool `json:"replacing,omitempty"`
	// Untaint is true if the tainted object is sound and may be kept.
	Untaint bool `json:"untaint,omitempty"`
}

// HoldKind says which changes a Hold stops.
type HoldKind string

// The kinds of Hold.
const (
	// HoldCreate stops a create or replace, since the object may exist untracked.
	HoldCreate HoldKind = "Create"
	// HoldDestroy stops a delete or replace that the allowed plan did not have.
	HoldDestroy HoldKind = "Destroy"
	// HoldTaint stops the replacement of a tainted object.
	HoldTaint HoldKind = "Taint"
)

// Finding is one inconsistency.
type Finding struct {
	Class    string `json:"class"`
	Cause    string `json:"cause,omitempty"`
	Address  string `json:"address,omitempty"`
	Path     string `json:"path,omitempty"`
	Hint     string `json:"hint,omitempty"`
	Resolved bool   `json:"resolved,omitempty"`
}

// Drift is a resource that differs from the module. With no paths, the whole object is missing or unwanted.
type Drift struct {
	Address string   `json:"address"`
	Paths   []string `json:"paths,omitempty"`
}

// Correction counts the automatic applies of one diff.
type Correction struct {
	Drift Drift     `json:"drift"`
	Count int       `json:"count"`
	At    time.Time `json:"at"`
	// StayedFixed is true if a later plan was clean, which means that something outside undid the correction.
	StayedFixed bool `json:"stayedFixed,omitempty"`
}

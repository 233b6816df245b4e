// Package ledger is the memory of one state: everything that a decision depends on besides the spec and the clock.
// Status only mirrors it, so a restored or recreated workspace forgets nothing. This is a stored format.
package ledger

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// Format is the version of the stored format.
const Format = 1

// Ledger is the memory of one state.
type Ledger struct {
	Format int `json:"format"`
	// DigestKey keys every digest of a value.
	DigestKey []byte `json:"digestKey"`

	// Sequence counts runs. Run is the newest, and while it is open nothing else may touch the state.
	Sequence int64 `json:"sequence,omitempty"`
	Run      *Run  `json:"run,omitempty"`
	// LastRun is the newest run that is no preview, and LastApply the newest that started an apply.
	LastRun   string `json:"lastRun,omitempty"`
	LastApply string `json:"lastApply,omitempty"`
	Warm      *Warm  `json:"warm,omitempty"`
	// DeadPods names the last runners that are proven to have stopped. Their backend locks may be released.
	DeadPods []string `json:"deadPods,omitempty"`

	State State `json:"state,omitzero"`
	// Versions holds the managed state, oldest first. The last one is current.
	Versions []Version `json:"versions,omitempty"`
	// Rescued is a state that the module's own backend would not take.
	Rescued *Version `json:"rescued,omitempty"`
	Outputs Outputs  `json:"outputs,omitzero"`
	Pins    Pins     `json:"pins,omitzero"`
	Watch   Watch    `json:"watch,omitzero"`
	Kept    *Kept    `json:"kept,omitempty"`

	// Tried is what the last run started from, and Handled the requests that need no further answer.
	Tried   Tried    `json:"tried,omitzero"`
	Handled Requests `json:"handled,omitzero"`
	// Followup asks for a run that may apply, because the last one could not finish the job.
	Followup bool `json:"followup,omitempty"`
	// Scope is the one-time run that has not come to an end yet.
	Scope *v1alpha1.Scope `json:"scope,omitempty"`
	// Settled is the inputs that were last applied in full, or found to need no change, and Revision their revision.
	Settled  Inputs `json:"settled,omitzero"`
	Revision string `json:"revision,omitempty"`
	// Adopted says that a plan was clean or applied on this backend, so its state is the intended one.
	Adopted bool `json:"adopted,omitempty"`
	// Fallback says that the current inputs need the fallback variables.
	Fallback bool  `json:"fallback,omitempty"`
	Check    Check `json:"check,omitzero"`

	Waiting       *Waiting   `json:"waiting,omitempty"`
	Allowed       *Allowance `json:"allowed,omitempty"`
	UsedApprovals []string   `json:"usedApprovals,omitempty"`
	Journal       *Journal   `json:"journal,omitempty"`
	Holds         []Hold     `json:"holds,omitempty"`
	Pause         *Pause     `json:"pause,omitempty"`
	Retry         Retry      `json:"retry,omitzero"`

	Findings []v1alpha1.Finding `json:"findings,omitempty"`
	// Drift is what has differed, with unchanged inputs or by an outside change, since the last clean plan.
	Drift []v1alpha1.DriftedResource `json:"drift,omitempty"`
	// Observed says that Drift is only what mode Observe has not applied.
	Observed    bool         `json:"observed,omitempty"`
	Corrections []Correction `json:"corrections,omitempty"`
	// Foreign says that someone else wrote the state, and that no plan has been clean or approved since.
	Foreign bool `json:"foreign,omitempty"`
}

// New returns an empty ledger with a fresh key.
func New() *Ledger { return &Ledger{Format: Format, DigestKey: []byte(rand.Text())} }

// Busy says whether a run is open.
func (l *Ledger) Busy() bool { return l.Run != nil && l.Run.Outcome == "" }

// Blobs lists all the data that the ledger refers to.
func (l *Ledger) Blobs() []Blob {
	blobs := []Blob{l.Outputs.Blob}
	for _, v := range l.Versions {
		blobs = append(blobs, v.Blob)
	}
	if l.Rescued != nil {
		blobs = append(blobs, l.Rescued.Blob)
	}
	if l.Kept != nil {
		blobs = append(blobs, l.Kept.Module, l.Kept.Source)
	}
	if l.Busy() && l.Run.Keep != nil {
		blobs = append(blobs, l.Run.Keep.Module, l.Run.Keep.Source)
	}
	if l.Waiting != nil {
		blobs = append(blobs, l.Waiting.Plan)
	}
	if l.Allowed != nil {
		blobs = append(blobs, l.Allowed.Plan)
	}
	if l.Journal != nil {
		blobs = append(blobs, l.Journal.Plan)
	}
	return slices.DeleteFunc(blobs, func(b Blob) bool { return b.Chunks == 0 })
}

// Blob is gzipped data: here if it is small, or else in immutable Secrets named Name-0, Name-1 and so on.
type Blob struct {
	Name   string `json:"name,omitempty"`
	Chunks int    `json:"chunks,omitempty"`
	Size   int64  `json:"size,omitempty"`
	Inline []byte `json:"inline,omitempty"`
}

// Inputs identifies everything that a plan is made from.
type Inputs struct {
	// Digest covers the spec's inputs and the objects that they refer to.
	Digest string `json:"digest,omitempty"`
	// Source is the oldest known revision of a remote source in which the module is as it is now.
	Source string `json:"source,omitempty"`
}

// Tried is what a run started from.
type Tried struct {
	Inputs Inputs `json:"inputs,omitzero"`
	// Settings is a digest of the spec.
	Settings string `json:"settings,omitempty"`
	// Approval is the plan id that a run has been started for.
	Approval string `json:"approval,omitempty"`
}

// Requests holds the values of a workspace's request annotations.
type Requests struct {
	Reconcile string `json:"reconcile,omitempty"`
	Retry     string `json:"retry,omitempty"`
	Once      string `json:"once,omitempty"`
	Unlock    string `json:"unlock,omitempty"`
	Accept    string `json:"accept,omitempty"`
	Upgrade   string `json:"upgrade,omitempty"`
}

// Note is a condition's reason and message.
type Note struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Outputs is the root outputs, a map of protocol.Output by name.
type Outputs struct {
	Blob Blob `json:"blob,omitzero"`
	// Digest is empty if there are none.
	Digest   string `json:"digest,omitempty"`
	TooLarge bool   `json:"tooLarge,omitempty"`
}

// Pins keeps the engine and providers from changing by themselves.
type Pins struct {
	// Asked is the spec's engine that Engine and Version were chosen for.
	Asked   string          `json:"asked,omitempty"`
	Engine  string          `json:"engine,omitempty"`
	Version string          `json:"version,omitempty"`
	Locked  protocol.Locked `json:"locked,omitzero"`
}

// Watch says which paths of a git source the module read under some inputs, and what they held.
type Watch struct {
	Inputs  Inputs   `json:"inputs,omitzero"`
	Paths   []string `json:"paths,omitempty"`
	Content string   `json:"content,omitempty"`
}

// Kept is a copy of the last applied inputs, for a destroy after they are gone.
type Kept struct {
	Inputs Inputs `json:"inputs"`
	// Module is a protocol.Module, and Source its remote source as a tar.gz, unless that was too large.
	Module   Blob `json:"module"`
	Source   Blob `json:"source,omitzero"`
	Fallback bool `json:"fallback,omitempty"`
}

// Check times the next check.
type Check struct {
	// Last is when the last run ended, and Good when a plan last succeeded.
	Last time.Time `json:"last,omitzero"`
	Good time.Time `json:"good,omitzero"`
	// Failures counts the checks that failed in a row, and Failure describes the last.
	Failures int  `json:"failures,omitempty"`
	Failure  Note `json:"failure,omitzero"`
}

// Waiting is a plan that was not applied.
type Waiting struct {
	// Summary has no id if the plan cannot be approved.
	Summary v1alpha1.PlanSummary `json:"summary"`
	Plan    Blob                 `json:"plan"`
	Inputs  Inputs               `json:"inputs"`
	// Note has the reason of the Ready condition, unless the workspace is paused.
	Note Note `json:"note"`
}

// Allowance is the plan that policy or a person allowed, until its work is done.
type Allowance struct {
	Plan Blob `json:"plan"`
	// Approval is set if a person allowed it.
	Approval *v1alpha1.Approval `json:"approval,omitempty"`
	// Spent lists the addresses whose object it has already destroyed.
	Spent []string `json:"spent,omitempty"`
	// Recovering says that its apply met an inconsistency or was interrupted.
	Recovering bool `json:"recovering,omitempty"`
}

// Journal is the plan of an apply that is running, or that was interrupted and has not been accounted for.
type Journal struct {
	Plan    Blob               `json:"plan"`
	Created []protocol.Created `json:"created,omitempty"`
	// Final says that the engine stopped in order, so that the state has all that it made.
	Final bool `json:"final,omitempty"`
}

// Hold makes certain changes to an address wait for approval, whatever the policy and the inputs.
type Hold struct {
	Address string         `json:"address"`
	Kind    HoldKind       `json:"kind"`
	Class   diagnose.Class `json:"class"`
	// Deposed says that a HoldDestroy is for the address's deposed objects, not for its current one.
	Deposed bool `json:"deposed,omitempty"`
	// ID is that of the object that may exist untracked, if it is known. It can be a secret.
	ID string `json:"id,omitempty"`
	// Replacing says that the object which the state tracks at the address may be the old one.
	Replacing bool `json:"replacing,omitempty"`
	// Untaint says that the tainted object is sound and may be kept.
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

// Pause stops automatic applies.
type Pause struct {
	Note `json:",inline"`

	// Sticky is set if a plan cannot tell whether the cause is gone. The pause then lasts while plans change one of
	// Addresses or, with none, anything. Any other pause is judged anew by each plan.
	Sticky    bool     `json:"sticky,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// Over is the sticky pause that this one hides while it lasts.
	Over *Pause `json:"over,omitempty"`
}

// Retry counts failures, and times the next try.
type Retry struct {
	Note `json:",inline"`

	Count int32 `json:"count,omitempty"`
	// At is zero if no try is planned.
	At time.Time `json:"at,omitzero"`
	// Lock is the backend lock in the way. LockWaits counts the tries that met it, which cost no retries.
	Lock      *diagnose.Lock `json:"lock,omitempty"`
	LockWaits int            `json:"lockWaits,omitempty"`
}

// Correction counts the automatic applies of one diff.
type Correction struct {
	Drift v1alpha1.DriftedResource `json:"drift"`
	Count int                      `json:"count"`
	At    time.Time                `json:"at"`
	// Held says that a plan was clean after one of them.
	Held bool `json:"held,omitempty"`
}

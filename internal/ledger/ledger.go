// Package ledger is the memory of one state: everything that a decision depends on besides the spec and the clock.
// Status only shows it, so a restored or recreated workspace forgets nothing.
//
// These types are a stored format, which every later release must open. For that reason none of them comes from the
// API or from the runner's protocol.
package ledger

import (
	"crypto/rand"
	"slices"
	"time"
)

// Ledger is the memory of one state. Phase says where the workspace is in its lifecycle. The other fields are facts,
// which stay true when the phase changes.
type Ledger struct {
	// DigestKey is the key of every digest of a value, so that a short secret cannot be guessed from its digest.
	DigestKey []byte `json:"digestKey"`

	Phase          Phase      `json:"-"`
	LastTransition Transition `json:"lastTransition,omitzero"`
	// NewTransitions lists the transitions since the ledger was read. They are logged once it is saved.
	NewTransitions []Transition `json:"-"`
	// Seen and Handled are the inputs and the requests that the phase already takes into account.
	Seen    Seen     `json:"seen,omitzero"`
	Handled Requests `json:"handled,omitzero"`
	Retries Retries  `json:"retries,omitzero"`
	Check   Check    `json:"check,omitzero"`
	// UsedApprovals lists the last approvals that have ended, oldest first.
	UsedApprovals []UsedApproval `json:"usedApprovals,omitempty"`

	// Sequence counts runs, previews included.
	Sequence int64 `json:"sequence,omitempty"`
	// Run is the record of the newest run that is no preview. It is stored with the ledger, because each of its steps
	// must change both in one write.
	Run *Run `json:"run,omitempty"`
	// LastRun names that run, and LastApply the newest run that started an apply.
	LastRun   string      `json:"lastRun,omitempty"`
	LastApply string      `json:"lastApply,omitempty"`
	Warm      *WarmRunner `json:"warm,omitempty"`
	// DeadPods names the last runners that are proven to have stopped. Their backend locks may be released.
	DeadPods []string `json:"deadPods,omitempty"`

	State State `json:"state,omitzero"`
	// Versions lists the versions of the managed state, oldest first. The last one is current.
	Versions []Version `json:"versions,omitempty"`
	// Rescued is a state that the module's own backend would not take.
	Rescued *Version `json:"rescued,omitempty"`
	// BackendConfirmed is true once a plan was clean or applied on this backend, so its state is the intended one.
	BackendConfirmed bool `json:"backendConfirmed,omitempty"`
	// WrittenByOthers is true if someone else wrote the state, and no plan has been clean or applied in full since.
	WrittenByOthers bool `json:"writtenByOthers,omitempty"`
	// Inherited is true if the state is from an earlier workspace, and the present one has neither applied nor been in sync.
	Inherited bool `json:"inherited,omitempty"`
	// Pushed is true from the moment a person stores a version until the manager has moved the phase for it.
	Pushed  bool    `json:"pushed,omitempty"`
	Outputs Outputs `json:"outputs,omitzero"`

	// Synced is the inputs that were last applied in full, or found to need no change.
	Synced Inputs `json:"synced,omitzero"`
	// SyncedRevision is the name of their source's revision.
	SyncedRevision string `json:"syncedRevision,omitempty"`
	// DigestRule says how the digests of inputs in this ledger were made.
	DigestRule DigestRule `json:"digestRule,omitzero"`
	// EphemeralVariables names the module's ephemeral variables, as the last run found them.
	EphemeralVariables []string `json:"ephemeralVariables,omitempty"`
	// UsesFallback is true if the current inputs need the fallback variables.
	UsesFallback  bool           `json:"usesFallback,omitempty"`
	Pins          Pins           `json:"pins,omitzero"`
	Watch         Watch          `json:"watch,omitzero"`
	DestroyInputs *DestroyInputs `json:"destroyInputs,omitempty"`

	// RejectedPlan is the last plan that a person rejected, until the workspace is in sync again.
	RejectedPlan Blob `json:"rejectedPlan,omitzero"`

	Allowed  *AllowedPlan `json:"allowed,omitempty"`
	Journal  *Journal     `json:"journal,omitempty"`
	Holds    []Hold       `json:"holds,omitempty"`
	Findings []Finding    `json:"findings,omitempty"`
	// Drift is what has differed since the last clean plan, with unchanged inputs or because of an outside change.
	Drift []Drift `json:"drift,omitempty"`
	// DriftIsUnapplied is true if Drift is only a change of the inputs that mode Observe has not applied.
	DriftIsUnapplied bool         `json:"driftIsUnapplied,omitempty"`
	Corrections      []Correction `json:"corrections,omitempty"`
}

// New returns the ledger of a workspace that has never run.
func New() *Ledger {
	return &Ledger{DigestKey: []byte(rand.Text()), Phase: RunOwed{Trigger: TriggerChange}}
}

// RunOpen says whether a run has been opened and has not ended.
func (l *Ledger) RunOpen() bool { return l.Run != nil && l.Run.Result == nil }

// Leased says whether a run has the state's lease, so that nothing else may write the state. A check never has it.
func (l *Ledger) Leased() bool { return l.Phase.Name() == PhaseRunning }

// Blobs lists all the data outside the ledger that it refers to.
func (l *Ledger) Blobs() []Blob {
	blobs := []Blob{l.Outputs.Blob, l.RejectedPlan}
	for _, v := range l.Versions {
		blobs = append(blobs, v.Blob)
	}
	if l.Rescued != nil {
		blobs = append(blobs, l.Rescued.Blob)
	}
	if l.DestroyInputs != nil {
		blobs = append(blobs, l.DestroyInputs.Module, l.DestroyInputs.Source)
	}
	if l.RunOpen() && l.Run.NewDestroyInputs != nil {
		blobs = append(blobs, l.Run.NewDestroyInputs.Module, l.Run.NewDestroyInputs.Source)
	}
	if shown := l.Phase.Unfinished().Shown; shown != nil {
		blobs = append(blobs, shown.Blob)
	}
	if l.Allowed != nil {
		blobs = append(blobs, l.Allowed.Plan)
	}
	if l.Journal != nil {
		blobs = append(blobs, l.Journal.Plan)
	}
	return slices.DeleteFunc(blobs, func(b Blob) bool { return b.Chunks == 0 })
}

// Blob is gzipped data. Small data is in Inline. Larger data is in immutable Secrets named Name-0, Name-1 and so on.
type Blob struct {
	Name   string `json:"name,omitempty"`
	Chunks int    `json:"chunks,omitempty"`
	Size   int64  `json:"size,omitempty"`
	Inline []byte `json:"inline,omitempty"`
}

// IsZero says whether the blob refers to no data.
func (b Blob) IsZero() bool { return b.Chunks == 0 && len(b.Inline) == 0 }

// Note is the reason and the message of a condition. It is only ever shown: no decision depends on it.
type Note struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Seen is the workspace as the lifecycle last saw it. A difference from it is an event.
type Seen struct {
	Inputs Inputs `json:"inputs,omitzero"`
	// Settings is a digest of the spec.
	Settings string `json:"settings,omitempty"`
	// Owner is the UID of the workspace.
	Owner string `json:"owner,omitempty"`
	// Credentials is a digest of the values that are credentials.
	Credentials string `json:"credentials,omitempty"`
	// StopVersion is the workspace's resourceVersion when the last cancel or rejection was taken in.
	StopVersion string `json:"stopVersion,omitempty"`
	// StopInputs is the inputs as they were first read after that. A change to these came before the stop.
	StopInputs Inputs `json:"stopInputs,omitzero"`
}

// Requests has the values of a workspace's request annotations.
type Requests struct {
	Reconcile string `json:"reconcile,omitempty"`
	Retry     string `json:"retry,omitempty"`
	Once      string `json:"once,omitempty"`
	Cancel    string `json:"cancel,omitempty"`
	Unlock    string `json:"unlock,omitempty"`
	Accept    string `json:"accept,omitempty"`
	Upgrade   string `json:"upgrade,omitempty"`
}

// Retries counts the automatic tries since the last success, new intent or request to retry.
type Retries struct {
	// Failures counts the runs that failed.
	Failures int32 `json:"failures,omitempty"`
	// LockWaits counts the runs that met someone else's lock. They are not failures.
	LockWaits int `json:"lockWaits,omitempty"`
	// CredentialTries counts the times that new credentials lifted a pause.
	CredentialTries int `json:"credentialTries,omitempty"`
}

// Check times the next check.
type Check struct {
	// Owed asks for a check as soon as possible.
	Owed bool `json:"owed,omitempty"`
	// LastRun is when the last run ended, and LastGood when a plan last succeeded.
	LastRun  time.Time `json:"lastRun,omitzero"`
	LastGood time.Time `json:"lastGood,omitzero"`
	// Failures counts the checks that failed in a row, and Failure describes the last of them.
	Failures int  `json:"failures,omitempty"`
	Failure  Note `json:"failure,omitzero"`
}

package protocol

import (
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// Report is the facts of one step. A runner sends one only once the engine has exited and the state is safe.
type Report struct {
	// Number is the step's.
	Number int `json:"number"`
	// Setup comes with a run's first report, if it got through init.
	Setup *Setup `json:"setup,omitempty"`
	// Plan comes with a successful StepPlan, StepDescribe or StepProbe.
	Plan *plan.Plan `json:"plan,omitempty"`
	// State is the state that a reported Plan was made from, before its refresh, or the one that StepApply or
	// StepUntaint left, also after a failure. It is nil if the state could not be read.
	State *StateInfo `json:"state,omitempty"`
	// Outputs is that state's, and comes with it. It is left out if it is over 4 MiB, which OutputsTooLarge says.
	Outputs         map[string]Output `json:"outputs,omitempty"`
	OutputsTooLarge bool              `json:"outputsTooLarge,omitempty"`
	// Applied comes with StepApply.
	Applied *Applied `json:"applied,omitempty"`
	// Findings lists the step's inconsistencies. With any, the step failed.
	Findings []Finding `json:"findings,omitempty"`
	// Failure is set if the step failed for another reason, with or without findings.
	Failure *Failure `json:"failure,omitempty"`
	// Terminating says that the pod was told to stop, so the runner takes no further step.
	Terminating bool `json:"terminating,omitempty"`
	// Log is the run's redacted log so far.
	Log string `json:"log,omitempty"`
}

// Failed says whether the step failed.
func (r *Report) Failed() bool { return r.Failure != nil || len(r.Findings) > 0 }

// Setup is what fetching and init found.
type Setup struct {
	// Took is the time from the assignment to the end of init.
	Took          time.Duration `json:"took"`
	EngineVersion string        `json:"engineVersion"`
	Backend       Backend       `json:"backend"`
	Locked        Locked        `json:"locked,omitzero"`
	// Uses lists every path of a git source that the module reads, relative to the source's root, if that is known for
	// sure or WatchPaths says so. Content is source.Content of those paths.
	Uses    []string `json:"uses,omitempty"`
	Content string   `json:"content,omitempty"`
	// EphemeralVariables names the root module's ephemeral variables, sorted. Their values count as credentials.
	EphemeralVariables []string `json:"ephemeralVariables,omitempty"`
	// RescuePushed says that the backend now has the rescued state, or a newer one of its lineage.
	RescuePushed bool `json:"rescuePushed,omitempty"`
}

// Managed is the type of Backend of a module with no backend, or a local one.
const Managed = "managed"

// Backend says where a module keeps its state.
type Backend struct {
	// Type is Managed, "cloud", or the type of the module's backend block.
	Type string `json:"type"`
	// Digest is a keyed digest of the backend's settings, and empty for Managed.
	Digest string `json:"digest,omitempty"`
}

// StateInfo describes a state. With no state at all, it is zero.
type StateInfo struct {
	Lineage string `json:"lineage,omitempty"`
	Serial  int64  `json:"serial,omitempty"`
	// Resources counts managed resource instances. In HeaderState it is 0 for an encrypted state.
	Resources int32 `json:"resources,omitempty"`
	// Addresses lists the managed resource instances that have a current object.
	Addresses []string `json:"addresses,omitempty"`
}

// Applied is what an apply did.
type Applied struct {
	// Completed counts the creates, updates and deletes that finished.
	Completed int `json:"completed,omitempty"`
	// Deleted lists the addresses whose delete finished, as part of a replace or not.
	Deleted []string `json:"deleted,omitempty"`
	// Created is set if the engine was killed, and lists what no answered heartbeat has carried.
	Created []Created `json:"created,omitempty"`
	// Killed says that the engine or a provider died with no chance to record its work, so the state may lack some.
	Killed bool `json:"killed,omitempty"`
}

// Finding is an inconsistency, with what the runner knows of its object. The runner adds StateNotSaved if it had to
// interrupt an apply, or rescue errored.tfstate, before the state was safe.
type Finding struct {
	diagnose.Finding

	// Tainted says that the state now has the object as tainted.
	Tainted bool `json:"tainted,omitempty"`
	// Unfinished says that the tainted object's provisioners were skipped, or that an ordinary error names it too.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Failure is an error that is no inconsistency.
type Failure struct {
	Kind FailureKind `json:"kind"`
	// Reason is that of a source.Error, for FailedSource.
	Reason string `json:"reason,omitempty"`
	// Message goes in a condition. It says what to do, and holds no attribute value and no secret.
	Message string `json:"message"`
	// Retryable says whether a retry with the same inputs could help.
	Retryable bool `json:"retryable,omitempty"`
	// Credentials says that credentials were missing, refused or expired, so that new ones could help.
	Credentials bool `json:"credentials,omitempty"`
	// Lock describes the lock of FailedLocked, if the engine did.
	Lock *diagnose.Lock `json:"lock,omitempty"`
}

// FailureKind is a kind of Failure.
type FailureKind string

// The kinds of Failure.
const (
	// FailedEngine is an error of the engine, or in getting it.
	FailedEngine FailureKind = "Engine"
	// FailedSpec is a spec that does not fit its source, such as backendConfig with no backend block.
	FailedSpec   FailureKind = "Spec"
	FailedSource FailureKind = "Source"
	FailedLocked FailureKind = "Locked"
	// FailedStale says that someone else wrote the state between the plan and its apply, which did nothing.
	FailedStale FailureKind = "Stale"
	// FailedMissing says that the Secrets of the managed state are gone, although the ledger refers to them.
	FailedMissing FailureKind = "Missing"
	// FailedRescue says that the backend would not take the rescued state.
	FailedRescue  FailureKind = "Rescue"
	FailedTimeout FailureKind = "Timeout"
	// FailedMemory says that the engine or a provider was killed for lack of memory.
	FailedMemory FailureKind = "Memory"
	// FailedStopped says that a signal or a HeartbeatReply interrupted the step, or that the engine was killed.
	FailedStopped FailureKind = "Stopped"
)

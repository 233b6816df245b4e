package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkspaceStatus is what driftsafe last saw of a workspace.
type WorkspaceStatus struct {
	// ObservedGeneration is the generation that the conditions describe.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is where the workspace is in its lifecycle: Settled, RunOwed, Running, AwaitingApproval, AwaitingWindow,
	// DriftReported, BackingOff, AwaitingLock or Paused. The conditions also say what keeps it from going on.
	// +optional
	Phase string `json:"phase,omitempty"`
	// Conditions are Ready, Reconciling, Stalled, Drifted and Inconsistent.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Plan is the plan that waits, or that is approved and about to be applied. It has no id if it cannot be approved.
	// +optional
	Plan *PlanSummary `json:"plan,omitempty"`
	// Approval is the approval that is recorded and has not ended.
	// +optional
	Approval *Approval `json:"approval,omitempty"`
	// Findings lists inconsistencies, open ones first, 50 at most.
	// +listType=atomic
	// +optional
	Findings []Finding `json:"findings,omitempty"`
	// Drift lists what differs although the inputs did not change, 50 addresses at most.
	// +listType=atomic
	// +optional
	Drift []DriftedResource `json:"drift,omitempty"`
	// LastAppliedRevision is the source revision that was last applied, or found to need no change.
	// +optional
	LastAppliedRevision string `json:"lastAppliedRevision,omitempty"`
	// LastRun names the newest WorkspaceRun that is no preview.
	// +optional
	LastRun string `json:"lastRun,omitempty"`
	// LastGoodCheckTime is when a plan last succeeded.
	// +optional
	LastGoodCheckTime *metav1.Time `json:"lastGoodCheckTime,omitempty"`
	// LastHandledReconcileAt is the reconcile.fluxcd.io/requestedAt value whose run has ended.
	// +optional
	LastHandledReconcileAt string `json:"lastHandledReconcileAt,omitempty"`
	// Retries counts the failures in a row.
	// +optional
	Retries int32 `json:"retries,omitempty"`
	// Engine is the engine and version in use.
	// +optional
	Engine string `json:"engine,omitempty"`
	// State describes the state, as of the last run.
	// +optional
	State *StateSummary `json:"state,omitempty"`
	// Lock is the backend lock that the workspace waits for.
	// +optional
	Lock *Lock `json:"lock,omitempty"`
}

// PlanSummary counts a plan's changes.
type PlanSummary struct {
	// ID comes from the plan's content. Approve the plan with it.
	// +optional
	ID string `json:"id,omitempty"`
	// Add counts resources to create.
	Add int32 `json:"add"`
	// Change counts resources to update in place.
	Change int32 `json:"change"`
	// Destroy counts resources to delete.
	Destroy int32 `json:"destroy"`
	// Replace counts resources to delete and create again.
	Replace int32 `json:"replace"`
	// Import counts resources to import.
	Import int32 `json:"import"`
	// Move counts resources whose address changes.
	Move int32 `json:"move"`
	// Forget counts resources that leave the state and go on existing.
	Forget int32 `json:"forget"`
	// Invoke counts the Terraform actions that the apply would run.
	// +optional
	Invoke int32 `json:"invoke,omitempty"`
	// Outputs counts outputs that change.
	// +optional
	Outputs int32 `json:"outputs,omitempty"`
}

// Finding is one inconsistency.
type Finding struct {
	// Class decides driftsafe's response.
	Class string `json:"class"`
	// Cause is the likely reason, if it is a known one.
	// +optional
	Cause string `json:"cause,omitempty"`
	// Address is the resource instance.
	// +optional
	Address string `json:"address,omitempty"`
	// Path is the attribute.
	// +optional
	Path string `json:"path,omitempty"`
	// Hint says what to do.
	// +optional
	Hint string `json:"hint,omitempty"`
	// Resolved is true once the finding needs no more attention.
	Resolved bool `json:"resolved"`
}

// DriftedResource is a resource that differs from the module.
type DriftedResource struct {
	// Address is the resource instance.
	Address string `json:"address"`
	// Paths lists the attributes that differ, 20 at most. With none, the whole object is missing or unwanted.
	// +listType=atomic
	// +optional
	Paths []string `json:"paths,omitempty"`
}

// StateSummary describes a state.
type StateSummary struct {
	// Backend is the type of the module's own backend, or "managed".
	Backend string `json:"backend"`
	// Serial is the state's serial number.
	Serial int64 `json:"serial"`
	// Resources counts the resource instances that the state tracks.
	Resources int32 `json:"resources"`
}

// Lock is a backend lock that someone else holds.
type Lock struct {
	// ID is what `kubectl driftsafe unlock` takes.
	// +optional
	ID string `json:"id,omitempty"`
	// Holder is user@host.
	// +optional
	Holder string `json:"holder,omitempty"`
	// Since is when the lock was taken.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
}

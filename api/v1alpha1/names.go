package v1alpha1

// Labels and the finalizer.
const (
	// WorkspaceLabel names the workspace on its runs, Jobs and pods.
	WorkspaceLabel = "driftsafe.dev/workspace"
	// Finalizer keeps a workspace or stored state until it is safe to remove.
	Finalizer = "driftsafe.dev/finalizer"
)

// Annotations that people put on a workspace.
const (
	// ApproveAnnotation approves the plan with this exact id.
	ApproveAnnotation = "driftsafe.dev/approve"
	// ApprovedByAnnotation is "<plan id>:<username>". The chart's admission policy verifies it.
	ApprovedByAnnotation = "driftsafe.dev/approved-by"
	// RejectAnnotation rejects the plan with this exact id, and ends any approval of it.
	RejectAnnotation = "driftsafe.dev/reject"
	// RetryAnnotation, at any new value, resets the retry counts and tries again.
	RetryAnnotation = "driftsafe.dev/retry"
	// ReconcileAnnotation, at any new value, starts a check.
	ReconcileAnnotation = "reconcile.fluxcd.io/requestedAt"
	// OnceAnnotation, at any new value, starts one run limited as its value, a Scope in JSON, says.
	OnceAnnotation = "driftsafe.dev/once"
	// CancelAnnotation gracefully stops the run with this name, and any run that would carry on its work.
	CancelAnnotation = "driftsafe.dev/cancel"
	// UnlockAnnotation releases the backend lock with this id.
	UnlockAnnotation = "driftsafe.dev/unlock"
	// AcceptStateAnnotation, at any new value, accepts the state that a stalled workspace now reads.
	AcceptStateAnnotation = "driftsafe.dev/accept-state"
	// UpgradeAnnotation, at any new value, drops the pinned engine and provider versions.
	UpgradeAnnotation = "driftsafe.dev/upgrade"
	// ReleaseAnnotation, set to "true", lets a workspace that is being deleted go without destroying anything.
	ReleaseAnnotation = "driftsafe.dev/release"
)

// Condition types of a workspace.
const (
	ConditionReady        = "Ready"
	ConditionReconciling  = "Reconciling"
	ConditionStalled      = "Stalled"
	ConditionDrifted      = "Drifted"
	ConditionInconsistent = "Inconsistent"
)

// Reasons while a workspace works: Ready is Unknown.
const (
	ReasonQueued     = "Queued"
	ReasonPlanning   = "Planning"
	ReasonApplying   = "Applying"
	ReasonReplanning = "Replanning"
	ReasonDestroying = "Destroying"
)

// Reasons of a settled workspace, and of Drifted and Inconsistent when they are False or Unknown.
const (
	ReasonInSync        = "InSync"
	ReasonDriftDetected = "DriftDetected"
	ReasonRecovered     = "Recovered"
	ReasonCheckFailed   = "CheckFailed"
)

// Reasons while a workspace waits for a person, and is not Reconciling.
const (
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonSuspended        = "Suspended"
)

// Reasons while a workspace waits for something that it watches or tries again.
const (
	ReasonWaitingForDependency = "WaitingForDependency"
	ReasonWaitingForDependants = "WaitingForDependants"
	ReasonWaitingForWindow     = "WaitingForWindow"
	ReasonInputMissing         = "InputMissing"
	ReasonSourceUnavailable    = "SourceUnavailable"
	ReasonRetrying             = "Retrying"
	ReasonStateLocked          = "StateLocked"
	ReasonImagePullFailed      = "ImagePullFailed"
	ReasonUnschedulable        = "Unschedulable"
	ReasonQuotaExceeded        = "QuotaExceeded"
	ReasonPodNotStarted        = "PodNotStarted"
	ReasonOutOfMemory          = "OutOfMemory"
	ReasonTimedOut             = "TimedOut"
	ReasonRunnerLost           = "RunnerLost"
	ReasonRunnerUnreachable    = "RunnerUnreachable"
)

// Reasons of a paused workspace, beside the classes of its findings.
const (
	ReasonInvalidSpec     = "InvalidSpec"
	ReasonPlanFailed      = "PlanFailed"
	ReasonApplyFailed     = "ApplyFailed"
	ReasonPlanDenied      = "PlanDenied"
	ReasonCancelled       = "Cancelled"
	ReasonRejected        = "Rejected"
	ReasonBackendChanged  = "BackendChanged"
	ReasonStateConflict   = "StateConflict"
	ReasonStateTooLarge   = "StateTooLarge"
	ReasonOutputsFailed   = "OutputsFailed"
	ReasonDependencyCycle = "DependencyCycle"
	ReasonStateRetained   = "StateRetained"
)

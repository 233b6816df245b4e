package ledger

import "time"

// Run is the record of one run. Its WorkspaceRun shows it. A preview's record is stored by itself, and that of any
// other run with the ledger.
type Run struct {
	Name      string  `json:"name"`
	Workspace string  `json:"workspace"`
	Sequence  int64   `json:"sequence"`
	Trigger   Trigger `json:"trigger"`
	// Continues names the run before this one, if this one carries on its work. Cancelling that run cancels this one too.
	Continues string   `json:"continues,omitempty"`
	Scope     *Scope   `json:"scope,omitempty"`
	Preview   *Preview `json:"preview,omitempty"`
	Destroy   bool     `json:"destroy,omitempty"`
	// Observe is true if the workspace's mode was Observe when the run was opened.
	Observe bool `json:"observe,omitempty"`
	// SkipsDependency is true for a one-time run that does not wait for a dependency to be Ready.
	SkipsDependency bool `json:"skipsDependency,omitempty"`
	// Request is the reconcile request that the run answers.
	Request string `json:"request,omitempty"`

	// Inputs, Settings and Source are what the run is pinned to.
	Inputs   Inputs   `json:"inputs"`
	Settings string   `json:"settings"`
	Source   Revision `json:"source,omitzero"`
	// Environment is a digest of where the run's providers and backend point.
	Environment string `json:"environment,omitempty"`
	// UsesDestroyInputs is true if the run's inputs are the ledger's DestroyInputs.
	UsesDestroyInputs bool `json:"usesDestroyInputs,omitempty"`
	// NewDestroyInputs becomes the ledger's DestroyInputs once the run's inputs are applied.
	NewDestroyInputs *DestroyInputs `json:"newDestroyInputs,omitempty"`

	Opened  time.Time `json:"opened"`
	JobName string    `json:"jobName"`
	// PodKey is a digest of everything that a warm pod must have in common with this run.
	PodKey string `json:"podKey,omitempty"`
	// Launched is when the run got its Job, which is never made a second time.
	Launched time.Time `json:"launched,omitzero"`
	// Pod is the one pod that may work on the run. A warm pod is bound to the run before the run has a step.
	Pod     *Pod     `json:"pod,omitempty"`
	Tool    Pins     `json:"tool,omitzero"`
	Backend Backend  `json:"backend,omitzero"`
	Problem *Problem `json:"problem,omitempty"`

	// Step is the last step that the runner was given, and Options are those of the last plan.
	Step    Step        `json:"step,omitzero"`
	Options PlanOptions `json:"options,omitzero"`
	Timings []Timing    `json:"timings,omitempty"`
	// Plan counts the first plan that was applied, or else the last one made.
	Plan     *PlanSummary `json:"plan,omitempty"`
	Approval *Approval    `json:"approval,omitempty"`
	Findings []Finding    `json:"findings,omitempty"`
	// Applies counts the applies that were started.
	Applies int `json:"applies,omitempty"`
	// ErrorsMet identifies the inconsistencies that the run has met and the locks that it has released, to see a repeat.
	ErrorsMet []string `json:"errorsMet,omitempty"`
	// Stuck lists the errors that came back with no progress. The next plan is probed, and then the run pauses.
	Stuck []Finding `json:"stuck,omitempty"`
	// PendingOutcome is how the run ends after the untaint that is under way. If it is nil, the run plans again.
	PendingOutcome *PendingOutcome `json:"pendingOutcome,omitempty"`

	// Stop asks the run to end early. It is OutcomeCancelled or OutcomeSuperseded.
	Stop Outcome `json:"stop,omitempty"`
	// PodGoneAt is when the pod's object vanished, and LastCallAt when its runner last called after that.
	PodGoneAt  time.Time `json:"podGoneAt,omitzero"`
	LastCallAt time.Time `json:"lastCallAt,omitzero"`
	// EarlierRetry is the retry request from before the runner became unreachable. Only a later request confirms that
	// the runner has stopped.
	EarlierRetry string `json:"earlierRetry,omitempty"`
	// Result is nil while the run is open.
	Result *Result `json:"result,omitempty"`
}

// Trigger is why a run started.
type Trigger string

// The triggers.
const (
	TriggerChange   Trigger = "Change"
	TriggerCheck    Trigger = "Check"
	TriggerApproval Trigger = "Approval"
	TriggerRetry    Trigger = "Retry"
	TriggerOnce     Trigger = "Once"
	TriggerDeletion Trigger = "Deletion"
	TriggerPreview  Trigger = "Preview"
)

// Started says whether a runner has claimed the run and got its first step.
func (r *Run) Started() bool { return r.Step.Number > 0 }

// Background says whether the run is a check or a preview. Such a run has no lease, and does not show in Ready.
func (r *Run) Background() bool { return r.Trigger == TriggerCheck || r.Trigger == TriggerPreview }

// MayWrite says whether the run may lock the state, write it and change objects.
func (r *Run) MayWrite() bool { return !r.Background() && !r.Observe }

// Writing says whether the runner may be changing objects or the state right now.
func (r *Run) Writing() bool { return r.Step.Kind == StepApply || r.Step.Kind == StepUntaint }

// ApplyID names the run's current step, if that is an apply.
func (r *Run) ApplyID() ApplyID { return ApplyID{Sequence: r.Sequence, Step: r.Step.Number} }

// PushesRescued says whether a run must give the backend the rescued state before it plans. Even a check does.
func (l *Ledger) PushesRescued(run *Run) bool {
	return l.Rescued != nil && run.Preview == nil && !run.Observe
}

// UsesReadOnlyIdentity says whether a run gets the workspace's read-only ServiceAccount.
func (l *Ledger) UsesReadOnlyIdentity(run *Run) bool {
	return run.Background() && !l.PushesRescued(run)
}

// Preview is what only a preview's record has.
type Preview struct {
	// UID is that of the WorkspaceRun, which a person made and may make again under the same name.
	UID string `json:"uid"`
	// Ref is the git ref to plan, or empty for the workspace's own.
	Ref string `json:"ref,omitempty"`
	// State is what the ledger knew of the state when the preview was opened.
	State   State    `json:"state,omitzero"`
	Verdict *Verdict `json:"verdict,omitempty"`
}

// Verdict says what would happen to a previewed plan.
type Verdict struct {
	// Decision is Applies, Waits or Denied.
	Decision string `json:"decision"`
	Message  string `json:"message"`
}

// Problem is why an open run does not get on.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	Note Note        `json:"note"`
}

// ProblemKind is a kind of Problem.
type ProblemKind string

// The kinds of Problem.
const (
	ProblemNotStarted    ProblemKind = "NotStarted"
	ProblemUnreachable   ProblemKind = "Unreachable"
	ProblemStateNotSaved ProblemKind = "StateNotSaved"
)

// HasProblem says whether the run has a problem of this kind.
func (r *Run) HasProblem(kind ProblemKind) bool { return r.Problem != nil && r.Problem.Kind == kind }

// Step is something that the runner was told to do. It is stored, so that a runner that missed it can ask again.
type Step struct {
	Number    int           `json:"number"`
	Kind      StepKind      `json:"kind"`
	Plan      PlanOptions   `json:"plan,omitzero"`
	Addresses []string      `json:"addresses,omitempty"`
	LockID    string        `json:"lockID,omitempty"`
	KeepWarm  time.Duration `json:"keepWarm,omitempty"`
	Message   string        `json:"message,omitempty"`
}

// StepKind is a kind of Step. Package protocol says what each one does.
type StepKind string

// The kinds of Step.
const (
	StepPlan     StepKind = "Plan"
	StepDescribe StepKind = "Describe"
	StepProbe    StepKind = "Probe"
	StepApply    StepKind = "Apply"
	StepUntaint  StepKind = "Untaint"
	StepUnlock   StepKind = "Unlock"
	StepExit     StepKind = "Exit"
)

// PlanOptions says how to plan.
type PlanOptions struct {
	Destroy  bool     `json:"destroy,omitempty"`
	NoLock   bool     `json:"noLock,omitempty"`
	Fallback bool     `json:"fallback,omitempty"`
	Target   []string `json:"target,omitempty"`
	Replace  []string `json:"replace,omitempty"`
}

// Timing says when a step ran.
type Timing struct {
	// Name is Init, or the step's kind.
	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	// Took is nil until the step has been reported.
	Took   *time.Duration `json:"took,omitempty"`
	Failed bool           `json:"failed,omitempty"`
}

// PendingOutcome is how a run will end: with the Failure or, if that is nil, in the pause that its Work already has.
type PendingOutcome struct {
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is a failed step, as the rules for retries see it.
type Failure struct {
	// Note is shown while a retry waits, and FinalReason takes the place of its reason if no retry follows.
	Note        Note   `json:"note"`
	FinalReason string `json:"finalReason"`
	Retryable   bool   `json:"retryable,omitempty"`
	// WhileWriting is true if an apply or an untaint failed, so that a plan cannot show whether the cause is gone.
	WhileWriting bool `json:"whileWriting,omitempty"`
	// WantsCredentials is true if new credentials could help.
	WantsCredentials bool `json:"wantsCredentials,omitempty"`
}

// Result is how a run ended.
type Result struct {
	Outcome Outcome   `json:"outcome"`
	Note    Note      `json:"note"`
	Time    time.Time `json:"time"`
	// Abandoned is true if the run was closed without its runner, so that its Job must be deleted.
	Abandoned bool `json:"abandoned,omitempty"`
}

// Outcome is a Result in one word.
type Outcome string

// The outcomes.
const (
	OutcomeApplied    Outcome = "Applied"
	OutcomeNoChanges  Outcome = "NoChanges"
	OutcomePlanned    Outcome = "Planned"
	OutcomePaused     Outcome = "Paused"
	OutcomeFailed     Outcome = "Failed"
	OutcomeCancelled  Outcome = "Cancelled"
	OutcomeSuperseded Outcome = "Superseded"
)

// Pod is a runner.
type Pod struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
	Node string `json:"node,omitempty"`
	// Credential is the SHA-256 of the runner's credential.
	Credential []byte `json:"credential"`
}

// WarmRunner is a runner that waits for the next run.
type WarmRunner struct {
	Job    string    `json:"job"`
	Pod    Pod       `json:"pod"`
	PodKey string    `json:"podKey"`
	Until  time.Time `json:"until"`
}

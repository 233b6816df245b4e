package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkspaceRun is the record of one run. driftsafe makes them; people make only those with trigger Preview.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wsrun,categories=driftsafe
// +kubebuilder:printcolumn:name="Workspace",type=string,JSONPath=`.spec.workspace`
// +kubebuilder:printcolumn:name="Trigger",type=string,JSONPath=`.spec.trigger`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Outcome",type=string,JSONPath=`.status.outcome`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="metadata.name names the Job: shorten it to 63 characters"
type WorkspaceRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what the run is for.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a run's spec cannot change"
	Spec RunSpec `json:"spec"`
	// Status is what happened.
	// +optional
	Status RunStatus `json:"status,omitzero"`
}

// Finished says whether the run's record is final.
func (r *WorkspaceRun) Finished() bool { return r.Status.Outcome != "" }

// WorkspaceRunList is a list of runs.
// +kubebuilder:object:root=true
type WorkspaceRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkspaceRun `json:"items"`
}

// RunSpec says what a run is for.
type RunSpec struct {
	// Workspace names the TerraformWorkspace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Workspace string `json:"workspace"`
	// StateName is the state that the run uses. A preview leaves it out.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	StateName string `json:"stateName,omitempty"`
	// Trigger is why the run started.
	Trigger Trigger `json:"trigger"`
	// Ref is the git branch, tag or commit that a preview plans, in place of the workspace's.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Ref string `json:"ref,omitempty"`
	// Scope limits a one-time run.
	// +optional
	Scope *Scope `json:"scope,omitempty"`
}

// Trigger is why a run started.
// +kubebuilder:validation:Enum=Change;Check;Approval;Retry;Once;Deletion;Preview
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

// Scope limits a one-time run to some addresses. An address covers its instances, and a module its contents.
type Scope struct {
	// ID is any text that tells this request from an earlier one with the same addresses.
	// +optional
	ID string `json:"id,omitempty"`
	// Exclude lists addresses to leave alone.
	// +listType=atomic
	// +optional
	Exclude []string `json:"exclude,omitempty"`
	// Target lists the only addresses to change, with what they depend on.
	// +listType=atomic
	// +optional
	Target []string `json:"target,omitempty"`
	// Replace lists resource instances to replace.
	// +listType=atomic
	// +optional
	Replace []string `json:"replace,omitempty"`
}

// Outcome is how a run ended.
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

// PhaseFinished is the phase of a run that has an outcome. Before that, its phase is a working reason, such as Planning.
const PhaseFinished = "Finished"

// RunStatus is what happened in a run.
type RunStatus struct {
	// Phase is Queued, Planning, Applying, Replanning, Destroying or Finished.
	// +optional
	Phase string `json:"phase,omitempty"`
	// Outcome is Applied, NoChanges, Planned (a plan waits, or was only to be shown), Paused, Failed, Cancelled or Superseded.
	// +optional
	Outcome Outcome `json:"outcome,omitempty"`
	// Reason says in one word why the run waits, or why it ended as it did.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message says the same for people.
	// +optional
	Message string `json:"message,omitempty"`
	// Sequence orders the runs of one state.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`
	// Revision is the source revision that the run is pinned to.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Engine is the engine and its version.
	// +optional
	Engine string `json:"engine,omitempty"`
	// JobName names the Job. A warm Job serves several runs.
	// +optional
	JobName string `json:"jobName,omitempty"`
	// PodName names the one pod that is bound to the run.
	// +optional
	PodName string `json:"podName,omitempty"`
	// StartTime is when the run became due.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// CompletionTime is when it ended.
	// +optional
	CompletionTime *metav1.MicroTime `json:"completionTime,omitempty"`
	// Steps lists what the runner did, in order.
	// +listType=atomic
	// +optional
	Steps []RunStep `json:"steps,omitempty"`
	// Plan sums up the first plan that was applied, or else the last one made.
	// +optional
	Plan *PlanSummary `json:"plan,omitempty"`
	// Verdict says what would happen to a preview's plan if it were the workspace's own. A plan with no changes has none.
	// +optional
	Verdict *Verdict `json:"verdict,omitempty"`
	// Progress counts the resources of the running apply.
	// +optional
	Progress *Progress `json:"progress,omitempty"`
	// Approval says who approved the plan.
	// +optional
	Approval *Approval `json:"approval,omitempty"`
	// Findings lists the inconsistencies that the run met, 50 at most.
	// +listType=atomic
	// +optional
	Findings []Finding `json:"findings,omitempty"`
}

// Verdict says what would happen to a previewed plan.
type Verdict struct {
	// Decision is Applies, Waits or Denied.
	Decision Decision `json:"decision"`
	// Message is a sentence that gives the decision and its reason.
	Message string `json:"message"`
}

// Decision is what would happen to a previewed plan.
type Decision string

// The decisions.
const (
	// DecisionApplies is for a plan that would be applied without a person.
	DecisionApplies Decision = "Applies"
	// DecisionWaits is for a plan that would wait for a person or an apply window, or that would only be reported.
	DecisionWaits Decision = "Waits"
	// DecisionDenied is for a plan that a rule denies.
	DecisionDenied Decision = "Denied"
)

// RunStep is one thing that the runner did.
type RunStep struct {
	// Name is Init, Plan, Probe, Describe, Apply, Untaint or Unlock.
	Name string `json:"name"`
	// StartTime is when the step began.
	StartTime metav1.MicroTime `json:"startTime"`
	// Duration is how long it took. A running step has none.
	// +optional
	Duration *metav1.Duration `json:"duration,omitempty"`
	// Failed is true if the step ended with an error.
	// +optional
	Failed bool `json:"failed,omitempty"`
}

// Progress counts the resources of an apply.
type Progress struct {
	// Done counts those that are finished.
	Done int32 `json:"done"`
	// Total counts those that the plan changes.
	Total int32 `json:"total"`
}

// Approval records an approval.
type Approval struct {
	// Plan is the id that was approved.
	Plan string `json:"plan"`
	// Via is Annotation or Spec.
	Via string `json:"via"`
	// User comes from the driftsafe.dev/approved-by annotation, which the chart's admission policy verifies.
	// It is empty for an approval without one, such as a commit.
	// +optional
	User string `json:"user,omitempty"`
}

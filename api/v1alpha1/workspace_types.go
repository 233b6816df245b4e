package v1alpha1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// TerraformWorkspace is a Terraform or OpenTofu root module that driftsafe plans, applies and checks for drift.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tfws,categories=driftsafe
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.status.plan.id`
// +kubebuilder:printcolumn:name="Drift",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.lastAppliedRevision`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="metadata.name becomes a label value: shorten it to 63 characters"
// +kubebuilder:validation:XValidation:rule="(has(self.spec.stateName) ? self.spec.stateName : self.metadata.name) == (has(oldSelf.spec.stateName) ? oldSelf.spec.stateName : oldSelf.metadata.name)",message="spec.stateName cannot change: create a new workspace to use another state"
type TerraformWorkspace struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes the module and how to run it.
	Spec WorkspaceSpec `json:"spec"`
	// Status is what driftsafe last saw. It holds no attribute values.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status WorkspaceStatus `json:"status,omitzero"`
}

// StateName is the key of the workspace's managed state and ledger.
func (w *TerraformWorkspace) StateName() string { return cmp.Or(w.Spec.StateName, w.Name) }

// OutputsSecretName is the name of the Secret that gets the outputs.
func (w *TerraformWorkspace) OutputsSecretName() string {
	return cmp.Or(w.Spec.Outputs.SecretName, w.Name+"-outputs")
}

// Dependencies lists the workspaces that dependsOn and varsFrom name, each with its namespace.
func (w *TerraformWorkspace) Dependencies() []WorkspaceReference {
	refs := append([]WorkspaceReference(nil), w.Spec.DependsOn...)
	for _, from := range w.Spec.VarsFrom {
		if from.WorkspaceRef != nil {
			refs = append(refs, from.WorkspaceRef.WorkspaceReference)
		}
	}
	for i := range refs {
		refs[i].Namespace = cmp.Or(refs[i].Namespace, w.Namespace)
	}
	return refs
}

// TerraformWorkspaceList is a list of workspaces.
// +kubebuilder:object:root=true
type TerraformWorkspaceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TerraformWorkspace `json:"items"`
}

// WorkspaceSpec describes a module and how to run it.
type WorkspaceSpec struct {
	// Source says where the module is.
	Source Source `json:"source"`
	// Engine selects Terraform or OpenTofu. The default is the chart's, pinned at the first run.
	// +optional
	Engine Engine `json:"engine,omitzero"`
	// Vars sets input variables to any JSON value. It wins over varsFrom and varFiles.
	// +optional
	Vars map[string]apiextensionsv1.JSON `json:"vars,omitempty"`
	// VarsFrom reads variables from other objects, which are watched. Later entries win, and all win over varFiles.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	VarsFrom []VarsSource `json:"varsFrom,omitempty"`
	// VarFiles lists .tfvars or .tfvars.json files in the source, relative to source.path. Later entries win.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:XValidation:rule="self != '' && !self.startsWith('/')",message="must be a path relative to source.path"
	// +listType=atomic
	// +optional
	VarFiles []string `json:"varFiles,omitempty"`
	// Mode is Apply, Observe, which plans and never applies, or Destroy, which plans the removal while the object stays.
	// +kubebuilder:default=Apply
	// +optional
	Mode Mode `json:"mode,omitempty"`
	// StateName keys managed state and the ledger, so that a workspace can be renamed. It defaults to the
	// workspace's name and cannot change.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +optional
	StateName string `json:"stateName,omitempty"`
	// BackendWorkspace is the engine's workspace. It cannot change.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MaxLength=90
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change: create a new workspace to use another state"
	// +optional
	BackendWorkspace string `json:"backendWorkspace,omitempty"`
	// BackendConfig completes the module's own backend block. It wins over backendConfigFrom.
	// +optional
	BackendConfig map[string]apiextensionsv1.JSON `json:"backendConfig,omitempty"`
	// BackendConfigFrom reads backend settings from the keys of Secrets and ConfigMaps. Later entries win.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	BackendConfigFrom []KeysSource `json:"backendConfigFrom,omitempty"`
	// RequireApproval says which plans wait for a person: Always, Destructive (those that delete, replace or
	// forget) or Never.
	// +kubebuilder:default=Destructive
	// +optional
	RequireApproval ApprovalPolicy `json:"requireApproval,omitempty"`
	// ApprovedPlan approves the plan with this exact id, once.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ApprovedPlan string `json:"approvedPlan,omitempty"`
	// Rules demand approval for, or deny, plans with certain changes.
	// +kubebuilder:validation:MaxItems=50
	// +listType=map
	// +listMapKey=name
	// +optional
	Rules []Rule `json:"rules,omitempty"`
	// ApplyWindows limits when an apply may start. With none, it may start at any time.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	ApplyWindows []Window `json:"applyWindows,omitempty"`
	// Drift says how often to check, and what to do about drift.
	// +kubebuilder:default={}
	// +optional
	Drift Drift `json:"drift,omitzero"`
	// Nondeterminism says how to get past a plan that differs each time.
	// +optional
	Nondeterminism Nondeterminism `json:"nondeterminism,omitzero"`
	// Outputs says where outputs go and who may read them.
	// +optional
	Outputs Outputs `json:"outputs,omitzero"`
	// DependsOn lists workspaces that must be Ready first, and are destroyed last.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	DependsOn []WorkspaceReference `json:"dependsOn,omitempty"`
	// DeletionPolicy says what deleting the workspace does: Orphan keeps resources and state, Destroy removes both.
	// +kubebuilder:default=Orphan
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// Suspend stops new runs. A running apply ends by itself.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Runner configures the pod that runs the engine.
	// +kubebuilder:default={}
	// +optional
	Runner Runner `json:"runner,omitzero"`
}

// Mode says what a workspace does with its plans.
// +kubebuilder:validation:Enum=Apply;Observe;Destroy
type Mode string

// The modes.
const (
	ModeApply   Mode = "Apply"
	ModeObserve Mode = "Observe"
	ModeDestroy Mode = "Destroy"
)

// ApprovalPolicy says which plans wait for a person.
// +kubebuilder:validation:Enum=Always;Destructive;Never
type ApprovalPolicy string

// The approval policies.
const (
	ApprovalAlways      ApprovalPolicy = "Always"
	ApprovalDestructive ApprovalPolicy = "Destructive"
	ApprovalNever       ApprovalPolicy = "Never"
)

// DeletionPolicy says what deleting a workspace does.
// +kubebuilder:validation:Enum=Orphan;Destroy
type DeletionPolicy string

// The deletion policies.
const (
	DeletionOrphan  DeletionPolicy = "Orphan"
	DeletionDestroy DeletionPolicy = "Destroy"
)

// Engine selects the program that plans and applies.
type Engine struct {
	// Name is Terraform or OpenTofu.
	// +kubebuilder:validation:Enum=Terraform;OpenTofu
	// +optional
	Name string `json:"name,omitempty"`
	// Version is exact, such as 1.15.5, or a constraint, such as "~> 1.9". What a constraint first selects is kept
	// until it changes.
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *((=|!=|>=?|<=?|~>)? *v?[0-9]+([.][0-9]+){0,2}(-[0-9A-Za-z.]+)? *(, *|$))+$')",message="write a version such as 1.15.5, or a constraint such as '~> 1.9'"
	// +optional
	Version string `json:"version,omitempty"`
	// Parallelism limits the engine's concurrent operations. The engine's default is 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Parallelism int32 `json:"parallelism,omitempty"`
}

// The engines.
const (
	EngineTerraform = "Terraform"
	EngineOpenTofu  = "OpenTofu"
)

// VarsSource is one object that holds variables. Each key of a Secret or ConfigMap is a variable, read as the
// engine reads -var; a key that ends in .tfvars or .tfvars.json is a whole file of them.
// +kubebuilder:validation:XValidation:rule="[has(self.secretRef), has(self.configMapRef), has(self.workspaceRef)].filter(x, x).size() == 1",message="set exactly one of secretRef, configMapRef and workspaceRef"
type VarsSource struct {
	// SecretRef names a Secret. Its values are masked in logs and plans.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`
	// ConfigMapRef names a ConfigMap.
	// +optional
	ConfigMapRef *LocalReference `json:"configMapRef,omitempty"`
	// WorkspaceRef takes another workspace's outputs, with their types and sensitivity, and depends on it.
	// +optional
	WorkspaceRef *OutputsReference `json:"workspaceRef,omitempty"`
}

// KeysSource is a Secret or ConfigMap whose keys are settings.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) != has(self.configMapRef)",message="set exactly one of secretRef and configMapRef"
type KeysSource struct {
	// SecretRef names a Secret.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`
	// ConfigMapRef names a ConfigMap.
	// +optional
	ConfigMapRef *LocalReference `json:"configMapRef,omitempty"`
}

// WorkspaceReference names another workspace.
type WorkspaceReference struct {
	LocalReference `json:",inline"`

	// Namespace defaults to this workspace's. A workspace elsewhere must list this namespace in outputs.shareWith.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// OutputsReference takes outputs of another workspace as variables.
type OutputsReference struct {
	WorkspaceReference `json:",inline"`

	// Outputs maps each variable to the output that sets it. With none, every output sets the variable of its name.
	// +optional
	Outputs map[string]string `json:"outputs,omitempty"`
}

// Rule judges each change of a plan.
type Rule struct {
	// Name identifies the rule in messages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Match is a CEL expression over change.address, change.type, change.action and change.paths. The action is
	// create, update, delete, replace, forget, import, move or invoke.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Match string `json:"match"`
	// Effect is what a match does to the plan: RequireApproval or Deny.
	// +kubebuilder:default=RequireApproval
	// +optional
	Effect RuleEffect `json:"effect,omitempty"`
}

// RuleEffect is what a matching rule does.
// +kubebuilder:validation:Enum=RequireApproval;Deny
type RuleEffect string

// The effects.
const (
	EffectRequireApproval RuleEffect = "RequireApproval"
	EffectDeny            RuleEffect = "Deny"
)

// Window is a weekly span of time in which an apply may start.
type Window struct {
	// Days lists the days on which the window opens. The default is every day.
	// +kubebuilder:validation:MaxItems=7
	// +kubebuilder:validation:items:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
	// +listType=set
	// +optional
	Days []string `json:"days,omitempty"`
	// Start is when the window opens.
	Start TimeOfDay `json:"start"`
	// End is when it closes: on the next day if that is not after start.
	End TimeOfDay `json:"end"`
	// TimeZone is an IANA name, such as Europe/Berlin.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// TimeOfDay is HH:MM on a 24-hour clock.
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:XValidation:rule="self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')",message="write HH:MM, from 00:00 to 23:59"
type TimeOfDay string

// Drift configures drift checks.
type Drift struct {
	// Interval is the time between checks, give or take a tenth.
	// +kubebuilder:default="1h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="write a duration of at least 1s in h, m or s, such as 30m or 24h"
	// +optional
	Interval metav1.Duration `json:"interval,omitzero"`
	// Policy is Report, which leaves a plan to approve, Correct, which applies it under the usual approval rules,
	// or Disabled, which checks only on request.
	// +kubebuilder:default=Report
	// +optional
	Policy DriftPolicy `json:"policy,omitempty"`
}

// DriftPolicy says what to do about drift.
// +kubebuilder:validation:Enum=Report;Correct;Disabled
type DriftPolicy string

// The drift policies.
const (
	DriftReport   DriftPolicy = "Report"
	DriftCorrect  DriftPolicy = "Correct"
	DriftDisabled DriftPolicy = "Disabled"
)

// Nondeterminism says how to get past a plan that differs each time.
type Nondeterminism struct {
	// FallbackVars are set, over all other variables, in place of pausing on a nondeterministic manifest or value.
	// They stay in use until the inputs change.
	// +optional
	FallbackVars map[string]apiextensionsv1.JSON `json:"fallbackVars,omitempty"`
}

// Outputs says where outputs go and who may read them.
type Outputs struct {
	// SecretName is the Secret that gets one key for each output: strings as they are, other values as JSON.
	// The default is <name>-outputs.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	SecretName string `json:"secretName,omitempty"`
	// ShareWith lists other namespaces whose workspaces may depend on this one and read its outputs.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=set
	// +optional
	ShareWith []string `json:"shareWith,omitempty"`
}

// Runner configures the pod that runs the engine.
type Runner struct {
	// ServiceAccountName gives the pod an identity, and providers its token. With none, no API token is mounted.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// ReadOnlyServiceAccountName takes its place in checks and previews.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ReadOnlyServiceAccountName string `json:"readOnlyServiceAccountName,omitempty"`
	// Image replaces the chart's runner image. Build it from that one.
	// +optional
	Image string `json:"image,omitempty"`
	// Env sets the engine's environment. Values reach the runner through the gateway, not through the pod's spec.
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`
	// EnvFrom sets the engine's environment from Secrets and ConfigMaps, which are watched.
	// +listType=atomic
	// +optional
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// PodTemplate is a strategic merge patch, with metadata and spec, for the pod. Its container is named runner.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
	// PlanTimeout limits fetching, init and each plan.
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="write a duration of at least 1s in h, m or s, such as 30m"
	// +optional
	PlanTimeout metav1.Duration `json:"planTimeout,omitzero"`
	// ApplyTimeout limits each apply. The engine is then interrupted, and saves its state.
	// +kubebuilder:default="6h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="write a duration of at least 1s in h, m or s, such as 6h"
	// +optional
	ApplyTimeout metav1.Duration `json:"applyTimeout,omitzero"`
	// KeepWarm is how long the Job stays, initialised, for this workspace's next run.
	// +kubebuilder:default="0s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="write a duration in h, m or s, such as 10m"
	// +optional
	KeepWarm metav1.Duration `json:"keepWarm,omitzero"`
}

package ledger

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/source"
)

// Run is one run. Its WorkspaceRun mirrors it.
type Run struct {
	Name string `json:"name"`
	// PreviewUID is that of a preview's WorkspaceRun, which a person made and may make again under the same name.
	PreviewUID types.UID        `json:"previewUID,omitempty"`
	Spec       v1alpha1.RunSpec `json:"spec"`
	// RunStatus is the run's public record.
	v1alpha1.RunStatus `json:"status"`

	// Inputs, Settings and Source are what the run is pinned to. Request is the reconcile request that it answers.
	Inputs   Inputs          `json:"inputs"`
	Settings string          `json:"settings"`
	Source   source.Revision `json:"source,omitzero"`
	Request  string          `json:"request,omitempty"`
	Destroy  bool            `json:"destroy,omitempty"`
	// PodKey is a digest of everything that a warm pod must have in common with this run.
	PodKey string `json:"podKey,omitempty"`
	// Unlock is a backend lock that a person asked to release.
	Unlock string `json:"unlock,omitempty"`

	// Launched is when the run got its Job, which is never made again.
	Launched time.Time `json:"launched,omitzero"`
	// Pod is the one pod that may work on the run. A warm one is bound before it has Started.
	Pod     *Pod             `json:"pod,omitempty"`
	Started bool             `json:"started,omitempty"`
	Tool    Pins             `json:"tool,omitzero"`
	Backend protocol.Backend `json:"backend,omitzero"`
	// FromKept says that the run uses the ledger's Kept inputs.
	FromKept bool `json:"fromKept,omitempty"`
	// Keep becomes the ledger's Kept once these inputs are applied.
	Keep *Kept `json:"keep,omitempty"`

	// Step is the last step given, and Options those of the last plan.
	Step    protocol.Step        `json:"step,omitzero"`
	Options protocol.PlanOptions `json:"options,omitzero"`
	// Applies counts the applies started, and Errors identifies the inconsistencies and the released locks that they met.
	Applies int      `json:"applies,omitempty"`
	Errors  []string `json:"errors,omitempty"`
	// Stuck lists errors that came back with no progress. The next plan is probed, and then the run pauses.
	Stuck []v1alpha1.Finding `json:"stuck,omitempty"`
	// Then is how the run ends after the untaint that is under way. With none, it plans again.
	Then *Ending `json:"then,omitempty"`

	// Stop asks the run to end early, as Cancelled or Superseded.
	Stop v1alpha1.Outcome `json:"stop,omitempty"`
	// GoneAt is when the pod's object vanished during an apply, and SeenAt when its runner last called after that.
	GoneAt time.Time `json:"goneAt,omitzero"`
	SeenAt time.Time `json:"seenAt,omitzero"`
	// EarlierRetry is the retry request from before the runner became unreachable. Only a later one confirms that it has stopped.
	EarlierRetry string `json:"earlierRetry,omitempty"`
	// Abandoned says that the run was closed without its runner, so that its Job must be deleted.
	Abandoned bool `json:"abandoned,omitempty"`
}

// ReadOnly says whether the run may only plan. Such a run does not show in the Ready condition.
func (r *Run) ReadOnly() bool {
	return r.Spec.Trigger == v1alpha1.TriggerCheck || r.Spec.Trigger == v1alpha1.TriggerPreview
}

// ShownBy says whether a WorkspaceRun is this run's.
func (r *Run) ShownBy(object *v1alpha1.WorkspaceRun) bool {
	return object.Name == r.Name && (r.PreviewUID == "" || r.PreviewUID == object.UID)
}

// PushesRescued says whether a run must give the backend the rescued state before it plans. Even a check does.
func (l *Ledger) PushesRescued(run *Run) bool {
	return l.Rescued != nil && run.Spec.Trigger != v1alpha1.TriggerPreview
}

// MayOnlyRead says whether a run can do with the read-only identity.
func (l *Ledger) MayOnlyRead(run *Run) bool { return run.ReadOnly() && !l.PushesRescued(run) }

// Writing says whether the runner may be changing objects or the state.
func (r *Run) Writing() bool {
	return r.Step.Kind == protocol.StepApply || r.Step.Kind == protocol.StepUntaint
}

// Ending is how a run ends.
type Ending struct {
	Outcome v1alpha1.Outcome `json:"outcome"`
	Note    Note             `json:"note"`
}

// Pod is a runner.
type Pod struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
	Node string `json:"node,omitempty"`
	// Credential is the SHA-256 of the runner's credential.
	Credential []byte `json:"credential"`
}

// Warm is a runner that waits for the next run.
type Warm struct {
	Job    string    `json:"job"`
	Pod    Pod       `json:"pod"`
	PodKey string    `json:"podKey"`
	Until  time.Time `json:"until"`
}

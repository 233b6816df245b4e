package scenario

import (
	"crypto/rand"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Workspace is a handle on one workspace. It stays of use once the object is gone.
type Workspace struct {
	Name string

	s     *Scenario
	state store.Key
}

// Apply creates a workspace.
func (s *Scenario) Apply(name string, edits ...Edit) *Workspace {
	s.T.Helper()
	ws := s.Build(name, edits...)
	s.Create(ws)
	return &Workspace{Name: name, s: s, state: store.KeyOf(ws)}
}

// Workspace returns a handle on a workspace that something else creates, or that does not exist yet. Its state is
// taken to have its name.
func (s *Scenario) Workspace(name string) *Workspace {
	return &Workspace{Name: name, s: s, state: store.Key{Namespace: s.Namespace, State: name}}
}

func (w *Workspace) reference() v1alpha1.WorkspaceReference {
	return v1alpha1.WorkspaceReference{LocalReference: v1alpha1.LocalReference{Name: w.Name}, Namespace: w.s.Namespace}
}

// Get reads the workspace.
func (w *Workspace) Get() *v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	ws, err := w.get()
	Must(w.s.T, err)
	return ws
}

func (w *Workspace) get() (*v1alpha1.TerraformWorkspace, error) {
	ws := &v1alpha1.TerraformWorkspace{}
	return ws, w.s.Client.Get(w.s.Ctx, w.s.Key(w.Name), ws)
}

// Update changes the workspace in one write.
func (w *Workspace) Update(edits ...Edit) {
	w.s.T.Helper()
	Must(w.s.T, w.TryUpdate(edits...))
}

// TryUpdate is Update for a change that may be refused.
func (w *Workspace) TryUpdate(edits ...Edit) error {
	before, err := w.get()
	if err != nil {
		return err
	}
	ws := before.DeepCopy()
	All(edits...)(ws)
	return w.s.Client.Patch(w.s.Ctx, ws, client.MergeFrom(before))
}

// Annotate sets an annotation.
func (w *Workspace) Annotate(key, value string) {
	w.s.T.Helper()
	w.Update(Annotation(key, value))
}

// Approve approves a plan by annotation, and does not wait.
func (w *Workspace) Approve(id string) {
	w.s.T.Helper()
	w.Annotate(v1alpha1.ApproveAnnotation, id)
}

// Retry asks for another try, and does not wait.
func (w *Workspace) Retry() {
	w.s.T.Helper()
	w.Annotate(v1alpha1.RetryAnnotation, rand.Text())
}

// Check asks for a check, and returns the workspace once it has been answered.
func (w *Workspace) Check() *v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	request := rand.Text()
	w.Annotate(v1alpha1.ReconcileAnnotation, request)
	return w.Wait("the check is answered", func(ws *v1alpha1.TerraformWorkspace) bool {
		return ws.Status.LastHandledReconcileAt == request
	})
}

// Delete deletes the workspace, and does not wait.
func (w *Workspace) Delete(opts ...client.DeleteOption) {
	w.s.T.Helper()
	w.s.Remove(w.Name, &v1alpha1.TerraformWorkspace{}, opts...)
}

// Condition returns a workspace's condition, which is zero if it has none of that type.
func Condition(ws *v1alpha1.TerraformWorkspace, conditionType string) metav1.Condition {
	if c := meta.FindStatusCondition(ws.Status.Conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// Ready returns a workspace's Ready condition.
func Ready(ws *v1alpha1.TerraformWorkspace) metav1.Condition {
	return Condition(ws, v1alpha1.ConditionReady)
}

// Is says whether a condition is True.
func Is(ws *v1alpha1.TerraformWorkspace, conditionType string) bool {
	return meta.IsStatusConditionTrue(ws.Status.Conditions, conditionType)
}

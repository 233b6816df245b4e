package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
)

// fieldOwner is the field manager of every write. Flux removes the fields of managers named kubectl….
const fieldOwner = client.FieldOwner("driftsafe-plugin")

// ErrRefused marks a request that makes no sense, or is not safe, as things stand.
var ErrRefused = errors.New("refused")

// Request is something that was asked of a workspace. Wait follows it.
type Request struct {
	// Workspace is the workspace as the request left it.
	Workspace *v1alpha1.TerraformWorkspace
	// answered says whether a status shows that the manager has acted on the request.
	answered func(*v1alpha1.TerraformWorkspace) bool
	// stops says that the request ends work, so that there is no more to wait for once the run has ended.
	stops bool
	// run is the run to follow, if that is not the workspace's last.
	run string
	// cancelsOpenRun is true if that run was open when it was cancelled.
	cancelsOpenRun bool
	// onceID is the id of the scope of the one-time run that was asked for.
	onceID string
}

// observed is answered by a status that describes the spec of ws.
func observed(ws *v1alpha1.TerraformWorkspace) func(*v1alpha1.TerraformWorkspace) bool {
	return func(now *v1alpha1.TerraformWorkspace) bool { return now.Status.ObservedGeneration >= ws.Generation }
}

// handled is answered by such a status once it echoes the latest reconcile request, whoever made that.
func handled(ws *v1alpha1.TerraformWorkspace) func(*v1alpha1.TerraformWorkspace) bool {
	return func(now *v1alpha1.TerraformWorkspace) bool {
		latest := now.Annotations[v1alpha1.ReconcileAnnotation]
		return observed(ws)(now) && (latest == "" || now.Status.LastHandledReconcileAt == latest)
	}
}

// patch is a merge patch of a workspace. Its UID keeps it from a workspace that took the name since.
type patch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Suspend *bool `json:"suspend,omitempty"`
	} `json:"spec,omitzero"`
}

func (c *Client) patch(ctx context.Context, ws *v1alpha1.TerraformWorkspace, p patch) (*v1alpha1.TerraformWorkspace, error) {
	p.Metadata.UID = ws.UID
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	after := &v1alpha1.TerraformWorkspace{ObjectMeta: metav1.ObjectMeta{Namespace: ws.Namespace, Name: ws.Name}}
	return after, c.kube.Patch(ctx, after, client.RawPatch(types.MergePatchType, body), fieldOwner)
}

func (c *Client) annotate(ctx context.Context, ws *v1alpha1.TerraformWorkspace, annotations map[string]string) (*v1alpha1.TerraformWorkspace, error) {
	return c.patch(ctx, ws, patch{Metadata: metav1.ObjectMeta{Annotations: annotations}})
}

// ask sets annotations that start a run, together with a reconcile request. That costs no further run, and status
// echoes it once the run has ended, or if none can start.
func (c *Client) ask(ctx context.Context, ws *v1alpha1.TerraformWorkspace, annotations map[string]string) (*Request, error) {
	annotations[v1alpha1.ReconcileAnnotation] = freshValue()
	after, err := c.annotate(ctx, ws, annotations)
	if err != nil {
		return nil, err
	}
	return &Request{Workspace: after, answered: handled(after)}, nil
}

func freshValue() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// User returns the name by which the API server knows the user.
func (c *Client) User(ctx context.Context) (string, error) {
	review := &authenticationv1.SelfSubjectReview{}
	if err := c.kube.Create(ctx, review); err != nil {
		return "", fmt.Errorf("asking the API server who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// Reconcile asks for a check now.
func (c *Client) Reconcile(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Request, error) {
	return c.ask(ctx, ws, map[string]string{})
}

// RunOnce asks for one run that is limited to a scope.
func (c *Client) RunOnce(ctx context.Context, ws *v1alpha1.TerraformWorkspace, scope v1alpha1.Scope) (*Request, error) {
	for _, list := range []*[]string{&scope.Exclude, &scope.Target, &scope.Replace} {
		addresses, err := canonicalAddresses(*list)
		if err != nil {
			return nil, err
		}
		*list = addresses
	}
	scope.ID = freshValue()
	value, err := json.Marshal(scope)
	if err != nil {
		return nil, err
	}
	request, err := c.ask(ctx, ws, map[string]string{v1alpha1.OnceAnnotation: string(value)})
	if err != nil {
		return nil, err
	}
	request.onceID = scope.ID
	return request, nil
}

// Retry resets the retry counts and tries again.
func (c *Client) Retry(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Request, error) {
	return c.ask(ctx, ws, map[string]string{v1alpha1.RetryAnnotation: freshValue()})
}

// Upgrade drops the pinned engine and provider versions.
func (c *Client) Upgrade(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Request, error) {
	return c.ask(ctx, ws, map[string]string{v1alpha1.UpgradeAnnotation: freshValue()})
}

// stateReasons are those of a workspace that is stalled over its state.
var stateReasons = []string{string(diagnose.StateLost), string(diagnose.StateNotSaved), v1alpha1.ReasonBackendChanged}

// AcceptState accepts the state that a stalled workspace now reads.
func (c *Client) AcceptState(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Request, error) {
	if s := Summarize(ws); !slices.Contains(stateReasons, s.Reason) {
		return nil, fmt.Errorf("%w: %s is not stalled over its state (it is %s), so there is nothing to accept", ErrRefused, ws.Name, s.Reason)
	}
	return c.ask(ctx, ws, map[string]string{v1alpha1.AcceptStateAnnotation: freshValue()})
}

// Unlock releases the backend lock that the workspace waits for.
func (c *Client) Unlock(ctx context.Context, ws *v1alpha1.TerraformWorkspace, id string) (*Request, error) {
	switch lock := ws.Status.Lock; {
	case lock == nil:
		return nil, fmt.Errorf("%w: %s waits for no lock", ErrRefused, ws.Name)
	case lock.ID != id:
		return nil, fmt.Errorf("%w: %s waits for lock %q, held by %s, and not for %q", ErrRefused, ws.Name, lock.ID, cmp.Or(lock.Holder, "someone"), id)
	}
	return c.ask(ctx, ws, map[string]string{v1alpha1.UnlockAnnotation: id})
}

// Release lets a workspace that is being deleted go without destroying anything.
func (c *Client) Release(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Request, error) {
	if ws.DeletionTimestamp == nil {
		return nil, fmt.Errorf("%w: %s is not being deleted; to keep its resources when it is, set spec.deletionPolicy to Orphan", ErrRefused, ws.Name)
	}
	after, err := c.annotate(ctx, ws, map[string]string{v1alpha1.ReleaseAnnotation: "true"})
	if err != nil {
		return nil, err
	}
	return &Request{Workspace: after, answered: func(now *v1alpha1.TerraformWorkspace) bool { return now.UID != ws.UID }, stops: true}, nil
}

// Suspend stops new runs, or allows them again.
func (c *Client) Suspend(ctx context.Context, ws *v1alpha1.TerraformWorkspace, suspend bool) (*Request, error) {
	var p patch
	p.Spec.Suspend = &suspend
	after, err := c.patch(ctx, ws, p)
	if err != nil {
		return nil, err
	}
	if suspend {
		return &Request{Workspace: after, answered: observed(after), stops: true}, nil
	}
	// What was requested during the suspension runs now.
	return &Request{Workspace: after, answered: handled(after)}, nil
}

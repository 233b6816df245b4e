package operate

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
)

// unseenEditWait is how long an approval waits for the manager to see the workspace's last edit.
const unseenEditWait = 5 * time.Second

// Approve approves the waiting plan in the user's name, if it still has this id. Approving it again changes nothing.
func (c *Client) Approve(ctx context.Context, ws *v1alpha1.TerraformWorkspace, id string) (request *Request, err error) {
	user, err := c.User(ctx)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(unseenEditWait)
	err = poll(ctx, func() (bool, error) {
		// The user may have taken a long time to read the plan.
		now, err := c.Workspace(ctx, ws.Namespace, ws.Name)
		switch {
		case err != nil:
			return false, err
		case now.Status.ObservedGeneration < now.Generation && time.Now().Before(deadline):
			return false, nil
		case now.Status.ObservedGeneration < now.Generation:
			return false, fmt.Errorf("%w: %s was edited, and the manager has not seen that yet, so %s may be out of date; check the manager with `kubectl driftsafe doctor`", ErrRefused, ws.Name, id)
		case IsApproved(now, id):
			request = &Request{Workspace: now, answered: handled(now)}
			return true, nil
		case id == "" || now.UID != ws.UID || c.approvableID(ctx, now) != id:
			return false, fmt.Errorf("%w: %q is not the plan that waits in %s (it is %s); review it again", ErrRefused, id, ws.Name, Summarize(now).Reason)
		}
		// With the resource version, an edit that gets in between makes the write fail.
		after, err := c.patch(ctx, now, patch{Metadata: metav1.ObjectMeta{ResourceVersion: now.ResourceVersion, Annotations: map[string]string{
			v1alpha1.ApproveAnnotation: id, v1alpha1.ApprovedByAnnotation: id + ":" + user, v1alpha1.ReconcileAnnotation: freshValue(),
		}}})
		if apierrors.IsConflict(err) {
			return false, nil
		}
		request = &Request{Workspace: after, answered: handled(after)}
		return true, err
	})
	return request, err
}

// IsApproved says whether the manager has recorded an approval of the plan with this id, and that has not ended.
func IsApproved(ws *v1alpha1.TerraformWorkspace, id string) bool {
	return ws.Status.Approval != nil && ws.Status.Approval.Plan == id
}

// approvableID returns the id of the plan that can be approved now, or "". The ledger knows first. For a user who may
// not read it, status has to do: the manager refuses a late approval in any case.
func (c *Client) approvableID(ctx context.Context, ws *v1alpha1.TerraformWorkspace) string {
	entry, err := c.ledger(ctx, store.KeyOf(ws))
	if err != nil {
		return WaitingPlanID(ws)
	}
	if waiting := entry.WaitingPlan(); waiting != nil {
		return waiting.ID
	}
	return ""
}

package operate

import (
	"context"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// Detail is all that can be known of a workspace without reading a Secret.
type Detail struct {
	Summary

	Source          string                  `json:"source"`
	Mode            v1alpha1.Mode           `json:"mode"`
	RequireApproval v1alpha1.ApprovalPolicy `json:"requireApproval"`
	// Checks says how often drift is checked, and what is done about it.
	Checks string                   `json:"checks"`
	Status v1alpha1.WorkspaceStatus `json:"status"`
	// Runs is newest first, and empty if the user may not list them.
	Runs []v1alpha1.WorkspaceRun `json:"runs"`
	Next Next                    `json:"next"`
}

// Describe adds a workspace's runs and the next command to its status.
func (c *Client) Describe(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Detail, error) {
	runs, err := c.Runs(ctx, ws.Namespace, ws.Name)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return &Detail{
		Summary: Summarize(ws), Source: describeSource(ws.Spec.Source), Mode: ws.Spec.Mode,
		RequireApproval: ws.Spec.RequireApproval, Checks: describeChecks(ws.Spec.Drift), Status: ws.Status,
		Runs: append([]v1alpha1.WorkspaceRun{}, runs...), Next: NextFor(ws),
	}, nil
}

var zeroUnits = regexp.MustCompile(`([hm])(0m)?0s$`)

func describeChecks(drift v1alpha1.Drift) string {
	if drift.Policy == v1alpha1.DriftDisabled {
		return "only on request"
	}
	return fmt.Sprintf("every %s, policy %s", zeroUnits.ReplaceAllString(drift.Interval.Duration.String(), "$1"), drift.Policy)
}

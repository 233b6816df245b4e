package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// Health is a workspace's conditions in one word.
type Health string

// The kinds of Health.
const (
	Paused    Health = "Paused"
	Approval  Health = "Approval"
	Drifted   Health = "Drifted"
	Waiting   Health = "Waiting"
	Working   Health = "Working"
	Suspended Health = "Suspended"
	Ready     Health = "Ready"
)

// healthByUrgency orders the kinds of Health. Those that need a person come first.
var healthByUrgency = []Health{Paused, Approval, Drifted, Waiting, Working, Suspended, Ready}

// reasonPending is shown as the reason while the manager has not yet seen the current spec.
const reasonPending = "Pending"

// Summary is a workspace at a glance.
type Summary struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Health    Health `json:"health"`
	// Rank is lowest for the Health that needs a person most.
	Rank    int    `json:"rank"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	// Since is when the Ready condition last changed.
	Since     time.Time             `json:"since"`
	Suspended bool                  `json:"suspended,omitempty"`
	Deleting  bool                  `json:"deleting,omitempty"`
	Plan      *v1alpha1.PlanSummary `json:"plan,omitempty"`
	Resources int32                 `json:"resources"`
	Revision  string                `json:"revision,omitempty"`
	Checked   *metav1.Time          `json:"checked,omitempty"`
	// Needs lists the workspaces that this one depends on, as namespace/name.
	Needs []string `json:"needs,omitempty"`
}

// Summarize describes a workspace from its status alone.
func Summarize(ws *v1alpha1.TerraformWorkspace) Summary {
	s := Summary{
		Namespace: ws.Namespace, Name: ws.Name, Health: healthOf(ws), Since: ws.CreationTimestamp.Time,
		Reason: reasonPending, Message: "The manager has not seen this spec yet.",
		Suspended: ws.Spec.Suspend, Deleting: ws.DeletionTimestamp != nil,
		Plan: ws.Status.Plan, Revision: ShortRevision(ws.Status.LastAppliedRevision), Checked: ws.Status.LastGoodCheckTime,
	}
	s.Rank = slices.Index(healthByUrgency, s.Health)
	if ready := currentReady(ws); ready != nil {
		s.Reason, s.Message, s.Since = ready.Reason, plainMessage(ws, ready), ready.LastTransitionTime.Time
	}
	if ws.Status.State != nil {
		s.Resources = ws.Status.State.Resources
	}
	for _, ref := range ws.Dependencies() {
		s.Needs = append(s.Needs, ref.Namespace+"/"+ref.Name)
	}
	slices.Sort(s.Needs)
	s.Needs = slices.Compact(s.Needs)
	return s
}

// plainMessage returns a condition's message without its reason and without the command to approve. Both are shown
// separately.
func plainMessage(ws *v1alpha1.TerraformWorkspace, condition *metav1.Condition) string {
	message := condition.Message
	if plan := ws.Status.Plan; plan != nil {
		message = strings.Replace(message, " "+plan.HowToApprove(ws.Name), "", 1)
	}
	if rest, ok := strings.CutPrefix(message, condition.Reason+": the "); ok {
		return "The " + rest
	}
	return strings.TrimPrefix(message, condition.Reason+": ")
}

// currentReady returns the Ready condition, or nil if it describes an earlier spec.
func currentReady(ws *v1alpha1.TerraformWorkspace) *metav1.Condition {
	if ws.Status.ObservedGeneration < ws.Generation {
		return nil
	}
	return meta.FindStatusCondition(ws.Status.Conditions, v1alpha1.ConditionReady)
}

func healthOf(ws *v1alpha1.TerraformWorkspace) Health {
	is := func(condition string) bool { return meta.IsStatusConditionTrue(ws.Status.Conditions, condition) }
	switch ready := currentReady(ws); {
	case ready != nil && is(v1alpha1.ConditionStalled):
		return Paused
	case ready != nil && ready.Status == metav1.ConditionUnknown && is(v1alpha1.ConditionReconciling):
		return Working
	case ws.Spec.Suspend:
		return Suspended
	case ready == nil:
		return Working
	case ready.Reason == v1alpha1.ReasonAwaitingApproval:
		return Approval
	case ready.Status != metav1.ConditionTrue:
		return Waiting
	case is(v1alpha1.ConditionDrifted):
		return Drifted
	}
	return Ready
}

// SortByAttention puts the workspaces that need a person first, and orders equals by name.
func SortByAttention(items []v1alpha1.TerraformWorkspace) []*v1alpha1.TerraformWorkspace {
	groups := map[Health][]*v1alpha1.TerraformWorkspace{}
	for i := range items {
		health := healthOf(&items[i])
		groups[health] = append(groups[health], &items[i])
	}
	sorted := make([]*v1alpha1.TerraformWorkspace, 0, len(items))
	for _, health := range healthByUrgency {
		slices.SortFunc(groups[health], func(a, b *v1alpha1.TerraformWorkspace) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		sorted = append(sorted, groups[health]...)
	}
	return sorted
}

// FleetEvent says which workspaces changed. The first event of a watch lists all workspaces.
type FleetEvent struct {
	Changed []Summary `json:"changed,omitempty"`
	// Removed names a deleted workspace as namespace/name.
	Removed string `json:"removed,omitempty"`
}

// WatchFleet sends the workspaces of a namespace, or of all namespaces if it is empty, and then each change. It
// returns nil when the API server ends the watch. The caller should then call it again.
func (c *Client) WatchFleet(ctx context.Context, namespace string, send func(FleetEvent) error) error {
	list, err := c.Workspaces(ctx, Query{Namespace: namespace})
	if err != nil {
		return err
	}
	var all FleetEvent
	for _, ws := range SortByAttention(list.Items) {
		all.Changed = append(all.Changed, Summarize(ws))
	}
	if err := send(all); err != nil {
		return err
	}
	watcher, err := c.kube.Watch(ctx, &v1alpha1.TerraformWorkspaceList{},
		&client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		ws, ok := event.Object.(*v1alpha1.TerraformWorkspace)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		change := FleetEvent{Changed: []Summary{Summarize(ws)}}
		if event.Type == watch.Deleted {
			change = FleetEvent{Removed: ws.Namespace + "/" + ws.Name}
		}
		if err := send(change); err != nil {
			return err
		}
	}
	return nil
}

// ShortRevision cuts the digest at the end of a revision to 12 digits.
func ShortRevision(revision string) string {
	digits := len(revision) - len(strings.TrimRight(revision, "0123456789abcdef"))
	return revision[:len(revision)-max(0, digits-12)]
}

// describeSource says in one line where a module is.
func describeSource(s v1alpha1.Source) string {
	text := "inline, " + Count(len(s.Inline), "file")
	switch {
	case s.Git != nil:
		text = s.Git.URL + " at " + cmp.Or(s.Git.Ref, "HEAD")
	case s.OCI != nil:
		text = s.OCI.URL
	case s.Flux != nil:
		text = s.Flux.Kind + " " + s.Flux.Name
	case s.ConfigMap != nil:
		text = "ConfigMap " + s.ConfigMap.Name
	}
	if s.Path != "" && s.Path != "." {
		text += ", folder " + string(s.Path)
	}
	return text
}

// Count writes a number and a noun with a regular plural.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// CheckResult says whether a Check passed.
type CheckResult string

// The results. A check that the user has no right to make is a warning.
const (
	Passed  CheckResult = "ok"
	Warning CheckResult = "warning"
	Failed  CheckResult = "failed"
)

// Check is one fact about the installation.
type Check struct {
	Name   string      `json:"name"`
	Result CheckResult `json:"verdict"`
	Detail string      `json:"detail"`
	Fix    string      `json:"fix,omitempty"`
}

const (
	// installName is the name of the manager's Deployment and of the gateway's Service.
	installName      = "driftsafe"
	defaultNamespace = "driftsafe-system"
	installFix       = "Install the chart, as docs/install.md shows."
	// clockSkew is how far this machine's clock may be from the manager's.
	clockSkew = 30 * time.Second
)

var installLabels = client.MatchingLabels{"app.kubernetes.io/name": installName}

// Doctor checks the installation, and the user's rights in a namespace. If managerNamespace is empty, it searches for
// the manager.
func (c *Client) Doctor(ctx context.Context, namespace, managerNamespace string) []Check {
	user, err := c.User(ctx)
	if err != nil {
		return []Check{{"API server", Failed, err.Error(), "Check the kubeconfig and its context: kubectl auth whoami"}}
	}
	if managerNamespace == "" {
		managerNamespace = c.findManager(ctx)
	}
	checks := []Check{
		{"API server", Passed, "You are " + user + ".", ""},
		c.checkCRDs(ctx),
		c.checkManager(ctx, managerNamespace, namespace),
		c.checkLeader(ctx, managerNamespace),
		c.checkGateway(ctx, managerNamespace),
		c.checkAdmission(ctx),
	}
	return append(checks, c.checkRights(ctx, namespace)...)
}

func (c *Client) findManager(ctx context.Context) string {
	list := &appsv1.DeploymentList{}
	if err := c.kube.List(ctx, list, installLabels); err != nil || len(list.Items) == 0 {
		return defaultNamespace
	}
	return list.Items[0].Namespace
}

// couldNotCheck returns the Check for a request to the API server that failed.
func couldNotCheck(name string, err error) Check {
	if apierrors.IsForbidden(err) {
		return Check{name, Warning, "You have no right to check this.", "Ask an administrator to run this command."}
	}
	return Check{name, Failed, err.Error(), "Check the API server, and try again."}
}

func (c *Client) checkCRDs(ctx context.Context) Check {
	const name = "CRDs"
	served := &metav1.APIResourceList{}
	err := c.core.RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Into(served)
	if client.IgnoreNotFound(err) != nil {
		return couldNotCheck(name, err)
	}
	for _, resource := range []string{workspaceResource, runResource} {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
			return Check{name, Failed, fmt.Sprintf("%s of %s is not served.", resource, v1alpha1.GroupVersion), installFix}
		}
	}
	return Check{name, Passed, v1alpha1.GroupVersion.String() + " is served.", ""}
}

func (c *Client) checkManager(ctx context.Context, namespace, workspaces string) Check {
	const name = "Manager"
	deployment := &appsv1.Deployment{}
	err := c.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: installName}, deployment)
	if apierrors.IsNotFound(err) {
		return Check{name, Failed, "Namespace " + namespace + " has no Deployment " + installName + ".", installFix + " If it is elsewhere, give --manager-namespace."}
	}
	if err != nil {
		return couldNotCheck(name, err)
	}
	ready, wanted := deployment.Status.AvailableReplicas, *deployment.Spec.Replicas
	detail := fmt.Sprintf("%d of %s available in %s, version %s.", ready, Count(int(wanted), "replica"), namespace, deployment.Labels["app.kubernetes.io/version"])
	describe := "kubectl describe pods -n " + namespace + " -l app.kubernetes.io/name=" + installName
	switch {
	case wanted == 0:
		return Check{name, Failed, detail, "kubectl scale deployment " + installName + " -n " + namespace + " --replicas 1"}
	case ready == 0:
		return Check{name, Failed, detail, describe}
	case ready < wanted:
		return Check{name, Warning, detail, describe}
	case !watches(deployment, workspaces):
		return Check{name, Warning, detail + " It does not watch namespace " + workspaces + ".", "Add that namespace to the chart's watchNamespaces."}
	}
	return Check{name, Passed, detail, ""}
}

func watches(manager *appsv1.Deployment, namespace string) bool {
	for _, container := range manager.Spec.Template.Spec.Containers {
		for _, arg := range container.Args {
			if list, ok := strings.CutPrefix(arg, "--watch-namespaces="); ok {
				return slices.Contains(strings.Split(list, ","), namespace)
			}
		}
	}
	return true
}

func (c *Client) checkLeader(ctx context.Context, namespace string) Check {
	const name = "Leader"
	list := &coordinationv1.LeaseList{}
	if err := c.kube.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return couldNotCheck(name, err)
	}
	for _, lease := range list.Items {
		spec := lease.Spec
		if !strings.Contains(lease.Name, installName) || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil {
			continue
		}
		pod, _, _ := strings.Cut(ptr.Deref(spec.HolderIdentity, ""), "_")
		if pod != "" && time.Since(spec.RenewTime.Time) < time.Duration(*spec.LeaseDurationSeconds)*time.Second+clockSkew {
			return Check{name, Passed, pod + " holds the Lease.", ""}
		}
	}
	return Check{name, Failed, "No manager holds the Lease, so no run starts.", "kubectl logs -n " + namespace + " deployment/" + installName}
}

func (c *Client) checkGateway(ctx context.Context, namespace string) Check {
	const name = "Gateway"
	list := &discoveryv1.EndpointSliceList{}
	if err := c.kube.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelServiceName: installName}); err != nil {
		return couldNotCheck(name, err)
	}
	ready := 0
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				ready++
			}
		}
	}
	if ready == 0 {
		return Check{name, Failed, "Service " + installName + " has no ready endpoint, so runners cannot report.", "kubectl describe service " + installName + " -n " + namespace}
	}
	return Check{name, Passed, "Service " + installName + " has " + Count(ready, "ready endpoint") + ".", ""}
}

func (c *Client) checkAdmission(ctx context.Context) Check {
	const name = "Admission policy"
	list := &admissionv1.ValidatingAdmissionPolicyBindingList{}
	if err := c.kube.List(ctx, list, installLabels); client.IgnoreNotFound(err) != nil {
		return couldNotCheck(name, err)
	}
	if len(list.Items) == 0 {
		return Check{name, Warning, "There is none, so the approver that a run names is not verified.", "Set the chart's admissionPolicy.enabled to true."}
	}
	return Check{name, Passed, list.Items[0].Spec.PolicyName + " verifies who approves.", ""}
}

// rights lists what the commands need. A resource with no group is in the core group.
var rights = []struct {
	purpose, group, resource string
	verbs                    []string
	role                     string
}{
	{"see workspaces", v1alpha1.GroupVersion.Group, workspaceResource, []string{"get", "list", "watch"}, "driftsafe-view"},
	{"see runs", v1alpha1.GroupVersion.Group, runResource, []string{"get", "list"}, "driftsafe-view"},
	{"create, retry and suspend", v1alpha1.GroupVersion.Group, workspaceResource, []string{"create", "patch"}, "driftsafe-edit"},
	{"preview", v1alpha1.GroupVersion.Group, runResource, []string{"create"}, "driftsafe-edit"},
	{"approve where that takes its own verb", v1alpha1.GroupVersion.Group, workspaceResource, []string{"approve"}, "driftsafe-approve"},
	{"follow logs", "", "pods/log", []string{"get"}, "view"},
	{"read plans, old logs, outputs and state", "", "secrets", []string{"get"}, "edit"},
	{"edit state", "", "secrets", []string{"create", "update", "patch", "delete"}, "edit"},
}

func (c *Client) checkRights(ctx context.Context, namespace string) []Check {
	const name = "Your rights"
	var checks []Check
	for _, right := range rights {
		for _, verb := range right.verbs {
			allowed, err := c.can(ctx, namespace, verb, right.group, right.resource)
			if err != nil {
				return []Check{couldNotCheck(name, err)}
			}
			if !allowed {
				checks = append(checks, Check{name, Warning, fmt.Sprintf("You cannot %s in %s.", right.purpose, namespace),
					fmt.Sprintf("Ask for %s on %s, as in the ClusterRole %s.", strings.Join(right.verbs, ", "), right.resource, right.role)})
				break
			}
		}
	}
	if len(checks) == 0 {
		return []Check{{name, Passed, "You can use every command in " + namespace + ".", ""}}
	}
	return checks
}

// SeesAllNamespaces says whether the user may list the workspaces of the whole cluster.
func (c *Client) SeesAllNamespaces(ctx context.Context) (bool, error) {
	return c.can(ctx, "", "list", v1alpha1.GroupVersion.Group, workspaceResource)
}

func (c *Client) can(ctx context.Context, namespace, verb, group, resource string) (bool, error) {
	attributes := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: group}
	attributes.Resource, attributes.Subresource, _ = strings.Cut(resource, "/")
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
	err := c.kube.Create(ctx, review)
	return review.Status.Allowed, err
}

// Package operate is what people do to workspaces, for both the kubectl plugin and the dashboard: it reads them,
// says what to do next, makes requests of the manager, and edits managed state. It acts with the user's own rights.
package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
)

const (
	workspaceResource = "terraformworkspaces"
	runResource       = "workspaceruns"
)

// Client operates the workspaces of one cluster.
type Client struct {
	kube  client.WithWatch
	core  *typedcorev1.CoreV1Client
	store *store.Store
}

// New returns a Client. It makes no request: the kinds that it uses are known, so it needs no API discovery.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme,
		coordinationv1.AddToScheme, discoveryv1.AddToScheme, admissionv1.AddToScheme,
		authenticationv1.AddToScheme, authorizationv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	kube, err := client.NewWithWatch(config, client.Options{HTTPClient: httpClient, Scheme: scheme, Mapper: staticMapper()})
	if err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{kube: kube, core: core, store: store.New(kube)}, nil
}

func staticMapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []schema.GroupVersionKind{
		v1alpha1.GroupVersion.WithKind(v1alpha1.WorkspaceKind),
		v1alpha1.GroupVersion.WithKind(v1alpha1.RunKind),
		corev1.SchemeGroupVersion.WithKind("Secret"),
		appsv1.SchemeGroupVersion.WithKind("Deployment"),
		coordinationv1.SchemeGroupVersion.WithKind("Lease"),
		discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"),
	} {
		mapper.Add(kind, meta.RESTScopeNamespace)
	}
	for _, kind := range []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("Namespace"),
		admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"),
		authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"),
		authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"),
	} {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	return mapper
}

// errNotInstalled says that the cluster does not serve driftsafe's API.
var errNotInstalled = errors.New("this cluster does not have driftsafe's CRDs; check the context, or run `kubectl driftsafe doctor`")

// Workspace reads one workspace. The error of a missing one is NotFound.
func (c *Client) Workspace(ctx context.Context, namespace, name string) (*v1alpha1.TerraformWorkspace, error) {
	ws := &v1alpha1.TerraformWorkspace{}
	err := c.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, ws)
	if apierrors.IsNotFound(err) {
		if apierrors.IsUnexpectedServerError(err) {
			return nil, errNotInstalled
		}
		return nil, fmt.Errorf("%w in namespace %s; see `kubectl driftsafe list -A`", err, namespace)
	}
	if err != nil {
		return nil, err
	}
	ws.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.WorkspaceKind))
	return ws, nil
}

// Query chooses workspaces.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	// Selector is a label selector.
	Selector string
	// Exact rules out the API server's cache, which is several times faster and may be a moment behind.
	Exact bool
}

// Workspaces lists workspaces.
func (c *Client) Workspaces(ctx context.Context, q Query) (*v1alpha1.TerraformWorkspaceList, error) {
	resourceVersion := "0"
	if q.Exact {
		resourceVersion = ""
	}
	// The typed client would parse a long list twice, the first time only to learn its kind.
	result := c.core.RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).
		NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(workspaceResource).
		Param("labelSelector", q.Selector).Param("resourceVersion", resourceVersion).
		SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	body, err := result.Raw()
	if apierrors.IsNotFound(err) {
		return nil, errNotInstalled
	}
	if err != nil {
		return nil, result.Error()
	}
	list := &v1alpha1.TerraformWorkspaceList{}
	return list, json.Unmarshal(body, list)
}

// Create makes a workspace.
func (c *Client) Create(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Request, error) {
	if err := c.kube.Create(ctx, ws, fieldOwner); err != nil {
		if apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) {
			return nil, errNotInstalled
		}
		return nil, err
	}
	return &Request{Workspace: ws, answered: observed(ws)}, nil
}

// ledger reads a state's ledger. A state that has none yet has an empty one.
func (c *Client) ledger(ctx context.Context, key store.Key) (*store.Entry, error) {
	entry, err := c.store.Load(ctx, key)
	if apierrors.IsNotFound(err) {
		return store.NewEntry(key), nil
	}
	return entry, explainSecrets(err)
}

func explainSecrets(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("plans, logs, outputs and state are kept in Secrets, and you lack a right to them: %w", err)
	}
	return err
}

// poll calls done, at first often and then once a second, until it returns true or an error.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 50 * time.Millisecond; ; pause = min(pause+pause/8, time.Second) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

package inputs

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
)

// Artifact is what a Flux source currently offers. Its Pin is the digest.
type Artifact struct {
	ledger.Revision

	URL string
}

// FluxKind returns a kind of Flux source in the version that the cluster prefers.
func FluxKind(mapper meta.RESTMapper, kind string) (schema.GroupVersionKind, error) {
	mapping, err := mapper.RESTMapping(schema.GroupKind{Group: "source.toolkit.fluxcd.io", Kind: kind})
	if meta.IsNoMatchError(err) {
		err = policy.NewObstacle(policy.Missing, v1alpha1.ReasonSourceUnavailable, "The cluster has no kind %s. Install Flux's source-controller.", kind)
	}
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return mapping.GroupVersionKind, nil
}

// Artifact returns what the workspace's Flux source currently offers.
func (r *Resolver) Artifact(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (*Artifact, error) {
	ref := ws.Spec.Source.Flux
	kind, err := FluxKind(r.API.RESTMapper(), ref.Kind)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err := r.API.Get(ctx, client.ObjectKey{Namespace: ws.Namespace, Name: ref.Name}, object); apierrors.IsNotFound(err) {
		return nil, policy.NewObstacle(policy.Missing, v1alpha1.ReasonSourceUnavailable, "%s %s does not exist. Create it in namespace %s.", ref.Kind, ref.Name, ws.Namespace)
	} else if err != nil {
		return nil, err
	}
	field := func(name string) string {
		value, _, _ := unstructured.NestedString(object.Object, "status", "artifact", name) // a value that is no string counts as missing
		return value
	}
	artifact := &Artifact{URL: field("url"), Revision: ledger.Revision{Name: field("revision"), Pin: field("digest")}}
	if artifact.URL == "" || artifact.Pin == "" {
		return nil, policy.NewObstacle(policy.Missing, v1alpha1.ReasonSourceUnavailable, "%s %s has no artifact yet. See its conditions.", ref.Kind, ref.Name)
	}
	return artifact, nil
}

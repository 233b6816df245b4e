package controllers

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
)

const (
	// outputsLabel names the state whose outputs a Secret contains. It marks the Secret as made by driftsafe.
	outputsLabel = "driftsafe.dev/outputs-of"
	// outputsAnnotation is the digest of those outputs.
	outputsAnnotation = "driftsafe.dev/outputs-digest"
)

// publishOutputs keeps the outputs Secret equal to the ledger's outputs. It returns an obstacle if it cannot.
func (r *WorkspaceReconciler) publishOutputs(ctx context.Context, ws *v1alpha1.TerraformWorkspace, entry *store.Entry) (*policy.Obstacle, error) {
	// Workspaces that claim one state would take the Secret from each other.
	if rivals, err := r.rivals(ctx, ws); err != nil || len(rivals) > 0 || ws.DeletionTimestamp != nil {
		return nil, err
	}
	if entry.Outputs.TooLarge {
		return outputsFailed("The outputs are over 4 MiB. Output less."), nil
	}
	key := client.ObjectKey{Namespace: ws.Namespace, Name: ws.OutputsSecretName()}
	existing := metadataOf(inputs.Secret)
	err := r.Cache.Get(ctx, key, existing)
	exists, ours := err == nil, existing.Labels[outputsLabel] == ws.StateName()
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, err
	case entry.Outputs.Digest == "" && !ours, ours && existing.Annotations[outputsAnnotation] == entry.Outputs.Digest && metav1.IsControlledBy(existing, ws):
		return nil, nil
	case exists && !ours:
		return outputsFailed("Secret %s exists, and is not this workspace's. Set outputs.secretName to another name, or delete that Secret.", key.Name), nil
	case entry.Outputs.Digest == "":
		return nil, client.IgnoreNotFound(r.API.Delete(ctx, existing, client.Preconditions{ResourceVersion: &existing.ResourceVersion}))
	}

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if exists {
		// The cache's copy lacks what others have put on the Secret. The update uses the cached version, so it fails if
		// the Secret is no longer the one that was checked above.
		if err := r.API.Get(ctx, key, secret); err != nil {
			return nil, err
		}
		secret.ResourceVersion = existing.ResourceVersion
	}
	if secret.Data, err = r.outputsData(ctx, entry); apierrors.IsNotFound(err) {
		return outputsFailed("The stored outputs are gone: %v. Restore that Secret, or change an output.", err), nil
	} else if err != nil {
		return nil, err
	}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, outputsLabel, ws.StateName())
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, outputsAnnotation, entry.Outputs.Digest)
	secret.OwnerReferences = []metav1.OwnerReference{ownerReference(ws)}
	if exists {
		err = r.API.Update(ctx, secret)
	} else {
		err = r.API.Create(ctx, secret)
	}
	switch {
	case apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err):
		return outputsFailed("The outputs do not fit in Secret %s: keep them under 1 MiB, with names of ASCII letters, digits, - and _.", key.Name), nil
	case apierrors.IsForbidden(err):
		return outputsFailed("Secret %s is refused: %s.", key.Name, policy.RefusalCause(err.Error())), nil
	}
	return nil, err
}

// outputsData gives strings as they are, and other values as JSON.
func (r *WorkspaceReconciler) outputsData(ctx context.Context, entry *store.Entry) (map[string][]byte, error) {
	outputs, err := r.Store.Outputs(ctx, entry)
	data := map[string][]byte{}
	for name, output := range outputs {
		var text string
		data[name] = output.Value
		if json.Unmarshal(output.Value, &text) == nil {
			data[name] = []byte(text)
		}
	}
	return data, err
}

func outputsFailed(format string, args ...any) *policy.Obstacle {
	return policy.NewObstacle(policy.Invalid, v1alpha1.ReasonOutputsFailed, format, args...)
}

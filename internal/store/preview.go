package store

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// CreatePreview stores the record of a new preview of a state. The record is deleted with the WorkspaceRun that asked
// for it. One that is left from an earlier WorkspaceRun of that name is replaced.
func (s *Store) CreatePreview(ctx context.Context, key Key, request *v1alpha1.WorkspaceRun, run *ledger.Run) error {
	plain, err := ledger.EncodePreview(run)
	if err != nil {
		return err
	}
	secret := newSecret(key, KindPreview, secretName(run.Name, KindPreview))
	secret.Labels[PreviewLabel], secret.OwnerReferences = run.Name, ownedByRun(request)
	earlier, _, err := readSecret(ctx, s.client, key.Namespace, secret.Name)
	if err == nil && !slices.ContainsFunc(earlier.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == request.UID }) {
		err = s.client.Delete(ctx, earlier, client.Preconditions{UID: &earlier.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	_, err = s.writeSecret(ctx, secret, plain)
	return err
}

// readPreview puts the record of the key's preview in the place of the ledger's run and warm runner.
func (e *Entry) readPreview(ctx context.Context, reader client.Reader) error {
	secret, plain, err := readSecret(ctx, reader, e.Key.Namespace, secretName(e.Key.Preview, KindPreview))
	if err != nil {
		return err
	}
	if KeyOfObject(secret) != e.Key {
		return apierrors.NewNotFound(corev1.Resource("secrets"), secret.Name) // it is the preview of another state
	}
	e.secret, e.saved, e.Warm = secret, plain, nil
	if e.Run, err = ledger.DecodePreview(plain); err != nil {
		return unreadable(secret.Name, err)
	}
	return nil
}

func (s *Store) savePreview(ctx context.Context, e *Entry) error {
	plain, err := ledger.EncodePreview(e.Run)
	if err != nil || slices.Equal(plain, e.saved) {
		return err
	}
	secret, err := s.writeSecret(ctx, e.secret, plain)
	if err == nil {
		e.secret, e.saved = secret, plain
	}
	return err
}

// AsOwner returns a reference to the entry's Secret.
func (e *Entry) AsOwner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: e.secret.Name, UID: e.secret.UID}
}

// Shows says whether a WorkspaceRun is the one that shows a run.
func Shows(object *v1alpha1.WorkspaceRun, run *ledger.Run) bool {
	if run.Preview != nil {
		return string(object.UID) == run.Preview.UID
	}
	return object.Name == run.Name && object.Spec.Trigger != v1alpha1.TriggerPreview
}

func ownedByRun(run *v1alpha1.WorkspaceRun) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.RunKind, Name: run.Name, UID: run.UID}}
}

package store

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Drop deletes blobs that no ledger refers to.
func (s *Store) Drop(ctx context.Context, key Key, blobs ...ledger.Blob) error {
	for _, blob := range blobs {
		for i := range blob.Chunks {
			secret := secretMetadata()
			err := s.client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: chunkName(blob.Name, i)}, secret)
			if err == nil && KeyOfObject(secret) == key {
				err = s.remove(ctx, secret)
			}
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// Protected says whether the ledger carries its finalizer.
func (e *Entry) Protected() bool {
	return controllerutil.ContainsFinalizer(e.secret, v1alpha1.Finalizer) || e.secret.DeletionTimestamp != nil
}

// Protect puts the finalizer on the Secrets of a state that lack it.
func (s *Store) Protect(ctx context.Context, key Key) error {
	return s.forEachSecret(ctx, key, func(secret *metav1.PartialObjectMetadata) error {
		if !Kind(secret.Labels[HoldsLabel]).protected() || secret.DeletionTimestamp != nil {
			return nil
		}
		return s.editFinalizer(ctx, secret, controllerutil.AddFinalizer)
	})
}

// Release takes the finalizer off a state and leaves it in place.
func (s *Store) Release(ctx context.Context, key Key) error {
	return s.forEachSecret(ctx, key, func(secret *metav1.PartialObjectMetadata) error {
		return s.editFinalizer(ctx, secret, controllerutil.RemoveFinalizer)
	})
}

// Purge deletes a state, its ledger and all their data. Nothing is retained.
func (s *Store) Purge(ctx context.Context, key Key) error {
	secrets, err := s.list(ctx, key)
	if err != nil {
		return err
	}
	return s.removeAll(ctx, secrets)
}

// Deleted says whether the ledger's Secret is being deleted. Its finalizer keeps it until the state is retained.
func (e *Entry) Deleted() bool { return e.secret.DeletionTimestamp != nil }

// IsHeldBack says whether one of the store's Secrets is being deleted, and waits for its state to be retained.
func IsHeldBack(secret client.Object) bool {
	return secret.GetDeletionTimestamp() != nil && Kind(secret.GetLabels()[HoldsLabel]).protected() && controllerutil.ContainsFinalizer(secret, v1alpha1.Finalizer)
}

// LacksFinalizer says whether a Secret is a ledger that could be deleted without being retained.
func LacksFinalizer(secret client.Object) bool {
	return secret.GetLabels()[HoldsLabel] == string(KindLedger) && !controllerutil.ContainsFinalizer(secret, v1alpha1.Finalizer)
}

// DeleteLedger starts the deletion of a ledger. The state is then retained.
func (s *Store) DeleteLedger(ctx context.Context, e *Entry) error {
	return client.IgnoreNotFound(s.client.Delete(ctx, e.secret, client.Preconditions{UID: &e.secret.UID}))
}

// SpreadDeletion says whether any Secret of a state is being deleted. If so, it starts the deletion of the ledger too,
// so that no new run starts and the state is retained as a whole.
func (s *Store) SpreadDeletion(ctx context.Context, key Key) (bool, error) {
	secrets, err := s.list(ctx, key)
	if err != nil || !slices.ContainsFunc(secrets, func(secret *metav1.PartialObjectMetadata) bool { return IsHeldBack(secret) }) {
		return false, err
	}
	last := secrets[len(secrets)-1]
	if last.Name != key.name(KindLedger) || last.DeletionTimestamp != nil {
		return true, nil
	}
	if err := s.editFinalizer(ctx, last, controllerutil.AddFinalizer); err != nil {
		return false, err
	}
	return true, s.client.Delete(ctx, last, client.Preconditions{UID: &last.UID})
}

// forEachSecret visits a state's Secrets. The ledger comes last, so that it still shows work to do if this is interrupted.
func (s *Store) forEachSecret(ctx context.Context, key Key, visit func(*metav1.PartialObjectMetadata) error) error {
	secrets, err := s.list(ctx, key)
	for _, secret := range secrets {
		if err == nil {
			err = client.IgnoreNotFound(visit(secret))
		}
	}
	return err
}

// list returns the metadata of a state's Secrets, with the ledger last.
func (s *Store) list(ctx context.Context, key Key) ([]*metav1.PartialObjectMetadata, error) {
	secrets, err := s.listByLabels(ctx, key.Namespace, client.MatchingLabels{StateLabel: key.State})
	isLedger := func(secret *metav1.PartialObjectMetadata) bool { return secret.Name == key.name(KindLedger) }
	if i := slices.IndexFunc(secrets, isLedger); i >= 0 {
		last := len(secrets) - 1
		secrets[i], secrets[last] = secrets[last], secrets[i]
	}
	return secrets, err
}

func (s *Store) listByLabels(ctx context.Context, namespace string, labels client.MatchingLabels) (secrets []*metav1.PartialObjectMetadata, err error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	err = s.client.List(ctx, list, client.InNamespace(namespace), labels, client.MatchingFields{"type": string(secretType)})
	for _, item := range list.Items {
		secret := secretMetadata()
		secret.ObjectMeta = item.ObjectMeta
		secrets = append(secrets, secret)
	}
	return secrets, err
}

// getSecret returns a listed Secret whole, or nil if it is gone by now.
func (s *Store) getSecret(ctx context.Context, metadata *metav1.PartialObjectMetadata) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(metadata), secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return secret, nil
}

func (s *Store) removeAll(ctx context.Context, secrets []*metav1.PartialObjectMetadata) error {
	for _, secret := range secrets {
		if err := s.remove(ctx, secret); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (s *Store) remove(ctx context.Context, secret *metav1.PartialObjectMetadata) error {
	uid := secret.UID
	if err := s.editFinalizer(ctx, secret, controllerutil.RemoveFinalizer); err != nil {
		return err
	}
	return s.client.Delete(ctx, secret, client.Preconditions{UID: &uid})
}

func (s *Store) editFinalizer(ctx context.Context, secret *metav1.PartialObjectMetadata, change func(client.Object, string) bool) error {
	before := secret.DeepCopy()
	if !change(secret, v1alpha1.Finalizer) {
		return nil
	}
	return s.client.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func secretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}

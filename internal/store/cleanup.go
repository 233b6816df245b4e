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

// Protect puts the finalizer back on a state that a deleted workspace left.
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

// Purge deletes a state, its ledger and all their data.
func (s *Store) Purge(ctx context.Context, key Key) error {
	return s.forEachSecret(ctx, key, func(secret *metav1.PartialObjectMetadata) error { return s.remove(ctx, secret) })
}

// forEachSecret visits a state's Secrets. The ledger comes last, so that it still shows work to do if this is interrupted.
func (s *Store) forEachSecret(ctx context.Context, key Key, visit func(*metav1.PartialObjectMetadata) error) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	err := s.client.List(ctx, list, client.InNamespace(key.Namespace), client.MatchingLabels{StateLabel: key.State},
		client.MatchingFields{"type": string(secretType)})
	if err != nil {
		return err
	}
	isLedger := func(secret metav1.PartialObjectMetadata) bool { return secret.Name == key.name(KindLedger) }
	if i := slices.IndexFunc(list.Items, isLedger); i >= 0 {
		last := len(list.Items) - 1
		list.Items[i], list.Items[last] = list.Items[last], list.Items[i]
	}
	for _, item := range list.Items {
		secret := secretMetadata()
		secret.ObjectMeta = item.ObjectMeta
		if err := visit(secret); client.IgnoreNotFound(err) != nil {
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

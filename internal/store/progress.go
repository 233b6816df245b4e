package store

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

// ProgressEntry is the progress of a state's last apply, as it was read. It has a Secret of its own, so that a
// heartbeat does not rewrite the ledger.
type ProgressEntry struct {
	ledger.Progress

	secret *corev1.Secret
}

// ReadProgress reads a state's progress. If it has none that can be read, the progress is empty.
func ReadProgress(ctx context.Context, reader client.Reader, key Key) (ProgressEntry, error) {
	secret, plain, err := readSecret(ctx, reader, key.Namespace, key.name(KindProgress))
	if err != nil {
		empty := ProgressEntry{secret: newSecret(key, KindProgress, key.name(KindProgress))}
		if apierrors.IsNotFound(err) || IsUnusable(err) {
			return empty, nil
		}
		return empty, err
	}
	p := ProgressEntry{secret: secret}
	if json.Unmarshal(plain, &p.Progress) != nil {
		p.Progress = ledger.Progress{}
	}
	return p, nil
}

// Stored says whether the progress exists in the API server.
func (p ProgressEntry) Stored() bool { return p.secret.ResourceVersion != "" }

// SaveProgress stores the progress. It fails with a conflict if anyone has written it since it was read.
func (s *Store) SaveProgress(ctx context.Context, p ProgressEntry) error {
	plain, err := json.Marshal(p.Progress)
	if err == nil {
		_, err = s.writeSecret(ctx, p.secret, plain)
	}
	return err
}

// DeleteProgress deletes the progress, unless someone has written it since it was read.
func (s *Store) DeleteProgress(ctx context.Context, p ProgressEntry) error {
	return client.IgnoreNotFound(s.client.Delete(ctx, p.secret, client.Preconditions{ResourceVersion: &p.secret.ResourceVersion}))
}

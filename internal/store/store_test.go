package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

var testKey = Key{"team", "db-1"}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestDataComesBackWholeAtEveryChunkBoundary(t *testing.T) {
	s := New(fake.NewFakeClient())
	for _, size := range []int{1, chunkBytes - 1, chunkBytes, chunkBytes + 1, 2 * chunkBytes} {
		blob, err := s.Put(t.Context(), testKey, KindState, bytes.NewReader(noise(size)))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(s.Open(t.Context(), testKey, blob)); err != nil || !bytes.Equal(got, noise(size)) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
}

func TestALateWriterChangesNothingAndLeavesNothing(t *testing.T) {
	api := fake.NewFakeClient()
	s, ctx := New(api), t.Context()
	save := func(e *Entry, size int) error {
		packed, err := Pack(testKey, KindPlan, noise(size))
		if err != nil {
			t.Fatal(err)
		}
		e.Waiting = &ledger.Waiting{Plan: packed.Blob}
		unused, err := s.Save(ctx, e, packed)
		return errors.Join(err, s.Drop(ctx, testKey, unused...))
	}
	first := NewEntry(testKey)
	err := save(first, 2*inlineBytes)
	late, loadErr := s.Load(ctx, testKey)
	if err := errors.Join(err, loadErr, save(first, 3*inlineBytes)); err != nil {
		t.Fatal(err)
	}
	if err := save(late, 4*inlineBytes); !IsConflict(err) {
		t.Fatalf("the late write gave %v", err)
	}
	var secrets corev1.SecretList
	stored, err := Get[[]byte](ctx, s, testKey, first.Waiting.Plan)
	if err := errors.Join(err, api.List(ctx, &secrets)); err != nil || len(stored) != 3*inlineBytes || len(secrets.Items) != 2 {
		t.Errorf("stored %d bytes in %d Secrets, want the second write and the ledger: %v", len(stored), len(secrets.Items), err)
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	secret := newSecret(testKey, KindLedger, "ledger")
	secret.Data = map[string][]byte{dataKey: compress([]byte(`{"format": 2}`))}
	if _, err := decode(secret); !errors.Is(err, errUnreadable) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"format":1,"run":{"name":"a","status":{"steps":[{}]}},"versions":[{"blob":{"chunks":1}}]}`))
	f.Fuzz(func(t *testing.T, plain []byte) {
		secret := newSecret(testKey, KindLedger, "ledger")
		secret.Data = map[string][]byte{dataKey: compress(plain)}
		if entry, err := decode(secret); err == nil && entry.Format != ledger.Format || err != nil && !IsUnusable(err) {
			t.Errorf("got %+v, %v", entry, err)
		}
	})
}

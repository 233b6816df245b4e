package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

var testKey = Key{Namespace: "team", State: "db-1"}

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
		e.Allowed = &ledger.AllowedPlan{Plan: packed.Blob}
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
	stored, err := Get[[]byte](ctx, s, testKey, first.Allowed.Plan)
	if err := errors.Join(err, api.List(ctx, &secrets)); err != nil || len(stored) != 3*inlineBytes || len(secrets.Items) != 2 {
		t.Errorf("stored %d bytes in %d Secrets, want the second write and the ledger: %v", len(stored), len(secrets.Items), err)
	}
}

// storeWith returns a store whose ledger has this content.
func storeWith(plain []byte) *Store {
	secret := newSecret(testKey, KindLedger, testKey.name(KindLedger))
	secret.Data = map[string][]byte{dataKey: compress(plain)}
	return New(fake.NewFakeClient(secret))
}

func TestALaterFormatIsRefused(t *testing.T) {
	_, err := storeWith([]byte(`{"format": 3, "phase": {"of": "another shape"}}`)).Load(t.Context(), testKey)
	if !IsUnusable(err) || !errors.Is(err, ledger.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func TestEachSavedTransitionIsOneLogLine(t *testing.T) {
	var lines []string
	ctx := log.IntoContext(t.Context(), funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{}))
	s, first, late := New(fake.NewFakeClient()), NewEntry(testKey), NewEntry(testKey)
	first.NewTransitions = []ledger.Transition{{Event: "Approved"}, {Event: "Cancelled", From: ledger.PhaseRunOwed, To: ledger.PhasePaused, EndedApproval: "plan-1"}}
	late.NewTransitions = []ledger.Transition{{Event: "Lost"}}
	if err := errors.Join(s.Commit(ctx, first), s.Commit(ctx, first)); err != nil || !IsConflict(s.Commit(ctx, late)) {
		t.Fatalf("the first write gave %v, or the late one no conflict", err)
	}
	if len(lines) != 2 || !strings.Contains(lines[1], `"state"="team/db-1" "event"="Cancelled" "from"="RunOwed" "to"="Paused"`) || !strings.Contains(lines[1], "plan-1") {
		t.Errorf("the log is %q", lines)
	}
}

func TestAPreviewCannotChangeTheLedger(t *testing.T) {
	s, ctx := New(fake.NewFakeClient()), t.Context()
	request := &v1alpha1.WorkspaceRun{ObjectMeta: metav1.ObjectMeta{Name: "look", UID: "1"}}
	run := &ledger.Run{Name: "look", Trigger: ledger.TriggerPreview, Preview: &ledger.Preview{UID: "1"}}
	if err := errors.Join(s.Commit(ctx, NewEntry(testKey)), s.CreatePreview(ctx, testKey, request, run)); err != nil {
		t.Fatal(err)
	}
	preview, err := s.Load(ctx, testKey.WithPreview("look"))
	if err != nil {
		t.Fatal(err)
	}
	preview.Phase, preview.LastApply, preview.Run.JobName = ledger.Settled{}, "look", "job"
	if err := s.Commit(ctx, preview); err != nil {
		t.Fatal(err)
	}
	preview, previewErr := s.Load(ctx, testKey.WithPreview("look"))
	entry, err := s.Load(ctx, testKey)
	if err := errors.Join(err, previewErr); err != nil {
		t.Fatal(err)
	}
	if preview.Run.JobName != "job" || entry.Run != nil || entry.LastApply != "" || entry.Phase.Name() != ledger.PhaseRunOwed {
		t.Errorf("the preview's record is %+v, and the ledger %+v", preview.Run, entry.Ledger)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(`{"format":1,"run":{"name":"a","status":{"steps":[{}]}},"versions":[{"blob":{"chunks":1}}]}`))
	f.Add([]byte(`{"format":2,"phase":"Paused","phaseData":{"pause":{"sticky":true},"plan":{"summary":{"id":"a"}}}}`))
	f.Fuzz(func(t *testing.T, plain []byte) {
		entry, err := storeWith(plain).Load(t.Context(), testKey)
		if err == nil {
			_, err = ledger.Encode(entry.Ledger)
		}
		if err != nil && !IsUnusable(err) {
			t.Errorf("got %v", err)
		}
	})
}

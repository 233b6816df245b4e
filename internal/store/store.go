// Package store keeps ledgers, and the data that they refer to, in Secrets of the workspace's namespace. Data is
// written first and never changed; one compare-and-swap write of the ledger then makes it current.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Labels of the store's Secrets.
const (
	// StateLabel names the state that a Secret belongs to.
	StateLabel = "driftsafe.dev/state"
	// HoldsLabel says what a Secret contains, as a Kind.
	HoldsLabel = "driftsafe.dev/holds"
	// PreviewLabel names the preview that a Secret, a Job or a pod belongs to.
	PreviewLabel = "driftsafe.dev/preview"
)

// Kind is what a Secret contains.
type Kind string

// The kinds.
const (
	KindLedger     Kind = "ledger"
	KindState      Kind = "state"
	KindPlan       Kind = "plan"
	KindOutputs    Kind = "outputs"
	KindInputs     Kind = "inputs"
	KindTranscript Kind = "record"
	KindPreview    Kind = "preview"
	KindProgress   Kind = "progress"
	// KindRetained is the ledger of a retained state, and KindRetainedData any of its other Secrets.
	KindRetained     Kind = "retained"
	KindRetainedData Kind = "retained-data"
)

const (
	secretType = corev1.SecretType("driftsafe.dev/store")
	dataKey    = "data"
	// currentAnnotation lets people find the current state with kubectl alone: "<name> <chunks>".
	currentAnnotation = "driftsafe.dev/current-state"
)

// ErrForeignSecret says that a Secret which driftsafe did not make has the name of one of its own.
var ErrForeignSecret = errors.New("driftsafe did not make it; rename or delete that Secret")

// errUnreadable says that a ledger is damaged or comes from a later release.
var errUnreadable = errors.New("the ledger cannot be read")

// Key names the ledger of a state or, with Preview, the record of one preview of that state.
type Key struct {
	Namespace, State string
	Preview          string
}

// KeyOf returns the key of a workspace's state.
func KeyOf(ws *v1alpha1.TerraformWorkspace) Key {
	return Key{Namespace: ws.Namespace, State: ws.StateName()}
}

// KeyOfObject returns the key that a Secret, a Job or a pod is labelled with.
func KeyOfObject(object client.Object) Key {
	labels := object.GetLabels()
	return Key{Namespace: object.GetNamespace(), State: labels[StateLabel], Preview: labels[PreviewLabel]}
}

// WithPreview returns the key of a preview of the same state or, for "", the key of its ledger.
func (k Key) WithPreview(name string) Key {
	k.Preview = name
	return k
}

func (k Key) name(kind Kind) string { return secretName(k.State, kind) }

// secretName names the Secret of a kind for a state or a run.
func secretName(owner string, kind Kind) string { return "driftsafe-" + owner + "-" + string(kind) }

// Store reads and writes ledgers and their data.
type Store struct {
	client client.Client
	// chunkPrefix starts the name of each chunk that is read from a retained state.
	chunkPrefix string
}

// New returns a Store. The client must read Secrets from the API server, not from a cache.
func New(c client.Client) *Store { return &Store{client: c} }

// Entry is a ledger as it was read. Saving it fails with a conflict if anyone has written it since.
//
// The Entry of a preview is a copy of the ledger with the preview's record as its Run. Saving it stores only that
// record, so a preview can never change the ledger.
type Entry struct {
	*ledger.Ledger

	Key Key
	// StoredFormat is the format that the ledger had when it was read. Saving it stores the current one.
	StoredFormat int

	secret *corev1.Secret
	// saved and blobs describe the entry as it is stored.
	saved []byte
	blobs []ledger.Blob
}

// NewEntry returns an empty ledger that is not stored yet.
func NewEntry(key Key) *Entry {
	return &Entry{Ledger: ledger.New(), Key: key, StoredFormat: ledger.Format, secret: newSecret(key, KindLedger, key.name(KindLedger))}
}

// Stored says whether the ledger exists in the API server.
func (e *Entry) Stored() bool { return e.secret.ResourceVersion != "" }

// Load reads an entry from the API server. The error of a missing one is NotFound.
func (s *Store) Load(ctx context.Context, key Key) (*Entry, error) { return Read(ctx, s.client, key) }

// Read is Load from any reader, such as a cache.
func Read(ctx context.Context, reader client.Reader, key Key) (*Entry, error) {
	secret, plain, err := readSecret(ctx, reader, key.Namespace, key.name(KindLedger))
	if err != nil {
		return nil, err
	}
	e := &Entry{Key: key, secret: secret}
	e.Ledger, e.StoredFormat, err = ledger.Decode(plain)
	if err != nil {
		return nil, unreadable(secret.Name, err)
	}
	if key.Preview != "" {
		return e, e.readPreview(ctx, reader)
	}
	e.saved, e.blobs = plain, e.Blobs()
	return e, nil
}

// readSecret returns the Secret of a ledger, a preview or a progress, and its data after decompression.
func readSecret(ctx context.Context, reader client.Reader, namespace, name string) (*corev1.Secret, []byte, error) {
	secret := &corev1.Secret{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); err != nil {
		return nil, nil, err
	}
	if secret.Type != secretType {
		return nil, nil, fmt.Errorf("the name of Secret %s is needed for a ledger, but %w", name, ErrForeignSecret)
	}
	plain, err := decompress(secret.Data[dataKey], maxLedgerBytes)
	if err != nil {
		return nil, nil, unreadable(name, err)
	}
	return secret, plain, nil
}

func unreadable(secretName string, cause error) error {
	return fmt.Errorf("%w from Secret %s: %w", errUnreadable, secretName, cause)
}

// writeSecret creates or updates a Secret with new data. It returns the result, and does not edit its argument.
func (s *Store) writeSecret(ctx context.Context, secret *corev1.Secret, plain []byte) (*corev1.Secret, error) {
	secret = secret.DeepCopy()
	secret.Data = map[string][]byte{dataKey: compress(plain)}
	if secret.ResourceVersion == "" {
		return secret, s.client.Create(ctx, secret)
	}
	return secret, s.client.Update(ctx, secret)
}

// Save stores the entry if it changed. It first stores each packed blob that the entry refers to. It returns the blobs
// that the entry no longer refers to, which the caller should Drop.
func (s *Store) Save(ctx context.Context, e *Entry, packed ...*Packed) (unused []ledger.Blob, err error) {
	if e.Key.Preview != "" {
		return nil, s.savePreview(ctx, e)
	}
	plain, err := ledger.Encode(e.Ledger)
	if err != nil || slices.Equal(plain, e.saved) {
		return nil, err
	}
	if len(plain) > maxLedgerBytes {
		return nil, fmt.Errorf("the ledger of state %s would be over %d MiB", e.Key.State, maxLedgerBytes>>20)
	}
	blobs := e.Blobs()
	var written []ledger.Blob
	for _, p := range packed {
		if p != nil && contains(blobs, p.Blob) && !contains(e.blobs, p.Blob) {
			if err := s.write(ctx, e.Key, p, nil); err != nil {
				return nil, errors.Join(err, s.Drop(ctx, e.Key, written...))
			}
			written = append(written, p.Blob)
		}
	}
	if current := e.Current(); current != nil {
		metav1.SetMetaDataAnnotation(&e.secret.ObjectMeta, currentAnnotation, current.Blob.Name+" "+strconv.Itoa(current.Blob.Chunks))
	}
	secret, err := s.writeSecret(ctx, e.secret, plain)
	if IsConflict(err) {
		// Only a refusal proves that the write did not happen. After any other error, the blobs may be in use.
		return nil, errors.Join(err, s.Drop(ctx, e.Key, written...))
	}
	if err != nil {
		return nil, err
	}
	e.logTransitions(ctx)
	unused = slices.DeleteFunc(e.blobs, func(b ledger.Blob) bool { return contains(blobs, b) })
	e.secret, e.saved, e.blobs = secret, plain, blobs
	return unused, nil
}

// logTransitions writes one line for each transition that has just been saved.
func (e *Entry) logTransitions(ctx context.Context) {
	for _, t := range e.NewTransitions {
		logger := log.FromContext(ctx).WithValues("state", e.Key.Namespace+"/"+e.Key.State, "event", t.Event, "from", t.From, "to", t.To, "lastRun", e.LastRun)
		if t.EndedApproval != "" {
			logger = logger.WithValues("endedApproval", t.EndedApproval)
		}
		logger.Info("Transition")
	}
	e.NewTransitions = nil
}

// Commit is Save followed by Drop.
func (s *Store) Commit(ctx context.Context, e *Entry) error {
	unused, err := s.Save(ctx, e)
	if err != nil {
		return err
	}
	return s.Drop(ctx, e.Key, unused...)
}

// IsUnusable says whether a ledger could not be read for a reason that needs a person.
func IsUnusable(err error) bool {
	return errors.Is(err, ErrForeignSecret) || errors.Is(err, errUnreadable)
}

// IsConflict says whether Save failed because someone else wrote the ledger first.
func IsConflict(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func contains(blobs []ledger.Blob, blob ledger.Blob) bool {
	return slices.ContainsFunc(blobs, func(b ledger.Blob) bool { return b.Name == blob.Name })
}

// newSecret returns one of the store's Secrets. It has no owner and none of the workspace's labels, so that nothing
// collects or prunes it. What no plan can make again carries a finalizer.
func newSecret(key Key, kind Kind, name string) *corev1.Secret {
	secret := &corev1.Secret{Type: secretType, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: name,
		Labels: map[string]string{StateLabel: key.State, HoldsLabel: string(kind)},
	}}
	if kind.protected() {
		controllerutil.AddFinalizer(secret, v1alpha1.Finalizer)
	}
	return secret
}

// protected says whether a Secret of this kind carries the finalizer, so that it can be retained when it is deleted.
func (k Kind) protected() bool {
	return slices.Contains([]Kind{KindLedger, KindState, KindOutputs, KindInputs, KindRetained, KindRetainedData}, k)
}

// retained says whether a Secret of this kind is part of a retained state. The others belong to a WorkspaceRun.
func (k Kind) retained() bool { return k != KindTranscript && k != KindPreview }

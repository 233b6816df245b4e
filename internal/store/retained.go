package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A retained state is a byte-for-byte copy of a state's Secrets in the manager's namespace, made when they are deleted.
// It is a state of its own there, named by its ID. Its ledger has the usual name for that state, and every other Secret
// has its old name after the ID and a dot. So even a ledger that this release cannot read is retained whole.
const (
	// originLabel is a digest of the namespace and the state that a retained ledger came from.
	originLabel = "driftsafe.dev/retained-from"

	originAnnotation       = "driftsafe.dev/origin"
	namespaceUIDAnnotation = "driftsafe.dev/origin-namespace-uid"
	retainedAtAnnotation   = "driftsafe.dev/retained-at"
	expiresAnnotation      = "driftsafe.dev/expires"
	resourcesAnnotation    = "driftsafe.dev/resources"
	// kindAnnotation is the Kind that a retained Secret had.
	kindAnnotation = "driftsafe.dev/held"
	// restoredAnnotation, on a ledger, is the ID of the retained state that it was restored from, until that is removed.
	restoredAnnotation = "driftsafe.dev/restored-from"
)

// Retained describes a retained state.
type Retained struct {
	ID     string
	Origin Key
	// NamespaceUID is that of the one namespace which may have the state back.
	NamespaceUID types.UID
	Time         time.Time
	// Expires is zero, unless the state is only the last one before a destroy.
	Expires time.Time
	// Resources is how many objects the state tracked, as far as that was known.
	Resources int32
	// HasLedger is false if the ledger was deleted by force. Such a state cannot be restored.
	HasLedger bool
}

// Lasting says whether the state is kept until a workspace gets it back, or a person discards it.
func (about Retained) Lasting() bool { return about.Expires.IsZero() && about.HasLedger }

// Retention keeps retained states in the manager's namespace.
type Retention struct {
	store     *Store
	namespace string
}

// Retention returns the retained states of the manager that runs in a namespace.
func (s *Store) Retention(managerNamespace string) *Retention {
	return &Retention{store: s, namespace: managerNamespace}
}

func (r *Retention) key(id string) Key { return Key{Namespace: r.namespace, State: id} }

func shortDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

func (k Key) String() string { return k.Namespace + "/" + k.State }

// Retain copies the Secrets of about.Origin, deletes them, and returns the copy's ID. Call it after SpreadDeletion, once
// nothing writes that state any more. It may be repeated after a failure.
func (r *Retention) Retain(ctx context.Context, about Retained) (id string, err error) {
	secrets, err := r.store.list(ctx, about.Origin)
	isLedger := func(secret *metav1.PartialObjectMetadata) bool { return secret.Name == about.Origin.name(KindLedger) }
	hasLedger := slices.ContainsFunc(secrets, isLedger)
	secrets = slices.DeleteFunc(secrets, func(secret *metav1.PartialObjectMetadata) bool {
		// Without a ledger, a Secret that is not being deleted may belong to a restore that is under way.
		return !Kind(secret.Labels[HoldsLabel]).retained() || !hasLedger && !IsHeldBack(secret)
	})
	if err != nil || len(secrets) == 0 || !IsHeldBack(secrets[len(secrets)-1]) {
		return "", err
	}
	// The last Secret is the last to be deleted, so a repeat gets the same ID.
	about.ID = "retained-" + shortDigest(string(secrets[len(secrets)-1].UID))
	if err := r.copyIn(ctx, about, secrets); err != nil {
		return "", err
	}
	return about.ID, r.store.removeAll(ctx, secrets)
}

// copyIn copies Secrets to the manager's namespace. The ledger's copy comes last, and makes the state show as retained.
func (r *Retention) copyIn(ctx context.Context, about Retained, secrets []*metav1.PartialObjectMetadata) error {
	key := r.key(about.ID)
	head := newSecret(key, KindRetained, key.name(KindLedger))
	head.Annotations = about.annotations()
	for _, metadata := range secrets {
		original, err := r.store.getSecret(ctx, metadata)
		switch {
		case err != nil:
			return err
		case original == nil:
		case original.Name == about.Origin.name(KindLedger):
			head.Data, head.Labels[originLabel] = original.Data, shortDigest(about.Origin.String())
			if current := original.Annotations[currentAnnotation]; current != "" {
				head.Annotations[currentAnnotation] = about.ID + "." + current
			}
		default:
			copied := newSecret(key, KindRetainedData, about.ID+"."+original.Name)
			copied.Annotations = map[string]string{kindAnnotation: original.Labels[HoldsLabel]}
			copied.Data, copied.Immutable = original.Data, original.Immutable
			if err := r.store.client.Create(ctx, copied); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
	}
	return client.IgnoreAlreadyExists(r.store.client.Create(ctx, head))
}

func (about Retained) annotations() map[string]string {
	annotations := map[string]string{
		originAnnotation: about.Origin.String(), namespaceUIDAnnotation: string(about.NamespaceUID),
		retainedAtAnnotation: about.Time.UTC().Format(time.RFC3339Nano), resourcesAnnotation: strconv.Itoa(int(about.Resources)),
	}
	if !about.Expires.IsZero() {
		annotations[expiresAnnotation] = about.Expires.UTC().Format(time.RFC3339)
	}
	return annotations
}

// describeRetained reads a retained ledger's annotations. One that does not parse reads as zero, which never expires.
func describeRetained(head *metav1.PartialObjectMetadata) Retained {
	a := head.Annotations
	about := Retained{ID: head.Labels[StateLabel], NamespaceUID: types.UID(a[namespaceUIDAnnotation]), HasLedger: head.Labels[originLabel] != ""}
	about.Origin.Namespace, about.Origin.State, _ = strings.Cut(a[originAnnotation], "/")
	about.Time, _ = time.Parse(time.RFC3339Nano, a[retainedAtAnnotation])
	about.Expires, _ = time.Parse(time.RFC3339, a[expiresAnnotation])
	resources, _ := strconv.ParseInt(a[resourcesAnnotation], 10, 32)
	about.Resources = int32(resources)
	return about
}

// List returns all retained states, newest first.
func (r *Retention) List(ctx context.Context) ([]Retained, error) {
	return r.list(ctx, client.MatchingLabels{HoldsLabel: string(KindRetained)})
}

// ListFrom returns the retained states that came from one namespace and state name, newest first.
func (r *Retention) ListFrom(ctx context.Context, origin Key) ([]Retained, error) {
	return r.list(ctx, client.MatchingLabels{HoldsLabel: string(KindRetained), originLabel: shortDigest(origin.String())})
}

func (r *Retention) list(ctx context.Context, labels client.MatchingLabels) (all []Retained, err error) {
	heads, err := r.store.listByLabels(ctx, r.namespace, labels)
	for _, head := range heads {
		all = append(all, describeRetained(head))
	}
	slices.SortFunc(all, func(a, b Retained) int { return b.Time.Compare(a.Time) })
	return all, err
}

// Restore copies a retained state back to where it came from. It may be repeated after a failure. The retained state
// stays until FinishRestore.
func (r *Retention) Restore(ctx context.Context, about Retained) error {
	key := r.key(about.ID)
	secrets, err := r.store.list(ctx, key)
	if err != nil {
		return err
	}
	for _, metadata := range secrets { // the ledger is the last, so nothing uses the state before all of it is back
		copied, err := r.store.getSecret(ctx, metadata)
		if err != nil || copied == nil {
			return err
		}
		restored := newSecret(about.Origin, Kind(copied.Annotations[kindAnnotation]), strings.TrimPrefix(copied.Name, about.ID+"."))
		if copied.Name == key.name(KindLedger) {
			restored = newSecret(about.Origin, KindLedger, about.Origin.name(KindLedger))
			restored.Annotations = map[string]string{restoredAnnotation: about.ID}
			if current := copied.Annotations[currentAnnotation]; current != "" {
				restored.Annotations[currentAnnotation] = strings.TrimPrefix(current, about.ID+".")
			}
		}
		restored.Data, restored.Immutable = copied.Data, copied.Immutable
		if err := r.store.client.Create(ctx, restored); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// FinishRestore removes the retained state that a ledger was restored from, if it was. Whoever may write the ledger can
// write its annotations too, so only a state that the ledger's own namespace may have back is removed.
func (r *Retention) FinishRestore(ctx context.Context, key Key, namespaceUID types.UID) error {
	restored := secretMetadata()
	err := r.store.client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.name(KindLedger)}, restored)
	if err != nil || !WasRestored(restored) {
		return client.IgnoreNotFound(err)
	}
	retained, err := r.ListFrom(ctx, key)
	if err != nil {
		return err
	}
	id := restored.Annotations[restoredAnnotation]
	if slices.ContainsFunc(retained, func(about Retained) bool { return about.ID == id && about.NamespaceUID == namespaceUID }) {
		if err := r.Discard(ctx, id); err != nil {
			return err
		}
	}
	before := restored.DeepCopy()
	delete(restored.Annotations, restoredAnnotation)
	return client.IgnoreNotFound(r.store.client.Patch(ctx, restored, client.MergeFrom(before)))
}

// WasRestored says whether a Secret is a ledger that still needs FinishRestore.
func WasRestored(secret client.Object) bool { return secret.GetAnnotations()[restoredAnnotation] != "" }

// Adopt lets the namespace with this UID have a retained state back, and keeps it from expiring.
func (r *Retention) Adopt(ctx context.Context, id string, namespaceUID types.UID) error {
	head := secretMetadata()
	if err := r.store.client.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: r.key(id).name(KindLedger)}, head); err != nil {
		return err
	}
	before := head.DeepCopy()
	metav1.SetMetaDataAnnotation(&head.ObjectMeta, namespaceUIDAnnotation, string(namespaceUID))
	delete(head.Annotations, expiresAnnotation)
	return r.store.client.Patch(ctx, head, client.MergeFrom(before))
}

// Discard deletes a retained state for good.
func (r *Retention) Discard(ctx context.Context, id string) error {
	return r.store.Purge(ctx, r.key(id))
}

// DiscardExpired deletes the retained states whose time is over.
func (r *Retention) DiscardExpired(ctx context.Context, now time.Time) error {
	all, err := r.List(ctx)
	for _, about := range all {
		if !about.Expires.IsZero() && about.Expires.Before(now) {
			err = errors.Join(err, r.Discard(ctx, about.ID))
		}
	}
	return err
}

// Open returns a retained state's ledger, and a Store that reads the data which that refers to.
func (r *Retention) Open(ctx context.Context, id string) (*Store, *Entry, error) {
	entry, err := r.store.Load(ctx, r.key(id))
	return &Store{client: r.store.client, chunkPrefix: id + "."}, entry, err
}

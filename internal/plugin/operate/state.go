package operate

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
)

// errBusy says that a run is using the state.
var errBusy = errors.New("nothing was changed; try again when it has ended, or add --wait")

// State is the stored state of a workspace, as it was read.
type State struct {
	store *store.Store
	entry *store.Entry
}

// State reads what is stored for a workspace or, if there is none of that name, under that state name.
func (c *Client) State(ctx context.Context, namespace, name string) (*State, error) {
	key := store.Key{Namespace: namespace, State: name}
	ws, missing := c.Workspace(ctx, namespace, name)
	if missing == nil {
		key = store.KeyOf(ws)
	} else if !apierrors.IsNotFound(missing) && !errors.Is(missing, errNotInstalled) {
		return nil, missing
	}
	entry, err := c.ledger(ctx, key)
	if err != nil {
		return nil, err
	}
	if missing != nil && !entry.Stored() {
		return nil, missing
	}
	return &State{c.store, entry}, nil
}

// OwnBackend returns the type of the module's own backend, as of the last run, or "" if its state is managed.
func (s *State) OwnBackend() string {
	backend := s.entry.State.Backend
	// While a change of backend stalls the workspace, the ledger still describes the old one.
	if run := s.entry.Run; run != nil && run.Backend.Type != "" {
		backend = run.Backend
	}
	if backend.Managed() {
		return ""
	}
	return backend.Type
}

func (s *State) notManaged() error {
	return fmt.Errorf("%w: the module keeps its state in its own %q backend; use `terraform state` or `tofu state` in a checkout of it",
		ErrRefused, s.OwnBackend())
}

// Versions lists the kept versions of the managed state, oldest first.
func (s *State) Versions() ([]ledger.Version, error) {
	switch {
	case len(s.entry.Versions) > 0:
		return s.entry.Versions, nil
	case s.OwnBackend() != "":
		return nil, s.notManaged()
	}
	return nil, fmt.Errorf("%s has no state yet: nothing has been applied or pushed", s.entry.Key.State)
}

// Version returns the version with a number, or for 0 the current one.
func (s *State) Version(number int64) (ledger.Version, error) {
	versions, err := s.Versions()
	if err != nil {
		return ledger.Version{}, err
	}
	if number == 0 {
		return versions[len(versions)-1], nil
	}
	i := slices.IndexFunc(versions, func(v ledger.Version) bool { return v.Number == number })
	if i < 0 {
		return ledger.Version{}, fmt.Errorf("version %d is not kept; versions %d to %d are", number, versions[0].Number, versions[len(versions)-1].Number)
	}
	return versions[i], nil
}

// Rescued returns the state that the module's own backend would not take.
func (s *State) Rescued() (ledger.Version, error) {
	if s.entry.Rescued == nil {
		return ledger.Version{}, fmt.Errorf("%s has no rescued state", s.entry.Key.State)
	}
	return *s.entry.Rescued, nil
}

// Pull writes a version as a plain state file. It writes nothing unless it could fetch all of it.
func (s *State) Pull(ctx context.Context, version ledger.Version, w io.Writer) error {
	gzipped, err := s.fetch(ctx, version)
	if err != nil {
		return err
	}
	plain, err := gzip.NewReader(gzipped)
	if err != nil {
		return fmt.Errorf("version %d is damaged: %w", version.Number, err)
	}
	_, err = io.Copy(w, plain)
	return err
}

// File reads the version with a number, or for 0 the current one.
func (s *State) File(ctx context.Context, number int64) (*StateFile, error) {
	version, err := s.Version(number)
	if err != nil {
		return nil, err
	}
	gzipped, err := s.fetch(ctx, version)
	if err != nil {
		return nil, err
	}
	return ReadStateFile(gzipped)
}

func (s *State) fetch(ctx context.Context, version ledger.Version) (io.Reader, error) {
	var gzipped bytes.Buffer
	_, err := gzipped.ReadFrom(s.store.Open(ctx, s.entry.Key, version.Blob))
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("version %d is gone, or a running apply has just replaced it; try again: %w", version.Number, err)
	}
	return &gzipped, err
}

// Edit makes the next version of a state from what is stored.
type Edit func(context.Context, *State) (*StateFile, error)

// Push is the Edit that stores a file. Without force, the file must continue the current state.
func Push(file *StateFile, force bool) Edit {
	return func(_ context.Context, s *State) (*StateFile, error) {
		switch known := s.entry.State; {
		case force || known.Lineage == "":
		case known.Lineage != file.head.Lineage:
			return nil, fmt.Errorf("%w: the file has lineage %s and the state has %s, so it is another state; --force replaces it anyway",
				ErrRefused, file.head.Lineage, known.Lineage)
		case known.Serial > file.head.Serial:
			return nil, fmt.Errorf("%w: the file has serial %d and the state has %d, so it is older; --force replaces it anyway",
				ErrRefused, file.head.Serial, known.Serial)
		}
		return file, nil
	}
}

// Restore is the Edit that goes back to the content of a kept version.
func Restore(number int64) Edit {
	return func(ctx context.Context, s *State) (*StateFile, error) { return s.File(ctx, number) }
}

// Remove is the Edit that forgets the instances within some addresses. It sets removed to their addresses.
func Remove(addresses []string, removed *[]string) Edit {
	return func(ctx context.Context, s *State) (*StateFile, error) {
		file, err := s.File(ctx, 0)
		if err != nil {
			return nil, err
		}
		if *removed, err = file.Addresses(addresses...); err != nil {
			return nil, err
		}
		return file.without(*removed)
	}
}

// EditState stores a new version of a workspace's managed state. While a run has the lease it fails with errBusy, unless
// waiting is set: it then tells waiting so, and edits the state that the run leaves.
func (c *Client) EditState(ctx context.Context, ws *v1alpha1.TerraformWorkspace, edit Edit, waiting func(string)) (version ledger.Version, err error) {
	if waiting != nil {
		waiting = withoutRepeats(waiting)
	}
	err = poll(ctx, func() (bool, error) {
		entry, err := c.ledger(ctx, store.KeyOf(ws))
		switch {
		case err != nil:
			return false, err
		case entry.StoredFormat < ledger.Format:
			return false, fmt.Errorf("%w: the manager is from an earlier release, and could not read what this plugin writes; upgrade the manager, or use its plugin", ErrRefused)
		case entry.Deleted() || !entry.Stored() && Summarize(ws).Reason == v1alpha1.ReasonStateRetained:
			return false, fmt.Errorf("%w: the state of %s was deleted, and is retained; see `kubectl driftsafe status %[2]s`", ErrRefused, ws.Name)
		case entry.Leased() && waiting == nil:
			return false, fmt.Errorf("run %s is using the state, so %w", entry.Run.Name, errBusy)
		case entry.Leased():
			waiting("Waiting for run " + entry.Run.Name + " to end.")
			return false, nil
		}
		version, err = (&State{c.store, entry}).commit(ctx, edit)
		if store.IsConflict(err) {
			// Most likely a run began, which the next pass reports.
			return false, nil
		}
		return true, explainSecrets(err)
	})
	return version, err
}

func (s *State) commit(ctx context.Context, edit Edit) (ledger.Version, error) {
	if s.OwnBackend() != "" {
		return ledger.Version{}, s.notManaged()
	}
	file, err := edit(ctx, s)
	if current := s.entry.Current(); err == nil && current != nil {
		file, err = file.after(current.Serial)
	}
	if err != nil {
		return ledger.Version{}, err
	}
	blob, err := s.store.Put(ctx, s.entry.Key, store.KindState, file.gzipped())
	if err != nil {
		return ledger.Version{}, err
	}
	s.entry.PushVersion(ledger.Version{
		Blob: blob, Lineage: file.head.Lineage, Serial: file.head.Serial, Resources: file.managed(), Time: time.Now(),
	})
	unused, err := s.store.Save(ctx, s.entry)
	if store.IsConflict(err) || apierrors.IsForbidden(err) {
		// Only a refusal proves that no ledger refers to the blob.
		return ledger.Version{}, errors.Join(err, s.store.Drop(context.WithoutCancel(ctx), s.entry.Key, blob))
	}
	if err != nil {
		return ledger.Version{}, err
	}
	version := *s.entry.Current()
	if err := s.store.Drop(ctx, s.entry.Key, unused...); err != nil {
		return version, fmt.Errorf("version %d is stored, but old data could not be deleted: %v", version.Number, err.Error())
	}
	return version, nil
}

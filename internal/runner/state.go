package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/tfstate"
)

// pullTimeout limits the commands that cannot be interrupted, such as reading a backend's state after a step.
const pullTimeout = 2 * time.Minute

// stateRefusedError says that the gateway refused a state. The runner must not report after it, since a report means
// that the state is safe.
type stateRefusedError struct{ error }

func (e *stateRefusedError) Unwrap() error { return e.error }

func unreadableStateFailure(why string) *failure {
	return &failure{Kind: protocol.FailedMissing, Message: fmt.Sprintf(
		"The stored state cannot be read (%s). Go back to an earlier version with `kubectl driftsafe state restore`.", why)}
}

// downloadState downloads the state at one of the gateway's routes. It returns nil if there is none.
func (r *run) downloadState(ctx context.Context, route string) (*snapshot, error) {
	file := r.dirs.private("download.gz")
	found, err := r.gateway.download(ctx, r.Run, route, file)
	if refused, ok := errors.AsType[*refusedError](err); ok && refused.status == http.StatusNotFound {
		return nil, unreadableStateFailure(refused.reason)
	}
	if err != nil || !found {
		return nil, err
	}
	var s snapshot
	if s.gzipped, err = os.ReadFile(file); err != nil {
		return nil, err
	}
	plain, err := s.open()
	if err == nil {
		s.state, err = tfstate.Read(plain)
	}
	if err != nil {
		return nil, unreadableStateFailure(err.Error())
	}
	r.moveSecretsToMasker(s.state)
	return &s, os.Remove(file)
}

// writeStateFile writes the stored state to the file where the engine expects a managed state. stored is nil if there
// is none yet.
func (r *run) writeStateFile(stored *snapshot) error {
	r.uploader = nil
	if err := r.removeCommittedState(stored != nil); err != nil {
		return err
	}
	if !r.module.Managed() {
		return nil
	}
	if r.module.Backend != nil {
		// The block's own path may be read-only here, or outside the work folder.
		r.module.Backend.Relocate(r.dirs.private(""))
	}
	r.uploader = &stateUploader{path: r.module.LocalState(r.workspace()), uploaded: stored}
	if err := os.MkdirAll(filepath.Dir(r.uploader.path), 0o700); err != nil || stored == nil {
		return err
	}
	r.uploader.lastComplete.Store(stored)
	return stored.writeTo(r.uploader.path)
}

// removeCommittedState removes state files from the run's copy of the source. It fails if such a file tracks resources
// and no state is stored yet, since a plan would create them again.
func (r *run) removeCommittedState(hasStored bool) error {
	if name, file, found := r.module.CommittedState(r.workspace()); found {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		committed, err := newSnapshot(data)
		tracks := len(data) > 0 && (err != nil || committed.state.Encrypted || committed.state.Resources > 0)
		if tracks && r.module.Managed() && !hasStored {
			return specFailure("The source holds the state file %s, and no state is stored yet, so a plan would create its resources again. "+
				"Store it with `kubectl driftsafe state push`, or remove it from the source.", name)
		}
		r.log.printf("The source's %s is not used: the workspace's state is kept elsewhere.", name)
	}
	for _, name := range []string{"terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d", erroredState} {
		if err := os.RemoveAll(filepath.Join(r.module.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// startUploading uploads each new version of a managed state, until stop is called. It interrupts the step if the
// gateway refuses the state or has no room for it.
func (r *run) startUploading(interrupt context.CancelCauseFunc) (stop func()) {
	if r.uploader == nil {
		return func() {}
	}
	return r.uploader.start(func(ctx context.Context, s *snapshot) error {
		err := r.gateway.putState(ctx, r.Run, protocol.RouteState, s)
		if _, refused := errors.AsType[*refusedError](err); refused {
			interrupt(errStopped)
		} else if errors.Is(err, errNoRoom) {
			interrupt(errStateFull)
		}
		return err
	})
}

// uploadFinalState uploads the managed state as the engine left it, and retries until the gateway has it. noRoom is
// true if it had to wait for room. torn is true if the engine left the file incomplete.
func (r *run) uploadFinalState() (noRoom, torn bool, err error) {
	torn, restoring := r.uploader.captureFinal()
	if torn {
		r.log.line("The engine left its state file unfinished, so the last whole version is restored.")
	}
	if s := r.uploader.lastComplete.Load(); s != r.uploader.uploaded {
		if noRoom, err = r.gateway.putStateWithRetries(r.Run, protocol.RouteState, s); err != nil {
			return false, torn, &stateRefusedError{err}
		}
		r.uploader.uploaded = s
	}
	return noRoom, torn, restoring
}

// managedState returns the managed state, or nil if only the engine can read the state.
func (r *run) managedState() *tfstate.State {
	if r.uploader == nil {
		return nil
	}
	switch s := r.uploader.lastComplete.Load(); {
	case s == nil:
		return &tfstate.State{}
	case s.state.Encrypted:
		return nil
	default:
		return s.state
	}
}

// currentState returns the state as it is now, also after an interrupt.
func (r *run) currentState() (*tfstate.State, error) {
	if state := r.managedState(); state != nil {
		return state, nil
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), pullTimeout, &failure{
		Kind: protocol.FailedEngine, Retryable: true, Message: "The backend did not answer when asked for the state. Check that it is reachable."})
	defer cancel()
	state, result := r.engine.PullState(ctx)
	return state, r.checkResult(ctx, result)
}

package runner

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
)

const (
	// erroredState is the file that the engine writes when the backend does not take the state.
	erroredState = "errored.tfstate"
	// rescueTimeout is how long a run tries to push that state to the backend. The gateway already has a copy by then.
	rescueTimeout = 3 * time.Minute
	// maxRescueBackoff bounds the time between those tries.
	maxRescueBackoff = 15 * time.Second
)

// takeErroredState returns the state that an apply could not save, and removes its file. It returns nil if there is
// none.
func (r *run) takeErroredState(applied *engine.Applied) *snapshot {
	path := filepath.Join(r.module.Dir, erroredState)
	written, _ := os.ReadFile(path) // If the file is missing or incomplete, the engine has printed the state.
	for _, data := range [][]byte{written, applied.PrintedState} {
		if s, err := newSnapshot(data); err == nil {
			r.moveSecretsToMasker(s.state)
			_ = os.Remove(path) // The engine overwrites it if it must.
			return s
		}
	}
	return nil
}

// rescue uploads a state that the backend refused to the gateway. Then it tries for a while to push it to the backend.
func (r *run) rescue(ctx context.Context, s *snapshot) error {
	if _, err := r.gateway.putStateWithRetries(r.Run, protocol.RouteRescue, s); err != nil {
		return &stateRefusedError{err}
	}
	r.log.line("The backend did not take the state. A copy is safe in the cluster.")
	ctx, cancel := context.WithTimeout(ctx, rescueTimeout)
	defer cancel()
	for backoff := time.Second; ; backoff = min(2*backoff, maxRescueBackoff) {
		if r.push(ctx, s) == nil {
			return nil
		}
		if !sleep(ctx, backoff) {
			return errRescue
		}
	}
}

var errRescue = &failure{Kind: protocol.FailedRescue, Retryable: true, Message: "The backend has not taken the state that an apply left. " +
	"A copy is safe in the cluster, and the next run pushes it before it plans. Check that the backend is reachable and writable; the run's log has its answer. " +
	"If someone else has written the state since, import what `kubectl driftsafe state pull NAME --rescued` has and theirs lacks, and then run `kubectl driftsafe state accept NAME`."}

// pushRescued pushes the state that an earlier run rescued.
func (r *run) pushRescued(ctx context.Context) error {
	if r.uploader != nil {
		return &failure{Kind: protocol.FailedRescue, Message: "A rescued state waits for the module's backend, but the module no longer has one. Put the backend block back."}
	}
	s, err := r.downloadState(ctx, protocol.RouteRescue)
	if err != nil || s == nil {
		return err
	}
	err = r.push(ctx, s)
	if f, ok := errors.AsType[*failure](err); ok && f.Kind == protocol.FailedEngine {
		refused := *errRescue
		refused.Credentials = f.Credentials
		return &refused
	}
	return err
}

// push writes s to the backend. It also succeeds if the backend already has the objects of s.
func (r *run) push(ctx context.Context, s *snapshot) error {
	if s.state.Encrypted {
		var err error
		if s, err = r.decrypt(ctx, s); err != nil {
			return err
		}
	}
	file := r.dirs.private(erroredState)
	if err := s.writeTo(file); err != nil {
		return err
	}
	result := r.engine.PushState(ctx, file, true)
	// A backend that refused the state has often kept the apply's lock too. That lock is ours, so push without locking.
	if lockedByThisPod(diagnose.Summarize(result.Diagnostics).Lock) {
		result = r.engine.PushState(ctx, file, false)
	}
	if result.Err != nil {
		if now, _ := r.engine.PullState(ctx); now == nil || !now.HasSameObjects(s.state) {
			return r.checkResult(ctx, result)
		}
	}
	r.log.line("The backend now has the rescued state.")
	return nil
}

// decrypt returns a state without its encryption. OpenTofu only pushes an unencrypted file, and encrypts it again when
// it does.
func (r *run) decrypt(ctx context.Context, s *snapshot) (*snapshot, error) {
	dir, err := os.MkdirTemp(r.dirs.private(""), "decrypt")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := errors.Join(r.module.WriteDecrypter(dir), s.writeTo(filepath.Join(dir, "terraform.tfstate"))); err != nil {
		return nil, err
	}
	var plain bytes.Buffer
	if err := r.checkResult(ctx, r.engine.Decrypt(ctx, &plain, dir)); err != nil {
		return nil, err
	}
	return newSnapshot(plain.Bytes())
}

// lockedByThisPod says whether a lock, which may be nil, was taken in this pod.
func lockedByThisPod(lock *diagnose.Lock) bool {
	host, err := os.Hostname()
	return lock != nil && err == nil && strings.HasSuffix(lock.Who, "@"+host)
}

package runner

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/driftsafe/driftsafe/internal/tfstate"
)

const (
	// statePollInterval is the time between looks at the state file. Terraform rewrites it in place, so many find it empty.
	statePollInterval = 50 * time.Millisecond
	// minUploadInterval is the least time between two versions, to which each MiB of state adds uploadIntervalPerMiB.
	minUploadInterval    = 500 * time.Millisecond
	uploadIntervalPerMiB = 500 * time.Millisecond
)

// snapshot is one whole version of a state file.
type snapshot struct {
	state   *tfstate.State
	gzipped []byte
}

// newSnapshot fails unless data is a whole state.
func newSnapshot(data []byte) (*snapshot, error) {
	var (
		gzipped bytes.Buffer
		packing errgroup.Group
	)
	packing.Go(func() error {
		gzipped.Grow(len(data)) // Growing by steps would take twice the memory.
		w, err := gzip.NewWriterLevel(&gzipped, gzip.BestSpeed)
		if err != nil {
			return err
		}
		_, err = w.Write(data)
		return errors.Join(err, w.Close())
	})
	state, err := tfstate.Read(bytes.NewReader(data))
	if err := errors.Join(err, packing.Wait()); err != nil {
		return nil, err
	}
	return &snapshot{state, bytes.Clone(gzipped.Bytes())}, nil
}

func (s *snapshot) open() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(s.gzipped)) }

func (s *snapshot) writeTo(path string) error {
	r, err := s.open()
	if err != nil {
		return err
	}
	return writeFile(path, r)
}

// isNewerThan says whether s is a later version than other, which may be nil.
func (s *snapshot) isNewerThan(other *snapshot) bool {
	return other == nil || s.state.Serial > other.state.Serial || s.state.Lineage != other.state.Lineage
}

// stateUploader keeps the gateway's copy of a managed state close behind the engine's file.
type stateUploader struct {
	path string
	// lastComplete is the last version that parsed, and stored the last that the gateway has. Each is nil if there is none.
	lastComplete atomic.Pointer[snapshot]
	uploaded     *snapshot
	// lastStat is the file as it was when good was last compared with it.
	lastStat os.FileInfo
}

func sameVersion(a, b os.FileInfo) bool {
	return a != nil && b != nil && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// capture takes the file as the good version, if it is a whole, later one. It fails if the file is not whole.
func (u *stateUploader) capture() error {
	before, err := os.Stat(u.path)
	if err != nil || sameVersion(before, u.lastStat) {
		return err
	}
	data, err := os.ReadFile(u.path)
	if err != nil {
		return err
	}
	// The start of one version and the end of the next may parse too.
	if after, err := os.Stat(u.path); err != nil || !sameVersion(before, after) {
		return tfstate.ErrNotState
	}
	s, err := newSnapshot(data)
	if err != nil {
		return err
	}
	if u.lastStat = before; s.isNewerThan(u.lastComplete.Load()) {
		u.lastComplete.Store(s)
	}
	return nil
}

// start mirrors the file with put until the function that it returns is called. It goes on capturing while put
// fails or hangs, so that a kill during an outage loses no more than any other.
func (u *stateUploader) start(put func(context.Context, *snapshot) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	captured := make(chan struct{}, 1)
	var working sync.WaitGroup
	working.Go(func() {
		for pause := minUploadInterval; sleep(ctx, pause); {
			pause = statePollInterval
			if before := u.lastComplete.Load(); u.capture() == nil && u.lastComplete.Load() != before {
				pause = minUploadInterval + time.Duration(u.lastStat.Size()>>20)*uploadIntervalPerMiB
				select {
				case captured <- struct{}{}:
				default:
				}
			}
		}
	})
	working.Go(func() {
		var again <-chan time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case <-captured:
			case <-again:
			}
			if s := u.lastComplete.Load(); s != u.uploaded && put(ctx, s) != nil {
				again = time.After(time.Second)
			} else {
				u.uploaded = s
			}
		}
	})
	return func() {
		cancel()
		working.Wait()
	}
}

// captureFinal captures the file after the engine has exited. If the engine left it torn, settle restores the last good
// version, and says so.
func (u *stateUploader) captureFinal() (restored bool, err error) {
	u.lastStat = nil // Two writes within one tick of the file system's clock can look the same.
	if err = u.capture(); err == nil {
		return false, nil
	}
	if lastComplete := u.lastComplete.Load(); lastComplete != nil {
		return true, lastComplete.writeTo(u.path)
	}
	return false, os.RemoveAll(u.path)
}

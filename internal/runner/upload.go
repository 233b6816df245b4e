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
	// statePollInterval is the time between checks of the state file. Terraform rewrites the file in place, so many
	// checks find it empty.
	statePollInterval = 50 * time.Millisecond
	// minUploadInterval is the least time between two uploads. Each MiB of state adds uploadIntervalPerMiB to it.
	minUploadInterval    = 500 * time.Millisecond
	uploadIntervalPerMiB = 500 * time.Millisecond
)

// snapshot is one complete version of a state file.
type snapshot struct {
	state   *tfstate.State
	gzipped []byte
}

// newSnapshot parses and compresses a state file. It fails if the file is incomplete.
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

// stateUploader watches the engine's state file, and uploads each new version to the gateway. Only managed state needs
// it.
type stateUploader struct {
	path string
	// lastComplete is the last complete version of the file. uploaded is the last version that the gateway has. Each is
	// nil if there is none.
	lastComplete atomic.Pointer[snapshot]
	uploaded     *snapshot
	// lastStat has the file's size and time when it was last read.
	lastStat os.FileInfo
}

func sameVersion(a, b os.FileInfo) bool {
	return a != nil && b != nil && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// capture reads the file, and makes it lastComplete if it is a newer version. It fails if the file is incomplete.
func (u *stateUploader) capture() error {
	before, err := os.Stat(u.path)
	if err != nil || sameVersion(before, u.lastStat) {
		return err
	}
	data, err := os.ReadFile(u.path)
	if err != nil {
		return err
	}
	// If the engine wrote meanwhile, data may be a mix of two versions that still parses.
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

// start uploads each new version of the file with put, until stop is called. It keeps reading the file while put fails
// or hangs. So there is a recent version to restore if the engine is killed while the gateway is down.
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

// captureFinal reads the file after the engine has exited. If the file is incomplete, it restores the last complete
// version and returns true.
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

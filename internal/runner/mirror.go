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
	// mirrorPoll is the time between looks at the state file. Terraform rewrites it in place, so many find it empty.
	mirrorPoll = 50 * time.Millisecond
	// mirrorPause is the least time between two versions, to which each MiB of state adds mirrorPausePerMiB.
	mirrorPause       = 500 * time.Millisecond
	mirrorPausePerMiB = 500 * time.Millisecond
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

// follows says whether s is a later version than other, which may be nil.
func (s *snapshot) follows(other *snapshot) bool {
	return other == nil || s.state.Serial > other.state.Serial || s.state.Lineage != other.state.Lineage
}

// mirror keeps the gateway's copy of a managed state close behind the engine's file.
type mirror struct {
	path string
	// good is the last version that parsed, and stored the last that the gateway has. Each is nil if there is none.
	good   atomic.Pointer[snapshot]
	stored *snapshot
	// seen is the file as it was when good was last compared with it.
	seen os.FileInfo
}

func sameVersion(a, b os.FileInfo) bool {
	return a != nil && b != nil && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// capture takes the file as the good version, if it is a whole, later one. It fails if the file is not whole.
func (m *mirror) capture() error {
	before, err := os.Stat(m.path)
	if err != nil || sameVersion(before, m.seen) {
		return err
	}
	data, err := os.ReadFile(m.path)
	if err != nil {
		return err
	}
	// The start of one version and the end of the next may parse too.
	if after, err := os.Stat(m.path); err != nil || !sameVersion(before, after) {
		return tfstate.ErrNotState
	}
	s, err := newSnapshot(data)
	if err != nil {
		return err
	}
	if m.seen = before; s.follows(m.good.Load()) {
		m.good.Store(s)
	}
	return nil
}

// follow mirrors the file with put until the function that it returns is called. It goes on capturing while put
// fails or hangs, so that a kill during an outage loses no more than any other.
func (m *mirror) follow(put func(context.Context, *snapshot) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	captured := make(chan struct{}, 1)
	var working sync.WaitGroup
	working.Go(func() {
		for pause := mirrorPause; sleep(ctx, pause); {
			pause = mirrorPoll
			if before := m.good.Load(); m.capture() == nil && m.good.Load() != before {
				pause = mirrorPause + time.Duration(m.seen.Size()>>20)*mirrorPausePerMiB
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
			if s := m.good.Load(); s != m.stored && put(ctx, s) != nil {
				again = time.After(time.Second)
			} else {
				m.stored = s
			}
		}
	})
	return func() {
		cancel()
		working.Wait()
	}
}

// settle captures the file after the engine has exited. If the engine left it torn, settle restores the last good
// version, and says so.
func (m *mirror) settle() (restored bool, err error) {
	m.seen = nil // Two writes within one tick of the file system's clock can look the same.
	if err = m.capture(); err == nil {
		return false, nil
	}
	if good := m.good.Load(); good != nil {
		return true, good.writeTo(m.path)
	}
	return false, os.RemoveAll(m.path)
}

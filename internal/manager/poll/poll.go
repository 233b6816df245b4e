// Package poll watches git and OCI sources for the manager. It asks each
// repository once per set of credentials, however many workspaces use it, and
// never makes its caller wait for the network.
package poll

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/source"
)

const (
	maxPolls    = 16
	pollTimeout = 30 * time.Second
	// maxPollAge is the age up to which a poll's result is given to a new subscriber. It is short, because people push a
	// commit, create a workspace, and expect it to use that commit.
	maxPollAge = 2 * time.Second
)

// Poller answers which revision a source has. It is safe for concurrent use.
type Poller struct {
	interval time.Duration
	tmpDir   string
	notify   func(subscriber string)

	ctx     context.Context
	stop    context.CancelFunc
	started chan struct{}
	workers sync.WaitGroup

	pollSlots chan struct{}
	treeSlots chan struct{}
	// treeWanted asks an idle tree to give up its slot.
	treeWanted chan struct{}

	mu             sync.Mutex
	repositories   map[string]*repository
	subscriptions  map[string]*subscription
	commits        map[commitKey]*commitQueue
	digestRequests map[string][]*digestRequest
}

// subscription is one subscriber's view of a repository.
type subscription struct {
	repository   *repository
	ref          string
	webhookToken string
	// firstValidPoll is the number of the first poll whose result this subscriber may get. Earlier polls began before it
	// asked.
	firstValidPoll int
	known          bool
	revision       source.Revision
	err            error
}

// New returns a Poller that keeps its files under tmpDir. It calls notify, which
// must not block for long, when a subscriber has a new answer to collect.
func New(interval time.Duration, tmpDir string, notify func(subscriber string)) *Poller {
	ctx, stop := context.WithCancel(context.Background())
	return &Poller{
		interval: max(interval, minPollGap), tmpDir: tmpDir, notify: notify,
		ctx: ctx, stop: stop, started: make(chan struct{}),
		pollSlots:      make(chan struct{}, maxPolls),
		treeSlots:      make(chan struct{}, maxTrees),
		treeWanted:     make(chan struct{}),
		repositories:   map[string]*repository{},
		subscriptions:  map[string]*subscription{},
		commits:        map[commitKey]*commitQueue{},
		digestRequests: map[string][]*digestRequest{},
	}
}

// Start polls until ctx ends, and returns once its processes and files are gone.
// Call it once.
func (p *Poller) Start(ctx context.Context) error {
	if p.tmpDir != "" {
		if err := os.MkdirAll(p.tmpDir, 0o700); err != nil {
			return fmt.Errorf("creating the folder for polling sources: %w", err)
		}
	}
	close(p.started)
	<-ctx.Done()
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.workers.Wait()
	return nil
}

// startWorker runs work in a goroutine once Start has been called. Start waits for it before it returns. The caller
// must have locked p.mu.
func (p *Poller) startWorker(work func()) {
	if p.ctx.Err() != nil {
		return
	}
	p.workers.Go(func() {
		select {
		case <-p.started:
			work()
		case <-p.ctx.Done():
		}
	})
}

// Lookup subscribes to r, replacing the subscriber's earlier source, and returns r's revision. It does not wait:
// known is false until there is an answer. The answer may be a *source.Error, which comes with the last good revision
// if there was one.
func (p *Poller) Lookup(subscriber string, r source.Remote) (rev source.Revision, known bool, err error) {
	err = fetch.Validate(r)
	rev, pinned := fetch.Pinned(r)
	identity := fetch.Identity(r)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.unsubscribe(subscriber)
		return source.Revision{}, true, err
	}
	if pinned {
		p.unsubscribe(subscriber)
		return rev, true, nil
	}
	s := p.subscriptions[subscriber]
	if s == nil || s.repository.identity != identity || s.ref != r.Ref {
		p.unsubscribe(subscriber)
		s = p.subscribe(subscriber, identity, r)
	}
	s.webhookToken = fetch.WebhookToken(r)
	if !s.known {
		return s.revision, false, nil
	}
	return s.revision, true, s.err
}

func (p *Poller) subscribe(subscriber, identity string, r source.Remote) *subscription {
	repo := p.repositories[identity]
	if repo == nil {
		repo = p.startPolling(identity, r)
	}
	s := &subscription{repository: repo, ref: r.Ref, firstValidPoll: repo.pollsStarted}
	repo.subscriptions[subscriber], p.subscriptions[subscriber] = s, s
	recent := time.Since(repo.lastPollStart) < maxPollAge
	if recent && repo.polling {
		return s // The poll that is under way will answer.
	}
	if recent {
		repo.updateSubscription(s)
	}
	if !recent || s.err != nil {
		s.refresh()
	}
	return s
}

func (p *Poller) unsubscribe(subscriber string) {
	s := p.subscriptions[subscriber]
	if s == nil {
		return
	}
	delete(p.subscriptions, subscriber)
	delete(s.repository.subscriptions, subscriber)
	if len(s.repository.subscriptions) == 0 {
		s.repository.stop()
		delete(p.repositories, s.repository.identity)
	}
}

func (s *subscription) refresh() {
	s.known, s.firstValidPoll = false, s.repository.pollsStarted+1
	s.repository.wake()
}

// Refresh polls the subscriber's source now. Until a poll that began after this
// call has ended, Lookup reports that the revision is not known.
func (p *Poller) Refresh(subscriber string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.subscriptions[subscriber]; s != nil {
		s.refresh()
	}
}

// Forget ends a subscription. A repository is no longer polled once its last subscription has ended.
func (p *Poller) Forget(subscriber string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsubscribe(subscriber)
	delete(p.digestRequests, subscriber)
}

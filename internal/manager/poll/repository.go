package poll

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/source"
)

// minPollGap makes a burst of refreshes or webhooks share a poll.
const minPollGap = 100 * time.Millisecond

// repository is one remote with one set of credentials. The Poller's lock
// guards the fields that change.
type repository struct {
	identity string
	// name is the repository's name as a webhook gives it: see fetch.RepositoryName.
	name   string
	remote source.Remote
	wakeUp chan struct{}
	stop   context.CancelFunc

	subscriptions map[string]*subscription
	// pollsStarted counts the polls that have begun. It is also the number of the latest one.
	pollsStarted  int
	lastPollStart time.Time
	polling       bool
	// listing is the result of the last poll that succeeded. The field err is the error of the last poll, or nil.
	listing *fetch.Listing
	err     error
}

func (r *repository) wake() {
	select {
	case r.wakeUp <- struct{}{}:
	default:
	}
}

// updateSubscription copies the result of the last poll into s, and reports whether that changed s.
func (r *repository) updateSubscription(s *subscription) bool {
	before := *s
	s.known, s.err = true, r.err
	if r.listing != nil {
		rev, err := r.listing.Revision(s.ref)
		if err == nil {
			s.revision = rev
		} else if s.err == nil {
			s.err = err
		}
	}
	return !before.known || before.revision != s.revision || fmt.Sprint(before.err) != fmt.Sprint(s.err)
}

// startPolling adds a repository and starts to poll it. The caller must have locked p.mu.
func (p *Poller) startPolling(identity string, r source.Remote) *repository {
	ctx, stop := context.WithCancel(p.ctx)
	repo := &repository{identity: identity, remote: r, wakeUp: make(chan struct{}, 1), stop: stop, subscriptions: map[string]*subscription{}}
	if r.Kind == source.Git {
		repo.name = fetch.RepositoryName(r.URL)
	}
	p.repositories[identity] = repo
	p.startWorker(func() {
		var failingSince time.Time
		for ctx.Err() == nil {
			next := p.interval - rand.N(p.interval/10) // Spreads the polls out after a restart.
			if p.poll(ctx, repo) {
				failingSince = time.Time{}
			} else {
				if failingSince.IsZero() {
					failingSince = time.Now()
				}
				next = min(next, retryDelay(time.Since(failingSince)))
			}
			sleep(ctx, minPollGap, nil)
			sleep(ctx, next-minPollGap, repo.wakeUp)
		}
	})
	return repo
}

// retryDelay grows with the length of the outage. The end of a short outage is noticed within seconds, and a long
// outage causes no more requests than ordinary polling.
func retryDelay(failingFor time.Duration) time.Duration { return max(time.Second, failingFor/8) }

func sleep(ctx context.Context, d time.Duration, wakeUp <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wakeUp:
	case <-time.After(d):
	}
}

// poll asks the remote once and reports whether every subscriber got a revision.
func (p *Poller) poll(ctx context.Context, repo *repository) bool {
	select {
	case p.pollSlots <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	p.mu.Lock()
	repo.pollsStarted++
	repo.lastPollStart, repo.polling = time.Now(), true
	select {
	case <-repo.wakeUp: // This poll also answers any wake-up that came before it.
	default:
	}
	p.mu.Unlock()

	limited, cancel := context.WithTimeout(ctx, pollTimeout)
	listing, err := fetch.List(limited, repo.remote, p.tmpDir)
	cancel()
	<-p.pollSlots
	if ctx.Err() != nil {
		return false
	}
	changed, healthy := p.publish(repo, listing, err)
	for _, subscriber := range changed {
		p.notify(subscriber)
	}
	return healthy
}

// publish gives a poll's result to all subscribers under one lock, so that they all see a new commit at the same
// moment.
func (p *Poller) publish(repo *repository, listing *fetch.Listing, err error) (changed []string, healthy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	repo.polling, repo.err = false, err
	if err == nil {
		repo.listing = listing
	}
	healthy = err == nil
	for subscriber, s := range repo.subscriptions {
		if s.firstValidPoll > repo.pollsStarted {
			continue
		}
		if repo.updateSubscription(s) {
			changed = append(changed, subscriber)
		}
		healthy = healthy && s.err == nil
	}
	return changed, healthy
}

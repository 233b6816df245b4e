package poll

import (
	"context"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/source"
)

const (
	// maxTrees is how many commits' file lists are on disk at once. Each takes at most fetch.MaxTreeBytes.
	maxTrees    = 4
	treeTimeout = 2 * time.Minute
	// treeIdleTime is how long a tree is kept after its last request, because other subscribers may ask about the same
	// commit.
	treeIdleTime = 30 * time.Second
	// digestsKept is how many digests are remembered for each subscriber.
	digestsKept = 4
	// errorLifetime is how long a failed request keeps returning its error. After that it is tried again.
	errorLifetime = 30 * time.Second
)

type commitKey struct{ repository, pin string }

// commitQueue has the requests for one commit that are not answered yet. One fetch of the commit's tree answers them
// all.
type commitQueue struct {
	pending      []*digestRequest
	requestAdded chan struct{}
}

// digestRequest is a subscriber's request for a digest. It also stores the answer, once there is one.
type digestRequest struct {
	subscriber string
	commit     commitKey
	paths      []string

	answeredAt time.Time
	digest     string
	err        error
}

// Content returns the digest that fetch.Content would return for a checkout of pin. It does not wait: known is false
// until the answer is ready, and the subscriber is then notified. The answer may be an error. For a source other than
// git, the digest is pin itself.
func (p *Poller) Content(subscriber string, r source.Remote, pin string, paths []string) (digest string, known bool, err error) {
	if r.Kind != source.Git {
		return pin, true, nil
	}
	key := commitKey{fetch.Identity(r), pin}
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := slices.DeleteFunc(p.digestRequests[subscriber], func(request *digestRequest) bool {
		return request.err != nil && time.Since(request.answeredAt) > errorLifetime
	})
	p.digestRequests[subscriber] = requests
	for _, request := range requests {
		if request.commit == key && slices.Equal(request.paths, paths) {
			return request.digest, !request.answeredAt.IsZero(), request.err
		}
	}
	request := &digestRequest{subscriber: subscriber, commit: key, paths: slices.Clone(paths)}
	p.digestRequests[subscriber] = append([]*digestRequest{request}, requests[:min(len(requests), digestsKept-1)]...)

	queue := p.commits[key]
	if queue == nil {
		queue = &commitQueue{requestAdded: make(chan struct{}, 1)}
		p.commits[key] = queue
		p.startWorker(func() { p.serveDigests(key, queue, r) })
	}
	queue.pending = append(queue.pending, request)
	select {
	case queue.requestAdded <- struct{}{}:
	default:
	}
	return "", false, nil
}

// serveDigests fetches a commit's tree, and answers requests for it until no more arrive.
func (p *Poller) serveDigests(key commitKey, queue *commitQueue, r source.Remote) {
	if !p.takeTreeSlot() {
		return
	}
	defer func() { <-p.treeSlots }()

	// The timeout limits only the work. Its timer is stopped while the tree is idle.
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	deadline := time.AfterFunc(treeTimeout, cancel)
	defer deadline.Stop()
	tree, fetchErr := fetch.OpenTree(ctx, r, key.pin, p.tmpDir)
	if fetchErr == nil {
		defer tree.Close()
	}
	for lastRound := fetchErr != nil; ; {
		for _, request := range p.takeRequests(key, queue, lastRound) {
			digest, err := "", fetchErr
			if err == nil {
				digest, err = tree.Digest(request.paths)
			}
			if p.ctx.Err() != nil {
				return
			}
			p.mu.Lock()
			request.answeredAt, request.digest, request.err = time.Now(), digest, err
			p.mu.Unlock()
			p.notify(request.subscriber)
		}
		if lastRound {
			return
		}
		deadline.Stop()
		lastRound = !p.awaitRequest(ctx, queue)
		deadline.Reset(treeTimeout)
	}
}

// takeTreeSlot waits until fewer than maxTrees trees are on disk. While it waits, it asks idle trees to give up their
// slots. It returns false if the Poller stops.
func (p *Poller) takeTreeSlot() bool {
	select {
	case p.treeSlots <- struct{}{}:
		return true
	default:
	}
	for {
		select {
		case p.treeSlots <- struct{}{}:
			return true
		case p.treeWanted <- struct{}{}:
		case <-p.ctx.Done():
			return false
		}
	}
}

// takeRequests empties the queue and returns its requests. If last is true it also removes the queue, so that a later
// request starts a new fetch.
func (p *Poller) takeRequests(key commitKey, queue *commitQueue, last bool) []*digestRequest {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last {
		delete(p.commits, key)
	}
	pending := queue.pending
	queue.pending = nil
	return pending
}

// awaitRequest waits for another request. It returns false if the tree should be removed instead.
func (p *Poller) awaitRequest(ctx context.Context, queue *commitQueue) bool {
	select {
	case <-queue.requestAdded:
		return true
	case <-p.treeWanted:
	case <-time.After(treeIdleTime):
	case <-ctx.Done():
	}
	return false
}

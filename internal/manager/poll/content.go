package poll

import (
	"context"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/source"
)

const (
	// maxTrees times fetch.MaxTreeBytes bounds the Poller's disk.
	maxTrees    = 4
	treeTimeout = 2 * time.Minute
	// treeIdleTime is how long an idle tree waits for a commit's other subscribers.
	treeIdleTime = 30 * time.Second
	// digestsKept is how many digests are remembered for each subscriber.
	digestsKept = 4
	// errorLifetime is how long a failure is the answer before it is tried again.
	errorLifetime = 30 * time.Second
)

type commitKey struct{ repository, pin string }

// commitQueue queues the questions that one fetch answers.
type commitQueue struct {
	pending      []*digestRequest
	requestAdded chan struct{}
}

// digestRequest is a subscriber's request for a digest, and in time its answer.
type digestRequest struct {
	subscriber string
	commit     commitKey
	paths      []string

	answeredAt time.Time
	digest     string
	err        error
}

// Content returns what fetch.Content would for a checkout of pin. Known is
// false until the subscriber has been notified of the answer, which may be an
// error. For other kinds than git, the digest is pin itself.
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

// serveDigests fetches a commit's tree and answers questions until they stop coming.
func (p *Poller) serveDigests(key commitKey, queue *commitQueue, r source.Remote) {
	if !p.takeTreeSlot() {
		return
	}
	defer func() { <-p.treeSlots }()

	// The timeout is for work; the clock stops while the tree is idle.
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	deadline := time.AfterFunc(treeTimeout, cancel)
	defer deadline.Stop()
	tree, fetchErr := fetch.FetchTree(ctx, r, key.pin, p.tmpDir)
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

// takeTreeSlot waits for room on disk, and asks idle trees to make some.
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

// takeRequests empties the queue. After the last call, new questions start a new fetch.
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

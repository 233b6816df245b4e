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
	// treeLinger is how long an idle tree waits for a commit's other subscribers.
	treeLinger = 30 * time.Second
	// answersKept is how many digests are remembered for each subscriber.
	answersKept = 4
	// errorKept is how long a failure is the answer before it is tried again.
	errorKept = 30 * time.Second
)

type commitKey struct{ repository, pin string }

// commit queues the questions that one fetch answers.
type commit struct {
	pending []*question
	more    chan struct{}
}

// question is a subscriber's request for a digest, and in time its answer.
type question struct {
	subscriber string
	commit     commitKey
	paths      []string

	answered time.Time
	digest   string
	err      error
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
	asked := slices.DeleteFunc(p.questions[subscriber], func(q *question) bool {
		return q.err != nil && time.Since(q.answered) > errorKept
	})
	p.questions[subscriber] = asked
	for _, q := range asked {
		if q.commit == key && slices.Equal(q.paths, paths) {
			return q.digest, !q.answered.IsZero(), q.err
		}
	}
	q := &question{subscriber: subscriber, commit: key, paths: slices.Clone(paths)}
	p.questions[subscriber] = append([]*question{q}, asked[:min(len(asked), answersKept-1)]...)

	c := p.commits[key]
	if c == nil {
		c = &commit{more: make(chan struct{}, 1)}
		p.commits[key] = c
		p.spawn(func() { p.serve(key, c, r) })
	}
	c.pending = append(c.pending, q)
	select {
	case c.more <- struct{}{}:
	default:
	}
	return "", false, nil
}

// serve fetches a commit's tree and answers questions until they stop coming.
func (p *Poller) serve(key commitKey, c *commit, r source.Remote) {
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
	for leaving := fetchErr != nil; ; {
		for _, q := range p.takeQuestions(key, c, leaving) {
			digest, err := "", fetchErr
			if err == nil {
				digest, err = tree.Digest(q.paths)
			}
			if p.ctx.Err() != nil {
				return
			}
			p.mu.Lock()
			q.answered, q.digest, q.err = time.Now(), digest, err
			p.mu.Unlock()
			p.notify(q.subscriber)
		}
		if leaving {
			return
		}
		deadline.Stop()
		leaving = !p.awaitQuestion(ctx, c)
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

// takeQuestions empties the queue. After the last call, new questions start a new fetch.
func (p *Poller) takeQuestions(key commitKey, c *commit, last bool) []*question {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last {
		delete(p.commits, key)
	}
	pending := c.pending
	c.pending = nil
	return pending
}

func (p *Poller) awaitQuestion(ctx context.Context, c *commit) bool {
	select {
	case <-c.more:
		return true
	case <-p.treeWanted:
	case <-time.After(treeLinger):
	case <-ctx.Done():
	}
	return false
}

package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
)

const (
	// heartbeatTick is the least time between two heartbeats.
	heartbeatTick = 500 * time.Millisecond
	// quickApplyTime is how long an apply runs before a created object causes an early heartbeat. A shorter apply
	// causes none.
	quickApplyTime = time.Second
	// maxCreatedPerBeat keeps a heartbeat small.
	maxCreatedPerBeat = 500
)

// progress is what a running apply has done. It is safe for concurrent use.
type progress struct {
	mu      sync.Mutex
	started time.Time
	total   int32
	applied protocol.Applied
	// unsent lists the created objects that the gateway has not confirmed yet.
	unsent []protocol.Created
}

func newProgress(p *plan.Plan) *progress {
	var total int32
	for _, c := range p.Changes {
		for _, part := range []bool{c.Action.Creates(), c.Action.Destroys(), c.Action == plan.Update} {
			if part {
				total++
			}
		}
	}
	return &progress{started: time.Now(), total: total}
}

func (p *progress) addFinished(f engine.Finished) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.applied.Completed++
	if f.Action.Creates() {
		p.unsent = append(p.unsent, protocol.Created{Address: f.Address, ID: f.ID})
	}
	if f.Action.Destroys() {
		p.applied.Deleted = append(p.applied.Deleted, f.Address)
	}
}

// nextHeartbeat returns the next heartbeat, and whether it is worth sending early.
func (p *progress) nextHeartbeat() (beat protocol.Heartbeat, urgent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	beat = protocol.Heartbeat{
		Done: min(int32(p.applied.Completed), p.total), Total: p.total,
		Created: slices.Clone(p.unsent[:min(len(p.unsent), maxCreatedPerBeat)]),
	}
	return beat, len(p.unsent) > 0 && time.Since(p.started) >= quickApplyTime
}

func (p *progress) markDelivered(beat protocol.Heartbeat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsent = p.unsent[len(beat.Created):]
}

func (p *progress) result(killed bool) *protocol.Applied {
	p.mu.Lock()
	defer p.mu.Unlock()
	applied := p.applied
	if applied.Killed = killed; killed {
		applied.Created = slices.Clone(p.unsent)
	}
	return &applied
}

// sendHeartbeats sends heartbeats until ctx ends, and interrupts the step under way if the gateway says so.
func (r *run) sendHeartbeats(ctx context.Context) {
	for last := time.Now(); sleep(ctx, heartbeatTick); {
		progress := cmp.Or(r.progress.Load(), &progress{})
		beat, urgent := progress.nextHeartbeat()
		if !urgent && time.Since(last) < protocol.HeartbeatInterval {
			continue
		}
		last = time.Now()
		// The reply applies to the current step. It must not stop a step that starts while the heartbeat is on its way.
		interrupt := r.interrupt.Load()
		stop, err := r.gateway.heartbeat(ctx, r.Run, beat)
		if err == nil {
			progress.markDelivered(beat)
		}
		if runIsLost(err) {
			interrupt = r.interrupt.Load()
		}
		if interrupt != nil && (stop || runIsLost(err)) {
			(*interrupt)(errStopped)
		}
	}
}

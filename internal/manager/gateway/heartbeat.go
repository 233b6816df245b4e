package gateway

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// heartbeat stores an apply's progress, and tells the runner whether to stop. A heartbeat with nothing new is
// answered from the cache.
func (g *Gateway) heartbeat(c *call) error {
	entry, err := g.loadAuthorized(c, g.Ledgers)
	if err != nil {
		if entry, err = g.loadAuthorized(c, g.API); err != nil {
			return err
		}
	}
	beat, err := decode[protocol.Heartbeat](c)
	if err != nil {
		return err
	}
	// The runner sends each id only once, so ids must be stored for the right apply. The cache may still show the plan
	// before it, or an earlier apply.
	if len(beat.Created) > 0 {
		if entry, err = g.loadAuthorized(c, g.API); err != nil {
			return err
		}
	}
	var unsaved []protocol.Created
	if entry.Run.Step.Kind == ledger.StepApply && (beat.Total > 0 || len(beat.Created) > 0) {
		saved, err := g.saveProgress(c, entry.Run.ApplyID(), beat)
		if err != nil {
			return err
		}
		if !saved {
			unsaved = beat.Created
		}
	}
	var reply protocol.HeartbeatReply
	err = g.update(c, entry, func(entry *store.Entry) ([]*store.Packed, error) {
		if err := authorize(c, entry); err != nil {
			return nil, err
		}
		policy.JournalCreated(entry.Ledger, unsaved)
		reply = policy.AnswerHeartbeat(entry.Run, time.Now())
		return nil, nil
	})
	if err != nil {
		return err
	}
	return answer(c, reply)
}

// saveProgress adds a heartbeat to the state's progress. It returns false if the namespace does not take that Secret, as
// under a full quota. The ids then go in the ledger, which exists already.
func (g *Gateway) saveProgress(c *call, apply ledger.ApplyID, beat protocol.Heartbeat) (saved bool, err error) {
	for _, reader := range []client.Reader{g.Ledgers, g.API} {
		var progress store.ProgressEntry
		if progress, err = store.ReadProgress(c.Context(), reader, c.key); err != nil {
			return false, err
		}
		if !policy.UpdateProgress(&progress.Progress, apply, beat) {
			return len(beat.Created) == 0, nil
		}
		err = g.Store.SaveProgress(c.Context(), progress)
		if !store.IsConflict(err) && !apierrors.IsNotFound(err) {
			break
		}
	}
	if apierrors.IsForbidden(err) || store.IsConflict(err) || apierrors.IsInvalid(err) {
		return false, nil
	}
	return err == nil, err
}

package policy

import (
	"time"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// maxCreatedIDs bounds the ids that are kept of one apply, so that they fit in a Secret.
const maxCreatedIDs = 5000

// AnswerHeartbeat tells the open run's runner whether to stop. It edits the run only if its pod has vanished: each
// call then proves that the runner still has the lease.
func AnswerHeartbeat(run *ledger.Run, now time.Time) protocol.HeartbeatReply {
	if !run.PodGoneAt.IsZero() {
		run.LastCallAt = now
	}
	return protocol.HeartbeatReply{Stop: run.Stop == ledger.OutcomeCancelled || run.Stop != "" && !run.Writing()}
}

// UpdateProgress adds a heartbeat of an apply to the stored progress, and says whether that changed.
func UpdateProgress(progress *ledger.Progress, apply ledger.ApplyID, beat protocol.Heartbeat) bool {
	if apply.Before(progress.Apply) {
		return false
	}
	if progress.Apply == apply && progress.Done == beat.Done && progress.Total == beat.Total && len(beat.Created) == 0 {
		return false
	}
	if progress.Apply != apply {
		*progress = ledger.Progress{Apply: apply}
	}
	progress.Done, progress.Total, progress.Created = beat.Done, beat.Total, appendCreated(progress.Created, beat.Created)
	return true
}

// JournalCreated adds the ids of objects that the running apply has made to the journal.
func JournalCreated(l *ledger.Ledger, created []protocol.Created) {
	if l.Journal != nil {
		l.Journal.Created = appendCreated(l.Journal.Created, created)
	}
}

func appendCreated(list []ledger.CreatedObject, more []protocol.Created) []ledger.CreatedObject {
	for _, created := range more[:min(len(more), max(0, maxCreatedIDs-len(list)))] {
		list = append(list, ledger.CreatedObject(created))
	}
	return list
}

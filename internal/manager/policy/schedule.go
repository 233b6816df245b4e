package policy

import (
	"cmp"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Schedule opens the run that is due, if one is. Call it after TakeEvents. It returns when to call both again, or zero
// if time alone cannot make a run due.
func Schedule(s Snapshot) time.Time {
	l, ws := s.Ledger, s.Workspace
	if l.RunOpen() {
		return time.Time{}
	}
	if l.Warm != nil && (ws.Spec.Suspend || ws.Spec.Runner.KeepWarm.Duration == 0) {
		l.Warm = nil
	}
	if ws.Spec.Suspend || s.LastRunUnreported || s.obstacle() != nil {
		return time.Time{}
	}
	owed, isOwed := l.Phase.(ledger.RunOwed)
	nextCheck := s.nextCheck()
	switch {
	case isOwed:
		s.openRun(owed.Trigger)
		s.move(runOpened)
	case !nextCheck.IsZero() && !nextCheck.After(s.Now):
		s.openRun(ledger.TriggerCheck)
	default:
		return Earliest(nextCheck, s.waitEnds())
	}
	return time.Time{}
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// DependsOnOthers says whether the caller must find out Snapshot.WaitForOthers, which costs a look at other workspaces.
func DependsOnOthers(l *ledger.Ledger) bool {
	return l.Phase.Name() == ledger.PhaseRunOwed || l.Phase.Unfinished().Scope != nil
}

// obstacle returns why no run can start, or nil. A one-time run does not wait for a dependency: it goes ahead on that
// one's last outputs, and its plan needs approval.
func (s Snapshot) obstacle() *Obstacle {
	if s.Ledger.Phase.Name() != ledger.PhaseRunOwed || s.skipsDependency() {
		return s.Obstacle
	}
	return cmp.Or(s.Obstacle, s.WaitForOthers)
}

func (s Snapshot) skipsDependency() bool {
	return s.WaitForOthers != nil && s.Ledger.Phase.Unfinished().Scope != nil && !PlansToDestroy(s.Workspace)
}

// PlansToDestroy says whether the workspace's runs plan the removal of everything.
func PlansToDestroy(ws *v1alpha1.TerraformWorkspace) bool {
	return ws.Spec.Mode == v1alpha1.ModeDestroy || ws.DeletionTimestamp != nil
}

// Bounds of the time between checks.
const (
	// failedCheckWait doubles with each failed check, until it reaches the interval.
	failedCheckWait = 30 * time.Second
	// overdueSpread is the most that checks are put off after a manager starts.
	overdueSpread = 15 * time.Minute
)

// nextCheck returns when the next check is due, or zero for never.
func (s Snapshot) nextCheck() time.Time {
	l, drift := s.Ledger, s.Workspace.Spec.Drift
	switch {
	case !ruleOf(l.Phase).checks:
		return time.Time{}
	case l.Check.Owed || s.reconcileRequested():
		return s.Now
	case drift.Policy == v1alpha1.DriftDisabled && l.Phase.Unfinished().Pause == nil:
		return time.Time{}
	}
	share := fraction(s.Workspace.Namespace, s.Workspace.Name, strconv.FormatInt(l.Check.LastRun.UnixNano(), 10))
	wait := drift.Interval.Duration
	if l.Check.Failures > 0 {
		wait = min(wait, failedCheckWait<<min(l.Check.Failures-1, 16))
	}
	at := l.Check.LastRun.Add(time.Duration(float64(wait) * (0.9 + 0.2*share)))
	if at.Before(s.LeaderSince) {
		return s.LeaderSince.Add(time.Duration(float64(min(wait, overdueSpread)) * share))
	}
	return at
}

// fraction maps its arguments evenly to [0, 1).
func fraction(parts ...string) float64 {
	h := fnv.New32a()
	_, _ = h.Write([]byte(strings.Join(parts, "/")))
	return float64(h.Sum32()*2654435761) / (1 << 32)
}

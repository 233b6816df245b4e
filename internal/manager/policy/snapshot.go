package policy

import (
	"fmt"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Snapshot is what is known of a workspace at one moment.
type Snapshot struct {
	Workspace *v1alpha1.TerraformWorkspace
	Ledger    *ledger.Ledger
	Now       time.Time
	// LeaderSince is when this manager became the leader. Checks that are overdue then are spread out.
	LeaderSince time.Time

	// Inputs, Credentials and Revision are the current ones. They are empty if an Obstacle keeps them from being read.
	Inputs      ledger.Inputs
	Credentials string
	Revision    ledger.Revision
	Obstacle    *Obstacle
	// StateIsShared is true if another workspace claims the same state. Neither may then move the phase.
	StateIsShared bool
	// WaitForOthers is set if a dependency is not Ready or, before a destroy, a dependant still has objects.
	WaitForOthers *Obstacle
	// PodKey is a digest of the pod with the workspace's own identity, and ReadOnlyPodKey of that with the read-only one.
	PodKey, ReadOnlyPodKey string
	// LastRunUnreported is true if the last run's WorkspaceRun does not show its outcome yet.
	LastRunUnreported bool
}

func (s Snapshot) inputsKnown() bool { return s.Inputs != ledger.Inputs{} }

// Obstacle is why no run can start.
type Obstacle struct {
	ledger.Note

	Kind ObstacleKind
	// RulesOutDestroy is true if no destroy can ever run, so that a workspace which is being deleted need not wait.
	RulesOutDestroy bool
}

// Error makes an Obstacle the error of whatever meets it.
func (o *Obstacle) Error() string { return o.Message }

// NewObstacle returns an Obstacle.
func NewObstacle(kind ObstacleKind, reason, format string, args ...any) *Obstacle {
	return &Obstacle{Kind: kind, Note: ledger.Note{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// ObstacleKind says how an Obstacle shows.
type ObstacleKind int

// The kinds of Obstacle.
const (
	// Unanswered lasts a moment, until a source has answered. It leaves the conditions as they are.
	Unanswered ObstacleKind = iota
	// Missing is an input, or another workspace's turn. It is watched or polled, and ends by itself.
	Missing
	// Invalid needs a person.
	Invalid
)

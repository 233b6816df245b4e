package policy

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/source"
)

// World is what is known of a workspace at one moment.
type World struct {
	Workspace *v1alpha1.TerraformWorkspace
	Ledger    *ledger.Ledger
	Now       time.Time
	// Since is when this manager took over. Checks that are overdue then are spread out.
	Since time.Time

	// Inputs and Revision are current, unless an Obstacle other than a dependency is in the way.
	Inputs   ledger.Inputs
	Revision source.Revision
	Obstacle *Obstacle
	// PodKey digests the pod of a run that may apply, and ReadOnlyPodKey that of one that may not.
	PodKey, ReadOnlyPodKey string
	// Preview is the oldest preview that waits.
	Preview *Preview
	// Unrecorded says that the last run's WorkspaceRun does not show its outcome yet.
	Unrecorded bool
}

// Preview is a request to plan another revision.
type Preview struct {
	Name     string
	UID      types.UID
	Spec     v1alpha1.RunSpec
	Revision source.Revision
}

// Obstacle is why no run can start.
type Obstacle struct {
	ledger.Note

	Kind ObstacleKind
}

// Error makes an Obstacle the error of whatever meets it.
func (o *Obstacle) Error() string { return o.Message }

// Obstruct returns an Obstacle.
func Obstruct(kind ObstacleKind, reason, format string, args ...any) *Obstacle {
	return &Obstacle{Kind: kind, Note: ledger.Note{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

// ObstacleKind says how an Obstacle shows.
type ObstacleKind int

// The kinds of Obstacle.
const (
	// Unanswered lasts a moment, until a source has answered. It leaves the conditions as they are.
	Unanswered ObstacleKind = iota
	// Missing is an input, or another workspace's turn, that is watched or polled.
	Missing
	// Invalid needs a person.
	Invalid
)

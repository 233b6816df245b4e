package policy

import (
	"time"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

// RetentionTime is how long a state is retained that no object depends on, such as the last one before a destroy.
const RetentionTime = 30 * 24 * time.Hour

// Retention says for how long a state is kept when its Secrets are deleted.
type Retention int

// The kinds of Retention.
const (
	// RetainUntilDiscarded keeps the state until a workspace gets it back or a person discards it.
	RetainUntilDiscarded Retention = iota
	// RetainForAWhile keeps it for RetentionTime. A new workspace of the same name does not get it, or wait for it.
	RetainForAWhile
	RetainNothing
)

// DecideRetention says what becomes of a state whose Secrets are deleted. wanted is true if a workspace still needs it.
func DecideRetention(l *ledger.Ledger, wanted bool) Retention {
	// A module's own backend has its state, unless an apply was interrupted or could not write there.
	onlyCopy := len(l.Versions) > 0 || l.Rescued != nil || l.Journal != nil
	switch {
	case wanted, len(untrackedAddresses(l)) > 0, onlyCopy && !l.Empty():
		return RetainUntilDiscarded
	case l.HasBeenUsed():
		return RetainForAWhile
	}
	return RetainNothing
}

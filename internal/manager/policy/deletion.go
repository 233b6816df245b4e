package policy

import (
	"strconv"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Deletion is what happens to a workspace that is being deleted.
type Deletion int

// The kinds of Deletion.
const (
	// Stay waits: for the open run, the destroy, or a person.
	Stay Deletion = iota
	// Leave lets the workspace go and keeps its state.
	Leave
	// HandToSuccessor lets it go, since another workspace claims its state.
	HandToSuccessor
	// RemoveState lets it go, and deletes a state that is known to track nothing. DecideRetention says what is kept.
	RemoveState
)

// DeletionContext is what else is going on while a workspace is being deleted.
type DeletionContext struct {
	// Successor says that another workspace claims the state.
	Successor            bool
	NamespaceTerminating bool
	// Uninstalling says that one of the CRDs is being deleted, which deletes every workspace without anyone's asking.
	Uninstalling bool
}

// DecideDeletion says what to do with a workspace that is being deleted. With Stay, it may say why no run can start.
// It stops a run whose pod can no longer be made.
func DecideDeletion(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, s DeletionContext) (Deletion, *Obstacle) {
	untracked, empty := untrackedAddresses(l), l.Empty()
	ownsState := !l.Inherited && (l.Seen.Owner == "" || l.Seen.Owner == string(ws.UID))
	used := l.BackendConfirmed || l.LastApply != ""
	destroys := Destroys(ws) && used && ownsState && !s.Uninstalling
	switch {
	case s.Successor:
		return HandToSuccessor, nil
	case l.RunOpen():
		if s.NamespaceTerminating && !l.Run.Started() {
			Supersede(l.Run) // its pod will never come
		}
		return Stay, nil
	case empty && len(untracked) == 0 && (destroys || !l.HasBeenUsed()):
		return RemoveState, nil
	case s.NamespaceTerminating:
		return Leave, nil // no pod can start there, so nothing is destroyed, and the state is retained
	case destroys && !empty:
		return Stay, nil
	case destroys:
		return Stay, NewObstacle(Invalid, string(diagnose.Interrupted),
			"Everything tracked is destroyed, but %s may exist untracked. Remove what exists by hand (kubectl driftsafe imports %[2]s "+
				"shows the known ids), and then run: kubectl driftsafe release %[2]s", list(untracked), ws.Name)
	}
	return Leave, nil
}

// untrackedAddresses lists the addresses whose object may exist although the state does not track it.
func untrackedAddresses(l *ledger.Ledger) (addresses []string) {
	for _, h := range l.Holds {
		if h.Kind == ledger.HoldCreate {
			addresses = append(addresses, h.Address)
		}
	}
	return addresses
}

// Destroys says whether deleting the workspace is meant to destroy its resources.
func Destroys(ws *v1alpha1.TerraformWorkspace) bool {
	return ws.Spec.DeletionPolicy == v1alpha1.DeletionDestroy && ws.Spec.Mode != v1alpha1.ModeObserve && !released(ws)
}

func released(ws *v1alpha1.TerraformWorkspace) bool {
	yes, _ := strconv.ParseBool(strings.TrimSpace(ws.Annotations[v1alpha1.ReleaseAnnotation])) // anything else is no
	return yes
}

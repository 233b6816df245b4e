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
	// Purge lets it go and removes a state that is known to track nothing.
	Purge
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
	var untracked []string
	for _, h := range l.Holds {
		if h.Kind == ledger.HoldCreate {
			untracked = append(untracked, h.Address)
		}
	}
	empty := l.Empty()
	used := l.BackendConfirmed || l.LastApply != ""
	destroys := Destroys(ws) && used && !s.Uninstalling
	onlyCopy := l.Rescued != nil || l.State.Backend.Managed()
	switch {
	case s.Successor:
		return HandToSuccessor, nil
	case l.RunOpen():
		if s.NamespaceTerminating && !l.Run.Started() {
			Supersede(l.Run) // its pod will never come
		}
		return Stay, nil
	case s.NamespaceTerminating && !empty && (destroys || onlyCopy) && !released(ws):
		return Stay, NewObstacle(Invalid, v1alpha1.ReasonNamespaceTerminating,
			"The namespace is being deleted, so no pod can start, and the state would go with it. Nothing has been destroyed. "+
				"Save the state: kubectl driftsafe state pull %[1]s > %[1]s.tfstate. Then let go: kubectl driftsafe release %[1]s", ws.Name)
	case empty && len(untracked) == 0 && (destroys || !used && len(l.Versions) == 0):
		return Purge, nil
	case destroys && !empty:
		return Stay, nil
	case destroys:
		return Stay, NewObstacle(Invalid, string(diagnose.Interrupted),
			"Everything tracked is destroyed, but %s may exist untracked. Remove what exists by hand (kubectl driftsafe imports %[2]s "+
				"shows the known ids), and then run: kubectl driftsafe release %[2]s", list(untracked), ws.Name)
	}
	return Leave, nil
}

// Destroys says whether deleting the workspace is meant to destroy its resources.
func Destroys(ws *v1alpha1.TerraformWorkspace) bool {
	return ws.Spec.DeletionPolicy == v1alpha1.DeletionDestroy && ws.Spec.Mode != v1alpha1.ModeObserve && !released(ws)
}

func released(ws *v1alpha1.TerraformWorkspace) bool {
	yes, _ := strconv.ParseBool(strings.TrimSpace(ws.Annotations[v1alpha1.ReleaseAnnotation])) // anything else is no
	return yes
}

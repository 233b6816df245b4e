package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/address"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// This file finds the two plans that look harmless and lose track of objects: a destroy that cannot see its objects,
// and the first plan of a workspace that was renamed without its state.

// ShowVanishedObjects adds a forget to a plan to destroy for each tracked object that the engine could not find. The
// engine drops such an object without a word, although wrong credentials make every object look that way.
func ShowVanishedObjects(p *plan.Plan, state *protocol.StateInfo, l *ledger.Ledger) *plan.Plan {
	run := l.Run
	// After an apply of ours, objects are gone because that apply deleted them.
	ownWork := run.Applies > 0 || l.State.Destroyed || l.Allowed != nil && l.Allowed.Recovering
	if p == nil || state == nil || !run.Destroy || len(run.Options.Target) > 0 || ownWork {
		return p
	}
	planned := map[string]bool{}
	for _, c := range p.Changes {
		planned[c.Address], planned[c.MovedFrom] = true, true
	}
	shown := *p
	shown.Changes = slices.Clone(p.Changes)
	var text strings.Builder
	for _, tracked := range state.Addresses {
		if resourceType := address.ResourceType(tracked); !planned[tracked] && !plan.IsLocalFile(resourceType) {
			shown.Changes = append(shown.Changes, plan.Change{Address: tracked, Type: resourceType, Action: plan.Forget, Outside: true})
			fmt.Fprintf(&text, "  # %s was not found, so it will be forgotten and not destroyed\n", tracked)
		}
	}
	slices.SortStableFunc(shown.Changes, func(a, b plan.Change) int { return strings.Compare(a.Address, b.Address) })
	if p.Empty() && text.Len() > 0 {
		shown.Text = text.String()
	} else if p.Described {
		shown.Text += text.String()
	}
	return &shown
}

func isVanished(c plan.Change) bool { return c.Action == plan.Forget && c.Outside }

// UnclaimedState is a state of the same namespace that no workspace claims.
type UnclaimedState struct {
	Name string
	// Addresses lists what it tracks. Unreadable is true if that cannot be told, as of an encrypted state.
	Addresses  []string
	Unreadable bool
}

// NeedsUnclaimedStates says whether Facts.Unclaimed matters for a plan, which is so for a first plan that creates.
func NeedsUnclaimedStates(l *ledger.Ledger, p *plan.Plan) bool {
	return !l.HasBeenUsed() && p != nil && slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Action.Creates() })
}

// lostObjectReasons says why the changes in p could lose track of objects. No policy lets those through without a person.
func (r *reportContext) lostObjectReasons(p *plan.Plan) (reasons []string) {
	if vanished := addressesWhere(p, isVanished); len(vanished) > 0 {
		reasons = append(reasons, "it cannot find "+list(vanished)+", which wrong credentials would also cause; approve it only if that is really gone")
	}
	for _, state := range r.Unclaimed {
		tracked, tracks := setOf(state.Addresses), "already tracks"
		if state.Unreadable {
			tracks = "may already track"
		}
		again := addressesWhere(p, func(c plan.Change) bool { return c.Action.Creates() && (state.Unreadable || tracked[c.Address]) })
		if len(again) > 0 {
			return append(reasons, fmt.Sprintf("it creates %s, which the unclaimed state %s %s; if this workspace was renamed, make it again with spec.stateName: %[2]s",
				list(again), state.Name, tracks))
		}
	}
	return reasons
}

func addressesWhere(p *plan.Plan, matches func(plan.Change) bool) (addresses []string) {
	for _, c := range p.Changes {
		if matches(c) {
			addresses = append(addresses, c.Address)
		}
	}
	return addresses
}

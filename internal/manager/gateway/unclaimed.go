package gateway

import (
	"compress/gzip"
	"context"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
	"github.com/driftsafe/driftsafe/internal/tfstate"
)

// maxUnclaimedBytes bounds how much of an unclaimed state is read. A larger one counts as unreadable.
const maxUnclaimedBytes = 64 << 20

// readUnclaimed returns what the managed states track that no workspace of the call's namespace claims.
func (g *Gateway) readUnclaimed(c *call) (states []policy.UnclaimedState, err error) {
	keys, err := g.UnclaimedStates(c.Context(), c.key.Namespace)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		entry, err := store.Read(c.Context(), g.Ledgers, key)
		switch {
		case key.State == c.key.State, apierrors.IsNotFound(err):
		case store.IsUnusable(err):
			states = append(states, policy.UnclaimedState{Name: key.State, Unreadable: true})
		case err != nil:
			return nil, err
		case entry.Current() != nil && !entry.Empty():
			states = append(states, g.readTracked(c.Context(), entry))
		}
	}
	return states, nil
}

// readTracked reads the addresses of a state. After any error the state counts as unreadable, which only makes a plan wait.
func (g *Gateway) readTracked(ctx context.Context, entry *store.Entry) policy.UnclaimedState {
	unreadable := policy.UnclaimedState{Name: entry.Key.State, Unreadable: true}
	plain, err := gzip.NewReader(g.Store.Open(ctx, entry.Key, entry.Current().Blob))
	if err != nil {
		return unreadable
	}
	state, err := tfstate.Read(io.LimitReader(plain, maxUnclaimedBytes))
	if err != nil || state.Encrypted {
		return unreadable
	}
	return policy.UnclaimedState{Name: entry.Key.State, Addresses: state.Addresses}
}

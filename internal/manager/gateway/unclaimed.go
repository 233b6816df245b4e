package gateway

import (
	"compress/gzip"
	"context"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
			states = append(states, readTracked(c.Context(), g.Store, entry, key.State))
		}
	}
	// A state is retained before its Secrets go, so in this order none is missed.
	retained, err := g.readRetained(c)
	return append(states, retained...), err
}

// readRetained returns the retained states that came from the call's namespace. Those from an earlier namespace of its
// name are not read, since that may have been someone else's.
func (g *Gateway) readRetained(c *call) (states []policy.UnclaimedState, err error) {
	all, err := g.Retention.List(c.Context())
	all = slices.DeleteFunc(all, func(about store.Retained) bool { return about.Origin.Namespace != c.key.Namespace || !about.Lasting() })
	if err != nil || len(all) == 0 {
		return nil, err
	}
	var namespace corev1.Namespace
	if err := g.API.Get(c.Context(), client.ObjectKey{Name: c.key.Namespace}, &namespace); err != nil {
		return nil, err
	}
	for _, about := range all {
		state := policy.UnclaimedState{Name: about.Origin.State, Unreadable: true}
		if about.NamespaceUID == namespace.UID {
			if reader, entry, err := g.Retention.Open(c.Context(), about.ID); err == nil && entry.Current() != nil {
				state = readTracked(c.Context(), reader, entry, state.Name)
			}
		}
		states = append(states, state)
	}
	return states, nil
}

// readTracked reads the addresses of a state. After any error the state counts as unreadable, which only makes a plan wait.
func readTracked(ctx context.Context, reader *store.Store, entry *store.Entry, name string) policy.UnclaimedState {
	unreadable := policy.UnclaimedState{Name: name, Unreadable: true}
	plain, err := gzip.NewReader(reader.Open(ctx, entry.Key, entry.Current().Blob))
	if err != nil {
		return unreadable
	}
	state, err := tfstate.Read(io.LimitReader(plain, maxUnclaimedBytes))
	if err != nil || state.Encrypted {
		return unreadable
	}
	return policy.UnclaimedState{Name: name, Addresses: state.Addresses}
}

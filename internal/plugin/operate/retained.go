package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Retention is the retained states of one manager. Everything but discarding an unclaimed state takes rights to the
// Secrets of the manager's namespace.
type Retention struct {
	client *Client
	states *store.Retention
	// namespace is the manager's.
	namespace string
}

// Retention returns the retained states of the manager in a namespace. For "", it searches for the manager.
func (c *Client) Retention(ctx context.Context, managerNamespace string) *Retention {
	if managerNamespace == "" {
		managerNamespace = c.findManager(ctx)
	}
	return &Retention{client: c, states: c.store.Retention(managerNamespace), namespace: managerNamespace}
}

// List returns the retained states, newest first.
func (r *Retention) List(ctx context.Context) ([]store.Retained, error) {
	all, err := r.states.List(ctx)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("retained states are Secrets in the manager's namespace, so ask an administrator: %w", err)
	}
	return all, err
}

// Find returns the retained state with an ID, or else the one that had a state name in a namespace.
func (r *Retention) Find(ctx context.Context, namespace, name string) (store.Retained, error) {
	all, err := r.List(ctx)
	if err != nil {
		return store.Retained{}, err
	}
	origin := store.Key{Namespace: namespace, State: name}
	if ws, err := r.client.Workspace(ctx, namespace, name); err == nil {
		origin = store.KeyOf(ws)
	}
	found := slices.DeleteFunc(all, func(about store.Retained) bool { return about.ID != name && about.Origin != origin })
	if lasting := slices.DeleteFunc(slices.Clone(found), func(about store.Retained) bool { return !about.Lasting() }); len(lasting) > 0 {
		found = lasting
	}
	switch len(found) {
	case 0:
		return store.Retained{}, fmt.Errorf("no state %s is retained from namespace %s; `kubectl driftsafe state retained` lists those that are", name, namespace)
	case 1:
		return found[0], nil
	}
	return store.Retained{}, fmt.Errorf("%w: %d states %s are retained; name one by the ID that `kubectl driftsafe state retained` shows", ErrRefused, len(found), origin)
}

// State reads a retained state.
func (r *Retention) State(ctx context.Context, about store.Retained) (*State, error) {
	reader, entry, err := r.states.Open(ctx, about.ID)
	return &State{reader, entry}, err
}

// Adopt lets the present namespace of a retained state's old name have it. The manager then gives it to the workspace
// with that state name.
func (r *Retention) Adopt(ctx context.Context, about store.Retained) error {
	origin, namespace := about.Origin, &corev1.Namespace{}
	if err := r.client.kube.Get(ctx, client.ObjectKey{Name: r.namespace}, namespace); err == nil && namespace.DeletionTimestamp != nil {
		return fmt.Errorf("%w: namespace %s is being deleted, so no manager can hand the state over; save it with `kubectl driftsafe state pull %s --retained`",
			ErrRefused, r.namespace, about.ID)
	}
	namespace = &corev1.Namespace{}
	err := r.client.kube.Get(ctx, client.ObjectKey{Name: origin.Namespace}, namespace)
	switch {
	case apierrors.IsNotFound(err) || err == nil && namespace.DeletionTimestamp != nil:
		return fmt.Errorf("%w: namespace %s is gone or going; create it again first", ErrRefused, origin.Namespace)
	case err != nil:
		return err
	case !about.HasLedger:
		return fmt.Errorf("%w: %s has no ledger, which was deleted by force; read its Secrets with kubectl", ErrRefused, about.ID)
	}
	entry, err := r.client.ledger(ctx, origin)
	if err != nil {
		return err
	}
	if entry.Stored() {
		return fmt.Errorf("%w: %s has a state already; to replace that, use `kubectl driftsafe state pull %s --retained` and `state push`", ErrRefused, origin, about.ID)
	}
	return r.states.Adopt(ctx, about.ID, namespace.UID)
}

// Discard deletes a retained state for good.
func (r *Retention) Discard(ctx context.Context, about store.Retained) error {
	return r.states.Discard(ctx, about.ID)
}

// Unclaimed returns the state of a name in a namespace, which no workspace may claim. It is nil if there is none.
func (c *Client) Unclaimed(ctx context.Context, namespace, name string) (*State, error) {
	entry, err := c.ledger(ctx, store.Key{Namespace: namespace, State: name})
	if err != nil || !entry.Stored() {
		return nil, err
	}
	workspaces, err := c.Workspaces(ctx, Query{Namespace: namespace, Exact: true})
	if errors.Is(err, errNotInstalled) {
		return &State{c.store, entry}, nil
	} else if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(workspaces.Items, func(ws v1alpha1.TerraformWorkspace) bool { return ws.StateName() == name }); i >= 0 {
		return nil, fmt.Errorf("%w: workspace %s uses state %s, so delete that first; to discard a retained state, give its ID", ErrRefused, workspaces.Items[i].Name, name)
	}
	if entry.RunOpen() {
		return nil, fmt.Errorf("%w: run %s is still using the state", ErrRefused, entry.Run.Name)
	}
	return &State{c.store, entry}, nil
}

// Resources is how many objects the state tracks, as of its last run.
func (s *State) Resources() int32 { return s.entry.State.Resources }

// Discard deletes the state for good.
func (s *State) Discard(ctx context.Context) error { return s.store.Purge(ctx, s.entry.Key) }

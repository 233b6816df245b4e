package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

const (
	minCredentialLength = 26
	// pollTime is how long a warm runner's call waits for a run.
	pollTime = 20 * time.Second
)

// claim binds the calling pod to the open run of its Job.
func (g *Gateway) claim(c *call) error {
	pod, jobName, err := g.identify(c)
	if err != nil {
		return err
	}
	claim, err := decode[protocol.Claim](c)
	if err != nil {
		return err
	}
	if len(claim.Credential) < minCredentialLength {
		return &refusal{http.StatusBadRequest, "the credential is too short"}
	}
	pod.Credential = hash(claim.Credential)
	return g.assign(c, func(entry *store.Entry) error {
		switch run := entry.Run; {
		case run == nil || run.JobName != jobName:
			return errForbidden
		case run.Pod != nil && (run.Pod.UID != pod.UID || !hasCredential(run.Pod, claim.Credential)):
			return errForbidden
		case !entry.RunOpen():
			return errClosed
		default:
			run.Pod = &pod
			if run.Launched.IsZero() {
				run.Launched = time.Now()
			}
			return nil
		}
	})
}

// next waits until a run is bound to the calling warm runner.
func (g *Gateway) next(c *call) error {
	changed, stop := g.watchers.watch(c.key)
	defer stop()
	timeout := time.After(pollTime)
	bound := func(entry *store.Entry) error {
		if !entry.RunOpen() || !hasCredential(entry.Run.Pod, c.token) {
			return errClosed
		}
		return nil
	}
	for {
		entry, err := g.load(c, g.API)
		switch {
		case err != nil:
			return err
		case bound(entry) == nil:
			return g.assign(c, bound)
		case entry.Warm == nil || !hasCredential(&entry.Warm.Pod, c.token):
			return errClosed
		}
		select {
		case <-changed:
		case <-timeout:
			c.reply.WriteHeader(http.StatusNoContent)
			return nil
		case <-c.Context().Done():
			return c.Context().Err()
		}
	}
}

// assign answers with the open run's assignment. It first calls bind, which refuses the caller or makes it the run's pod.
func (g *Gateway) assign(c *call, bind func(*store.Entry) error) error {
	var assignment protocol.Assignment
	err := g.update(c, nil, func(entry *store.Entry) ([]*store.Packed, error) {
		if err := bind(entry); err != nil {
			return nil, err
		}
		run := entry.Run
		if run.Step.Number > 1 {
			return nil, errForbidden
		}
		ws, err := g.workspace(c, run)
		if err != nil {
			return nil, err
		}
		resolved, err := g.Resolver.Resolve(c.Context(), ws, entry)
		if _, obstructed := errors.AsType[*policy.Obstacle](err); err != nil && !obstructed {
			return nil, err
		}
		var claim policy.Claim
		if err == nil {
			configMaps, err := g.Resolver.PodConfigMaps(c.Context(), ws)
			if err != nil {
				return nil, err
			}
			claim = policy.Claim{Digests: resolved.Digests(entry.DigestKey, entry.DigestRule), Environment: resolved.Environment(entry.DigestKey, configMaps)}
		}
		assignment = protocol.Assignment{Run: run.Name, Step: wireStep(policy.Begin(ws, entry.Ledger, claim, time.Now()))}
		if !entry.RunOpen() {
			return nil, nil
		}
		if !resolved.IsDestroyCopy {
			resolved.Module.Source.Pin = run.Source.Pin
		}
		run.UsesDestroyInputs = resolved.IsDestroyCopy
		g.fillAssignment(&assignment, ws, entry, resolved)
		if !needsDestroyCopy(ws, entry.Ledger, claim.Credentials) {
			return nil, nil
		}
		packed, err := store.Pack(entry.Key, store.KindInputs, resolved.Module)
		if err != nil {
			return nil, err
		}
		run.NewDestroyInputs = &ledger.DestroyInputs{Inputs: run.Inputs, Credentials: claim.Credentials, Module: packed.Blob}
		if old := entry.DestroyInputs; old != nil && old.Inputs == run.Inputs {
			run.NewDestroyInputs.Source = old.Source // only the credentials are new
		} else {
			assignment.KeepSource = resolved.Module.Source.Files == nil
		}
		return []*store.Packed{packed}, nil
	})
	if err != nil {
		return err
	}
	return answer(c, assignment)
}

// fillAssignment adds everything but the step to an assignment.
func (g *Gateway) fillAssignment(a *protocol.Assignment, ws *v1alpha1.TerraformWorkspace, entry *store.Entry, resolved inputs.Resolved) {
	run := entry.Run
	a.Module = wireModule(resolved)
	if remote := a.Module.Source.Remote; remote != nil && run.Preview != nil {
		remote.Ref = cmp.Or(run.Preview.Ref, remote.Ref)
	}
	a.Tools = protocol.Tools{
		Engine:    g.Defaults.request(policy.ChooseEngine(ws, entry.Ledger, g.Defaults.Engine)),
		CLIConfig: g.Defaults.CLIConfig, ProviderMirror: g.Defaults.ProviderMirror,
	}
	a.DigestKey, a.Locked = entry.DigestKey, protocol.Locked(entry.Pins.Providers)
	a.HasState, a.HasRescue = entry.Current() != nil, entry.PushesRescued(run)
	a.PlanTimeout, a.ApplyTimeout = ws.Spec.Runner.PlanTimeout.Duration, ws.Spec.Runner.ApplyTimeout.Duration
}

// needsDestroyCopy says whether a destroy on deletion would need the open run's inputs, and has no copy of them yet.
func needsDestroyCopy(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, credentials string) bool {
	old := l.DestroyInputs
	hasCopy := old != nil && old.Inputs == l.Run.Inputs && old.Credentials == credentials
	return ws.Spec.DeletionPolicy == v1alpha1.DeletionDestroy && !hasCopy && ws.DeletionTimestamp == nil && l.Run.Preview == nil
}

// request returns the manager's settings for an engine. An empty version means the default one.
func (d Defaults) request(engine, version string) protocol.EngineRequest {
	request := d.Terraform
	if engine == v1alpha1.EngineOpenTofu {
		request = d.OpenTofu
	}
	request.Version = cmp.Or(version, request.Version)
	return request
}

// Changed tells the warm runner of a state, if it is calling this replica, that its ledger has changed.
func (g *Gateway) Changed(key store.Key) {
	g.watchers.mu.Lock()
	defer g.watchers.mu.Unlock()
	for changed := range g.watchers.byKey[key] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

type watchers struct {
	mu    sync.Mutex
	byKey map[store.Key]map[chan struct{}]bool
}

func (w *watchers) watch(key store.Key) (changed chan struct{}, stop func()) {
	changed = make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey == nil {
		w.byKey = map[store.Key]map[chan struct{}]bool{}
	}
	if w.byKey[key] == nil {
		w.byKey[key] = map[chan struct{}]bool{}
	}
	w.byKey[key][changed] = true
	return changed, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.byKey[key], changed)
		if len(w.byKey[key]) == 0 {
			delete(w.byKey, key)
		}
	}
}

//go:build cluster

package chaos_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// tend does what a careful person would do for the workspace now. It returns nil once the workspace is in sync.
func (w *subject) tend() error {
	ws := &api.TerraformWorkspace{}
	if err := w.Client.Get(w.Ctx, w.Key(w.name), ws); err != nil {
		return err
	}
	ready := sc.Ready(ws)
	pending := fmt.Errorf("it is %s: %s", ready.Reason, ready.Message)
	var err error
	switch {
	case ws.Status.ObservedGeneration != ws.Generation:
	case ready.Reason == api.ReasonInSync:
		return nil
	case ws.Status.LastRun == w.answered:
	case ready.Reason == api.ReasonRetrying, ready.Reason == api.ReasonRunnerLost:
		// This only skips the wait.
		err = w.answer(ws, sc.Annotation(api.RetryAnnotation, ws.Status.LastRun))
	case ready.Reason == string(diagnose.Interrupted) && ws.Status.Plan != nil:
		err = w.resolve(ws)
	case sc.Is(ws, api.ConditionStalled), ready.Reason == api.ReasonAwaitingApproval, ready.Reason == api.ReasonDriftDetected:
		err = violated("no fault explains that %v", pending)
	}
	if err != nil {
		return err
	}
	return pending
}

func (w *subject) answer(ws *api.TerraformWorkspace, edits ...sc.Edit) error {
	w.answered = ws.Status.LastRun
	return w.store(edits...)
}

// resolve answers a pause after an interruption. It imports what exists untracked, all of which driftsafe must have
// reported, and otherwise approves the plan.
func (w *subject) resolve(ws *api.TerraformWorkspace) error {
	l, err := w.ledger()
	if err != nil || l.RunOpen() || l.LastRun != ws.Status.LastRun {
		return err
	}
	tracked, untracked, err := w.compare(l)
	if err != nil {
		return err
	}
	imported := false
	for _, object := range untracked {
		if !slices.ContainsFunc(l.Holds, func(h ledger.Hold) bool {
			return h.Kind == ledger.HoldCreate && h.Address == "fake_object."+object.Name && (h.ID == "" || h.ID == object.ID)
		}) {
			w.figures[unreported]++
			return violated("%s is untracked, and the holds do not name it: %+v", object.Name, l.Holds)
		}
		if _, taken := tracked[object.Name]; taken {
			// The state still has the object that this one replaced, so the engine would ignore an import block.
			if err := w.cloud.Remove(w.Ctx, object.ID); err != nil {
				return err
			}
			w.figures["objects: untracked and reported, then removed"]++
		} else if w.imports[object.Name] != object.ID {
			w.imports[object.Name], imported = object.ID, true
			w.figures["objects: untracked and reported, then imported"]++
		}
	}
	if imported {
		return w.answer(ws)
	}
	w.figures["plans approved after a pause"]++
	w.replacements += int(ws.Status.Plan.Replace)
	return w.answer(ws, sc.Annotation(api.ApproveAnnotation, ws.Status.Plan.ID))
}

// compare returns the state's ids by name, and the cloud's objects that are not among them. Every stored version must parse.
func (w *subject) compare(l *store.Entry) (tracked map[string]string, untracked []fakecloud.Object, err error) {
	for _, version := range l.Versions {
		if tracked, err = w.read(l.Key, version); err != nil {
			return nil, nil, fmt.Errorf("version %d of the state: %w", version.Number, err)
		}
	}
	objects, err := w.cloud.Objects(w.Ctx, "")
	return tracked, slices.DeleteFunc(objects, func(o fakecloud.Object) bool { return tracked[o.Name] == o.ID }), err
}

func (w *subject) read(key store.Key, version ledger.Version) (map[string]string, error) {
	plain, err := gzip.NewReader(store.New(w.Client).Open(w.Ctx, key, version.Blob))
	if err != nil {
		return nil, err
	}
	var state struct {
		Resources []struct {
			Name      string
			Instances []struct{ Attributes struct{ ID string } }
		}
	}
	if err := json.NewDecoder(plain).Decode(&state); err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			ids[resource.Name] = instance.Attributes.ID
		}
	}
	return ids, nil
}

const unreported = "objects: untracked and unreported"

// audit checks and counts what is left when all is over.
func (w *subject) audit() error {
	ws := &api.TerraformWorkspace{}
	if err := w.Client.Get(w.Ctx, w.Key(w.name), ws); err != nil {
		return err
	}
	l, err := w.ledger()
	if err != nil {
		return err
	}
	tracked, untracked, err := w.compare(l)
	if err != nil {
		return err
	}
	objects, err := w.cloud.Objects(w.Ctx, "")
	if err != nil {
		return err
	}
	counts, err := w.cloud.Counts(w.Ctx, "")
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, object := range objects {
		names[object.Name] = true
	}
	duplicates, unapproved := len(objects)-len(names), max(0, counts.Deletes-w.replacements)
	w.figures["final reason: "+sc.Ready(ws).Reason]++
	w.figures["runs"] = int(l.Sequence)
	w.figures["states stored, all of which parse"] = len(l.Versions)
	w.figures["cloud: creates"], w.figures["cloud: deletes"] = counts.Creates, counts.Deletes
	w.figures["cloud: deletes that nobody approved"] = unapproved
	w.figures["objects"], w.figures["objects: duplicates"] = len(objects), duplicates
	w.figures[unreported] += len(untracked)
	if want := w.steps * objectsPerStep; duplicates+unapproved+len(untracked) > 0 || len(tracked) != want || len(objects) != want {
		return violated("the module has %d objects, the state %d and the cloud %d, after %+v with %d approved replacements; untracked: %+v",
			want, len(tracked), len(objects), counts, w.replacements, untracked)
	}
	return nil
}

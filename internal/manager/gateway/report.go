package gateway

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// report takes the facts of a step and answers with the next step.
func (g *Gateway) report(c *call) error {
	first, err := g.loadAuthorized(c, g.API)
	if err != nil && !errors.Is(err, errClosed) {
		return err
	}
	release, err := g.reserve(c)
	if err != nil {
		return err
	}
	defer release()
	report, err := decode[protocol.Report](c)
	if err != nil {
		return err
	}
	report.Findings = report.Findings[:min(len(report.Findings), protocol.MaxFindings)]
	var (
		run     *ledger.Run
		facts   policy.Facts
		refused error
	)
	advance := func(entry *store.Entry) (packed []*store.Packed, err error) {
		run = entry.Run
		err = authorize(c, entry)
		switch {
		case errors.Is(err, errForbidden):
			return nil, err
		case report.Number == run.Step.Number-1 && (err == nil || run.Step.Kind == ledger.StepExit):
			return nil, nil // the runner missed the answer
		case err != nil:
			return nil, err
		case report.Number != run.Step.Number:
			return nil, &refusal{http.StatusConflict, "the report is not on the run's current step"}
		}
		ws, err := g.workspace(c, run)
		if err != nil {
			return nil, err
		}
		if facts, packed, err = g.gatherFacts(c, entry, &report); err != nil {
			return nil, err
		}
		if refused != nil {
			policy.PauseUnwritable(ws, entry.Ledger, facts, policy.RefusalCause(refused.Error()))
			return nil, nil
		}
		if policy.Advance(ws, entry.Ledger, facts).Kind == ledger.StepApply && run.Backend.Managed() {
			err = g.Store.CanPut(c.Context(), c.key)
		}
		return packed, err
	}
	err = g.update(c, first, advance)
	if apierrors.IsForbidden(err) {
		// The namespace takes no new Secret, as under a full quota. The second try pauses the workspace, which needs none.
		refused = err
		err = g.update(c, nil, advance)
	}
	if err != nil {
		return err
	}
	if run.Step.Kind == ledger.StepExit {
		g.storeTranscript(c, run, &report, facts.Allowed)
	}
	return answer(c, wireStep(run.Step))
}

// gatherFacts packs what the report brings, and reads the stored data that the ledger refers to.
func (g *Gateway) gatherFacts(c *call, entry *store.Entry, reported *protocol.Report) (facts policy.Facts, packed []*store.Packed, err error) {
	report := *reported
	report.Plan = policy.BindToEnvironment(policy.ShowVanishedObjects(report.Plan, report.State, entry.Ledger), entry.Ledger)
	facts = policy.Facts{Report: &report, Now: time.Now(), RetryBase: g.RetryBase}
	if report.Plan != nil && !report.Plan.Empty() {
		p, err := store.Pack(entry.Key, store.KindPlan, report.Plan)
		if err != nil {
			return facts, nil, err
		}
		facts.Plan, packed = p.Blob, append(packed, p)
	}
	outputs, packedOutputs, err := packOutputs(entry, &report)
	if err != nil {
		return facts, nil, err
	}
	facts.Outputs, packed = outputs, append(packed, packedOutputs)

	var errs []error
	read := func(blob ledger.Blob) *plan.Plan {
		p, err := store.Get[*plan.Plan](c.Context(), g.Store, entry.Key, blob)
		errs = append(errs, client.IgnoreNotFound(err)) // the policy does without a plan that someone deleted
		return p
	}
	if shown := entry.Phase.Unfinished().Shown; shown != nil {
		facts.Shown = read(shown.Blob)
	}
	if entry.Allowed != nil {
		facts.Allowed = read(entry.Allowed.Plan)
	}
	if !entry.RejectedPlan.IsZero() {
		facts.Rejected = read(entry.RejectedPlan)
	}
	if entry.Journal != nil {
		facts.Journal = read(entry.Journal.Plan)
	}
	if policy.NeedsUnclaimedStates(entry.Ledger, report.Plan) {
		facts.Unclaimed, err = g.readUnclaimed(c)
		errs = append(errs, err)
	}
	if entry.Journal != nil && report.Plan != nil {
		progress, err := store.ReadProgress(c.Context(), g.API, entry.Key)
		facts.Progress, errs = &progress.Progress, append(errs, err)
	}
	return facts, packed, errors.Join(errs...)
}

// packOutputs prepares the report's outputs to be stored. It packs nothing if the ledger has the same ones already.
func packOutputs(entry *store.Entry, report *protocol.Report) (ledger.Outputs, *store.Packed, error) {
	if len(report.Outputs) == 0 {
		return ledger.Outputs{TooLarge: report.OutputsTooLarge}, nil, nil
	}
	values := make(map[string]ledger.Output, len(report.Outputs))
	for name, output := range report.Outputs {
		values[name] = ledger.Output(output)
	}
	data, err := json.Marshal(values)
	if err != nil {
		return ledger.Outputs{}, nil, err
	}
	digest := plan.Digest(entry.DigestKey, string(data))
	if digest == entry.Outputs.Digest {
		return entry.Outputs, nil, nil
	}
	packed, err := store.Pack(entry.Key, store.KindOutputs, values)
	if err != nil {
		return ledger.Outputs{}, nil, err
	}
	return ledger.Outputs{Blob: packed.Blob, Digest: digest}, packed, nil
}

// storeTranscript keeps the log and plan of a run that has ended. The run's outcome does not depend on it.
func (g *Gateway) storeTranscript(c *call, run *ledger.Run, report *protocol.Report, allowed *plan.Plan) {
	transcript := store.Transcript{Log: report.Log[max(0, len(report.Log)-2*protocol.MaxLogBytes):], Plan: report.Plan}
	if run.Applies > 0 && (report.Plan == nil || report.Plan.Empty()) {
		transcript.Plan = allowed
	}
	object := &v1alpha1.WorkspaceRun{}
	err := g.API.Get(c.Context(), client.ObjectKey{Namespace: c.key.Namespace, Name: run.Name}, object)
	if err == nil && store.Shows(object, run) {
		err = g.Store.PutTranscript(c.Context(), c.key, object, transcript)
	}
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(c.Context()).Error(err, "Could not store a run's log", "namespace", c.key.Namespace, "run", run.Name)
	}
}

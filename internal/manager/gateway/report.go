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
	first, err := g.authorized(c)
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
		err, run = authorize(c, entry), entry.Run
		switch {
		case errors.Is(err, errForbidden):
			return nil, err
		case report.Number == run.Step.Number-1 && (err == nil || run.Step.Kind == protocol.StepExit):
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
		if facts, packed, err = g.gather(c, entry, &report); err != nil {
			return nil, err
		}
		if refused != nil {
			policy.Unwritable(ws, entry.Ledger, facts, policy.Refused(refused.Error()))
			return nil, nil
		}
		if policy.Advance(ws, entry.Ledger, facts).Kind == protocol.StepApply && run.Backend.Type == protocol.Managed {
			err = g.Store.CanPut(c.Context(), c.key)
		}
		return packed, err
	}
	if err = g.update(c, first, advance); apierrors.IsForbidden(err) {
		refused = err
		err = g.update(c, nil, advance)
	}
	if err != nil {
		return err
	}
	if run.Step.Kind == protocol.StepExit {
		g.record(c, run, &report, facts.Allowed)
	}
	return answer(c, run.Step)
}

// gather packs what the report brings, and reads the plans that the ledger refers to.
func (g *Gateway) gather(c *call, entry *store.Entry, report *protocol.Report) (facts policy.Facts, packed []*store.Packed, err error) {
	facts = policy.Facts{Report: report, Now: time.Now(), RetryBase: g.RetryBase, Outputs: ledger.Outputs{TooLarge: report.OutputsTooLarge}}
	if report.Plan != nil && !report.Plan.Empty() {
		p, err := store.Pack(c.key, store.KindPlan, report.Plan)
		if err != nil {
			return facts, nil, err
		}
		facts.Plan, packed = p.Blob, append(packed, p)
	}
	if len(report.Outputs) > 0 {
		data, err := json.Marshal(report.Outputs)
		if err != nil {
			return facts, nil, err
		}
		if facts.Outputs.Digest = plan.Digest(entry.DigestKey, string(data)); facts.Outputs.Digest == entry.Outputs.Digest {
			facts.Outputs = entry.Outputs
		} else {
			p, err := store.Pack(c.key, store.KindOutputs, report.Outputs)
			if err != nil {
				return facts, nil, err
			}
			facts.Outputs.Blob, packed = p.Blob, append(packed, p)
		}
	}
	var errs []error
	read := func(blob ledger.Blob) *plan.Plan {
		p, err := store.Get[*plan.Plan](c.Context(), g.Store, c.key, blob)
		errs = append(errs, client.IgnoreNotFound(err)) // the policy does without a plan that someone deleted
		return p
	}
	if entry.Waiting != nil {
		facts.Waiting = read(entry.Waiting.Plan)
	}
	if entry.Allowed != nil {
		facts.Allowed = read(entry.Allowed.Plan)
	}
	if entry.Journal != nil {
		facts.Journal = read(entry.Journal.Plan)
	}
	return facts, packed, errors.Join(errs...)
}

// record keeps the log and plan of a run that has ended. The run's outcome does not depend on it.
func (g *Gateway) record(c *call, run *ledger.Run, report *protocol.Report, allowed *plan.Plan) {
	record := store.Record{Log: report.Log[max(0, len(report.Log)-2*protocol.MaxLogBytes):], Plan: report.Plan}
	if run.Applies > 0 && (report.Plan == nil || report.Plan.Empty()) {
		record.Plan = allowed
	}
	object := &v1alpha1.WorkspaceRun{}
	err := g.API.Get(c.Context(), client.ObjectKey{Namespace: c.key.Namespace, Name: run.Name}, object)
	if err == nil && run.ShownBy(object) {
		err = g.Store.PutRecord(c.Context(), c.key, object, record)
	}
	if client.IgnoreNotFound(err) != nil {
		log.FromContext(c.Context()).Error(err, "Could not store a run's log", "namespace", c.key.Namespace, "run", run.Name)
	}
}

// heartbeat records an apply's progress, and tells the runner whether to stop. One without news costs no API call.
func (g *Gateway) heartbeat(c *call) error {
	entry, err := g.load(c, g.Ledgers)
	if err != nil || authorize(c, entry) != nil {
		if entry, err = g.authorized(c); err != nil {
			return err
		}
	}
	beat, err := decode[protocol.Heartbeat](c)
	if err != nil {
		return err
	}
	var reply protocol.HeartbeatReply
	// A cached ledger may not show the apply yet, and ids must not be taken for recorded.
	if len(beat.Created) > 0 {
		entry = nil
	}
	err = g.update(c, entry, func(entry *store.Entry) ([]*store.Packed, error) {
		if err := authorize(c, entry); err != nil {
			return nil, err
		}
		reply = policy.Beat(entry.Ledger, beat, time.Now())
		return nil, nil
	})
	if err != nil {
		return err
	}
	return answer(c, reply)
}

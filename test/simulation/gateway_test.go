package simulation

import (
	"fmt"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// storedPlan is a plan's Secret, with the plan that the engine really made.
type storedPlan struct {
	reported *plan.Plan
	actual   *enginePlan
}

// authorize returns the ledger that a runner's call works on. If its run is closed, it ends the runner and returns nil.
func (w *world) authorize(r *runner) *ledger.Ledger {
	if r.preview != nil {
		l := w.read()
		run, err := ledger.DecodePreview(r.preview)
		w.must(err)
		l.Run = run
		policy.StopIfCancelled(w.ws, run)
		return l
	}
	if !w.ledger.RunOpen() || w.ledger.Run.Name != r.run {
		w.logf("gateway: refuses a call of the closed run %s", r.run)
		w.kill(r)
		return nil
	}
	return w.ledger
}

// answer saves what a call changed, and gives the runner its next step.
func (w *world) answer(r *runner, l *ledger.Ledger, step ledger.Step) {
	if step.Kind == ledger.StepExit {
		w.logf("gateway: %s ends as %s %s", r.run, l.Run.Result.Outcome, l.Run.Result.Note.Reason)
	} else {
		w.logf("gateway: %s is to %s", r.run, step.Kind)
	}
	w.model.checkStep(r, l.Run, step)
	r.take(step)
	if r.preview == nil {
		w.ledger = l
		w.save()
		return
	}
	record, err := ledger.EncodePreview(l.Run)
	w.must(err)
	r.preview = record
}

func (w *world) claim(r *runner) {
	l := w.authorize(r)
	if l == nil {
		return
	}
	var claim policy.Claim
	if !w.inputMissing {
		current := w.inputs().digests()
		claim.Digests = policy.Digests{Intent: current.Digest, Dependencies: current.Dependencies, Credentials: w.credentialsDigest()}
		claim.Environment = "environment"
	}
	r.inputs.intent = w.inputs().intent
	l.Run.Pod = &ledger.Pod{Name: r.pod, Node: "node"}
	if r.preview == nil {
		w.model.gatewayLooks()
	}
	step := policy.Begin(w.ws, l, claim, w.now)
	if l.RunOpen() {
		policy.ChooseEngine(w.ws, l, "Terraform")
	}
	w.answer(r, l, step)
}

func (w *world) takeReport(r *runner) {
	l := w.authorize(r)
	if l == nil {
		return
	}
	if r.report.Plan != nil {
		w.logf("runner: %s reports %v", r.run, r.plan)
	} else if failure := r.report.Failure; failure != nil {
		w.logf("runner: %s reports the failure %s (retryable %t, credentials %t)", r.run, failure.Kind, failure.Retryable, failure.Credentials)
	}
	if r.preview == nil {
		w.model.gatewayLooks()
		w.model.takeReport(r)
		w.restoreCancelledApproval()
	}
	facts := w.gatherFacts(l, r)
	step := policy.Advance(w.ws, l, facts)
	shown := l.WaitingPlan()
	needsSecret := step.Kind == ledger.StepApply || shown != nil && shown.Blob.Name == facts.Plan.Name
	if w.secretsUnwritable && needsSecret && r.preview == nil {
		l = w.read()
		step = policy.PauseUnwritable(w.ws, l, facts, "exceeded quota")
	}
	w.answer(r, l, step)
}

func (w *world) gatherFacts(l *ledger.Ledger, r *runner) policy.Facts {
	report := r.report
	report.Plan = policy.BindToEnvironment(report.Plan, l)
	facts := policy.Facts{Report: &report, Now: w.now, RetryBase: limits.RetryBase}
	if report.Plan != nil && !report.Plan.Empty() {
		facts.Plan = ledger.Blob{Name: fmt.Sprint("plan-", len(w.plans)), Chunks: 1}
		w.plans[facts.Plan.Name] = storedPlan{report.Plan, r.plan}
	}
	if shown := l.Phase.Unfinished().Shown; shown != nil {
		facts.Shown = w.plans[shown.Blob.Name].reported
	}
	if l.Allowed != nil {
		facts.Allowed = w.plans[l.Allowed.Plan.Name].reported
	}
	facts.Rejected = w.plans[l.RejectedPlan.Name].reported
	if l.Journal != nil {
		facts.Journal = w.plans[l.Journal.Plan.Name].reported
	}
	return facts
}

// heartbeat says whether the runner is told to stop.
func (w *world) heartbeat(r *runner) bool {
	l := w.authorize(r)
	return l == nil || policy.AnswerHeartbeat(l.Run, w.now).Stop
}

// upload stores a managed state that has changed.
func (w *world) upload(r *runner) {
	current := w.ledger.Current()
	if !w.backend.Managed() || w.cloud.state.serial == 0 || current != nil && current.Serial == w.cloud.state.serial {
		return
	}
	if l := w.authorize(r); l != nil {
		w.must(policy.AddUploadedVersion(l, w.version(r.run)))
		w.save()
	}
}

func (w *world) version(run string) ledger.Version {
	s := w.cloud.state
	return ledger.Version{Lineage: s.lineage, Serial: s.serial, Resources: int32(len(s.objects)), Time: w.now, Run: run}
}

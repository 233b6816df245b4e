package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// Facts is a runner's report, with the stored data that is needed to decide on it.
type Facts struct {
	Report *protocol.Report
	// Plan and Outputs say where the report's plan and outputs will be stored, if the ledger comes to refer to them.
	Plan    ledger.Blob
	Outputs ledger.Outputs
	// Shown, Allowed, Journal and Rejected are the plans that those parts of the ledger refer to. One whose Secret is gone is nil.
	Shown, Allowed, Journal, Rejected *plan.Plan
	// Progress is what heartbeats reported of the last apply, or nil.
	Progress *ledger.Progress
	// Unclaimed is set only if NeedsUnclaimedStates.
	Unclaimed []UnclaimedState

	Now time.Time
	// RetryBase is the wait before the first retry.
	RetryBase time.Duration
}

// reportContext is everything that the decision on one report reads and edits.
type reportContext struct {
	Facts

	ws  *v1alpha1.TerraformWorkspace
	l   *ledger.Ledger
	run *ledger.Run
}

func newReportContext(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, facts Facts) *reportContext {
	if l.Run.Preview != nil {
		StopIfCancelled(ws, l.Run)
	} else {
		takeStopRequests(ws, l, l.Phase.Unfinished(), facts.Now)
	}
	return &reportContext{Facts: facts, ws: ws, l: l, run: l.Run}
}

func (r *reportContext) work() ledger.Work { return r.l.Phase.Unfinished() }

// Claim describes the inputs that a runner is about to get. It is zero if they cannot be read.
type Claim struct {
	Digests

	// Environment is a digest of where the providers and the backend point.
	Environment string
}

// Begin gives the open run's first step. If the runner repeats its claim, the run begins again.
func Begin(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, claim Claim, now time.Time) ledger.Step {
	r := newReportContext(ws, l, Facts{Report: &protocol.Report{}, Now: now})
	run := r.run
	run.Step, run.Timings, run.Problem = ledger.Step{}, nil, nil
	if !claim.Match(run.Inputs) || run.Stop != "" || outdated(ws, l) {
		return r.stop()
	}
	run.Environment = claim.Environment
	if !run.Background() {
		l.Seen.Credentials = claim.Credentials // this run tries them, so they need no check of their own
	}
	return r.plan("")
}

// Advance takes the report on the open run's last step, and gives the next step.
func Advance(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, facts Facts) ledger.Step {
	r := newReportContext(ws, l, facts)
	r.recordStep()
	switch {
	case r.run.Step.Kind == ledger.StepApply:
		return r.afterApply()
	case r.run.Step.Kind == ledger.StepUntaint:
		return r.afterUntaint()
	case r.run.Stop != "":
		if r.Report.Failed() {
			markPodDead(l) // an engine that is slow to stop is killed, and leaves its lock
		}
		return r.stop()
	case r.Report.Failed():
		return r.afterFailedPlan()
	case r.run.Step.Kind == ledger.StepUnlock:
		return r.plan("")
	case r.Report.Plan == nil || r.Report.State == nil:
		return r.fail(protocol.Failure{Kind: protocol.FailedEngine, Retryable: true, Message: "The state could not be read."})
	case r.run.Preview != nil:
		return r.finishPreview()
	}
	return r.evaluatePlan()
}

// recordStep records how the last step went, and what the runner found while it set up.
func (r *reportContext) recordStep() {
	run, setup := r.run, r.Report.Setup
	last := run.Timings[len(run.Timings)-1]
	run.Timings, run.Problem = run.Timings[:len(run.Timings)-1], nil
	if setup != nil {
		took := min(setup.Took, r.Now.Sub(last.Start))
		run.Timings = append(run.Timings, ledger.Timing{Name: "Init", Start: last.Start, Took: new(took.Round(time.Millisecond))})
		last.Start = last.Start.Add(took)
		r.recordSetup(setup)
	}
	last.Took, last.Failed = new(r.Now.Sub(last.Start).Round(time.Millisecond)), r.Report.Failed()
	run.Timings = append(run.Timings, last)
}

func (r *reportContext) recordSetup(setup *protocol.Setup) {
	l, run := r.l, r.run
	run.Backend, run.Tool.Version = ledger.Backend(setup.Backend), setup.EngineVersion
	if setup.RescuePushed {
		l.Rescued = nil
	}
	if run.Stop != "" {
		return // what stopped the run may have been a request to drop the pins
	}
	l.Pins = run.Tool
	l.Pins.Providers = ledger.ProviderPins(setup.Locked)
	l.Watch = ledger.Watch{Inputs: run.Inputs, Paths: setup.Uses, Content: setup.Content}
	l.EphemeralVariables = setup.EphemeralVariables
}

// next makes step the run's current step. If the pod was told to stop, the run fails instead.
func (r *reportContext) next(step ledger.Step) ledger.Step {
	if r.Report.Terminating && step.Kind != ledger.StepExit {
		return r.failTerminating()
	}
	step.Number = r.run.Step.Number + 1
	r.run.Step = step
	if step.Kind != ledger.StepExit {
		r.run.Timings = append(r.run.Timings, ledger.Timing{Name: string(step.Kind), Start: r.Now})
	}
	return step
}

func (r *reportContext) failTerminating() ledger.Step {
	return r.fail(protocol.Failure{Kind: protocol.FailedStopped, Retryable: true, Message: "The runner's pod was told to stop."})
}

// plan asks for a plan of everything that the run is for. why is a line for the log.
func (r *reportContext) plan(why string) ledger.Step {
	options := ledger.PlanOptions{Destroy: r.run.Destroy, NoLock: !r.run.MayWrite(), Fallback: r.l.UsesFallback}
	if scope := r.run.Scope; scope != nil {
		options.Target = scope.Target
		options.Replace = slices.DeleteFunc(slices.Clone(scope.Replace), func(address string) bool {
			return r.l.Allowed != nil && slices.Contains(r.l.Allowed.Destroyed, address)
		})
	}
	return r.planWith(options, why)
}

func (r *reportContext) planWith(options ledger.PlanOptions, why string) ledger.Step {
	r.run.Options = options
	return r.next(ledger.Step{Kind: ledger.StepPlan, Plan: options, Message: why})
}

func (r *reportContext) describe() ledger.Step { return r.next(ledger.Step{Kind: ledger.StepDescribe}) }

func (r *reportContext) probe() ledger.Step {
	return r.next(ledger.Step{Kind: ledger.StepProbe, Plan: r.run.Options, Message: "Planning again, to see what differs on every plan."})
}

// mayWrite says whether the run may change the state or its lock. Mode Observe takes that right away at once.
func (r *reportContext) mayWrite() bool {
	return r.run.MayWrite() && r.ws.Spec.Mode != v1alpha1.ModeObserve
}

// ending is how a run ends, and the event that this is for the workspace.
type ending struct {
	outcome ledger.Outcome
	note    ledger.Note
	event   event
}

func pausedEnding(pause ledger.Pause) ending {
	return ending{outcome: ledger.OutcomePaused, note: pause.Note, event: event{name: needsPause, pause: &pause}}
}

// stop ends a run that was cancelled or superseded.
func (r *reportContext) stop() ledger.Step { return r.finish(stoppedEnding(r.l)) }

func stoppedEnding(l *ledger.Ledger) ending {
	run, pause := l.Run, l.Phase.Unfinished().Pause
	e := ending{outcome: ledger.OutcomeSuperseded, note: ledger.Note{Message: "The workspace or its inputs changed."}}
	if run.Stop == ledger.OutcomeCancelled {
		e = ending{outcome: run.Stop, note: ledger.Note{Reason: v1alpha1.ReasonCancelled, Message: "Run " + run.Name + " was cancelled."}}
	}
	switch {
	case run.Background():
	case run.Stop == ledger.OutcomeCancelled && pause != nil: // with no pause, new intent has lifted it since
		e.note, e.event = pause.Note, event{name: needsPause, pause: pause}
	default:
		e.event = event{name: needsAnotherRun}
	}
	return e
}

// finish closes the run, and tells its runner to exit or to stay warm.
func (r *reportContext) finish(e ending) ledger.Step {
	run, keepWarm := r.run, r.ws.Spec.Runner.KeepWarm.Duration
	closeRun(r.l, e, r.Now)
	step := ledger.Step{Kind: ledger.StepExit, Message: e.note.Message}
	// A preview's pod has run code that nobody has merged, so it serves no other run.
	if keepWarm > 0 && !r.Report.Terminating && r.ws.DeletionTimestamp == nil && run.PodGoneAt.IsZero() && run.Preview == nil {
		step.KeepWarm = keepWarm
		r.l.Warm = &ledger.WarmRunner{Job: run.JobName, Pod: *run.Pod, PodKey: run.PodKey, Until: r.Now.Add(keepWarm)}
	}
	return r.next(step)
}

// closeRun records the open run's result, and moves the phase for it.
func closeRun(l *ledger.Ledger, e ending, now time.Time) {
	run := l.Run
	run.Result = &ledger.Result{Outcome: e.outcome, Note: e.note, Time: now}
	run.NewDestroyInputs, run.ErrorsMet, run.Stuck, run.PendingOutcome, run.Problem = nil, nil, nil, nil, nil
	if run.Preview != nil {
		return
	}
	run.Findings = resolveAsIn(run.Findings, l.Findings)
	move(l, e.event, now)
	switch {
	case e.outcome == ledger.OutcomeSuperseded:
		l.Check.Owed = l.Check.Owed || run.Background()
	case l.Phase.Name() != ledger.PhaseRunOwed:
		l.Check.LastRun, l.Handled.Reconcile = now, cmp.Or(run.Request, l.Handled.Reconcile)
	}
}

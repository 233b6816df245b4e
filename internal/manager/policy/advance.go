package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// Facts is a runner's report, with the stored data that judging it takes.
type Facts struct {
	Report *protocol.Report
	// Plan and Outputs are where the report's plan and outputs will be stored, if the ledger comes to refer to them.
	Plan    ledger.Blob
	Outputs ledger.Outputs
	// Waiting, Allowed and Journal are the plans that those parts of the ledger refer to.
	Waiting, Allowed, Journal *plan.Plan

	Now time.Time
	// RetryBase is the wait before the first retry.
	RetryBase time.Duration
}

// round is the judging of one report.
type round struct {
	Facts

	ws  *v1alpha1.TerraformWorkspace
	l   *ledger.Ledger
	run *ledger.Run
}

// Begin gives the open run's first step. current says whether the inputs are still those that it was opened for.
func Begin(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, current bool, now time.Time) protocol.Step {
	r := &round{Facts: Facts{Report: &protocol.Report{}, Now: now}, ws: ws, l: l, run: l.Run}
	r.run.Started = true
	if !current || r.run.Stop != "" || outdated(ws, l) {
		return r.stop()
	}
	r.run.Phase, r.run.Reason, r.run.Message = v1alpha1.ReasonPlanning, "", ""
	return r.plan("")
}

// Advance takes the report on the open run's last step, and gives the next.
func Advance(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, facts Facts) protocol.Step {
	r := &round{Facts: facts, ws: ws, l: l, run: l.Run}
	r.run.Reason, r.run.Message, r.run.Progress = "", "", nil
	r.endStep()
	switch r.run.Step.Kind {
	case protocol.StepApply:
		return r.afterApply()
	case protocol.StepUntaint:
		return r.afterUntaint()
	}
	switch {
	case r.run.Stop != "":
		return r.stop()
	case r.Report.Failed():
		return r.afterFailedPlan()
	case r.run.Step.Kind == protocol.StepUnlock:
		return r.plan("")
	case r.Report.Plan == nil || r.Report.State == nil:
		return r.fail(protocol.Failure{Kind: protocol.FailedEngine, Retryable: true, Message: "The state could not be read."})
	case r.run.Spec.Trigger == v1alpha1.TriggerPreview:
		return r.preview()
	}
	return r.judge()
}

// endStep records how the last step went, and what the runner found while it set up.
func (r *round) endStep() {
	run, setup := r.run, r.Report.Setup
	last := run.Steps[len(run.Steps)-1]
	run.Steps = run.Steps[:len(run.Steps)-1]
	if setup != nil {
		took := min(setup.Took, r.Now.Sub(last.StartTime.Time))
		run.Steps = append(run.Steps, v1alpha1.RunStep{Name: "Init", StartTime: last.StartTime, Duration: duration(took)})
		last.StartTime = metav1.NewMicroTime(last.StartTime.Add(took))
		r.noteSetup(setup)
	}
	last.Duration, last.Failed = duration(r.Now.Sub(last.StartTime.Time)), r.Report.Failed()
	run.Steps = append(run.Steps, last)
}

func duration(d time.Duration) *metav1.Duration {
	return &metav1.Duration{Duration: d.Round(time.Millisecond)}
}

func (r *round) noteSetup(setup *protocol.Setup) {
	l, run := r.l, r.run
	run.Backend, run.Tool.Version, run.Engine = setup.Backend, setup.EngineVersion, run.Tool.Engine+" "+setup.EngineVersion
	if run.Spec.Trigger == v1alpha1.TriggerPreview {
		return
	}
	l.Pins = run.Tool
	l.Pins.Locked = setup.Locked
	l.Watch = ledger.Watch{Inputs: run.Inputs, Paths: setup.Uses, Content: setup.Content}
	if setup.RescuePushed {
		l.Rescued = nil
	}
}

// next makes step the run's current one.
func (r *round) next(step protocol.Step) protocol.Step {
	if r.Report.Terminating && step.Kind != protocol.StepExit {
		return r.fail(protocol.Failure{Kind: protocol.FailedStopped, Retryable: true, Message: "The runner's pod was told to stop."})
	}
	step.Number = r.run.Step.Number + 1
	r.run.Step = step
	if step.Kind != protocol.StepExit {
		r.run.Steps = append(r.run.Steps, v1alpha1.RunStep{Name: string(step.Kind), StartTime: *microTime(r.Now)})
	}
	return step
}

// plan asks for a plan of all that the run is for.
func (r *round) plan(why string) protocol.Step {
	options := protocol.PlanOptions{Destroy: r.run.Destroy, NoLock: r.run.ReadOnly(), Fallback: r.l.Fallback}
	if scope := r.run.Spec.Scope; scope != nil {
		options.Target = scope.Target
		options.Replace = slices.DeleteFunc(slices.Clone(scope.Replace), func(address string) bool {
			return r.l.Allowed != nil && slices.Contains(r.l.Allowed.Spent, address)
		})
	}
	return r.planWith(options, why)
}

func (r *round) planWith(options protocol.PlanOptions, why string) protocol.Step {
	if r.run.Applies > 0 {
		r.run.Phase = v1alpha1.ReasonReplanning
	}
	r.run.Options = options
	return r.next(protocol.Step{Kind: protocol.StepPlan, Plan: options, Message: why})
}

func (r *round) describe() protocol.Step { return r.next(protocol.Step{Kind: protocol.StepDescribe}) }

func (r *round) preview() protocol.Step {
	p := r.Report.Plan
	if !p.Described {
		return r.describe()
	}
	r.run.Plan = new(summarize(p))
	if p.Empty() {
		return r.end(v1alpha1.OutcomeNoChanges, ledger.Note{Message: "No changes."})
	}
	return r.end(v1alpha1.OutcomePlanned, ledger.Note{Message: fmt.Sprintf("The plan has %s.", r.run.Plan.Counts())})
}

// stop ends a run that was cancelled or superseded.
func (r *round) stop() protocol.Step {
	outcome, note := stopEnding(r.l)
	return r.end(outcome, note)
}

func stopEnding(l *ledger.Ledger) (v1alpha1.Outcome, ledger.Note) {
	run := l.Run
	if run.Stop == v1alpha1.OutcomeCancelled {
		note := ledger.Note{Reason: v1alpha1.ReasonCancelled, Message: fmt.Sprintf("Run %s was cancelled. To go on, run: kubectl driftsafe retry %s", run.Name, run.Spec.Workspace)}
		if !run.ReadOnly() {
			pause(l, ledger.Pause{Note: note, Sticky: true})
		}
		return v1alpha1.OutcomeCancelled, note
	}
	l.Followup = l.Followup || !run.ReadOnly()
	return v1alpha1.OutcomeSuperseded, ledger.Note{Message: "The workspace or its inputs changed."}
}

// end closes the run, and lets its runner go or stay warm.
func (r *round) end(outcome v1alpha1.Outcome, note ledger.Note) protocol.Step {
	run, keep := r.run, r.ws.Spec.Runner.KeepWarm.Duration
	closeRun(r.l, outcome, note, r.Now)
	// A preview's pod has run code that nobody has merged, so it serves no other run.
	step := protocol.Step{Kind: protocol.StepExit, Message: note.Message}
	if keep > 0 && !r.Report.Terminating && r.ws.DeletionTimestamp == nil && run.GoneAt.IsZero() && run.Spec.Trigger != v1alpha1.TriggerPreview {
		step.KeepWarm, r.l.Warm = keep, &ledger.Warm{Job: run.JobName, Pod: *run.Pod, PodKey: run.PodKey, Until: r.Now.Add(keep)}
	}
	return r.next(step)
}

func closeRun(l *ledger.Ledger, outcome v1alpha1.Outcome, note ledger.Note, now time.Time) {
	run := l.Run
	run.Phase, run.Outcome, run.Reason, run.Message = v1alpha1.PhaseFinished, outcome, note.Reason, note.Message
	run.CompletionTime, run.Progress = microTime(now), nil
	run.Keep, run.Errors, run.Stuck, run.Then = nil, nil, nil, nil
	if run.Spec.Trigger == v1alpha1.TriggerPreview {
		return
	}
	run.Findings = mirrorResolved(run.Findings, l.Findings)
	if outcome != v1alpha1.OutcomeSuperseded && !l.Followup {
		l.Check.Last, l.Handled.Reconcile = now, cmp.Or(run.Request, l.Handled.Reconcile)
	}
}

// pause stops automatic applies, and ends any approval, retry and one-time run. A recovery goes on when the pause
// ends, so the plan that bounds it stays.
func pause(l *ledger.Ledger, p ledger.Pause) {
	if !p.Sticky {
		p.Over = stickyOf(l)
	}
	if l.Allowed != nil && l.Allowed.Recovering {
		l.Allowed.Approval = nil
	} else {
		l.Allowed = nil
	}
	l.Pause, l.Waiting, l.Scope, l.Followup = &p, nil, nil, false
	l.Retry = ledger.Retry{Count: l.Retry.Count}
}

// stickyOf returns the sticky pause, also from under a passing one, or nil.
func stickyOf(l *ledger.Ledger) *ledger.Pause {
	if l.Pause == nil || l.Pause.Sticky {
		return l.Pause
	}
	return l.Pause.Over
}

func (r *round) pause(p ledger.Pause) protocol.Step {
	pause(r.l, p)
	return r.end(v1alpha1.OutcomePaused, p.Note)
}

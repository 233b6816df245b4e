package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/runner/redact"
	"github.com/driftsafe/driftsafe/internal/tfstate"
)

const (
	// lastReportTimeout is how long a terminating runner tries to report a step that changed no object.
	lastReportTimeout = 30 * time.Second
	// maxOutputBytes bounds Report.Outputs.
	maxOutputBytes = 4 << 20
)

// run has the data of one assignment from the gateway.
type run struct {
	*runner
	*protocol.Assignment

	masker *redact.Masker
	// interrupt stops the current step. progress is set while an apply runs.
	interrupt atomic.Pointer[context.CancelCauseFunc]
	progress  atomic.Pointer[progress]
	// background is work that the run waits for only at its end.
	background sync.WaitGroup
	// oomKills is how many processes of the container had been killed for lack of memory when the step began.
	oomKills int

	// setUp sets these fields. It has succeeded if setup is not nil.
	setup  *protocol.Setup
	args   cliArgs
	engine *engine.Engine
	module *module.Module
	inputs *module.Inputs
	lock   *module.Lock
	// sourceFiles lists the source as it was fetched. It is nil for a git checkout.
	sourceFiles fetch.FileList
	// uploader is nil for a module with its own backend.
	uploader *stateUploader

	// lastPlan is the plan that may be described or applied.
	lastPlan *savedPlan
}

func (r *runner) newRun(a *protocol.Assignment) *run {
	return &run{runner: r, Assignment: a, masker: redact.New()}
}

// runSteps does steps until the gateway ends the run. It returns how long the runner should wait for another run.
func (r *run) runSteps(podCtx context.Context) (keepWarm time.Duration, err error) {
	r.log.begin(r.Run, r.masker)
	defer r.background.Wait()
	heartbeatCtx, stop := context.WithCancel(context.Background())
	defer stop()
	r.background.Go(func() { r.sendHeartbeats(heartbeatCtx) })

	for step := &r.Step; ; {
		if step.Message != "" {
			r.log.line(step.Message)
		}
		if step.Kind == protocol.StepExit {
			return step.KeepWarm, nil
		}
		report, err := r.runStep(podCtx, step)
		if err != nil {
			return 0, err
		}
		if step, err = r.sendReport(podCtx, report); err != nil || report.Terminating {
			return 0, err
		}
	}
}

// runStep does one step, and returns the report. A failed step is reported too. The only error is that the gateway
// refused the state, and then no report may be sent.
func (r *run) runStep(podCtx context.Context, step *protocol.Step) (*protocol.Report, error) {
	ctx, done := r.stepContext(podCtx, step.Kind)
	defer done()
	r.oomKills = oomKills()
	report := &protocol.Report{Number: step.Number}
	err := r.dispatch(ctx, step, report)
	if unsaved, ok := errors.AsType[*stateRefusedError](err); ok {
		return nil, unsaved
	}
	if syntax, ok := errors.AsType[*module.SyntaxError](err); ok && syntax.Detail != "" {
		r.log.line(syntax.Detail)
	}
	if _, hasKind := errors.AsType[*failure](err); err != nil && !hasKind && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil && (!errors.Is(err, errInconsistent) || len(report.Findings) == 0) {
		f := protocol.Failure(asFailure(err))
		f.Message = r.masker.Mask(f.Message)
		r.log.line(f.Message)
		report.Failure, report.Plan = &f, nil
	}
	report.Terminating, report.Log = podCtx.Err() != nil, r.log.text()
	return report, nil
}

// stepContext returns the context for one step. When the step is interrupted, the context's cause is the failure that
// goes into the report.
func (r *run) stepContext(podCtx context.Context, kind protocol.StepKind) (context.Context, func()) {
	ctx, interrupt := context.WithCancelCause(context.Background())
	limit, timeout := r.PlanTimeout, timeoutFailure("plan", "planTimeout", r.PlanTimeout)
	if kind == protocol.StepApply {
		limit, timeout = r.ApplyTimeout, timeoutFailure("apply", "applyTimeout", r.ApplyTimeout)
	}
	timer := time.AfterFunc(cmp.Or(limit, math.MaxInt64), func() { interrupt(timeout) })
	unwatch := context.AfterFunc(podCtx, func() { interrupt(errTerminating) })
	if podCtx.Err() != nil {
		interrupt(errTerminating) // AfterFunc would be too late to keep the engine from starting.
	}
	r.interrupt.Store(&interrupt)
	return ctx, func() {
		r.interrupt.Store(nil)
		timer.Stop()
		unwatch()
		interrupt(nil)
	}
}

func (r *run) dispatch(ctx context.Context, step *protocol.Step, report *protocol.Report) error {
	switch {
	case step.Kind == protocol.StepPlan:
		return r.planStep(ctx, step.Plan, report)
	case step.Kind == protocol.StepUnlock && r.engine != nil:
		return r.checkResult(ctx, r.engine.Unlock(ctx, step.LockID))
	case step.Kind == protocol.StepUntaint && r.setup != nil:
		return r.untaint(ctx, step.Addresses, report)
	case step.Kind == protocol.StepDescribe && r.lastPlan != nil:
		return r.describe(ctx, report)
	case step.Kind == protocol.StepProbe && r.lastPlan != nil:
		return r.probe(ctx, step.Plan, report)
	case step.Kind == protocol.StepApply && r.lastPlan != nil:
		return r.apply(ctx, report)
	}
	return &failure{Kind: protocol.FailedEngine, Message: fmt.Sprintf(
		"The runner cannot take the step %q at this point. Use a runner image of the manager's version.", step.Kind)}
}

// sendReport sends a step's report and returns the next step. When the pod is stopping, it gives up after
// lastReportTimeout. The exception is the report of an apply, which is sent until the pod is killed.
func (r *run) sendReport(podCtx context.Context, report *protocol.Report) (*protocol.Step, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if report.Applied == nil {
		defer context.AfterFunc(podCtx, func() { time.AfterFunc(lastReportTimeout, cancel) })()
	}
	return r.gateway.report(ctx, r.Run, report)
}

// moveSecretsToMasker masks a state's secrets from now on, and removes them from the state to free their memory.
func (r *run) moveSecretsToMasker(state *tfstate.State) {
	for _, secret := range state.Secrets {
		r.masker.AddJSON(secret)
	}
	state.Secrets = nil
}

// addState adds the facts and the outputs of a state to a report. It does nothing if the state is nil.
func (r *run) addState(report *protocol.Report, state *tfstate.State) {
	if state == nil {
		return
	}
	r.moveSecretsToMasker(state)
	size := 0
	for name, output := range state.Outputs {
		var compact bytes.Buffer
		_ = json.Compact(&compact, output.Value) // It was parsed before.
		size += len(name) + compact.Len()
	}
	report.State, report.OutputsTooLarge = &state.StateInfo, size > maxOutputBytes
	if !report.OutputsTooLarge {
		report.Outputs = state.Outputs
	}
}

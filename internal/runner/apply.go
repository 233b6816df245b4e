package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/go-version"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/tfstate"
)

// apply does StepApply. It returns only when the state is stored safely, however the engine ended.
func (r *run) apply(stepCtx context.Context, report *protocol.Report) error {
	saved := r.lastPlan
	r.lastPlan = nil
	varFile, err := r.prepareApply(stepCtx, saved)
	if err != nil {
		report.Applied = &protocol.Applied{}
		r.addState(report, saved.state)
		return err
	}
	ctx, interrupt := context.WithCancelCause(stepCtx)
	defer interrupt(nil)
	unwatch := context.AfterFunc(ctx, func() { r.log.line("Interrupting the engine, and waiting for it to save the state.") })
	progress := newProgress(saved.outline)
	r.progress.Store(progress)
	defer r.progress.Store(nil)

	stopUploading := r.startUploading(interrupt)
	applied := r.engine.Apply(ctx, r.options(varFile), progress.addFinished)
	unwatch()
	stopUploading()
	if applied.Killed {
		killOrphans() // A provider that is still running could change objects that no state would track.
	}

	notSaved, saveErr := r.saveStateAfterApply(stepCtx, applied)
	var (
		state    *tfstate.State
		stateErr error
	)
	if saveErr == nil {
		state, stateErr = r.currentState()
		r.addState(report, state)
	}
	report.Applied = progress.result(applied.Killed)
	err = r.checkResult(ctx, &applied.Result)
	report.Findings = r.applyFindings(stepCtx, saved, applied.Diagnostics, state)
	if notSaved || errors.Is(context.Cause(ctx), errStateFull) {
		report.Findings = append(report.Findings, stateNotSaved())
	}
	return cmp.Or(saveErr, err, stateErr)
}

var tofuTakesVarFile = version.Must(version.NewVersion("1.11.0"))

// prepareApply returns the var file that the apply needs, or "" if it needs none. After an error, the apply must not
// start.
func (r *run) prepareApply(ctx context.Context, saved *savedPlan) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	// The engine prints an action's output unmasked. Describing the plan gives the masker the action's sensitive values.
	if slices.ContainsFunc(saved.outline.Changes, func(c plan.Change) bool { return c.Action == plan.Invoke }) {
		if _, err := r.describeOnce(ctx, saved, false); err != nil {
			return "", err
		}
	}
	// OpenTofu needs the variables again to decrypt the plan. Before 1.11 it accepts no var file with a saved plan, so
	// they go into the environment.
	if r.isTofu() {
		if v, err := version.NewVersion(r.binary.Version); err != nil || v.Core().GreaterThanOrEqual(tofuTakesVarFile) {
			return r.dirs.varFile(), err
		}
		if r.module.Encrypts() || os.Getenv("TF_ENCRYPTION") != "" {
			return "", setEnv(saved.inputs.Environ()...)
		}
	}
	ephemeral, err := saved.inputs.EphemeralFile()
	if err != nil || ephemeral == nil {
		return "", err
	}
	return r.dirs.writePrivate("ephemeral.tfvars.json", ephemeral)
}

// saveStateAfterApply stores the state that an apply left. notSaved is true if the normal way of saving it failed.
func (r *run) saveStateAfterApply(ctx context.Context, applied *engine.Applied) (notSaved bool, err error) {
	errored := r.takeErroredState(applied)
	notSaved = errored != nil || slices.ContainsFunc(applied.Diagnostics, isPersistError)
	if errored != nil {
		// These errors only go to the log. The report has the finding StateNotSaved in their place.
		r.log.result(&engine.Result{Diagnostics: slices.DeleteFunc(slices.Clone(applied.Diagnostics), func(d diagnose.Diagnostic) bool { return !isPersistError(d) })})
		applied.Diagnostics = slices.DeleteFunc(applied.Diagnostics, isPersistError)
		if !slices.ContainsFunc(applied.Diagnostics, diagnose.Diagnostic.IsError) {
			applied.Err = nil
		}
	}
	if r.uploader == nil {
		if errored == nil {
			return notSaved, nil
		}
		return true, r.rescue(ctx, errored)
	}
	if errored != nil {
		r.uploader.lastComplete.Store(errored)
	}
	noRoom, torn, err := r.uploadFinalState()
	applied.Killed = applied.Killed || (torn || notSaved) && errored == nil
	return noRoom || notSaved, err
}

func isPersistError(d diagnose.Diagnostic) bool {
	return diagnose.Summarize([]diagnose.Diagnostic{d}).Kind == diagnose.KindStatePersist
}

// applyFindings returns an apply's findings. If state is not nil, each finding also says whether its object is tainted,
// and whether its creation is unfinished.
func (r *run) applyFindings(ctx context.Context, saved *savedPlan, diagnostics []diagnose.Diagnostic, state *tfstate.State) []protocol.Finding {
	list := collectFindings(diagnostics, resourceAddresses(saved.outline))
	if state == nil {
		return list
	}
	provisioned := sync.OnceValue(func() func(string) bool {
		if !r.module.MayProvision() {
			return func(string) bool { return false }
		}
		description, err := r.describeOnce(ctx, saved, false)
		if err != nil {
			return func(string) bool { return true } // In doubt, the object stays tainted.
		}
		return description.Provisioned
	})
	for i, f := range list {
		if !slices.Contains(state.Tainted, f.Address) {
			continue
		}
		ordinary := func(d diagnose.Diagnostic) bool {
			if !d.IsError() || d.Address != f.Address {
				return false
			}
			_, inconsistent := diagnose.Classify(d, nil)
			return !inconsistent
		}
		list[i].Tainted, list[i].Unfinished = true, slices.ContainsFunc(diagnostics, ordinary) || provisioned()(f.Address)
	}
	return list
}

// untaint does StepUntaint.
func (r *run) untaint(ctx context.Context, addresses []string, report *protocol.Report) error {
	r.lastPlan = nil
	var err error
	for _, address := range addresses {
		if err = context.Cause(ctx); err != nil {
			break
		}
		// Untaint is never interrupted. It is quick, and a signal could leave the state half written or the lock taken.
		untaintCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pullTimeout)
		err = r.checkResult(untaintCtx, r.engine.Untaint(untaintCtx, address))
		cancel()
		if err != nil {
			break
		}
		r.log.printf("%s: No longer tainted", address)
	}
	if r.uploader != nil {
		if _, _, err := r.uploadFinalState(); err != nil {
			return err
		}
	}
	state, stateErr := r.currentState()
	r.addState(report, state)
	return cmp.Or(err, stateErr)
}

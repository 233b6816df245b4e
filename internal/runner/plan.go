package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/describe"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/tfstate"
)

// probeGap is the least time between the two plans of a probe. It is over a second, so that a timestamp differs between
// them.
const probeGap = 1050 * time.Millisecond

// savedPlan is the plan in the run's plan file.
type savedPlan struct {
	outline *plan.Plan
	inputs  *module.Inputs
	// state is the state that the plan was made from.
	state *tfstate.State
	ended time.Time
	// description is nil until it is needed.
	description *describe.Description
}

// resourceAddresses lists the resource instances that a plan changes. An invoked action is no resource.
func resourceAddresses(p *plan.Plan) []string {
	list := make([]string, 0, len(p.Changes))
	for _, c := range p.Changes {
		if c.Action != plan.Invoke {
			list = append(list, c.Address)
		}
	}
	return list
}

// planStep does StepPlan. Before a run's first plan, it sets the run up and pushes a rescued state.
func (r *run) planStep(ctx context.Context, planOptions protocol.PlanOptions, report *protocol.Report) error {
	var beforeReport errgroup.Group
	defer func() { _ = beforeReport.Wait() }() // That work writes its own errors to the log.
	if r.setup == nil {
		if err := r.setUp(ctx, &beforeReport); err != nil {
			return err
		}
		report.Setup = r.setup
	}
	if r.HasRescue && !r.setup.RescuePushed {
		if err := r.pushRescued(ctx); err != nil {
			return err
		}
		r.setup.RescuePushed, report.Setup = true, r.setup
	}
	planned, err := r.plan(ctx, planOptions, report)
	switch {
	case err != nil:
		return err
	case planned.Partial:
		return r.describe(ctx, report)
	case planned.Outline.Empty():
		report.Plan = &plan.Plan{Described: true, Text: "No changes.\n"}
	default:
		report.Plan = planned.Outline
	}
	return nil
}

func (r *run) options(varFile string) engine.Options {
	return engine.Options{
		PlanFile: r.dirs.planFile(), VarFile: varFile,
		Parallelism: cmp.Or(r.Module.Parallelism, r.args.parallelism), LockTimeout: r.args.lockTimeout,
	}
}

// plan makes a new plan, which replaces the last one. It adds the state to the report, or the findings if the plan
// failed.
func (r *run) plan(ctx context.Context, planOptions protocol.PlanOptions, report *protocol.Report) (_ *engine.Planned, err error) {
	r.lastPlan = nil
	inputs := r.inputs
	if planOptions.Fallback {
		if inputs, err = inputs.With(r.Module.Fallback); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(r.writeVariables(inputs), os.RemoveAll(r.dirs.planFile())); err != nil {
		return nil, err
	}
	planned := r.engine.Plan(ctx, r.options(r.dirs.varFile()), planOptions)
	ended := time.Now()
	// The diagnostics may quote the state's secrets, so the masker must know those before anything is logged.
	state, stateErr := r.stateOfPlan(ctx, planned)
	if state != nil {
		r.moveSecretsToMasker(state)
	}
	if err := r.checkResult(ctx, &planned.Result); err != nil {
		known := resourceAddresses(planned.Outline)
		if state != nil {
			known = append(known, state.Addresses...)
		}
		report.Findings = collectFindings(planned.Diagnostics, known)
		return nil, err
	}
	if stateErr != nil {
		return nil, stateErr
	}
	r.lastPlan = &savedPlan{outline: planned.Outline, inputs: inputs, state: state, ended: ended}
	r.addState(report, state)
	return planned, nil
}

// stateOfPlan returns the state that a plan was made from. It tries the cheap ways first: memory, the plan file, and
// then the backend.
func (r *run) stateOfPlan(ctx context.Context, planned *engine.Planned) (*tfstate.State, error) {
	if state := r.managedState(); state != nil {
		return state, nil
	}
	if state, err := engine.StateOfPlan(r.dirs.planFile()); err == nil {
		return state, nil
	}
	state, result := r.engine.PullState(ctx)
	if planned.Err != nil {
		return state, nil // The plan's own error says more.
	}
	return state, r.checkResult(ctx, result)
}

// describe does StepDescribe.
func (r *run) describe(ctx context.Context, report *protocol.Report) error {
	description, err := r.describeOnce(ctx, r.lastPlan, true)
	if err != nil {
		return err
	}
	report.Plan = description.Plan
	r.addState(report, r.lastPlan.state)
	return nil
}

// probe does StepProbe. It plans again, and reports which values differ from those of the last plan.
func (r *run) probe(ctx context.Context, planOptions protocol.PlanOptions, report *protocol.Report) error {
	first, err := r.describeOnce(ctx, r.lastPlan, false)
	if err != nil {
		return err
	}
	if !sleep(ctx, time.Until(r.lastPlan.ended.Add(probeGap))) {
		return context.Cause(ctx)
	}
	if _, err := r.plan(ctx, planOptions, report); err != nil {
		return err
	}
	second, err := r.describeOnce(ctx, r.lastPlan, true)
	if err != nil {
		return err
	}
	report.Plan = describe.Probe(first, second)
	return nil
}

// describeOnce describes the plan in the plan file. Later calls return the same description.
func (r *run) describeOnce(ctx context.Context, p *savedPlan, withText bool) (*describe.Description, error) {
	if p.description != nil {
		return p.description, nil
	}
	shown, err := os.CreateTemp(r.dirs.private(""), "plan-*.json")
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = shown.Close(), os.Remove(shown.Name()) }()
	var (
		text           strings.Builder
		files          string
		resources      map[string]module.Resource
		providerInputs module.DataPaths
		showing        errgroup.Group
	)
	showing.Go(func() error { return r.show(ctx, shown, true) })
	if withText {
		showing.Go(func() error { return r.show(ctx, &text, false) })
	}
	showing.Go(func() (err error) {
		resources, _ = r.module.Resources() // Without them, the description assumes the worst.
		providerInputs, err = r.module.ProviderInputs()
		if err != nil {
			return err
		}
		files, err = r.filesDigest(ctx, p.inputs)
		return err
	})
	if err := showing.Wait(); err != nil {
		return nil, err
	}
	if _, err := shown.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	p.description, err = describe.Describe(describe.Input{
		JSON: shown, Text: text.String(), Key: r.DigestKey, ModuleDir: r.module.Dir,
		FilesDigest: files, Resources: resources, ProviderInputs: providerInputs, IgnoredVariables: r.module.IgnoredVariables(),
		SecretVariables: p.inputs.SecretNames(), Masker: r.masker,
	})
	if err != nil {
		return nil, fmt.Errorf("describing the plan: %w", err)
	}
	return p.description, nil
}

// show writes the saved plan to w. It does not log the engine's warnings, since the plan has logged them already.
func (r *run) show(ctx context.Context, w io.Writer, asJSON bool) error {
	if result := r.engine.Show(ctx, w, r.dirs.planFile(), asJSON); result.Err != nil {
		return r.checkResult(ctx, result)
	}
	return nil
}

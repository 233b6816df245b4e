package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/tfstate"
)

// Options is what a plan and its apply have in common.
type Options struct {
	PlanFile string
	// VarFile, Parallelism and LockTimeout may be zero.
	VarFile     string
	Parallelism int
	LockTimeout string
}

// Planned is the result of Plan.
type Planned struct {
	Result

	Outline *plan.Plan
	// Partial says that Outline is incomplete, since it does not match the engine's exit code or its counts.
	Partial bool
}

// Plan saves a plan.
func (e *Engine) Plan(ctx context.Context, o Options, how protocol.PlanOptions) *Planned {
	opts := []tfexec.PlanOption{tfexec.Out(o.PlanFile), tfexec.Destroy(how.Destroy), tfexec.Lock(!how.NoLock), tfexec.LockTimeout(o.LockTimeout)}
	if o.VarFile != "" {
		opts = append(opts, tfexec.VarFile(o.VarFile))
	}
	if o.Parallelism > 0 {
		opts = append(opts, tfexec.Parallelism(o.Parallelism))
	}
	for _, address := range how.Target {
		opts = append(opts, tfexec.Target(address))
	}
	for _, address := range how.Replace {
		opts = append(opts, tfexec.Replace(address))
	}
	var (
		p       Planned
		changes bool
	)
	builder := outlineBuilder{drifted: map[string]bool{}}
	e.run(ctx, &p.Result, e.eventWriter(&p.Result, builder.handleEvent), killDelay, func() (err error) {
		changes, err = e.tf.Plan(ctx, opts...)
		return err
	})
	p.Outline = builder.plan()
	p.Partial = changes && (p.Outline.Empty() || !builder.matchesSummary())
	return &p
}

// Applied is the result of Apply.
type Applied struct {
	Result

	// PrintedState is the state that the engine printed because it could not save it anywhere. Otherwise it is nil.
	PrintedState []byte
}

// Finished is a create, update or delete that has ended well. Its id can be a secret.
type Finished struct {
	Address, ID string
	Action      plan.Action
}

// Apply applies a saved plan, and calls finished as it goes.
func (e *Engine) Apply(ctx context.Context, o Options, finished func(Finished)) *Applied {
	opts := []tfexec.ApplyOption{tfexec.DirOrPlan(o.PlanFile), tfexec.LockTimeout(o.LockTimeout)}
	if o.VarFile != "" {
		opts = append(opts, tfexec.VarFile(o.VarFile))
	}
	if o.Parallelism > 0 {
		opts = append(opts, tfexec.Parallelism(o.Parallelism))
	}
	var (
		a       Applied
		working bool // true from the first change until the engine prints its summary or an error
	)
	stream := e.eventWriter(&a.Result, func(ev *event) {
		switch {
		case ev.State != nil:
			a.PrintedState = ev.State
		case ev.Type == "planned_change", ev.Type == "planned_action_invocation":
			ev.Message = "" // The log has it from the plan.
		case ev.Type == "apply_start":
			working = true
		case ev.Type == "change_summary", ev.Diagnostic != nil && ev.Diagnostic.IsError():
			working = false
		case ev.Type == "apply_complete" && ev.Hook.Resource.managed():
			if action := actions[string(ev.Hook.Action)]; action == plan.Update || action.Creates() || action.Destroys() {
				finished(Finished{Address: ev.Hook.Resource.Address, ID: ev.Hook.ID, Action: action})
			}
		}
	})
	e.run(ctx, &a.Result, stream, 0, func() error { return e.tf.Apply(ctx, opts...) })
	// After an interrupt, terraform-exec does not tell how the process ended.
	a.Killed = a.Killed || a.Err != nil && working
	return &a
}

func (e *Engine) runWithoutEvents(ctx context.Context, command func() error) *Result {
	var result Result
	e.run(ctx, &result, nil, killDelay, command)
	return &result
}

// Untaint clears an object's taint.
func (e *Engine) Untaint(ctx context.Context, address string) *Result {
	return e.runWithoutEvents(ctx, func() error { return e.tf.Untaint(ctx, address) })
}

// Unlock releases the backend's lock, if it has the id.
func (e *Engine) Unlock(ctx context.Context, id string) *Result {
	if strings.HasPrefix(id, "-") {
		return &Result{Err: errors.New("a lock's id cannot start with a dash")}
	}
	return e.runWithoutEvents(ctx, func() error { return e.tf.ForceUnlock(ctx, id) })
}

// SelectWorkspace selects a workspace of the backend, which it creates if need be.
func (e *Engine) SelectWorkspace(ctx context.Context, name string) *Result {
	if result := e.runWithoutEvents(ctx, func() error { return e.tf.WorkspaceSelect(ctx, name) }); !strings.Contains(result.Stderr, "doesn't exist") {
		return result
	}
	return e.runWithoutEvents(ctx, func() error { return e.tf.WorkspaceNew(ctx, name) })
}

// PushState writes a state file to the backend, which refuses an older state or another lineage.
func (e *Engine) PushState(ctx context.Context, file string, lock bool) *Result {
	return e.runWithoutEvents(ctx, func() error { return e.tf.StatePush(ctx, file, tfexec.Lock(lock)) })
}

// PullState reads the backend's state, decrypted.
func (e *Engine) PullState(ctx context.Context) (*tfstate.State, *Result) {
	state := &tfstate.State{}
	result := e.runWithoutEvents(ctx, func() error {
		text, err := e.tf.StatePull(ctx)
		if err == nil && strings.TrimSpace(text) != "" {
			state, err = tfstate.Read(strings.NewReader(text))
		}
		return err
	})
	if result.Err != nil {
		return nil, result
	}
	return state, result
}

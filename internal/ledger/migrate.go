package ledger

import (
	"cmp"
	"encoding/json"
	"time"
)

// migrateFormat1 reads a ledger of format 1. That format had no phase, so the phase is worked out from its flags and
// from the reasons that it stored.
func migrateFormat1(data []byte) (*Ledger, error) {
	var old ledger1
	if err := json.Unmarshal(data, &old); err != nil {
		return nil, err
	}
	l := &Ledger{
		DigestKey: old.DigestKey, DigestRule: DigestRule{Format1: true},
		Seen: Seen{Inputs: old.Tried.Inputs, Settings: old.Tried.Settings}, Handled: old.Handled,
		Retries: Retries{Failures: old.Retry.Count, LockWaits: old.Retry.LockWaits},
		Check: Check{
			// A plan's id covers more now, so a plan that waits is made again.
			Owed:    old.Waiting != nil && old.Waiting.Summary.ID != "",
			LastRun: old.Check.Last, LastGood: old.Check.Good, Failures: old.Check.Failures, Failure: old.Check.Failure,
		},
		Sequence: old.Sequence, LastRun: old.LastRun, LastApply: old.LastApply, Warm: old.Warm, DeadPods: old.DeadPods,
		State: old.State, Versions: old.Versions, Rescued: old.Rescued, Outputs: old.Outputs,
		BackendConfirmed: old.Adopted, WrittenByOthers: old.Foreign,
		Synced: old.Settled, SyncedRevision: old.Revision, UsesFallback: old.Fallback,
		Pins: Pins(old.Pins), Watch: old.Watch, DestroyInputs: old.Kept,
		Holds: old.Holds, Findings: old.Findings, Drift: old.Drift, DriftIsUnapplied: old.Observed,
	}
	// An open preview is dropped. It has changed nothing, and its runner stops when the gateway no longer knows it.
	if old.Run != nil && old.Run.Spec.Trigger != TriggerPreview {
		l.Run = old.migrateRun()
	}
	if allowed := old.Allowed; allowed != nil {
		l.Allowed = &AllowedPlan{Plan: allowed.Plan, Destroyed: allowed.Spent, Recovering: allowed.Recovering}
	}
	if journal := old.Journal; journal != nil {
		l.Journal = &Journal{Plan: journal.Plan, Created: journal.Created, StateIsComplete: journal.Final}
		if l.RunOpen() && l.Run.Step.Kind == StepApply {
			l.Journal.Apply = l.Run.ApplyID()
		}
	}
	for _, c := range old.Corrections {
		l.Corrections = append(l.Corrections, Correction{Drift: c.Drift, Count: c.Count, At: c.At, StayedFixed: c.Held})
	}
	for _, id := range old.UsedApprovals {
		l.UsedApprovals = append(l.UsedApprovals, UsedApproval{Approval: Approval{PlanID: id}, End: ApprovalApplied})
	}
	l.Phase = old.phase(l.RunOpen() && !l.Run.Background())
	if id := old.Tried.Approval; id != "" && old.Waiting != nil && l.WaitingPlan() == nil {
		l.UsedApprovals = append(l.UsedApprovals, UsedApproval{Approval: Approval{PlanID: id}, End: ApprovalSuperseded})
	}
	return l, nil
}

func (old *ledger1) phase(running bool) Phase {
	work := Work{Scope: old.Scope, Pause: old.Pause.migrate()}
	if old.Allowed != nil {
		work.Approval = old.Allowed.Approval.migrate()
	}
	var plan *ShownPlan
	if w := old.Waiting; w != nil {
		plan = &ShownPlan{PlanSummary: w.Summary, Blob: w.Plan, Scope: old.Scope, Note: w.Note}
		// If a run follows, the plan loses its id. An approval of it could not cover the next plan, whose id covers more.
		work.Shown = new(*plan)
		work.Shown.ID = ""
	}
	switch retry := old.Retry; {
	case running:
		return Running{Work: work}
	case !retry.At.IsZero() && retry.Reason == "StateLocked":
		return AwaitingLock{Work: work, Note: retry.Note, Until: retry.At, Lock: retry.Lock}
	case !retry.At.IsZero():
		return BackingOff{Work: work, Note: retry.Note, Until: retry.At}
	case old.Followup || old.LastRun == "":
		return RunOwed{Work: work, Trigger: TriggerChange}
	case work.Pause != nil && (plan == nil || old.Scope == nil || plan.Note == work.Pause.Note):
		return Paused{Pause: *work.Pause, Plan: plan}
	case plan == nil:
		return Settled{}
	case plan.Note.Reason == "WaitingForWindow":
		return AwaitingWindow{Plan: *plan, Approval: work.Approval, Pause: work.Pause}
	case plan.Note.Reason == "DriftDetected":
		return DriftReported{Plan: *plan}
	case plan.ID == "":
		return RunOwed{Work: work, Trigger: TriggerChange}
	}
	return AwaitingApproval{Plan: *plan, Pause: work.Pause}
}

var pauseKinds1 = map[string]PauseKind{
	"Cancelled": PauseStopped, "PlanDenied": PauseRefused, "StateTooLarge": PauseRefused,
	"StateLost": PauseState, "StateNotSaved": PauseState, "BackendChanged": PauseState,
	"NondeterministicValue": PauseUnstableValue, "NondeterministicManifest": PauseInconsistent, "PerpetualDiff": PauseInconsistent,
	"Interrupted": PauseInconsistent, "ResourceVanished": PauseInconsistent, "InvalidPlan": PauseInconsistent,
	"ResultDiffers": PauseInconsistent, "ActionChanged": PauseInconsistent, "PlanChanged": PauseInconsistent,
}

func (p *pause1) migrate() *Pause {
	if p == nil {
		return nil
	}
	pause := &Pause{Kind: cmp.Or(pauseKinds1[p.Reason], PauseFailed), Note: p.Note, Sticky: p.Sticky, Addresses: p.Addresses}
	if !p.Sticky && p.Over != nil && p.Over.Sticky {
		pause.Underlying = p.Over.migrate()
	}
	return pause
}

// migrate returns the approval of a plan whose apply has started. Format 1 stored no other.
func (a *approval1) migrate() *Approval {
	if a == nil {
		return nil
	}
	return &Approval{PlanID: a.Plan, Via: a.Via, User: a.User, ApplyStarted: true}
}

func (old *ledger1) migrateRun() *Run {
	r, status := old.Run, old.Run.Status
	run := &Run{
		Name: r.Name, Workspace: r.Spec.Workspace, Sequence: status.Sequence, Trigger: r.Spec.Trigger, Scope: r.Spec.Scope,
		Destroy: r.Destroy, Request: r.Request,
		Inputs: r.Inputs, Settings: r.Settings, Source: r.Source, UsesDestroyInputs: r.FromKept, NewDestroyInputs: r.Keep,
		Opened: status.StartTime, JobName: status.JobName, PodKey: r.PodKey, Launched: r.Launched, Pod: r.Pod,
		Tool: Pins(r.Tool), Backend: r.Backend, Step: r.Step, Options: r.Options,
		Plan: status.Plan, Approval: status.Approval.migrate(), Findings: status.Findings, Applies: r.Applies, ErrorsMet: r.Errors, Stuck: r.Stuck,
		Stop: r.Stop, PodGoneAt: r.GoneAt, LastCallAt: r.SeenAt, EarlierRetry: r.EarlierRetry,
	}
	for _, step := range status.Steps {
		timing := Timing{Name: step.Name, Start: step.StartTime, Failed: step.Failed}
		if took, err := time.ParseDuration(step.Duration); err == nil {
			timing.Took = &took
		}
		run.Timings = append(run.Timings, timing)
	}
	if then := r.Then; then != nil && old.Pause != nil {
		run.PendingOutcome = &PendingOutcome{}
	} else if then != nil {
		run.PendingOutcome = &PendingOutcome{Failure: &Failure{
			Note: Note{Reason: "Retrying", Message: then.Note.Message}, FinalReason: then.Note.Reason, Retryable: true, WhileWriting: true,
		}}
	}
	problemKinds := map[string]ProblemKind{"RunnerUnreachable": ProblemUnreachable, "StateNotSaved": ProblemStateNotSaved}
	if status.Outcome != "" {
		run.Result = &Result{Outcome: status.Outcome, Note: status.Note, Time: status.CompletionTime, Abandoned: r.Abandoned}
	} else if status.Reason != "" {
		run.Problem = &Problem{Kind: cmp.Or(problemKinds[status.Reason], ProblemNotStarted), Note: status.Note}
	}
	return run
}

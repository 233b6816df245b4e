package policy

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// RunSpec returns the spec of the WorkspaceRun for a run of a state.
func RunSpec(run *ledger.Run, stateName string) v1alpha1.RunSpec {
	return v1alpha1.RunSpec{Workspace: run.Workspace, StateName: stateName, Trigger: v1alpha1.Trigger(run.Trigger), Scope: (*v1alpha1.Scope)(run.Scope)}
}

// RunStatus returns the status of a run's WorkspaceRun. progress is the state's last, and may be of another apply.
func RunStatus(run *ledger.Run, progress ledger.Progress) v1alpha1.RunStatus {
	status := v1alpha1.RunStatus{
		Phase: runPhase(run), Sequence: run.Sequence, Revision: run.Source.Name, Engine: engineOf(run.Tool), JobName: run.JobName,
		StartTime: microTime(run.Opened), Findings: apiFindings(run.Findings), Approval: apiApproval(run.Approval),
	}
	if run.Pod != nil {
		status.PodName = run.Pod.Name
	}
	for _, timing := range run.Timings {
		step := v1alpha1.RunStep{Name: timing.Name, StartTime: *microTime(timing.Start), Failed: timing.Failed}
		if timing.Took != nil {
			step.Duration = &metav1.Duration{Duration: *timing.Took}
		}
		status.Steps = append(status.Steps, step)
	}
	if run.Plan != nil {
		status.Plan = new(v1alpha1.PlanSummary(*run.Plan))
	}
	if run.Preview != nil && run.Preview.Verdict != nil {
		status.Verdict = &v1alpha1.Verdict{Decision: v1alpha1.Decision(run.Preview.Verdict.Decision), Message: run.Preview.Verdict.Message}
	}
	if result := run.Result; result != nil {
		status.Outcome, status.CompletionTime = v1alpha1.Outcome(result.Outcome), microTime(result.Time)
		status.Reason, status.Message = result.Note.Reason, result.Note.Message
		return status
	}
	if run.Problem != nil {
		status.Reason, status.Message = run.Problem.Note.Reason, run.Problem.Note.Message
	}
	if progress.Apply == run.ApplyID() && progress.Total > 0 {
		status.Progress = &v1alpha1.Progress{Done: progress.Done, Total: progress.Total}
	}
	return status
}

// runPhase says in one word what a run is doing.
func runPhase(run *ledger.Run) string {
	plans := 0
	for _, timing := range run.Timings {
		if timing.Name == string(ledger.StepPlan) {
			plans++
		}
	}
	switch {
	case run.Result != nil:
		return v1alpha1.PhaseFinished
	case !run.Started():
		return v1alpha1.ReasonQueued
	case run.Step.Kind == ledger.StepApply && run.Destroy:
		return v1alpha1.ReasonDestroying
	case run.Step.Kind == ledger.StepApply:
		return v1alpha1.ReasonApplying
	case run.Step.Kind == ledger.StepUntaint || plans > 1:
		return v1alpha1.ReasonReplanning
	}
	return v1alpha1.ReasonPlanning
}

func engineOf(pins ledger.Pins) string {
	if pins.Version == "" {
		return ""
	}
	return pins.Engine + " " + pins.Version
}

func apiApproval(a *ledger.Approval) *v1alpha1.Approval {
	if a == nil {
		return nil
	}
	return &v1alpha1.Approval{Plan: a.PlanID, Via: string(a.Via), User: a.User}
}

func apiFindings(findings []ledger.Finding) (list []v1alpha1.Finding) {
	for _, f := range findings {
		list = append(list, v1alpha1.Finding(f))
	}
	return list
}

// microTime returns t as the API server stores it.
func microTime(t time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: t.Truncate(time.Microsecond)}
}

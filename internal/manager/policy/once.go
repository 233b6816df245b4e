package policy

import (
	"fmt"
	"slices"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// failOnce ends a one-time run that cannot do what was asked. The workspace goes on as if it had not been asked.
func (r *reportContext) failOnce(note ledger.Note) ledger.Step {
	return r.finish(ending{outcome: ledger.OutcomeFailed, note: note, event: event{name: onceEnded}})
}

// unmatchedReplacements lists the addresses that were to be replaced, and that the plan does not create. The engines pass
// over such an address in silence.
func (r *reportContext) unmatchedReplacements() []string {
	if r.l.Allowed != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.run.Options.Replace), func(address string) bool {
		return slices.ContainsFunc(r.Report.Plan.Changes, func(c plan.Change) bool { return c.Action.Creates() && plan.Within(c.Address, address) })
	})
}

// leaveOutExcluded plans again with only the other changes as targets, since Terraform has no -exclude.
func (r *reportContext) leaveOutExcluded() (ledger.Step, bool) {
	scope := r.run.Scope
	if scope == nil {
		return ledger.Step{}, false
	}
	var excluded, others []string
	for _, c := range r.Report.Plan.Changes {
		if isInvocation(c) {
			continue // an action runs with the resource that triggers it, and is no target itself
		}
		if slices.ContainsFunc(scope.Exclude, func(outer string) bool { return plan.Within(c.Address, outer) }) {
			excluded = append(excluded, c.Address)
		} else {
			others = append(others, c.Address)
		}
	}
	switch {
	case len(excluded) == 0:
		return ledger.Step{}, false
	case len(others) > 0 && slices.Equal(r.run.Options.Target, scope.Target) && !slices.Equal(others, scope.Target):
		options := r.run.Options
		options.Target = others
		return r.planWith(options, "Planning again without "+list(excluded)+"."), true
	}
	if len(others) > 0 {
		return r.failOnce(ledger.Note{
			Reason:  v1alpha1.ReasonPlanFailed,
			Message: fmt.Sprintf("Refused: the other changes depend on %s, so it cannot be excluded. Exclude those too, or target fewer.", list(excluded)),
		}), true
	}
	note := ledger.Note{Message: "Nothing but the excluded addresses is left to change."}
	return r.finish(ending{outcome: r.settledOutcome(), note: note, event: event{name: onceEnded}}), true
}

// partial says whether the plan leaves out part of the module.
func (r *reportContext) partial() bool { return len(r.run.Options.Target) > 0 }

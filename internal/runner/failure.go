package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/install"
	"github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/source"
)

// failure is a protocol.Failure as an error.
type failure protocol.Failure

func (f *failure) Error() string { return f.Message }

func stoppedFailure(message string) *failure {
	return &failure{Kind: protocol.FailedStopped, Retryable: true, Message: message}
}

func timeoutFailure(what, field string, limit time.Duration) *failure {
	return &failure{Kind: protocol.FailedTimeout, Retryable: true, Message: fmt.Sprintf(
		"The %s took over %s and was interrupted. If it needs longer, raise spec.runner.%s.", what, limit, field)}
}

func specFailure(format string, args ...any) *failure {
	return &failure{Kind: protocol.FailedSpec, Message: fmt.Sprintf(format, args...)}
}

// The reasons to interrupt a step, other than a timeout.
var (
	errTerminating = stoppedFailure("The runner's pod was told to stop, so the engine was interrupted.")
	errStopped     = stoppedFailure("The run was stopped, so the engine was interrupted.")
	errStateFull   = stoppedFailure("The state could not be stored, so the apply was interrupted. Check the namespace's quota of Secrets.")
)

// asFailure turns any error into a failure of the right kind.
func asFailure(err error) failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return *f
	}
	if e, ok := errors.AsType[*source.Error](err); ok {
		return failure{
			Kind: protocol.FailedSource, Reason: e.Reason, Message: e.Message, Retryable: e.Retryable,
			Credentials: e.Reason == source.SourceAuthFailed,
		}
	}
	if e, ok := errors.AsType[*install.Error](err); ok {
		return failure{Kind: protocol.FailedEngine, Message: e.Message, Retryable: e.Retryable}
	}
	if e, ok := errors.AsType[module.SpecError](err); ok {
		return failure{Kind: protocol.FailedSpec, Message: e.Error()}
	}
	if e, ok := errors.AsType[*module.SyntaxError](err); ok {
		return failure{Kind: protocol.FailedEngine, Message: e.Error()}
	}
	return failure{Kind: protocol.FailedEngine, Retryable: true, Message: fmt.Sprintf("The runner failed: %v.", err)}
}

// errInconsistent is the error of a command whose only errors are inconsistencies. The report lists them as findings.
var errInconsistent = errors.New("the engine reported an inconsistency")

// checkResult logs a command's diagnostics. If the command failed, it returns the reason.
func (r *run) checkResult(ctx context.Context, result *engine.Result) error {
	r.log.result(result)
	if result.Err == nil {
		return nil
	}
	switch {
	case result.Killed && oomKills() > r.oomKills:
		return &failure{Kind: protocol.FailedMemory, Retryable: true,
			Message: "The engine or a provider was killed for lack of memory. Raise the memory limit in spec.runner.podTemplate."}
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case result.Killed:
		return stoppedFailure("The engine or a provider crashed or was killed. The run's log has what it printed.")
	}
	problem := diagnose.Summarize(result.Diagnostics)
	switch {
	case problem.Kind != "":
		kinds := map[diagnose.Kind]protocol.FailureKind{diagnose.KindLocked: protocol.FailedLocked, diagnose.KindStalePlan: protocol.FailedStale}
		return &failure{
			Kind: cmp.Or(kinds[problem.Kind], protocol.FailedEngine), Message: problem.Message, Retryable: problem.Retryable,
			Credentials: problem.Kind == diagnose.KindCredentials, Lock: problem.Lock,
		}
	case slices.ContainsFunc(result.Diagnostics, diagnose.Diagnostic.IsError):
		return errInconsistent
	case result.Stderr == "":
		r.log.printf("%v", result.Err)
	}
	return &failure{Kind: protocol.FailedEngine, Retryable: true, Message: "The engine failed and gave no diagnostic. The run's log has what it printed."}
}

// collectFindings returns the inconsistencies among a command's diagnostics. If there are more than
// protocol.MaxFindings, it prefers the first one of each class and address.
func collectFindings(diagnostics []diagnose.Diagnostic, addresses []string) []protocol.Finding {
	var all []diagnose.Finding
	for _, d := range diagnostics {
		if f, ok := diagnose.Classify(d, addresses); ok {
			all = append(all, f)
		}
	}
	type subject struct {
		class   diagnose.Class
		address string
	}
	var first, further []protocol.Finding
	seen := map[subject]bool{}
	for _, f := range diagnose.Dedupe(all) {
		if s := (subject{f.Class, f.Address}); seen[s] {
			further = append(further, protocol.Finding{Finding: f})
		} else {
			seen[s], first = true, append(first, protocol.Finding{Finding: f})
		}
	}
	// One place stays free for StateNotSaved.
	kept := append(first, further...)[:min(len(first)+len(further), protocol.MaxFindings-1)]
	slices.SortStableFunc(kept, func(a, b protocol.Finding) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Path, b.Path))
	})
	return kept
}

func stateNotSaved() protocol.Finding {
	return protocol.Finding{Finding: diagnose.Advise(diagnose.Finding{Class: diagnose.StateNotSaved})}
}

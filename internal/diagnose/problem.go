package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Kind is a kind of failure other than an inconsistency.
type Kind string

// The kinds of Problem.
const (
	KindConfiguration    Kind = "Configuration"
	KindCredentials      Kind = "Credentials"
	KindThrottled        Kind = "Throttled"
	KindNetwork          Kind = "Network"
	KindAlreadyExists    Kind = "AlreadyExists"
	KindLocked           Kind = "Locked"
	KindStalePlan        Kind = "StalePlan"
	KindDependencyLock   Kind = "DependencyLock"
	KindUnknownExpansion Kind = "UnknownExpansion"
	KindStatePersist     Kind = "StatePersist"
	KindProvider         Kind = "Provider"
)

// Problem describes a failure other than an inconsistency.
type Problem struct {
	Kind Kind `json:"kind"`
	// Retryable tells whether a retry with the same inputs could help.
	Retryable bool `json:"retryable,omitempty"`
	// Lock is the state lock that blocked the command, if the engine described it.
	Lock *Lock `json:"lock,omitempty"`
	// Message says what failed, where, and what to do. It contains no attribute
	// value, so it may go in a status condition.
	Message string `json:"message"`
}

// Summarize describes the most serious error in ds. State that was not saved comes first, then an error that a retry
// cannot fix, then any other. It ignores warnings and inconsistencies, and returns the zero Problem if there is
// nothing else.
func Summarize(ds []Diagnostic) Problem {
	var problems []Problem
	for _, d := range ds {
		if _, inconsistent := parseInconsistency(d, nil); d.IsError() && !inconsistent {
			problems = append(problems, describeError(d))
		}
	}
	if len(problems) == 0 {
		return Problem{}
	}
	worst := slices.MinFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(b.priority(), a.priority()), cmp.Compare(a.Message, b.Message))
	})
	if len(problems) > 1 {
		worst.Message += fmt.Sprintf(" This is one of %d errors.", len(problems))
	}
	return worst
}

// priority is highest for the problem that the user should hear about first.
func (p Problem) priority() int {
	switch {
	case p.Kind == KindStatePersist:
		return 4
	case !p.Retryable:
		return 3
	case p.Lock != nil:
		return 2
	case p.Kind != KindProvider:
		return 1
	}
	return 0
}

func describeError(d Diagnostic) Problem {
	summary := strings.TrimSpace(d.Summary)
	detail := strings.Join(strings.Fields(d.Detail), " ")
	v, engineSummary := classifyError(d, summary, detail)
	p := Problem{Kind: v.kind, Retryable: v.retryable}

	var what []string
	if engineSummary != "" {
		what = append(what, engineSummary)
		if name := configurationName.FindStringSubmatch(detail); name != nil {
			what = append(what, "("+strings.Join(name[1:], "")+")")
		}
	}
	if v.kind == KindLocked {
		p.Lock = lockOf(d.Detail)
		if p.Lock != nil {
			what = append(what, "(lock "+shorten(p.Lock.ID, maxNameInHint)+")")
		}
	}
	p.Message = v.label + describeLocation(d)
	if len(what) > 0 {
		p.Message += ": " + strings.Join(what, " ")
	}
	p.Message += ". " + v.advice
	return p
}

// describeLocation returns " in ADDRESS at FILE:LINE", without the parts that are not known.
func describeLocation(d Diagnostic) string {
	var s string
	if d.Address != "" {
		s = " in " + shorten(d.Address, maxAddressInHint)
	}
	if d.Range != nil && d.Range.Filename != "" {
		s += fmt.Sprintf(" at %s:%d", shorten(d.Range.Filename, maxAddressInHint), d.Range.Start.Line)
	}
	return s
}

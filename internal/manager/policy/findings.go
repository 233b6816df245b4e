package policy

import (
	"cmp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Classes orders the classes from the one that a person must hear of first.
var Classes = []diagnose.Class{
	diagnose.StateNotSaved, diagnose.StateLost, diagnose.Interrupted, diagnose.ResourceVanished, diagnose.NondeterministicManifest,
	diagnose.NondeterministicValue, diagnose.PerpetualDiff, diagnose.InvalidPlan, diagnose.ResultDiffers, diagnose.ActionChanged, diagnose.PlanChanged,
}

// judgedByPlan lists the classes that are over once a plan no longer shows them.
var judgedByPlan = []diagnose.Class{
	diagnose.StateNotSaved, diagnose.StateLost, diagnose.NondeterministicManifest, diagnose.NondeterministicValue, diagnose.PerpetualDiff,
}

func compareFindings(a, b v1alpha1.Finding) int {
	rank := func(f v1alpha1.Finding) int {
		if f.Resolved {
			return len(Classes)
		}
		return slices.Index(Classes, diagnose.Class(f.Class))
	}
	return cmp.Compare(rank(a), rank(b))
}

func sameFinding(f v1alpha1.Finding) func(v1alpha1.Finding) bool {
	return func(other v1alpha1.Finding) bool {
		return other.Class == f.Class && other.Address == f.Address && other.Path == f.Path
	}
}

func (r *round) toFinding(f diagnose.Finding) v1alpha1.Finding {
	f = diagnose.Advise(f)
	f.Hint = strings.ReplaceAll(r.named(f.Hint), "--exclude ADDRESS", "--exclude "+shellescape.Quote(f.Address))
	return v1alpha1.Finding{Class: string(f.Class), Cause: string(f.Cause), Address: f.Address, Path: clip(f.Path, 1024), Hint: clip(f.Hint, 2048)}
}

// named puts the workspace in a command of the catalogue, which has a placeholder since `explain` knows none.
func (r *round) named(advice string) string {
	return strings.ReplaceAll(advice, "driftsafe reconcile NAME", "driftsafe reconcile "+r.ws.Name)
}

func (r *round) newFinding(class diagnose.Class, address, path string) v1alpha1.Finding {
	return r.toFinding(diagnose.Finding{Class: class, Address: address, Path: path})
}

// reportedFindings returns the report's findings, in its order.
func (r *round) reportedFindings() (findings []v1alpha1.Finding) {
	for _, f := range r.Report.Findings {
		findings = append(findings, r.toFinding(f.Finding))
	}
	return findings
}

// raise opens findings, in the ledger and on the run.
func (r *round) raise(findings ...v1alpha1.Finding) {
	r.l.Findings = addFindings(r.l.Findings, findings)
	r.run.Findings = addFindings(r.run.Findings, findings)
}

// conclude raises what the plan shows, and resolves what it shows to be over.
func (r *round) conclude(shown ...v1alpha1.Finding) {
	if !r.partial() {
		changed := map[string]bool{"": true}
		for _, c := range r.Report.Plan.Changes {
			changed[c.Address] = true
		}
		r.l.Findings = resolve(r.l.Findings, func(f v1alpha1.Finding) bool {
			return !changed[f.Address] || slices.Contains(judgedByPlan, diagnose.Class(f.Class))
		})
	}
	r.raise(shown...)
}

func addFindings(list, findings []v1alpha1.Finding) []v1alpha1.Finding {
	findings = slices.SortedStableFunc(slices.Values(findings), compareFindings)
	for _, f := range findings[:min(len(findings), maxListed)] {
		if i := slices.IndexFunc(list, sameFinding(f)); i >= 0 {
			list[i] = f
		} else {
			list = append(list, f)
		}
	}
	slices.SortStableFunc(list, compareFindings)
	return list[:min(len(list), maxListed)]
}

func resolve(list []v1alpha1.Finding, over func(v1alpha1.Finding) bool) []v1alpha1.Finding {
	for i := range list {
		list[i].Resolved = list[i].Resolved || over(list[i])
	}
	slices.SortStableFunc(list, compareFindings)
	return list
}

// mirrorResolved resolves those of a run's findings that are not open in the ledger.
func mirrorResolved(list, known []v1alpha1.Finding) []v1alpha1.Finding {
	open := openFindings(known)
	return resolve(list, func(f v1alpha1.Finding) bool { return !slices.ContainsFunc(open, sameFinding(f)) })
}

func openFindings(list []v1alpha1.Finding) []v1alpha1.Finding {
	return slices.DeleteFunc(slices.Clone(list), func(f v1alpha1.Finding) bool { return f.Resolved })
}

// findingsNote has the gravest class as its reason, and says where it was found and what to do.
func findingsNote(findings []v1alpha1.Finding) ledger.Note {
	first := slices.MinFunc(findings, compareFindings)
	var places []string
	for _, f := range findings {
		if f.Class == first.Class && f.Address != "" {
			places = append(places, place(f))
		}
	}
	message := first.Class
	if len(places) > 0 {
		message += " at " + list(places)
	}
	return ledger.Note{Reason: first.Class, Message: message + ". " + first.Hint}
}

func place(f v1alpha1.Finding) string { return cmp.Or(f.Address+f.Path, "a function call") }

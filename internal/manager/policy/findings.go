package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Classes orders the classes from the one that a person must hear of first.
var Classes = []diagnose.Class{
	diagnose.StateNotSaved, diagnose.StateLost, diagnose.Interrupted, diagnose.ResourceVanished, diagnose.NondeterministicManifest,
	diagnose.NondeterministicValue, diagnose.PerpetualDiff, diagnose.InvalidPlan, diagnose.ResultDiffers, diagnose.ActionChanged, diagnose.PlanChanged,
}

// decidedByPlan lists the classes that are over once a plan no longer shows them.
var decidedByPlan = []diagnose.Class{
	diagnose.StateNotSaved, diagnose.StateLost, diagnose.NondeterministicManifest, diagnose.NondeterministicValue, diagnose.PerpetualDiff,
}

// foundBeforeWriting lists the classes that stop an apply before it writes the object.
var foundBeforeWriting = []diagnose.Class{diagnose.PlanChanged, diagnose.ActionChanged, diagnose.InvalidPlan}

func compareFindings(a, b ledger.Finding) int {
	rank := func(f ledger.Finding) int {
		if f.Resolved {
			return len(Classes)
		}
		return slices.Index(Classes, diagnose.Class(f.Class))
	}
	return cmp.Compare(rank(a), rank(b))
}

func sameFinding(f ledger.Finding) func(ledger.Finding) bool {
	return func(other ledger.Finding) bool {
		return other.Class == f.Class && other.Address == f.Address && other.Path == f.Path
	}
}

func (r *reportContext) toFinding(f diagnose.Finding) ledger.Finding {
	f = diagnose.Advise(f)
	f.Hint = strings.ReplaceAll(r.withWorkspaceName(f.Hint), "--exclude ADDRESS", "--exclude "+shellescape.Quote(f.Address))
	return ledger.Finding{Class: string(f.Class), Cause: string(f.Cause), Address: f.Address, Path: clip(f.Path, 1024), Hint: clip(f.Hint, 2048)}
}

// withWorkspaceName fills in the placeholder for the workspace in the catalogue's advice.
func (r *reportContext) withWorkspaceName(advice string) string {
	return commandWithName.ReplaceAllString(advice, "${1}"+r.ws.Name)
}

func (r *reportContext) newFinding(class diagnose.Class, address, path string) ledger.Finding {
	return r.toFinding(diagnose.Finding{Class: class, Address: address, Path: path})
}

// reportedFindings returns the report's findings, in its order.
func (r *reportContext) reportedFindings() (findings []ledger.Finding) {
	for _, f := range r.Report.Findings {
		findings = append(findings, r.toFinding(f.Finding))
	}
	return findings
}

// raiseFindings opens findings, in the ledger and on the run.
func (r *reportContext) raiseFindings(findings ...ledger.Finding) {
	r.l.Findings = addFindings(r.l.Findings, findings)
	r.run.Findings = addFindings(r.run.Findings, findings)
}

// updateFindings resolves the findings that the plan shows to be over, and raises those that it shows.
func (r *reportContext) updateFindings(shown ...ledger.Finding) {
	if !r.partial() {
		changed := map[string]bool{"": true}
		for _, c := range r.Report.Plan.Changes {
			changed[c.Address] = true
		}
		r.l.Findings = resolve(r.l.Findings, func(f ledger.Finding) bool {
			return !changed[f.Address] || slices.Contains(decidedByPlan, diagnose.Class(f.Class))
		})
	}
	r.raiseFindings(shown...)
}

func addFindings(list, findings []ledger.Finding) []ledger.Finding {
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

func resolve(list []ledger.Finding, isOver func(ledger.Finding) bool) []ledger.Finding {
	for i := range list {
		list[i].Resolved = list[i].Resolved || isOver(list[i])
	}
	slices.SortStableFunc(list, compareFindings)
	return list
}

// resolveAsIn resolves those of a run's findings that are not open among the known ones.
func resolveAsIn(list, known []ledger.Finding) []ledger.Finding {
	open := openFindings(known)
	return resolve(list, func(f ledger.Finding) bool { return !slices.ContainsFunc(open, sameFinding(f)) })
}

func openFindings(list []ledger.Finding) []ledger.Finding {
	return slices.DeleteFunc(slices.Clone(list), func(f ledger.Finding) bool { return f.Resolved })
}

func gravestClass(findings []ledger.Finding) diagnose.Class {
	return diagnose.Class(slices.MinFunc(findings, compareFindings).Class)
}

// findingsNote has the gravest class as its reason, and says where it was found and what to do.
func findingsNote(findings []ledger.Finding) ledger.Note {
	first := slices.MinFunc(findings, compareFindings)
	var places []string
	for _, f := range findings {
		if f.Class == first.Class && f.Address != "" {
			places = append(places, placeOf(f))
		}
	}
	message := first.Class
	if len(places) > 0 {
		message += " at " + list(places)
	}
	return ledger.Note{Reason: first.Class, Message: message + ". " + first.Hint}
}

func placeOf(f ledger.Finding) string { return cmp.Or(f.Address+f.Path, "a function call") }

var commandWithName = regexp.MustCompile(`(driftsafe (?:reconcile|state pull|state accept) )NAME`)

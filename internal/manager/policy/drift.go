package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

const (
	// maxCorrections is how often the same diff is corrected without a person.
	maxCorrections = 3
	// correctionMemory is how long a corrected diff must stay away for its count to be forgotten.
	correctionMemory = 24 * time.Hour
)

// diffIsDrift says whether any diff is drift, because these inputs have been applied before.
func (r *reportContext) diffIsDrift() bool {
	return r.run.Inputs == r.l.Synced && r.run.Scope == nil || r.ws.Spec.Mode == v1alpha1.ModeObserve
}

// onlyReportsDrift says whether the plan's diff is drift that only a person may correct.
func (r *reportContext) onlyReportsDrift() bool {
	return r.diffIsDrift() && r.ws.Spec.Drift.Policy != v1alpha1.DriftCorrect
}

// withoutNoise returns the plan without unstable fields, changes that consist of those, and missing scratch files.
func withoutNoise(p *plan.Plan) *plan.Plan {
	unstable := func(f plan.Field) bool { return f.Unstable && !f.Outside }
	stable := func(fields []plan.Field) []plan.Field { return slices.DeleteFunc(slices.Clone(fields), unstable) }
	signal, dropped := &plan.Plan{Outputs: stable(p.Outputs)}, map[string]bool{}
	for _, c := range p.Changes {
		inPlace := (c.Action == plan.Update || c.Action == plan.Replace) && !c.Tainted && c.Import == "" && c.MovedFrom == ""
		noisy := inPlace && slices.ContainsFunc(c.Fields, unstable)
		if noisy {
			// What the provider computes is unknown whenever anything changes, so it goes with the unstable fields.
			c.Fields = slices.DeleteFunc(stable(c.Fields), func(f plan.Field) bool { return !f.Changed() || f.Unknown && !f.Outside })
		}
		if !c.Scratch && (!noisy || len(c.Fields) > 0) {
			signal.Changes = append(signal.Changes, c)
		} else {
			dropped[c.Address] = true
		}
	}
	signal.Changes = slices.DeleteFunc(signal.Changes, func(c plan.Change) bool { return c.Action == plan.Invoke && dropped[c.TriggeredBy] })
	if len(signal.Changes) == 0 && len(p.Changes) > 0 {
		signal.Outputs = slices.DeleteFunc(signal.Outputs, func(f plan.Field) bool { return f.Unknown })
	}
	return signal
}

func isInvocation(c plan.Change) bool { return c.Action == plan.Invoke }

func anyField(plan.Field) bool { return true }

func changedPaths(c plan.Change, keep func(plan.Field) bool) (paths []string) {
	for _, f := range c.Fields {
		if f.Changed() && keep(f) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// changedPlaces lists the addresses that a plan changes. For an object that exists, it adds the paths of the changed
// fields that keep accepts. Fields with known values are preferred, since the others only follow from them.
func changedPlaces(p *plan.Plan, keep func(plan.Field) bool) (found []ledger.Drift) {
	for _, c := range p.Changes {
		place := ledger.Drift{Address: c.Address}
		if c.Action != plan.Create {
			place.Paths = changedPaths(c, func(f plan.Field) bool { return keep(f) && (!f.Unknown || f.Outside) })
			if len(place.Paths) == 0 {
				place.Paths = changedPaths(c, keep)
			}
		}
		found = append(found, place)
	}
	for _, f := range p.Outputs {
		if keep(f) && len(p.Changes) == 0 {
			found = append(found, ledger.Drift{Address: "output." + f.Path})
		}
	}
	return found
}

// recordDrift remembers what has drifted. Under new inputs, only an outside change is drift, and it is added to what
// is known, because a failed apply writes it to the state, where the next plan no longer sees it.
func (r *reportContext) recordDrift(signal *plan.Plan) {
	l := r.l
	if r.diffIsDrift() {
		objects := &plan.Plan{Outputs: signal.Outputs, Changes: slices.DeleteFunc(slices.Clone(signal.Changes), isInvocation)}
		l.Drift, l.DriftIsUnapplied = changedPlaces(objects, anyField), r.run.Inputs != l.Synced
		return
	}
	if l.DriftIsUnapplied {
		l.Drift, l.DriftIsUnapplied = nil, false
	}
	// What an inconsistency or an interruption left behind is our own doing.
	ours := map[string]bool{}
	for _, f := range openFindings(l.Findings) {
		if !slices.Contains(foundBeforeWriting, diagnose.Class(f.Class)) {
			ours[f.Address] = true
		}
	}
	outside := &plan.Plan{Changes: slices.DeleteFunc(slices.Clone(signal.Changes), func(c plan.Change) bool { return !c.Outside || ours[c.Address] })}
	known := indexByAddress(l.Drift)
	for _, place := range changedPlaces(outside, func(f plan.Field) bool { return f.Outside }) {
		if i, found := known[place.Address]; !found {
			l.Drift = append(l.Drift, place)
		} else if len(l.Drift[i].Paths) > 0 {
			l.Drift[i].Paths = slices.Compact(slices.Sorted(slices.Values(append(l.Drift[i].Paths, place.Paths...))))
		}
	}
}

func indexByAddress(list []ledger.Drift) map[string]int {
	index := make(map[string]int, len(list))
	for i, place := range list {
		index[place.Address] = i
	}
	return index
}

// touchedDrift lists the drifted paths that a plan for new inputs would overwrite, unless drift may be corrected.
func (r *reportContext) touchedDrift(p *plan.Plan) (touched []ledger.Drift) {
	if r.ws.Spec.Drift.Policy == v1alpha1.DriftCorrect || r.run.Destroy {
		return nil
	}
	known := indexByAddress(r.l.Drift)
	for _, c := range p.Changes {
		i, found := known[c.Address]
		if !found || c.Scratch {
			continue
		}
		drifted := r.l.Drift[i].Paths
		paths := changedPaths(c, func(f plan.Field) bool {
			return slices.ContainsFunc(drifted, func(path string) bool { return overlap(f.Path, path) })
		})
		if len(paths) > 0 || len(drifted) == 0 || c.Action == plan.Create {
			touched = append(touched, ledger.Drift{Address: c.Address, Paths: paths})
		}
	}
	return touched
}

func (r *reportContext) correctionIndex(place ledger.Drift) int {
	return slices.IndexFunc(r.l.Corrections, func(c ledger.Correction) bool {
		return c.Drift.Address == place.Address && slices.Equal(c.Drift.Paths, place.Paths)
	})
}

// countCorrections counts an automatic apply of drift. It says whether that was the last one allowed for some diff.
func (r *reportContext) countCorrections() (last bool) {
	l := r.l
	for _, place := range l.Drift[:min(len(l.Drift), maxListed)] {
		i := r.correctionIndex(place)
		if i < 0 {
			i, l.Corrections = len(l.Corrections), append(l.Corrections, ledger.Correction{Drift: place})
		}
		l.Corrections[i].Count++
		l.Corrections[i].At = r.Now
		last = last || l.Corrections[i].Count >= maxCorrections
	}
	l.Corrections = l.Corrections[max(0, len(l.Corrections)-2*maxListed):]
	return last
}

func (r *reportContext) recordCleanPlan() {
	l := r.l
	l.Corrections = slices.DeleteFunc(l.Corrections, func(c ledger.Correction) bool { return r.Now.Sub(c.At) > correctionMemory })
	for i := range l.Corrections {
		l.Corrections[i].StayedFixed = true
	}
}

// perpetualDiffObjection stops the correcting of a diff that keeps coming back.
func (r *reportContext) perpetualDiffObjection() *objection {
	if !r.diffIsDrift() {
		return nil
	}
	var findings []ledger.Finding
	for _, place := range r.l.Drift {
		i := r.correctionIndex(place)
		if i < 0 || r.l.Corrections[i].Count < maxCorrections {
			continue
		}
		finding := ledger.Finding{Class: string(diagnose.PerpetualDiff), Address: place.Address}
		if len(place.Paths) > 0 {
			finding.Path = place.Paths[0]
		}
		why := "The provider never settles: the diff is back right after each apply. Write the value as the provider reads it back"
		if r.l.Corrections[i].StayedFixed {
			why = "Something outside keeps changing the object: each correction held for a while. Find that writer"
		}
		finding.Hint = fmt.Sprintf("Corrected %d times. %s, or list the attribute under lifecycle.ignore_changes.", maxCorrections, why)
		findings = append(findings, finding)
	}
	if len(findings) == 0 {
		return nil
	}
	o := pauseObjection(ledger.PauseInconsistent, findingsNote(findings))
	o.approvable, o.findings = true, findings
	return o
}

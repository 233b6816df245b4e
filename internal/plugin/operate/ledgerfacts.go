package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Fact is one line of what a ledger contains.
type Fact struct{ Label, Text string }

// LedgerFacts describes the workspace's ledger. It leaves out the ledger's secrets: the digest key, the runner's
// credential, the ids of objects, and all stored values.
func (c *Client) LedgerFacts(ctx context.Context, ws *v1alpha1.TerraformWorkspace) ([]Fact, error) {
	entry, err := c.ledger(ctx, store.KeyOf(ws))
	if err != nil {
		return nil, err
	}
	if !entry.Stored() {
		return []Fact{{"Format", "no ledger is stored"}}, nil
	}
	return describeLedger(entry.Ledger, entry.StoredFormat), nil
}

// factList collects the facts that apply.
type factList []Fact

func (f *factList) add(label, format string, args ...any) {
	*f = append(*f, Fact{label, fmt.Sprintf(format, args...)})
}

func (f *factList) addIf(applies bool, label, format string, args ...any) {
	if applies {
		f.add(label, format, args...)
	}
}

func describeLedger(l *ledger.Ledger, format int) []Fact {
	var f factList
	f.add("Format", "%d", format)
	f.addPhase(l)
	f.addWork(l)
	f.addRuns(l)
	f.addState(l)
	f.addInputs(l)
	return f
}

func (f *factList) addPhase(l *ledger.Ledger) {
	switch phase := l.Phase.(type) {
	case ledger.RunOwed:
		f.add("Phase", "%s, with trigger %s", phase.Name(), phase.Trigger)
	case ledger.BackingOff:
		f.add("Phase", "%s until %s", phase.Name(), timestamp(phase.Until))
	case ledger.AwaitingLock:
		f.add("Phase", "%s until %s", phase.Name(), timestamp(phase.Until))
	default:
		f.add("Phase", "%s", phase.Name())
	}
	last := l.LastTransition
	f.addIf(last.Event != "", "Last event", "%s at %s, from %s to %s", last.Event, timestamp(last.Time), last.From, last.To)
	f.addIf(l.Retries != ledger.Retries{}, "Tries", "%d failed, %d met a lock, %d for new credentials", l.Retries.Failures, l.Retries.LockWaits, l.Retries.CredentialTries)
	f.addIf(l.Check.Owed, "Check", "owed")
	f.addIf(l.Check.Failures > 0, "Check", "%d failed in a row", l.Check.Failures)
}

func (f *factList) addWork(l *ledger.Ledger) {
	work := l.Phase.Unfinished()
	if scope := work.Scope; scope != nil {
		f.add("One-time", "exclude %q, target %q, replace %q", scope.Exclude, scope.Target, scope.Replace)
	}
	if shown := work.Shown; shown != nil {
		f.add("Shown plan", "%s", cmp.Or(shown.ID, "one that cannot be approved"))
	}
	if a := work.Approval; a != nil && a.ApplyStarted {
		f.add("Approval", "%s; its apply has begun", describeApproval(*a))
	} else if a != nil {
		f.add("Approval", "%s", describeApproval(*a))
	}
	for _, used := range slices.Backward(l.UsedApprovals) {
		f.add("Ended", "%s: %s", describeApproval(used.Approval), used.End)
	}
	for pause := work.Pause; pause != nil; pause = pause.Underlying {
		lasts := "until a plan shows that its cause is gone"
		if pause.Sticky {
			lasts = "while plans change " + cmp.Or(strings.Join(pause.Addresses, ", "), "anything")
		}
		f.add("Pause", "%s, %s", pause.Note.Reason, lasts)
	}
	if allowed := l.Allowed; allowed != nil {
		f.addIf(!allowed.Recovering, "Apply", "begun and not finished")
		f.addIf(allowed.Recovering, "Apply", "recovering, so nothing beyond its plan is destroyed")
		f.addIf(len(allowed.Destroyed) > 0, "Destroyed", "%s", strings.Join(allowed.Destroyed, ", "))
	}
	f.addIf(l.Journal != nil, "Journal", "an apply of run %s is not compared with the state yet", l.LastApply)
	for _, hold := range l.Holds {
		f.add("Hold", "%s of %s, after %s", hold.Kind, hold.Address, hold.Class)
	}
	for _, c := range l.Corrections {
		f.add("Corrected", "%s %s, last at %s", c.Drift.Address, Count(c.Count, "time"), timestamp(c.At))
	}
}

func describeApproval(a ledger.Approval) string {
	text := a.PlanID
	if a.User != "" {
		text += " by " + a.User
	}
	if a.Via != "" {
		text += " via " + string(a.Via)
	}
	if !a.Time.IsZero() {
		text += " at " + timestamp(a.Time)
	}
	return text
}

func (f *factList) addRuns(l *ledger.Ledger) {
	if run := l.Run; l.RunOpen() {
		f.add("Open run", "%s, trigger %s, step %s", run.Name, run.Trigger, cmp.Or(string(run.Step.Kind), "none yet"))
		f.addIf(l.Leased(), "Lease", "%s", run.Name)
		f.addIf(run.Stop != "", "Stopping", "as %s", run.Stop)
	}
	f.addIf(l.LastApply != "", "Last apply", "%s", l.LastApply)
	if warm := l.Warm; warm != nil {
		f.add("Warm pod", "%s, until %s", warm.Pod.Name, timestamp(warm.Until))
	}
	f.addIf(len(l.DeadPods) > 0, "Dead pods", "%s", strings.Join(l.DeadPods, ", "))
}

func (f *factList) addState(l *ledger.Ledger) {
	f.addIf(l.State.Lineage != "", "Lineage", "%s", l.State.Lineage)
	for _, v := range slices.Backward(l.Versions) {
		f.add("Version", "%d, serial %d, %s, by %s", v.Number, v.Serial, Count(int(v.Resources), "resource"), cmp.Or(v.Run, "a person"))
	}
	if v := l.Rescued; v != nil {
		f.add("Rescued", "serial %d, by %s", v.Serial, v.Run)
	}
	f.addIf(l.State.Uncertain, "State", "may track more than is known")
	f.addIf(l.State.Missing, "State", "its Secrets are missing")
	f.addIf(l.WrittenByOthers, "State", "someone else wrote it")
	f.addIf(!l.BackendConfirmed, "Backend", "no plan has been clean or applied on it yet")
}

func (f *factList) addInputs(l *ledger.Ledger) {
	f.addIf(l.Seen.Inputs.Digest != "" && l.Seen.Inputs == l.Synced, "Intent", "%s, applied in full", l.Seen.Inputs.Digest)
	f.addIf(l.Seen.Inputs != l.Synced, "Intent", "%s, not applied in full", l.Seen.Inputs.Digest)
	f.addIf(len(l.EphemeralVariables) > 0, "Ephemeral", "%s", strings.Join(l.EphemeralVariables, ", "))
	f.addIf(l.UsesFallback, "Fallback", "nondeterminism.fallbackVars are in use")
	f.addIf(l.Pins.Version != "", "Pinned", "%s %s", l.Pins.Engine, l.Pins.Version)
	f.addIf(l.Pins.Providers.File != "", "Pinned", "the providers of the last run")
	f.addIf(len(l.Watch.Paths) > 0, "Watched", "%s", strings.Join(l.Watch.Paths, ", "))
	f.addIf(l.DestroyInputs != nil, "Destroy", "a copy of the last applied inputs is stored")
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

package simulation

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

// move is an event in a phase.
type move struct {
	event ledger.Event
	from  ledger.PhaseName
}

// totals counts what happened in one life, or in many.
type totals struct {
	lives, steps, applies int
	transitions           map[move]int
	happenings            map[string]int
}

func newTotals() totals { return totals{transitions: map[move]int{}, happenings: map[string]int{}} }

func (t *totals) addLife(life totals) {
	t.lives++
	t.steps += life.steps
	t.applies += life.applies
	for m, count := range life.transitions {
		t.transitions[m] += count
	}
	for name, count := range life.happenings {
		t.happenings[name] += count
	}
}

var (
	restingPhases = []ledger.PhaseName{ledger.PhaseAwaitingApproval, ledger.PhaseAwaitingWindow, ledger.PhaseDriftReported, ledger.PhasePaused}
	betweenPhases = []ledger.PhaseName{ledger.PhaseRunOwed, ledger.PhaseBackingOff, ledger.PhaseAwaitingLock}
	checkPhases   = append([]ledger.PhaseName{ledger.PhaseSettled}, restingPhases...)

	// phaseGroups has the names that the table in the docs uses for several phases.
	phaseGroups = map[string][]ledger.PhaseName{
		"Resting": restingPhases, "Between runs": betweenPhases, "or a check": checkPhases, "Any but Running": slices.Concat(checkPhases, betweenPhases),
	}
	tableRow = regexp.MustCompile(`(?m)^\| \*\*(\w+)\*\*[^|]*\| ([^|]+) \|`)
)

// wantFullCoverage checks that each row of the table of transitions was taken, and that each happening happened. It reads
// the table from the docs, which a test of the policy keeps current.
func wantFullCoverage(t *testing.T, all totals) {
	docs, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := tableRow.FindAllStringSubmatch(string(docs), -1)
	if len(rows) == 0 {
		t.Fatal("the docs have no table of transitions")
	}
	for _, row := range rows {
		taken := 0
		for name := range strings.SplitSeq(row[2], ", ") {
			for _, phase := range append([]ledger.PhaseName{ledger.PhaseName(name)}, phaseGroups[name]...) {
				taken += all.transitions[move{ledger.Event(row[1]), phase}]
			}
		}
		t.Logf("%7d  %s in %s", taken, row[1], row[2])
		if taken == 0 {
			t.Errorf("no life took the row for %s in %s", row[1], row[2])
		}
	}
	for _, h := range slices.Concat(peopleActions, worldEvents) {
		if all.happenings[h.name] == 0 {
			t.Errorf("this never happened: %s", h.name)
		}
	}
}

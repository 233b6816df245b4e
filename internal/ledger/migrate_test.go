package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// The files in testdata/format-1 are ledgers that release 0.1.0 stored. Never edit them.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readTestdata(t *testing.T, format int, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", fmt.Sprint("format-", format), name+".json"))
	must(t, err)
	return data
}

func open(t *testing.T, format int, name string) *Ledger {
	t.Helper()
	l, got, err := Decode(readTestdata(t, format, name))
	if err != nil || got != format {
		t.Fatalf("%s opens with format %d: %v", name, got, err)
	}
	return l
}

// migrated is what a ledger's flags must become.
type migrated struct {
	phase              PhaseName
	pause              PauseKind
	runOpen, checkOwed bool
}

var format1Ledgers = map[string]migrated{
	"settled":                  {phase: PhaseSettled},
	"dependant":                {phase: PhaseSettled},
	"dependency":               {phase: PhaseSettled},
	"destroy-on-deletion":      {phase: PhaseSettled},
	"warm":                     {phase: PhaseSettled},
	"preview-open":             {phase: PhaseSettled},
	"check-open":               {phase: PhaseSettled, runOpen: true},
	"queued":                   {phase: PhaseRunning, runOpen: true},
	"planning":                 {phase: PhaseRunning, runOpen: true},
	"applying-first-object":    {phase: PhaseRunning, runOpen: true},
	"applying-second-object":   {phase: PhaseRunning, runOpen: true},
	"awaiting-approval":        {phase: PhaseAwaitingApproval, checkOwed: true},
	"once-awaiting-approval":   {phase: PhaseAwaitingApproval, checkOwed: true},
	"awaiting-window":          {phase: PhaseAwaitingWindow, checkOwed: true},
	"drift-reported":           {phase: PhaseDriftReported, checkOwed: true},
	"backing-off":              {phase: PhaseBackingOff},
	"awaiting-lock":            {phase: PhaseAwaitingLock},
	"apply-failed":             {phase: PhasePaused, pause: PauseFailed},
	"cancelled-after-approval": {phase: PhasePaused, pause: PauseStopped},
	"plan-denied":              {phase: PhasePaused, pause: PauseRefused},
	"interrupted":              {phase: PhasePaused, pause: PauseInconsistent, checkOwed: true},
}

func TestEachLedgerOfFormat1GetsItsPhase(t *testing.T) {
	files, err := os.ReadDir("testdata/format-1")
	must(t, err)
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), ".json")
		l := open(t, 1, name)
		got := migrated{phase: l.Phase.Name(), runOpen: l.RunOpen(), checkOwed: l.Check.Owed}
		if pause := l.Phase.Unfinished().Pause; pause != nil {
			got.pause = pause.Kind
		}
		if want := format1Ledgers[name]; got != want || !l.DigestRule.Format1 {
			t.Errorf("%s: got %+v with rule %+v, want %+v", name, got, l.DigestRule, want)
		}
	}
}

// leaves returns each value in a JSON document by its path, such as "run.pod.name". It leaves out zeros.
func leaves(t *testing.T, data []byte) map[string]string {
	found := map[string]string{}
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var members map[string]json.RawMessage
		var items []json.RawMessage
		switch {
		case bytes.HasPrefix(value, []byte("{")):
			must(t, json.Unmarshal(value, &members))
			for name, member := range members {
				walk(path+"."+name, member)
			}
		case bytes.HasPrefix(value, []byte("[")):
			must(t, json.Unmarshal(value, &items))
			for i, item := range items {
				walk(fmt.Sprint(path, ".", i), item)
			}
		case !slices.Contains([]string{"0", "false", `""`, "null"}, string(value)):
			text := string(value)
			var instant Timing
			if json.Unmarshal(value, &instant.Start) == nil {
				text = instant.Start.String() // the formats differ in how many zeros end a time
			}
			found[path[1:]] = text
		}
	}
	walk("", data)
	return found
}

// newPaths says where format 2 has what format 1 had under a path. The first prefix that matches counts, and any other
// path stays as it is. Where the place depends on the phase, there are several. A value with no place is not carried over.
var newPaths = [][]string{
	{"format"},
	{"adopted", "backendConfirmed"},
	{"settled", "synced"},
	{"kept", "destroyInputs"},
	{"pins.locked", "pins.providers"},
	{"check.last", "check.lastRun"},
	{"check.good", "check.lastGood"},
	{"tried.approval"}, // an approval whose apply had not begun must be given again, since a plan's id covers more now
	{"tried", "seen"},
	{"usedApprovals.0", "usedApprovals.0.planID"},
	{"allowed.approval.plan", "phaseData.work.approval.planID"},
	{"allowed.approval", "phaseData.work.approval"},
	{"scope", "phaseData.plan.scope"},
	{"waiting.inputs", "seen.inputs"},
	{"waiting.plan", "phaseData.plan.blob"},
	{"waiting", "phaseData.plan"},
	{"pause.reason", "phaseData.pause.note.reason"},
	{"pause.message", "phaseData.pause.note.message"},
	{"pause", "phaseData.pause"},
	{"retry.count", "retries.failures"},
	{"retry.lockWaits", "retries.lockWaits"},
	{"retry.at", "phaseData.until"},
	{"retry.lock", "phaseData.lock"},
	{"retry", "phaseData.note"},
	// These are worked out from the run's record now.
	{"run.started"}, {"run.spec.stateName"}, {"run.status.phase"}, {"run.status.engine"}, {"run.status.progress"},
	{"run.status.steps"}, // TestAnApplyOfFormat1GoesOn checks them, since their durations were text
	{"run.spec", "run"},
	{"run.abandoned", "run.result.abandoned"},
	{"run.status.podName", "run.pod.name"},
	{"run.status.startTime", "run.opened"},
	{"run.status.completionTime", "run.result.time"},
	{"run.status.outcome", "run.result.outcome"},
	{"run.status.reason", "run.result.note.reason", "run.problem.note.reason"},
	{"run.status.message", "run.result.note.message", "run.problem.note.message"},
	{"run.status.approval.plan", "run.approval.planID"},
	{"run.status", "run"},
}

func placesOf(path string) (places []string) {
	for _, row := range newPaths {
		if rest, matches := strings.CutPrefix(path+".", row[0]+"."); matches {
			for _, prefix := range row[1:] {
				places = append(places, strings.TrimSuffix(prefix+"."+rest, "."))
			}
			return places
		}
	}
	return []string{path}
}

// This compares plain JSON, so it also fails if a type that both formats share stops reading one of its old fields.
func TestMigrationLosesNoValue(t *testing.T) {
	for name := range format1Ledgers {
		t.Run(name, func(t *testing.T) {
			encoded, err := Encode(open(t, 1, name))
			must(t, err)
			after := leaves(t, encoded)
			for path, value := range leaves(t, readTestdata(t, 1, name)) {
				if name == "preview-open" && strings.HasPrefix(path, "run.") {
					continue
				}
				places := placesOf(path)
				if len(places) > 0 && !slices.ContainsFunc(places, func(place string) bool { return after[place] == value }) {
					t.Errorf("%s was %s, and is not at %v", path, value, places)
				}
			}
		})
	}
}

func TestAMigratedLedgerOpensAgainUnchanged(t *testing.T) {
	for name := range format1Ledgers {
		first, err := Encode(open(t, 1, name))
		must(t, err)
		l, format, err := Decode(first)
		must(t, err)
		second, err := Encode(l)
		must(t, err)
		if format != Format || !bytes.Equal(first, second) {
			t.Errorf("%s has format %d, and changed from\n%s\nto\n%s", name, format, first, second)
		}
	}
}

func TestAnApplyOfFormat1GoesOn(t *testing.T) {
	l := open(t, 1, "applying-first-object")
	if want := (ApplyID{Sequence: 2, Step: 3}); l.Journal.Apply != want || l.Run.ApplyID() != want {
		t.Errorf("the journal is of apply %+v, and the run is at %+v", l.Journal.Apply, l.Run.ApplyID())
	}
	want := &Approval{PlanID: "plan-d0900d9d2a1e", Via: ViaAnnotation, ApplyStarted: true}
	if got := l.Phase.Unfinished().Approval; !reflect.DeepEqual(got, want) {
		t.Errorf("the approval is %+v, want %+v", got, want)
	}
	var steps []string
	for _, timing := range l.Run.Timings {
		steps = append(steps, fmt.Sprint(timing.Name, " ", timing.Took != nil))
	}
	if want := []string{"Init true", "Plan true", "Describe true", "Apply false"}; !slices.Equal(steps, want) {
		t.Errorf("the steps, and whether each has ended, are %q, want %q", steps, want)
	}
}

func TestNoApprovalOfFormat1CoversALaterPlan(t *testing.T) {
	for _, name := range []string{"awaiting-window", "cancelled-after-approval"} {
		if approval := open(t, 1, name).Phase.Unfinished().Approval; approval != nil {
			t.Errorf("%s has the approval %+v", name, approval)
		}
	}
}

func TestAnOpenPreviewOfFormat1IsDropped(t *testing.T) {
	if run := open(t, 1, "preview-open").Run; run != nil {
		t.Errorf("the ledger's run is %+v", run)
	}
}

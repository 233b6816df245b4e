package ledger

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"
)

// The files in testdata/format-2 stand for what is stored in clusters. Add files, but never edit one.

func checkSameValues(t *testing.T, got, want []byte) {
	t.Helper()
	gotLeaves, wantLeaves := leaves(t, got), leaves(t, want)
	if !maps.Equal(gotLeaves, wantLeaves) {
		t.Errorf("got\n%v\nwant\n%v", gotLeaves, wantLeaves)
	}
}

func TestEachPhaseOfFormat2OpensWithAllItsValues(t *testing.T) {
	for phase := range phaseDecoders {
		t.Run(string(phase), func(t *testing.T) {
			l := open(t, 2, string(phase))
			if l.Phase.Name() != phase {
				t.Errorf("it opens as %s", l.Phase.Name())
			}
			encoded, err := Encode(l)
			must(t, err)
			checkSameValues(t, encoded, readTestdata(t, 2, string(phase)))
		})
	}
}

func TestAPreviewOfFormat2OpensWithAllItsValues(t *testing.T) {
	stored := readTestdata(t, 2, "preview")
	run, err := DecodePreview(stored)
	must(t, err)
	encoded, err := EncodePreview(run)
	must(t, err)
	checkSameValues(t, encoded, stored)
}

func TestALedgerThatContradictsItselfIsNeitherWrittenNorRead(t *testing.T) {
	applying := func(change func(*Run)) *Run {
		run := &Run{Trigger: TriggerChange, Pod: &Pod{}, Timings: []Timing{{}}, Step: Step{Number: 2, Kind: StepApply}}
		change(run)
		return run
	}
	shown := ShownPlan{PlanSummary: PlanSummary{ID: "plan-1"}}
	for _, c := range []struct {
		name  string
		phase Phase
		run   *Run
		want  string
	}{
		{"a preview's trigger", Settled{}, &Run{Trigger: TriggerPreview}, "its run is a preview"},
		{"a preview's data", Running{}, &Run{Preview: &Preview{}}, "its run is a preview"},
		{"Running with no run", Running{}, nil, "must be Running exactly"},
		{"Running with a closed run", Running{}, &Run{Result: &Result{}}, "must be Running exactly"},
		{"Running with a check", Running{}, &Run{Trigger: TriggerCheck}, "must be Running exactly"},
		{"Settled with an open run", Settled{}, &Run{Trigger: TriggerChange}, "must be Running exactly"},
		{"a step with no pod", Running{}, applying(func(r *Run) { r.Pod = nil }), "no pod or no step"},
		{"a step with no timing", Running{}, applying(func(r *Run) { r.Timings = nil }), "no pod or no step"},
		{"a check that applies", Settled{}, applying(func(r *Run) { r.Trigger = TriggerCheck }), "may only read"},
		{"an untaint in mode Observe", Running{}, applying(func(r *Run) { r.Observe, r.Step.Kind = true, StepUntaint }), "may only read"},
		{"an approval of no plan", RunOwed{Work: Work{Approval: &Approval{PlanID: "plan-1"}}}, nil, "not for the plan that was shown"},
		{"an approval of another plan", AwaitingWindow{Plan: shown, Approval: &Approval{PlanID: "plan-2"}}, nil, "not for the plan that was shown"},
		{"a plan with no id", AwaitingApproval{}, nil, "has no id"},
		{"a sticky pause on another", Paused{Pause: Pause{Sticky: true, Underlying: &Pause{Sticky: true}}}, nil, "only a sticky pause"},
		{"a pause on one that is not sticky", Paused{Pause: Pause{Underlying: &Pause{}}}, nil, "only a sticky pause"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := &Ledger{Phase: c.phase, Run: c.run}
			if _, err := Encode(l); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("Encode: got %v, want %q", err, c.want)
			}
			phase, err := json.Marshal(c.phase)
			must(t, err)
			stored, err := json.Marshal(storedLedger{Format: Format, PhaseName: c.phase.Name(), PhaseData: phase, Ledger: l})
			must(t, err)
			if _, _, err := Decode(stored); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("Decode: got %v, want %q", err, c.want)
			}
		})
	}
	if _, err := Encode(&Ledger{}); err == nil {
		t.Error("a ledger with no phase is written")
	}
}

func TestANewerFormatIsToldApartFromDamage(t *testing.T) {
	for data, isNewer := range map[string]bool{
		`{"format": 3}`: true,
		`{"run": "a name", "versions": {}, "phase": 7, "format": 3}`: true,
		`{"format": 3, "run": {"opened": 1700000000}}`:               true,
		``:                                   false,
		`null`:                               false,
		`{"phase": "Settled"}`:               false,
		`{"format": 1, "run": 7}`:            false,
		`{"format": 2, "phase": "Sleeping"}`: false,
		`{"format": 2, "phase": "Paused", "phaseData": []}`: false,
		`{"format": 2, "run": {"trigger": "Change"}}`:       false,
	} {
		_, _, ledgerErr := Decode([]byte(data))
		_, previewErr := DecodePreview([]byte(data))
		for _, err := range []error{ledgerErr, previewErr} {
			if err == nil || errors.Is(err, ErrNewerFormat) != isNewer {
				t.Errorf("%s: got %v", data, err)
			}
		}
	}
}

package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Format is the version of the stored format that this release writes.
const Format = 2

// ErrNewerFormat says that a later release wrote the data. This release must neither read nor replace it.
var ErrNewerFormat = errors.New("a later release of driftsafe wrote it")

// storedLedger is a Ledger as JSON. The phase's name says which type its data has.
type storedLedger struct {
	Format    int             `json:"format"`
	PhaseName PhaseName       `json:"phase"`
	PhaseData json.RawMessage `json:"phaseData"`
	*Ledger
}

// Encode returns the ledger in the current format. It refuses a ledger whose parts contradict each other.
func Encode(l *Ledger) ([]byte, error) {
	if err := l.validate(); err != nil {
		return nil, err
	}
	phase, err := json.Marshal(l.Phase)
	if err != nil {
		return nil, err
	}
	return json.Marshal(storedLedger{Format: Format, PhaseName: l.Phase.Name(), PhaseData: phase, Ledger: l})
}

// Decode reads a ledger of this format or an earlier one, and says which format it had.
func Decode(data []byte) (l *Ledger, format int, err error) {
	stored := storedLedger{Ledger: &Ledger{}}
	// Another format may not fit these types. The decoder then still reads all the fields that do fit, like the format.
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Format > Format:
		return nil, stored.Format, newerFormat(stored.Format)
	case stored.Format == 1:
		stored.Ledger, err = migrateFormat1(data)
	case err == nil && stored.Format != Format:
		err = fmt.Errorf("it has the unknown format %d", stored.Format)
	case err == nil:
		stored.Phase, err = decodePhase(stored.PhaseName, stored.PhaseData)
	}
	if err == nil {
		err = stored.validate()
	}
	return stored.Ledger, stored.Format, err
}

func newerFormat(format int) error {
	return fmt.Errorf("%w: it has format %d, and this release knows formats up to %d", ErrNewerFormat, format, Format)
}

var phaseDecoders = map[PhaseName]func([]byte) (Phase, error){
	PhaseSettled:          decodeAs[Settled],
	PhaseRunOwed:          decodeAs[RunOwed],
	PhaseRunning:          decodeAs[Running],
	PhaseAwaitingApproval: decodeAs[AwaitingApproval],
	PhaseAwaitingWindow:   decodeAs[AwaitingWindow],
	PhaseDriftReported:    decodeAs[DriftReported],
	PhaseBackingOff:       decodeAs[BackingOff],
	PhaseAwaitingLock:     decodeAs[AwaitingLock],
	PhasePaused:           decodeAs[Paused],
}

func decodePhase(name PhaseName, data []byte) (Phase, error) {
	decode, known := phaseDecoders[name]
	if !known {
		return nil, fmt.Errorf("it has the unknown phase %q", name)
	}
	return decode(data)
}

func decodeAs[P Phase](data []byte) (Phase, error) {
	var phase P
	err := json.Unmarshal(data, &phase)
	return phase, err
}

// validate checks the few rules that the types of the phases cannot express.
func (l *Ledger) validate() error {
	if l.Phase == nil {
		return errors.New("the ledger has no phase")
	}
	name, work := l.Phase.Name(), l.Phase.Unfinished()
	approval, pause := work.Approval, work.Pause
	var broken string
	switch {
	case l.Run != nil && (l.Run.Preview != nil || l.Run.Trigger == TriggerPreview):
		broken = "its run is a preview"
	case l.Leased() != (l.RunOpen() && !l.Run.Background()):
		broken = "the phase must be Running exactly while a run other than a check is open"
	case l.RunOpen() && l.Run.Started() && (l.Run.Pod == nil || len(l.Run.Timings) == 0):
		broken = "its run has started, but has no pod or no step"
	case l.RunOpen() && l.Run.Writing() && !l.Run.MayWrite():
		broken = "a run that may only read is writing"
	case approval != nil && !approval.ApplyStarted && (work.Shown == nil || work.Shown.ID != approval.PlanID):
		broken = "its approval is not for the plan that was shown"
	case name == PhaseAwaitingApproval && work.Shown.ID == "":
		broken = "the plan that waits for approval has no id"
	case pause != nil && pause.Underlying != nil && (pause.Sticky || !pause.Underlying.Sticky):
		broken = "only a sticky pause can lie under another, and only under one that is not sticky"
	default:
		return nil
	}
	return fmt.Errorf("the ledger, in phase %s, contradicts itself: %s", name, broken)
}

// storedPreview is a preview's record as JSON.
type storedPreview struct {
	Format int  `json:"format"`
	Run    *Run `json:"run"`
}

// EncodePreview returns a preview's record in the current format.
func EncodePreview(run *Run) ([]byte, error) {
	return json.Marshal(storedPreview{Format: Format, Run: run})
}

// DecodePreview reads a preview's record.
func DecodePreview(data []byte) (*Run, error) {
	var stored storedPreview
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Format > Format:
		return nil, newerFormat(stored.Format)
	case err == nil && (stored.Run == nil || stored.Run.Preview == nil || stored.Run.Trigger != TriggerPreview):
		return nil, errors.New("it is not the record of a preview")
	}
	return stored.Run, err
}

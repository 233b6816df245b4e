package policy

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

func TestMain(m *testing.M) {
	// Seeded by default; -rapid.seed and -rapid.checks explore further.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "150"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var addresses = []string{"fake.a", "fake.b", "fake.c"}

// config is what the module wants of an object: a changed zone replaces it.
type config struct{ size, zone int }

type tracked struct {
	config

	id      int
	tainted bool
}

// simulation plays the engine, the cloud and a person against the policy, and checks promises 1 to 3 at each apply.
type simulation struct {
	t   *rapid.T
	ws  *v1alpha1.TerraformWorkspace
	l   *ledger.Ledger
	now time.Time

	module map[string]config
	state  map[string]tracked
	serial int64
	nextID int
	// untracked marks the addresses that have an object in the cloud which the state lacks. forced marks those that
	// the provider now wants to replace, and kept the objects that an inconsistency or an interruption tainted.
	untracked, forced map[string]bool
	kept              map[int]bool

	// shown is the plan that the person last approved, and first the plan whose apply is being recovered.
	shown, first *plan.Plan
	// applies counts those since the person last did anything.
	applies int
}

func TestPromisesHoldOverRandomResults(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{
			t: t, l: ledger.New(), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), ws: workspace(),
			module: map[string]config{"fake.a": {}}, state: map[string]tracked{},
			untracked: map[string]bool{}, forced: map[string]bool{}, kept: map[int]bool{},
		}
		s.ws.Spec.RequireApproval = rapid.SampledFrom([]v1alpha1.ApprovalPolicy{v1alpha1.ApprovalAlways, v1alpha1.ApprovalDestructive, v1alpha1.ApprovalNever}).Draw(t, "requireApproval")
		s.ws.Spec.Drift.Policy = rapid.SampledFrom([]v1alpha1.DriftPolicy{v1alpha1.DriftReport, v1alpha1.DriftCorrect}).Draw(t, "drift")
		for range rapid.IntRange(1, 12).Draw(t, "actions") {
			s.runUntilQuiet()
			s.act()
		}
	})
}

func workspace() *v1alpha1.TerraformWorkspace {
	return &v1alpha1.TerraformWorkspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "app", Generation: 1, Annotations: map[string]string{}},
		Spec: v1alpha1.WorkspaceSpec{
			Mode: v1alpha1.ModeApply, RequireApproval: v1alpha1.ApprovalDestructive,
			Drift: v1alpha1.Drift{Interval: metav1.Duration{Duration: time.Hour}, Policy: v1alpha1.DriftReport},
		},
	}
}

func (s *simulation) act() {
	s.applies = 0
	switch address := rapid.SampledFrom(addresses).Draw(s.t, "address"); rapid.SampledFrom([]string{"edit", "edit", "remove", "approve", "approve", "retry"}).Draw(s.t, "action") {
	case "edit":
		before := maps.Clone(s.module)
		s.module[address] = config{rapid.IntRange(0, 3).Draw(s.t, "size"), rapid.IntRange(0, 1).Draw(s.t, "zone")}
		if !maps.Equal(before, s.module) {
			s.first = nil
		}
	case "remove":
		if _, found := s.module[address]; found {
			s.first = nil
		}
		delete(s.module, address)
	case "approve":
		if waiting := s.l.Waiting; waiting != nil && waiting.Summary.ID != "" {
			s.ws.Annotations[v1alpha1.ApproveAnnotation], s.shown = waiting.Summary.ID, decodePlan(s.t, waiting.Plan)
		}
	case "retry":
		s.ws.Annotations[v1alpha1.RetryAnnotation], s.first = s.now.String(), nil
	}
}

// runUntilQuiet lets time pass until three routine checks in a row have led to nothing.
func (s *simulation) runUntilQuiet() {
	for checks, runs := 0, 0; checks < 3; runs++ {
		if runs > 200 {
			s.t.Fatalf("runs never end")
		}
		wake := Schedule(World{Workspace: s.ws, Ledger: s.l, Now: s.now, Inputs: ledger.Inputs{Digest: fmt.Sprint(s.module)}})
		if !s.l.Busy() {
			if !wake.After(s.now) {
				s.t.Fatalf("nothing is due, and the next look is at %v", wake)
			}
			s.now = wake
			continue
		}
		if checks++; s.l.Run.Spec.Trigger != v1alpha1.TriggerCheck {
			checks = 0
		}
		s.run()
	}
}

func (s *simulation) run() {
	s.l.Run.Pod = &ledger.Pod{Name: s.l.Run.Name}
	step := Begin(s.ws, s.l, true, s.now)
	setup := &protocol.Setup{Backend: protocol.Backend{Type: protocol.Managed}}
	var last *plan.Plan
	for step.Kind != protocol.StepExit {
		s.restart()
		s.now = s.now.Add(time.Second)
		report := &protocol.Report{Setup: setup}
		switch setup = nil; step.Kind {
		case protocol.StepPlan, protocol.StepDescribe, protocol.StepProbe:
			last = s.plan(step.Kind != protocol.StepPlan)
			last.Probed, report.Plan = step.Kind == protocol.StepProbe, last
		case protocol.StepUntaint:
			for _, address := range step.Addresses {
				object := s.state[address]
				object.tainted = false
				s.state[address] = object
			}
			s.serial++
		case protocol.StepApply:
			s.checkApply(s.plan(true))
			if killed := s.apply(last, report); killed {
				Supervise(s.l, Sighting{State: PodEnded, Trouble: ledger.Note{Reason: v1alpha1.ReasonRunnerLost}}, Limits{RetryBase: time.Second}, s.now)
				return
			}
		}
		report.State = &protocol.StateInfo{Lineage: "l", Serial: s.serial, Resources: int32(len(s.state)), Addresses: slices.Sorted(maps.Keys(s.state))}
		step = Advance(s.ws, s.l, factsFor(s.t, s.l, report, s.now))
	}
}

// restart passes the ledger through its stored form, as happens between any two steps.
func (s *simulation) restart() {
	data, err := json.Marshal(s.l)
	if s.l = new(ledger.Ledger); err != nil || json.Unmarshal(data, s.l) != nil {
		s.t.Fatalf("the ledger does not survive being stored: %v", err)
	}
}

type fataler interface{ Fatalf(string, ...any) }

func factsFor(t fataler, l *ledger.Ledger, report *protocol.Report, now time.Time) Facts {
	data, err := json.Marshal(report.Plan)
	if err != nil {
		t.Fatalf("%v", err)
	}
	facts := Facts{Report: report, Now: now, RetryBase: time.Second, Plan: ledger.Blob{Inline: data}}
	if l.Waiting != nil {
		facts.Waiting = decodePlan(t, l.Waiting.Plan)
	}
	if l.Allowed != nil {
		facts.Allowed = decodePlan(t, l.Allowed.Plan)
	}
	if l.Journal != nil {
		facts.Journal = decodePlan(t, l.Journal.Plan)
	}
	return facts
}

func decodePlan(t fataler, blob ledger.Blob) (p *plan.Plan) {
	if err := json.Unmarshal(blob.Inline, &p); err != nil {
		t.Fatalf("%v", err)
	}
	return p
}

func (s *simulation) plan(described bool) *plan.Plan {
	p := &plan.Plan{}
	for _, address := range addresses {
		want, wanted := s.module[address]
		have, exists := s.state[address]
		c := plan.Change{Address: address, Type: "fake"}
		switch {
		case !wanted && exists:
			c.Action = plan.Delete
		case wanted && !exists:
			c.Action = plan.Create
		case wanted && (have.tainted || have.zone != want.zone || s.forced[address]):
			c.Action, c.Tainted = plan.Replace, have.tainted
		case wanted && have.size != want.size:
			c.Action = plan.Update
		default:
			continue
		}
		if described && exists {
			c.Prior = fmt.Sprint(have.id)
		}
		if described && wanted {
			c.Fields = []plan.Field{{Path: ".size", After: fmt.Sprint(want.size)}}
		}
		p.Changes = append(p.Changes, c)
	}
	p.Described = described || p.Empty()
	return p
}

// checkApply holds the plan that is about to be applied against the promises.
func (s *simulation) checkApply(p *plan.Plan) {
	t, run := s.t, s.l.Run
	if s.applies++; s.applies > (MaxRetries+1)*MaxApplies*maxCorrections || run.Applies > MaxApplies || run.ReadOnly() {
		t.Fatalf("promise 3: apply %d since a person acted, %d in a run with trigger %s", s.applies, run.Applies, run.Spec.Trigger)
	}
	find := func(in *plan.Plan, address string) (c plan.Change) {
		if in != nil {
			if i := slices.IndexFunc(in.Changes, func(c plan.Change) bool { return c.Address == address }); i >= 0 {
				return in.Changes[i]
			}
		}
		return c
	}
	for _, c := range p.Changes {
		shown := find(s.shown, c.Address)
		mayDestroy := shown.Action.Destroys() && shown.Prior == c.Prior
		switch policy := s.ws.Spec.RequireApproval; {
		case c.Action.Destroys() && policy != v1alpha1.ApprovalNever && !mayDestroy,
			policy == v1alpha1.ApprovalAlways && shown.Action == "":
			t.Fatalf("promise 1: %s of %s was not approved", c.Action, c.Address)
		case c.Action.Creates() && s.untracked[c.Address]:
			// Only an approval given after the object was lost allows a second one.
			if s.l.Run.Approval == nil || !shown.Action.Creates() || s.first != nil && s.l.Allowed.Recovering {
				t.Fatalf("promise 2: %s is created again", c.Address)
			}
			delete(s.untracked, c.Address)
		case c.Action == plan.Replace && c.Tainted && s.kept[s.state[c.Address].id] && !mayDestroy:
			t.Fatalf("promise 2: %s is replaced for a taint that its inconsistency or interruption left", c.Address)
		case c.Action.Destroys() && s.first != nil && !mayDestroy && find(s.first, c.Address).Prior != c.Prior:
			t.Fatalf("promise 2: the recovery destroys %s, which the allowed plan did not", c.Address)
		case c.Action.Destroys() && s.first != nil && !mayDestroy && !find(s.first, c.Address).Action.Destroys():
			t.Fatalf("promise 2: the recovery destroys %s, which the allowed plan only changed", c.Address)
		}
	}
}

// apply carries out a plan with a random result for each change. It says whether the runner was killed.
func (s *simulation) apply(p *plan.Plan, report *protocol.Report) (killed bool) {
	whole, recovering := s.plan(true), false
	report.Applied = &protocol.Applied{}
	for _, c := range p.Changes {
		result := rapid.SampledFrom([]string{"ok", "ok", "ok", "final plan", "action", "differs", "vanished", "throttled", "stopped", "killed"}).Draw(s.t, c.Address)
		found := func(class diagnose.Class, tainted bool) {
			report.Findings = append(report.Findings, protocol.Finding{Finding: diagnose.Finding{Class: class, Address: c.Address, Path: ".size"}, Tainted: tainted})
		}
		if c.Action.Destroys() && result != "throttled" {
			delete(s.state, c.Address)
			delete(s.forced, c.Address)
			s.serial++
			report.Applied.Deleted = append(report.Applied.Deleted, c.Address)
		}
		object := s.state[c.Address]
		if object.config = s.module[c.Address]; c.Action.Creates() {
			s.nextID++
			object.id = s.nextID
		}
		write := func(tainted bool) {
			object.tainted, s.kept[object.id] = tainted, tainted
			s.state[c.Address] = object
			s.serial++
		}
		switch recovering = recovering || result != "ok" && result != "throttled" && c.Action != plan.Delete; {
		case result == "throttled":
			report.Failure = &protocol.Failure{Kind: protocol.FailedEngine, Retryable: true}
		case c.Action == plan.Delete:
			report.Applied.Completed++
		case result == "ok":
			write(false)
			report.Applied.Completed++
		case result == "final plan", result == "action" && c.Action != plan.Update:
			found(diagnose.PlanChanged, false)
		case result == "action":
			s.forced[c.Address] = true
			found(diagnose.ActionChanged, false)
		case result == "differs":
			object.size += rapid.IntRange(0, 1).Draw(s.t, "normalised")
			write(c.Action.Creates())
			found(diagnose.ResultDiffers, c.Action.Creates())
		case result == "vanished":
			s.untracked[c.Address] = s.untracked[c.Address] || c.Action.Creates()
			found(diagnose.ResourceVanished, false)
		case result == "stopped":
			write(c.Action.Creates())
			report.Failure, report.Terminating = &protocol.Failure{Kind: protocol.FailedStopped, Retryable: true}, true
		case result == "killed":
			s.untracked[c.Address], killed = s.untracked[c.Address] || c.Action.Creates(), true
		}
	}
	if report.Terminating {
		report.Failure = &protocol.Failure{Kind: protocol.FailedStopped, Retryable: true}
	}
	if !report.Failed() && !killed {
		s.first = nil
	} else if recovering && s.first == nil {
		s.first = whole
	}
	return killed
}

package policy

import (
	"encoding/json"
	"flag"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

func workspace() *v1alpha1.TerraformWorkspace {
	return &v1alpha1.TerraformWorkspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "app", UID: "first", Generation: 1, Annotations: map[string]string{}},
		Spec: v1alpha1.WorkspaceSpec{
			Mode: v1alpha1.ModeApply, RequireApproval: v1alpha1.ApprovalDestructive,
			Drift: v1alpha1.Drift{Interval: metav1.Duration{Duration: time.Hour}, Policy: v1alpha1.DriftReport},
		},
	}
}

// script plays the controller and a runner, one report at a time, for a workspace that needs no approval at first.
type script struct {
	*testing.T

	ws  *v1alpha1.TerraformWorkspace
	l   *ledger.Ledger
	now time.Time

	inputs      ledger.Inputs
	credentials string
	// obstacle hides the inputs, and waitForOthers stands for a dependency that is not Ready.
	obstacle, waitForOthers *Obstacle
	stateIsShared           bool
}

func newScript(t *testing.T) *script {
	s := &script{T: t, ws: workspace(), l: ledger.New(), now: instant(t, "2027-01-02T00:00:00Z"), inputs: ledger.Inputs{Digest: "first"}}
	s.ws.Spec.RequireApproval = v1alpha1.ApprovalNever
	return s
}

// reconcile does what the workspace controller does, and returns when it would look again.
func (s *script) reconcile() time.Time { return s.reconcileAs(s.ws) }

func (s *script) reconcileAs(ws *v1alpha1.TerraformWorkspace) time.Time {
	s.Helper()
	snapshot := s.snapshot()
	snapshot.Workspace = ws
	TakeEvents(snapshot)
	wake := Schedule(snapshot)
	ws.Status = Status(snapshot)
	s.store()
	return wake
}

func (s *script) snapshot() Snapshot {
	snapshot := Snapshot{Workspace: s.ws, Ledger: s.l, Now: s.now, Obstacle: s.obstacle, WaitForOthers: s.waitForOthers, PodKey: "writes", ReadOnlyPodKey: "reads"}
	snapshot.StateIsShared = s.stateIsShared
	if s.obstacle == nil {
		snapshot.Inputs, snapshot.Credentials = s.inputs, s.credentials
	}
	return snapshot
}

// store passes the ledger through its stored form, which refuses one that contradicts itself.
func (s *script) store() {
	s.Helper()
	data, err := ledger.Encode(s.l)
	if err == nil {
		s.l, _, err = ledger.Decode(data)
	}
	if err != nil {
		s.Fatal(err)
	}
}

// begin lets two hours pass, and starts the run that is due.
func (s *script) begin() {
	s.Helper()
	s.now = s.now.Add(2 * time.Hour)
	s.reconcile()
	s.claim()
}

// claim starts the open run.
func (s *script) claim() {
	s.Helper()
	if !s.l.RunOpen() {
		s.Fatalf("no run is open in phase %s", s.l.Phase.Name())
	}
	s.l.Run.Pod = &ledger.Pod{Name: "pod"}
	Begin(s.ws, s.l, Claim{Digests: Digests{Intent: s.inputs.Digest, Dependencies: s.inputs.Dependencies, Credentials: s.credentials}}, s.now)
}

// report reports on the current step, and repeats a plan for as long as its details are asked for.
func (s *script) report(report protocol.Report, edits ...func(*Facts)) {
	s.Helper()
	report.State = &protocol.StateInfo{}
	report.Setup = &protocol.Setup{Backend: protocol.Backend{Type: protocol.Managed}}
	facts := s.factsFor(&report)
	for _, edit := range edits {
		edit(&facts)
	}
	if Advance(s.ws, s.l, facts).Kind == ledger.StepProbe {
		probed := *report.Plan
		probed.Probed = true
		s.report(protocol.Report{Plan: &probed}, edits...)
	}
	if s.l.Run.Preview == nil {
		s.store()
	}
}

func (s *script) factsFor(report *protocol.Report) Facts {
	data, err := json.Marshal(report.Plan)
	if err != nil {
		s.Fatal(err)
	}
	read := func(blob ledger.Blob) (p *plan.Plan) {
		if err := json.Unmarshal(blob.Inline, &p); err != nil {
			s.Fatal(err)
		}
		return p
	}
	facts := Facts{Report: report, Now: s.now, RetryBase: time.Second, Plan: ledger.Blob{Inline: data}}
	if shown := s.l.Phase.Unfinished().Shown; shown != nil {
		facts.Shown = read(shown.Blob)
	}
	if s.l.Allowed != nil {
		facts.Allowed = read(s.l.Allowed.Plan)
	}
	if !s.l.RejectedPlan.IsZero() {
		facts.Rejected = read(s.l.RejectedPlan)
	}
	if s.l.Journal != nil {
		facts.Journal = read(s.l.Journal.Plan)
	}
	return facts
}

// run starts the run that is due, and reports on its first step.
func (s *script) run(report protocol.Report) {
	s.Helper()
	s.begin()
	s.report(report)
}

func planned(action plan.Action) protocol.Report {
	return protocol.Report{Plan: &plan.Plan{Described: true, Changes: []plan.Change{{Address: "fake.a", Action: action}}}}
}

func cleanPlan() protocol.Report { return protocol.Report{Plan: &plan.Plan{Described: true}} }

func applied() protocol.Report { return protocol.Report{Applied: &protocol.Applied{Completed: 1}} }

func failed(f protocol.Failure) protocol.Report { return protocol.Report{Failure: &f} }

func found(class diagnose.Class) protocol.Report {
	return protocol.Report{Findings: []protocol.Finding{{Finding: diagnose.Finding{Class: class, Address: "fake.a"}}}}
}

func (s *script) ready() metav1.Condition {
	return *meta.FindStatusCondition(s.ws.Status.Conditions, v1alpha1.ConditionReady)
}

// wantResting checks that no run follows at once, and that Ready has a reason.
func (s *script) wantResting(reason string) {
	s.Helper()
	s.reconcile()
	if got := s.ready(); got.Reason != reason || s.l.RunOpen() {
		s.Fatalf("the workspace is %s (%s), with a run open: %t; want it to rest as %s", got.Reason, got.Message, s.l.RunOpen(), reason)
	}
}

func (s *script) wantApplying() {
	s.Helper()
	if run := s.l.Run; run.Step.Kind != ledger.StepApply {
		s.Fatalf("the run goes on to %s: %s", run.Step.Kind, run.Step.Message)
	}
}

// waitingID returns the id of the plan that waits.
func (s *script) waitingID() string {
	s.Helper()
	waiting := s.l.WaitingPlan()
	if waiting == nil || waiting.ID == "" {
		s.Fatalf("no plan can be approved in phase %s", s.l.Phase.Name())
	}
	return waiting.ID
}

func (s *script) annotate(key, value string) { s.ws.Annotations[key] = value }

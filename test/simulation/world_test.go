package simulation

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// refusal says what the cloud refuses with the current credentials.
type refusal int

const (
	refusesNone refusal = iota
	refusesWrites
	refusesAll
)

// faults are the troubles that last until they are mended.
type faults struct {
	inputMissing, sourceUnanswered, dependencyNotReady bool
	secretsUnwritable, podsCannotStart, cacheLags      bool
	refusesCredentials                                 refusal
	// planFailures and changeFailures are percentages. A change that fails has one of the mishaps.
	planFailures, changeFailures int
	mishaps                      []mishap
}

// world is one workspace, with everything around it.
type world struct {
	faults

	random *rand.Rand
	now    time.Time
	model  *model
	trace  []string
	totals totals

	ws   *v1alpha1.TerraformWorkspace
	gone bool
	// variables are in the spec if variablesInSpec is true, and else in a Secret.
	variables, earlierVariables intent
	variablesInSpec             bool
	revision                    revision
	commits, credentials        int
	previewRequest              *v1alpha1.WorkspaceRun
	// readIDs lists the plan ids that people have read in the status.
	readIDs []string

	// ledger is always decoded from stored.
	ledger *ledger.Ledger
	stored []byte
	plans  map[string]storedPlan

	// cached is the workspace's metadata in the workspace controller's cache, or nil if that is current.
	cached      *metav1.ObjectMeta
	leaderSince time.Time
	// changed is true if the workspace controller has been woken. wake and superviseAt are when the two controllers
	// asked to look again.
	changed           bool
	wake, superviseAt time.Time

	cloud   cloud
	backend ledger.Backend
	// lostState is the state from before the backend lost it.
	lostState  *state
	lockHolder *runner
	// job is the runner of the ledger's run. runners also has those of previews, and of closed runs.
	job     *runner
	runners []*runner

	// forgetsCancels takes out the rule that a cancel ends an approval. cancelledWork is what the last cancel ended.
	forgetsCancels bool
	cancelledWork  ledger.Work
}

func newWorld(seed, life uint64) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, life)), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), changed: true,
		ledger: ledger.New(), plans: map[string]storedPlan{}, totals: newTotals(),
		cloud: cloud{state: state{objects: map[string]object{}}, quirks: map[string]quirk{}},
	}
	w.model = newModel(w)
	w.ledger.DigestKey = []byte("the same key in every life")
	w.backend = pick(w, ledger.Backend{Type: "managed"}, ledger.Backend{Type: "s3", Digest: "bucket"})
	w.ws = &v1alpha1.TerraformWorkspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "app", UID: "first", Generation: 1, Annotations: map[string]string{}},
		Spec: v1alpha1.WorkspaceSpec{
			Mode: v1alpha1.ModeApply, RequireApproval: pick(w, approvalPolicies...),
			Drift:          v1alpha1.Drift{Interval: metav1.Duration{Duration: time.Hour}, Policy: pick(w, driftPolicies...)},
			DeletionPolicy: pick(w, v1alpha1.DeletionDestroy, v1alpha1.DeletionDestroy, v1alpha1.DeletionOrphan),
		},
	}
	if w.chance(40) {
		w.ws.Spec.ApplyWindows = windows
	}
	w.variablesInSpec, w.cacheLags = w.chance(50), w.chance(30)
	w.setVariables(intent{blocks: [...]block{{present: true}, {present: w.chance(50)}, {present: w.chance(50)}}})
	w.planFailures, w.changeFailures = pick(w, 0, 0, 5, 25), pick(w, 0, 10, 30, 90)
	w.mishaps = pick(w, mishaps, mishaps, []mishap{pick(w, mishaps...)}, []mishap{throttled, pick(w, mishaps...)})
	w.logf("start: backend %s, requireApproval %s, drift.policy %s, deletionPolicy %s, %d windows",
		w.backend.Type, w.ws.Spec.RequireApproval, w.ws.Spec.Drift.Policy, w.ws.Spec.DeletionPolicy, len(w.ws.Spec.ApplyWindows))
	w.save()
	return w
}

func (w *world) inputs() inputs {
	in := inputs{w.variables, w.revision}
	in.destroy, in.deletion = w.ws.Spec.Mode == v1alpha1.ModeDestroy, w.ws.DeletionTimestamp != nil
	return in
}

// save stores the ledger and reads it back, so that each step starts as after a restart.
func (w *world) save() {
	transitions := w.ledger.NewTransitions
	for _, t := range transitions {
		w.logf("    %s: %s -> %s %s", t.Event, t.From, t.To, t.EndedApproval)
		w.totals.transitions[move{t.Event, t.From}]++
	}
	data, err := ledger.Encode(w.ledger)
	w.must(err)
	if bytes.Equal(data, w.stored) {
		w.ledger.NewTransitions = nil
		return
	}
	w.rememberCancelledApproval(transitions)
	w.stored, w.changed = data, true
	w.ledger = w.read()
	w.model.ledgerSaved(transitions)
}

func (w *world) read() *ledger.Ledger {
	l, _, err := ledger.Decode(w.stored)
	w.must(err)
	return l
}

func (w *world) phase() ledger.PhaseName { return w.ledger.Phase.Name() }

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) logf(format string, args ...any) {
	w.trace = append(w.trace, w.now.Format("02 15:04:05 ")+fmt.Sprintf(format, args...))
}

// brokenPromise is what a life panics with, to end at once.
type brokenPromise string

func (w *world) failf(format string, args ...any) { panic(brokenPromise(fmt.Sprintf(format, args...))) }

func (w *world) must(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

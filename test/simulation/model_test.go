package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// model keeps its own account of what is allowed. It is told what people did, when the manager had the chance to see
// that, and what happened in the cloud. From the ledger it reads only what `kubectl driftsafe status` shows.
type model struct {
	w *world

	// seen is the workspace as the manager last had to take it in.
	seen struct {
		inputs
		uid, settings, credentials string
		// requests has the values of annotations. People never use one twice.
		requests map[string]bool
	}
	// inherited is true from the moment the workspace is made again until that one has applied, or been in sync.
	inherited bool
	// stateReplaced is true from a push or an accept until the manager has to take it in.
	stateReplaced bool

	// offer is the last plan that waited with an id, until that id ends. approvedApply is the offer whose apply has begun.
	offer, approvedApply *offer
	endedIDs             map[string]bool
	// storedApproval is the plan id of the approval that the ledger had when it was last saved.
	storedApproval string
	// stopped is true from a cancel or a rejection until something lifts it. A later one-time run may go around it.
	stopped, onceAsked bool
	// inputsAtStop is the inputs that the controller could first read after the stop, or nil.
	inputsAtStop *inputs
	// rejected is the last plan that was rejected, until the workspace is in sync.
	rejected      *enginePlan
	askedToUnlock map[string]bool

	// run is the last run, and earlierRun the one before it, if they have the same intent.
	run, earlierRun runAccount
	// failedApplies counts the runs whose apply failed, and backoffs the waits for a retry, since the last success or
	// the last act of a person.
	failedApplies, backoffs int
	// wantsCredentials is true if a run has failed for want of credentials since then.
	wantsCredentials bool
	// lackedCredentials is true if the last failure of a run other than a check was for want of credentials.
	lackedCredentials bool

	// planned is the inputs of the last whole plan, and inSync those that were last clean or applied in full.
	planned, inSync inputs
	// othersWroteAt is the serial of a write of someone else that no person has accepted, or 0.
	othersWroteAt int64
	// backendConfirmed is true once a plan was clean or applied.
	backendConfirmed bool

	// recovering is the plan whose apply met an inconsistency or was interrupted.
	recovering *enginePlan
	// untracked has, for each address with an object that the state lacks, the number of the last plan before that.
	untracked map[string]int
	// leftTainted has the objects that an inconsistency or an interruption tainted, and disturbed the addresses of both.
	leftTainted map[int]bool
	disturbed   map[string]bool
}

// offer is a plan that a person can approve.
type offer struct {
	id   string
	plan *enginePlan
	// byAnnotation and bySpec say how it was approved, if it was.
	byAnnotation, bySpec bool
	// intentChanged is true if the intent has changed since the plan last waited.
	intentChanged bool
}

func (o *offer) approved() bool { return o != nil && (o.byAnnotation || o.bySpec) }

// runAccount is what the model knows of one run.
type runAccount struct {
	name    string
	intent  intent
	applies int
	// skipsDependency is true if a dependency was not Ready when the run was opened.
	skipsDependency bool
}

func newModel(w *world) *model {
	m := &model{
		w: w, endedIDs: map[string]bool{}, askedToUnlock: map[string]bool{},
		untracked: map[string]int{}, leftTainted: map[int]bool{}, disturbed: map[string]bool{},
	}
	m.seen.requests = map[string]bool{}
	return m
}

func isResting(phase ledger.PhaseName) bool {
	return slices.Contains(restingPhases, phase)
}

// isNew says whether an annotation has a value that the manager has not had to take in, and notes that it now has.
func (m *model) isNew(annotation string) bool {
	value := m.w.ws.Annotations[annotation]
	isNew := value != "" && !m.seen.requests[value]
	m.seen.requests[value] = true
	return isNew
}

// controllerLooks takes in what the workspace controller is about to see.
func (m *model) controllerLooks(inputsKnown bool) {
	w := m.w
	current, phase := w.inputs(), w.phase()
	running, waits := phase == ledger.PhaseRunning, isResting(phase)
	isRejected := m.isRejected()
	m.noteInputsAtStop(inputsKnown)
	// Only a change that comes after a cancel or a rejection lifts it.
	staysStopped := m.stopped && (m.inputsAtStop == nil || m.inputsAtStop.intent == current.intent && m.inputsAtStop.source == current.source)
	if uid := string(w.ws.UID); uid != m.seen.uid {
		m.seen.uid, m.inherited = uid, m.seen.uid != ""
		m.endApprovals()
	}
	if inputsKnown && current.intent != m.seen.intent && (!running || m.run.applies == 0) {
		m.seen.inputs, waits = current, false
		m.endApprovals()
		m.startOver()
		m.stopped = staysStopped
		if m.offer != nil {
			m.offer.intentChanged = true
		}
	}
	if inputsKnown && current.revision != m.seen.revision && !running {
		staysStopped = staysStopped || m.stopped && current.source == m.seen.source
		m.seen.revision, waits = current.revision, false
		m.end(m.approvedApply)
		m.startOver()
		m.stopped = staysStopped
	}
	if !running {
		m.takeRequests(inputsKnown)
	}
	m.takeApproval(waits)
	m.takeStops(isRejected)
	m.noteInputsAtStop(inputsKnown)
}

func (m *model) noteInputsAtStop(inputsKnown bool) {
	if m.stopped && m.inputsAtStop == nil && inputsKnown {
		m.inputsAtStop = new(m.w.inputs())
	}
}

// gatewayLooks takes in what the gateway sees before it gives a step.
func (m *model) gatewayLooks() { m.takeStops(m.isRejected()) }

// takeRequests takes in what waits for the end of a run.
func (m *model) takeRequests(inputsKnown bool) {
	spec := m.w.ws.Spec
	settings := fmt.Sprint(spec.Mode, spec.RequireApproval, spec.Drift.Policy, spec.Rules, spec.ApplyWindows, len(spec.Nondeterminism.FallbackVars), spec.Vars)
	if settings != m.seen.settings {
		m.seen.settings = settings
		m.resetCounts()
	}
	if m.isNew(v1alpha1.RetryAnnotation) {
		m.lift()
	}
	if m.isNew(v1alpha1.UpgradeAnnotation) && m.run.name != "" {
		m.endApprovals()
		m.lift()
	}
	if m.stateReplaced {
		m.stateReplaced = false
		m.startOver()
	}
	if inputsKnown && m.isNew(v1alpha1.OnceAnnotation) {
		m.endApprovals()
		m.onceAsked, m.recovering = true, nil
		m.resetCounts()
	}
}

// takeApproval takes in an approval of the offer. One of a plan that no longer waits is refused, except in the spec
// with an unchanged intent.
func (m *model) takeApproval(waits bool) {
	o, ws := m.offer, m.w.ws
	if o == nil || o.approved() {
		return
	}
	o.byAnnotation, o.bySpec = ws.Annotations[v1alpha1.ApproveAnnotation] == o.id, ws.Spec.ApprovedPlan == o.id
	switch {
	case !o.approved():
	case waits || o.bySpec && !o.intentChanged:
		m.resetCounts()
	default:
		m.end(o)
	}
}

func (m *model) isRejected() bool {
	id := m.w.ws.Annotations[v1alpha1.RejectAnnotation]
	return m.offer != nil && m.offer.id == id || m.approvedApply != nil && m.approvedApply.id == id
}

// takeStops takes in everything by which a person says no.
func (m *model) takeStops(isRejected bool) {
	ws, phase := m.w.ws, m.w.phase()
	if o := m.offer; o != nil && o.bySpec && !o.byAnnotation && ws.Spec.ApprovedPlan != o.id {
		m.end(o)
	}
	name, _, _ := strings.Cut(ws.Annotations[v1alpha1.CancelAnnotation], " ")
	hasWork := phase == ledger.PhaseAwaitingWindow || phase != ledger.PhaseSettled && !isResting(phase)
	isCancelled := m.isNew(v1alpha1.CancelAnnotation) && name != "" && (name == m.run.name || name == m.earlierRun.name) && hasWork
	if !isCancelled && !isRejected {
		return
	}
	for _, o := range []*offer{m.approvedApply, m.offer} {
		if o != nil && o.id == ws.Annotations[v1alpha1.RejectAnnotation] {
			m.rejected = o.plan
		}
		m.end(o)
	}
	m.stopped, m.onceAsked, m.inputsAtStop = true, false, nil
	// A request from before the stop does not lift it.
	m.isNew(v1alpha1.RetryAnnotation)
	m.isNew(v1alpha1.OnceAnnotation)
	m.isNew(v1alpha1.UpgradeAnnotation)
}

// end makes a plan's id invalid for good.
func (m *model) end(o *offer) {
	if o == nil {
		return
	}
	m.endedIDs[o.id] = true
	if m.offer == o {
		m.offer = nil
	}
	if m.approvedApply == o {
		m.approvedApply = nil
	}
}

func (m *model) endApprovals() {
	if m.offer.approved() {
		m.end(m.offer)
	}
	m.end(m.approvedApply)
}

func (m *model) lift() {
	m.stopped = false
	m.resetCounts()
}

func (m *model) resetCounts() { m.failedApplies, m.backoffs, m.wantsCredentials = 0, 0, false }

// startOver is for new work, which is no recovery of earlier work.
func (m *model) startOver() {
	m.lift()
	m.recovering = nil
}

// ledgerSaved takes in the phase and the plan that people can now see.
func (m *model) ledgerSaved(transitions []ledger.Transition) {
	l := m.w.ledger
	for _, t := range transitions {
		// The policy may end an approval sooner than the promises demand.
		for _, o := range []*offer{m.offer, m.approvedApply} {
			if o != nil && o.id == t.EndedApproval {
				m.end(o)
			}
		}
		m.countRetries(t)
	}
	m.checkEndOfApproval(transitions)
	phase, waiting := m.w.phase(), l.WaitingPlan()
	if phase != ledger.PhaseSettled && !isResting(phase) {
		return
	}
	if phase != ledger.PhaseAwaitingWindow {
		m.end(m.approvedApply)
	}
	if m.offer != nil && (waiting == nil || waiting.ID != m.offer.id) {
		m.end(m.offer)
	}
	if waiting == nil || waiting.ID == "" {
		return
	}
	if m.endedIDs[waiting.ID] {
		m.w.failf("promise 1: %s waits again, although that id had ended", waiting.ID)
	}
	shown := m.w.plans[waiting.Blob.Name].actual
	if m.offer == nil {
		m.offer = &offer{id: waiting.ID, plan: shown}
	} else if !coversExactly(m.offer.plan, shown) || !coversExactly(shown, m.offer.plan) {
		m.w.failf("promise 1: %s stood for %v, and now stands for %v", waiting.ID, m.offer.plan, shown)
	}
	m.offer.plan, m.offer.intentChanged = shown, false
}

func (m *model) statePushed() {
	m.stateReplaced, m.othersWroteAt = true, m.w.cloud.state.serial
}

// stateAccepted is for a person who accepts an empty state, and so the creation of everything a second time.
func (m *model) stateAccepted() {
	m.stateReplaced, m.othersWroteAt = true, 0
}

// othersWroteState counts a write only if driftsafe can tell it from its own.
func (m *model) othersWroteState() {
	if known := m.w.ledger.State; !known.Uncertain && known.Backend.Type != "" && !m.w.ledger.Leased() {
		m.othersWroteAt = m.w.cloud.state.serial
	}
}

func (m *model) leftBehind(o object) { m.leftTainted[o.id] = o.tainted }

func (m *model) lostTrackOf(c change) {
	if c.action.Creates() {
		m.untracked[c.address] = m.w.cloud.lastID
	}
}

// applyWentWrong notes an inconsistency or an interruption, with the address whose object it may have changed, or "".
func (m *model) applyWentWrong(p *enginePlan, address string) {
	m.disturbed[address] = true
	if m.recovering == nil {
		m.recovering = p
	}
}

// runAbandoned is for a run that was closed without its runner's report.
func (m *model) runAbandoned(r *runner) {
	if r.writing() {
		m.w.failf("promise 4: %s lost the lease while its runner may still write", r.run)
	}
}

// takeReport notes what a report proves.
func (m *model) takeReport(r *runner) {
	report := r.report
	if report.Failure != nil && m.w.phase() == ledger.PhaseRunning {
		m.wantsCredentials = m.wantsCredentials || report.Failure.Credentials
		m.lackedCredentials = report.Failure.Credentials
	}
	if report.Failed() || r.plan == nil || len(r.plan.options.Target) > 0 {
		return
	}
	isClean := report.Plan != nil && !slices.ContainsFunc(r.plan.changes, func(c change) bool { return !isNoise(r.plan, c) })
	if report.Plan != nil {
		m.planned = r.inputs
	}
	if isClean || r.step.Kind == ledger.StepApply {
		m.inSync, m.backendConfirmed, m.recovering, m.othersWroteAt = r.inputs, true, nil, 0
		clear(m.disturbed)
		m.rejected, m.inherited = nil, false
		m.lift()
	}
}

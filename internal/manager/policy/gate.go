package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// objection is why a plan is not applied now.
type objection struct {
	// event is needsApproval, needsWindow, driftFound or, with a pause, needsPause.
	event ledger.Event
	note  ledger.Note
	pause *ledger.Pause
	// approvable is true if the plan gets an id.
	approvable bool
	findings   []ledger.Finding
}

func pauseObjection(kind ledger.PauseKind, note ledger.Note) *objection {
	return &objection{event: needsPause, note: note, pause: &ledger.Pause{Kind: kind, Note: note}}
}

func standingObjection(pause *ledger.Pause) *objection {
	return &objection{event: needsPause, note: pause.Note, pause: pause}
}

func approvalObjection(why string) *objection {
	return &objection{event: needsApproval, approvable: true, note: ledger.Note{Reason: v1alpha1.ReasonAwaitingApproval, Message: why}}
}

func driftObjection(why string, approvable bool) *objection {
	return &objection{event: driftFound, approvable: approvable, note: ledger.Note{Reason: v1alpha1.ReasonDriftDetected, Message: why}}
}

// gate applies the plan, or ends the run with the reason not to.
func (r *reportContext) gate() ledger.Step {
	r.holdUnplannedChanges()
	isApproved := r.approvalCoversPlan()
	o := r.firstObjection(isApproved)
	switch {
	case o != nil && !r.Report.Plan.Described:
		return r.describe()
	case o != nil:
		return r.leaveWaiting(*o, isApproved)
	case r.run.Background():
		return r.handToNextRun()
	case outdated(r.ws, r.l):
		return r.stop()
	case r.Report.Terminating:
		return r.failTerminating()
	}
	return r.startApply(isApproved)
}

// denials describes the matches of the rules that deny the plan, or is empty.
func (r *reportContext) denials() string {
	return strings.Join(matchRules(r.ws.Spec.Rules, v1alpha1.EffectDeny, r.Report.Plan.Changes), "; ")
}

// firstObjection returns the first reason not to apply the plan now, or nil.
func (r *reportContext) firstObjection(isApproved bool) *objection {
	spec, denials := r.ws.Spec, r.denials()
	switch {
	case spec.Mode == v1alpha1.ModeObserve && isStopped(r.work()) && r.standingPause() != nil:
		return standingObjection(r.standingPause()) // it must still stand when the mode changes back
	case spec.Mode == v1alpha1.ModeObserve:
		return driftObjection("mode is Observe, so it is not applied", false)
	case denials != "" && r.onlyReportsDrift() && r.standingPause() == nil:
		return driftObjection("it is denied: "+denials, false)
	case denials != "":
		return pauseObjection(ledger.PauseRefused, ledger.Note{
			Reason: v1alpha1.ReasonPlanDenied, Message: "The plan is denied: " + denials + ". Change the module or spec.rules.",
		})
	}
	if !isApproved {
		if o := r.needsPerson(); o != nil {
			return o
		}
	}
	if current := r.l.Current(); current != nil && current.Blob.Size > protocol.MaxStateBytes/10 && !r.run.Destroy {
		return pauseObjection(ledger.PauseRefused, ledger.Note{Reason: v1alpha1.ReasonStateTooLarge, Message: fmt.Sprintf(
			"The managed state is over %d MiB, compressed. Split the module, or give it a backend of its own.", protocol.MaxStateBytes/10>>20)})
	}
	if opens := nextOpening(spec.ApplyWindows, r.Now); r.run.Applies == 0 && opens.After(r.Now) {
		return &objection{event: needsWindow, approvable: true, note: ledger.Note{
			Reason: v1alpha1.ReasonWaitingForWindow, Message: "the next apply window opens at " + opens.UTC().Format(time.RFC3339),
		}}
	}
	return nil
}

// needsPerson returns the first reason why policy alone may not apply the plan, or nil.
func (r *reportContext) needsPerson() *objection {
	held, standing := r.holdsObjection(), r.standingPause()
	switch {
	case held != nil && (held.pause != nil || standing == nil):
		return held
	case standing != nil:
		return standingObjection(standing)
	}
	rest := r.unapprovedPart()
	switch {
	case rest.Empty():
		return nil
	case r.onlyReportsDrift():
		return driftObjection("it would correct drift", true)
	}
	if o := r.perpetualDiffObjection(); o != nil {
		return o
	}
	if reasons := r.approvalReasons(rest); len(reasons) > 0 {
		return approvalObjection(strings.Join(reasons, "; "))
	}
	return nil
}

// approvalReasons lists why the changes in p need approval.
func (r *reportContext) approvalReasons(p *plan.Plan) (reasons []string) {
	spec, l := r.ws.Spec, r.l
	if spec.RequireApproval != v1alpha1.ApprovalNever {
		reasons = destructiveReasons(p)
		if len(reasons) == 0 && spec.RequireApproval != v1alpha1.ApprovalDestructive {
			reasons = append(reasons, "requireApproval is Always")
		}
		if !l.BackendConfirmed && !r.run.Backend.Managed() {
			reasons = append(reasons, "it is the first plan on the module's own backend, where a mistyped key would read as an empty state")
		}
	}
	reasons = append(reasons, r.lostObjectReasons(p)...)
	if l.WrittenByOthers {
		reasons = append(reasons, "someone else wrote the state since the last run")
	}
	if repeated := r.repeatedRejections(p); len(repeated) > 0 {
		reasons = append(reasons, "it repeats what was rejected: "+list(repeated))
	}
	if r.run.SkipsDependency {
		reasons = append(reasons, "a workspace that this one depends on is not Ready, so it uses that one's last outputs")
	}
	if touched := r.touchedDrift(p); len(touched) > 0 {
		reasons = append(reasons, "it touches what has drifted: "+describeDrift(touched))
	}
	return append(reasons, matchRules(spec.Rules, v1alpha1.EffectRequireApproval, p.Changes)...)
}

// destructiveReasons names the changes that lose an object. A forget is one: the object stays, but nothing tracks it,
// and the next create makes a second one.
func destructiveReasons(p *plan.Plan) (reasons []string) {
	destroyed := addressesWhere(p, func(c plan.Change) bool { return c.Action.Destroys() })
	forgotten := addressesWhere(p, func(c plan.Change) bool { return c.Action == plan.Forget && !isVanished(c) })
	if len(destroyed) > 0 {
		reasons = append(reasons, "it deletes or replaces "+list(destroyed))
	}
	if len(forgotten) > 0 {
		reasons = append(reasons, "it forgets "+list(forgotten))
	}
	return reasons
}

// standingPause returns the sticky pause, if the plan would try again what that pause stops. The first plan of a
// one-time run goes around it.
func (r *reportContext) standingPause() *ledger.Pause {
	pause := stickyPause(r.work().Pause)
	if pause == nil || r.run.Scope != nil && r.run.Applies == 0 {
		return nil
	}
	isPaused := func(c plan.Change) bool { return slices.Contains(pause.Addresses, c.Address) }
	if len(pause.Addresses) == 0 || slices.ContainsFunc(r.Report.Plan.Changes, isPaused) {
		return pause
	}
	return nil
}

// leaveWaiting ends the run, and keeps its plan for people to read and perhaps to approve.
func (r *reportContext) leaveWaiting(o objection, isApproved bool) ledger.Step {
	if r.run.Scope != nil && r.run.Applies == 0 && o.pause != nil && !o.approvable {
		r.run.Plan = new(summarize(r.Report.Plan))
		return r.failOnce(o.note)
	}
	r.updateFindings(o.findings...)
	if r.ws.Spec.Mode == v1alpha1.ModeObserve {
		r.l.Outputs = r.Outputs
	} else if r.diffIsDrift() {
		r.updateDestroyInputs()
	}
	if o.event == needsWindow && (isApproved || r.inheritsApproval()) {
		o.event = approvedNeedsWindow
	}
	if o.event == driftFound && r.run.Scope != nil {
		o.event = onceEnded // only a plan of the whole module can make the workspace Ready
	}
	shown := r.showPlan(o.note)
	if o.approvable {
		shown.Scope = r.run.Scope // otherwise the one-time run ends here, or each check would repeat it
	}
	outcome := ledger.OutcomePaused
	if o.pause == nil {
		outcome = ledger.OutcomePlanned
		shown.Note.Message = fmt.Sprintf("A plan with %s waits: %s.%s", inWords(shown.PlanSummary), o.note.Message, r.whatMoved())
	}
	switch approvedPlan := r.work().Shown; {
	case isApproved && o.event == approvedNeedsWindow:
		// The approval stays with the plan that was shown, even if this one does less.
		shown.PlanSummary, shown.Blob = approvedPlan.PlanSummary, approvedPlan.Blob
	case o.approvable:
		shown.ID = r.planID()
	}
	if r.run.Applies == 0 {
		r.run.Plan.ID = shown.ID
	}
	return r.finish(ending{outcome: outcome, note: shown.Note, event: event{name: o.event, plan: shown, pause: o.pause}})
}

// showPlan returns the reported plan as one to keep, without an id.
func (r *reportContext) showPlan(note ledger.Note) *ledger.ShownPlan {
	summary := summarize(r.Report.Plan)
	if r.run.Applies == 0 {
		r.run.Plan = &summary
	}
	return &ledger.ShownPlan{PlanSummary: summary, Blob: r.Plan, Note: note}
}

// handToNextRun ends a check whose plan may be applied. Another run does that, with a lock and the right to write.
func (r *reportContext) handToNextRun() ledger.Step {
	r.run.Plan = new(summarize(r.Report.Plan))
	return r.finish(ending{
		outcome: ledger.OutcomePlanned, note: ledger.Note{Message: "The plan may be applied, so another run follows."}, event: event{name: needsAnotherRun},
	})
}

// startApply writes the plan in the journal, and tells the runner to apply it.
func (r *reportContext) startApply(isApproved bool) ledger.Step {
	l, run := r.l, r.run
	r.updateFindings()
	name := applyStarted
	if isApproved || r.inheritsApproval() {
		name = approvedApplyStarted
	}
	move(l, event{name: name}, r.Now)
	run.Approval = r.work().Approval
	if run.Applies == 0 {
		run.Plan = new(summarize(r.Report.Plan))
	}
	if isApproved {
		run.Plan.ID = run.Approval.PlanID
		l.Holds = slices.DeleteFunc(l.Holds, r.stopsPlan())
	}
	if isApproved || l.Allowed == nil {
		l.Allowed = &ledger.AllowedPlan{Plan: r.Plan}
	}
	if run.Inputs != l.Synced {
		l.Synced = ledger.Inputs{} // from here on, even the old inputs would be a change
	}
	r.updateDestroyInputs()
	l.LastApply, l.BackendConfirmed, l.State.Uncertain = run.Name, true, true
	l.Inherited = false
	run.Applies++
	step := r.next(ledger.Step{Kind: ledger.StepApply})
	l.Journal = &ledger.Journal{Plan: r.Plan, Apply: run.ApplyID()}
	return step
}

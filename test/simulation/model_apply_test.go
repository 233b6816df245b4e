package simulation

import (
	"slices"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// checkStep checks a step that a runner is about to get.
func (m *model) checkStep(r *runner, run *ledger.Run, step ledger.Step) {
	w := m.w
	onlyReads := run.Trigger == ledger.TriggerCheck || run.Trigger == ledger.TriggerPreview
	switch step.Kind {
	case ledger.StepPlan, ledger.StepProbe:
		if onlyReads && !step.Plan.NoLock {
			w.failf("promise 4: a %s takes the lock", run.Trigger)
		}
		return
	case ledger.StepExit:
		m.checkVerdict(r, run)
		return
	case ledger.StepDescribe:
		return
	}
	if onlyReads || w.ws.Spec.Mode == v1alpha1.ModeObserve {
		w.failf("promise 1: a run for %s is to %s in mode %s", run.Trigger, step.Kind, w.ws.Spec.Mode)
	}
	for _, other := range w.runners {
		if other != r && other.writing() {
			w.failf("promise 4: %s is to %s while %s still writes", r.run, step.Kind, other.run)
		}
	}
	if lock := w.cloud.lock; step.Kind == ledger.StepUnlock && lock != nil && lock.ID == step.LockID {
		if holder := w.lockHolder; !m.askedToUnlock[lock.ID] && (holder == nil || holder != r && !holder.ended) {
			w.failf("promise 4: the lock of %s is released", lock.Who)
		}
	}
	if step.Kind == ledger.StepApply {
		m.checkApply(r.plan, run.Scope)
	}
}

func (m *model) checkVerdict(r *runner, run *ledger.Run) {
	if run.Preview == nil || run.Preview.Verdict == nil {
		return
	}
	if decision := v1alpha1.Decision(run.Preview.Verdict.Decision); (decision == v1alpha1.DecisionDenied) != m.isDenied(r.plan) {
		m.w.failf("promise 9: the verdict on %v is %s", r.plan, decision)
	}
}

// checkApply checks a plan whose apply is about to begin, and uses up its approval.
func (m *model) checkApply(p *enginePlan, scope *ledger.Scope) {
	w := m.w
	w.totals.applies++
	m.checkNothingForbids(p, scope)
	if m.offer.approved() && coversExactly(m.offer.plan, p) {
		m.checkDuplicates(p, m.offer.plan)
		for _, c := range p.changes {
			delete(m.leftTainted, c.object)
		}
		m.end(m.approvedApply)
		m.approvedApply, m.offer, m.recovering, m.othersWroteAt = m.offer, nil, nil, 0
		m.stopped = m.stopped && scope != nil
	} else {
		if m.stopped && (scope == nil || !m.onceAsked) {
			w.failf("promise 1: %v is applied after a cancel or a rejection that nothing has lifted", p)
		}
		for _, c := range p.changes {
			if why := m.whyApprovalIsNeeded(p, c); why != "" && !m.inheritsApproval(p, c) {
				w.failf("promise 1: the %s of %s is applied without approval, although %s", c.action, c.address, why)
			}
		}
		m.checkDuplicates(p, &enginePlan{})
		m.checkRecovery(p)
		m.end(m.offer)
	}
	m.run.applies++
	m.inSync, m.backendConfirmed, m.inherited = inputs{}, true, false
	if m.run.applies > policy.MaxApplies {
		w.failf("promise 3: one run starts %d applies", m.run.applies)
	}
}

// checkNothingForbids checks the rules that no approval lifts.
func (m *model) checkNothingForbids(p *enginePlan, scope *ledger.Scope) {
	w, ws := m.w, m.w.ws
	isFirst, hour := m.run.applies == 0, w.now.Hour()
	switch {
	case m.isDenied(p):
		w.failf("promise 1: %v is applied against a Deny rule", p)
	case isFirst && ws.Spec.Suspend:
		w.failf("promise 1: an apply starts while the workspace is suspended")
	case isFirst && len(ws.Spec.ApplyWindows) > 0 && hour >= 6 && hour < 22:
		w.failf("promise 1: an apply starts outside the window")
	case isFirst && p.inputs.intent != m.seen.intent:
		w.failf("promise 1: an apply starts for an intent that the controller knows to be outdated")
	case isFirst && p.options.Destroy != (ws.Spec.Mode == v1alpha1.ModeDestroy || ws.DeletionTimestamp != nil):
		w.failf("promise 1: an apply starts with destroy %t, which is not what the workspace asks for", p.options.Destroy)
	case isFirst && ws.DeletionTimestamp != nil && ws.Spec.DeletionPolicy != v1alpha1.DeletionDestroy:
		w.failf("promise 1: an apply starts for a deleted workspace that is to keep its objects")
	case w.lostState != nil && p.state.Resources == 0:
		w.failf("promise 5: a plan is applied that was made from a lost state")
	}
	for _, c := range p.changes {
		if scope != nil && slices.Contains(scope.Exclude, c.address) {
			w.failf("promise 1: a one-time run changes %s, which it excludes", c.address)
		}
	}
}

func (m *model) hasRule(rule v1alpha1.Rule) bool { return slices.Contains(m.w.ws.Spec.Rules, rule) }

func (m *model) isDenied(p *enginePlan) bool {
	return m.hasRule(denyRule) && p.changeAt("fake.b").action.Destroys()
}

// whyApprovalIsNeeded follows the table in docs/approvals.md. It returns "" if policy alone allows the change.
func (m *model) whyApprovalIsNeeded(p *enginePlan, c change) string {
	spec := m.w.ws.Spec
	switch {
	case spec.RequireApproval == v1alpha1.ApprovalAlways:
		return "requireApproval is Always"
	case spec.RequireApproval == v1alpha1.ApprovalDestructive && (c.action.Destroys() || c.action == plan.Forget):
		return "requireApproval is Destructive"
	case spec.RequireApproval != v1alpha1.ApprovalNever && !m.backendConfirmed && !m.w.backend.Managed():
		return "it is the first plan on the module's own backend"
	case spec.Drift.Policy != v1alpha1.DriftCorrect && c.outside && !m.disturbed[c.address]:
		return "it undoes drift"
	case m.othersWroteAt != 0 && p.state.Serial >= m.othersWroteAt:
		return "someone else wrote the state"
	case m.hasRule(reviewRule) && (c.address == "fake.c" || c.action == plan.Invoke):
		return "a rule demands it"
	case m.rejected != nil && m.rejected.changeAt(c.address).action == c.action:
		return "it was rejected"
	case m.run.skipsDependency:
		return "a dependency is not Ready"
	}
	return ""
}

// coversExactly says whether each change of p was shown just so, for the same code.
func coversExactly(shown, p *enginePlan) bool {
	return shown.inputs.code == p.inputs.code && !slices.ContainsFunc(p.changes, func(c change) bool {
		return visible(shown.changeAt(c.address)) != visible(c)
	})
}

// visible returns what a person sees of a change.
func visible(c change) change {
	if c.action == plan.Update {
		c.object, c.before.zone, c.after.zone = 0, 0, 0
	}
	if c.action == plan.Update && c.before == c.after {
		c.before, c.after = attributes{}, attributes{}
	}
	if c.action == plan.Forget {
		c.object = 0
	}
	c.outside, c.unstable, c.tainted = false, false, false
	return c
}

// isNoise says whether a change comes only from a value that differs on every plan.
func isNoise(p *enginePlan, c change) bool {
	if c.action == plan.Invoke {
		c = p.changeAt(addresses[0])
	}
	return c.unstable && c.object != 0 && c.before == c.after && !c.tainted
}

// inheritsApproval says whether a change is what is left of an approved apply.
func (m *model) inheritsApproval(p *enginePlan, c change) bool {
	if m.approvedApply == nil || m.approvedApply.plan.inputs.code != p.inputs.code {
		return false
	}
	approved := m.approvedApply.plan.changeAt(c.address)
	switch c.action {
	case plan.Update:
		return (approved.action == plan.Update || approved.action.Creates()) && approved.after == c.after
	case plan.Create:
		return approved.action.Creates() && approved.after == c.after
	}
	return approved.action == c.action && approved.object == c.object && approved.after == c.after
}

// checkDuplicates checks that an object which may exist untracked is made again only if a person approved that since.
func (m *model) checkDuplicates(p, approved *enginePlan) {
	for _, c := range p.changes {
		lostAt, isUntracked := m.untracked[c.address]
		if !isUntracked || !c.action.Creates() {
			continue
		}
		if approved.id <= lostAt {
			m.w.failf("promise 2: %s is created a second time", c.address)
		}
		delete(m.untracked, c.address)
	}
}

// checkRecovery checks what a plan destroys that no person has approved.
func (m *model) checkRecovery(p *enginePlan) {
	for _, c := range p.changes {
		if c.tainted && m.leftTainted[c.object] {
			m.w.failf("promise 2: %s is replaced for a taint that an inconsistency or an interruption left", c.address)
		}
		if m.recovering == nil || !c.action.Destroys() {
			continue
		}
		if allowed := m.recovering.changeAt(c.address); !allowed.action.Destroys() || allowed.object != c.object {
			m.w.failf("promise 2: a recovery destroys %s, which the allowed plan %v did not", c.address, m.recovering)
		}
	}
}

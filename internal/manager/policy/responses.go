package policy

import (
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// response is what a run does after an apply that met an inconsistency. The most cautious one among its findings,
// which is the highest, wins.
type response int

const (
	// replan plans again at once, and applies that plan if it is allowed.
	replan response = iota
	// probe plans twice more, to tell whether the value is nondeterministic, and then pauses.
	probe
	// review pauses, but plans once more first: the plan shows whether the cause is gone, and can be approved.
	review
	// halt pauses.
	halt
)

// situation is what is known of one finding.
type situation struct {
	class diagnose.Class
	// action is what the plan meant to do to the object.
	action plan.Action
	// again says that this run has met the same class at the same address and path before.
	again bool
	// progress says that the apply finished some change.
	progress bool
	// tainted says that the object exists and is tainted, and unfinished that its creation did not complete.
	tainted, unfinished bool
}

// row is one line of the table of responses.
type row struct {
	class diagnose.Class
	when  func(situation) bool
	then  response
	// hold, if set, keeps a later plan from duplicating or destroying the object. untaint keeps the object.
	hold    ledger.HoldKind
	untaint bool
}

func always(situation) bool       { return true }
func again(s situation) bool      { return s.again }
func stuck(s situation) bool      { return s.again && !s.progress }
func tainted(s situation) bool    { return s.tainted }
func unfinished(s situation) bool { return s.tainted && s.unfinished }
func deleting(s situation) bool   { return s.action == plan.Delete }

// responses is read from the top, and the first row that fits a finding applies. Whatever it says, a run starts at
// most MaxApplies applies, and every new plan passes the gate, which holds any delete or replace that the allowed
// plan did not have.
var responses = []row{
	// The object was not written, and the values that moved are now in the state.
	{class: diagnose.PlanChanged, when: stuck, then: probe},
	{class: diagnose.PlanChanged, when: always, then: replan},
	{class: diagnose.ActionChanged, when: stuck, then: halt},
	{class: diagnose.ActionChanged, when: always, then: replan},

	// The object exists. After a create it is tainted, and a blind repeat would destroy it.
	{class: diagnose.ResultDiffers, when: unfinished, then: review, hold: ledger.HoldTaint},
	{class: diagnose.ResultDiffers, when: tainted, then: replan, hold: ledger.HoldTaint, untaint: true},
	{class: diagnose.ResultDiffers, when: again, then: halt},
	{class: diagnose.ResultDiffers, when: always, then: replan},

	// The object probably exists, and the state or the next refresh says that it does not.
	{class: diagnose.ResourceVanished, when: deleting, then: review},
	{class: diagnose.ResourceVanished, when: always, then: review, hold: ledger.HoldCreate},

	// During an apply, the old object of a replacement may be gone already, so one more plan is worth it.
	{class: diagnose.InvalidPlan, when: again, then: halt},
	{class: diagnose.InvalidPlan, when: always, then: replan},
}

// respond returns the row for a situation. Any class without one, such as StateNotSaved, pauses.
func respond(s situation) row {
	for _, row := range responses {
		if row.class == s.class && row.when(s) {
			return row
		}
	}
	return row{then: halt}
}

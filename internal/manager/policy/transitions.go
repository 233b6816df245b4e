package policy

import (
	"slices"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Events that come from outside a run.
const (
	newOwner           ledger.Event = "NewOwner"           // the workspace was made again, restored or renamed
	newIntent          ledger.Event = "NewIntent"          // the spec's inputs or a variable changed
	newRevision        ledger.Event = "NewRevision"        // the source has a new revision of the module
	dependencyApplied  ledger.Event = "DependencyApplied"  // a workspace that this one depends on has applied
	changedBeforeStop  ledger.Event = "ChangedBeforeStop"  // new intent or a new revision that came before a cancel or a rejection
	unreadableEdit     ledger.Event = "UnreadableEdit"     // the spec changed, and its inputs cannot be read
	onceDropped        ledger.Event = "OnceDropped"        // the workspace that asked for a one-time run was replaced
	newSettings        ledger.Event = "NewSettings"        // another field of the spec changed, such as a rule or a window
	newCredentials     ledger.Event = "NewCredentials"     // a credential was rotated
	awaitedCredentials ledger.Event = "AwaitedCredentials" // the same, after a run failed for want of credentials
	approved           ledger.Event = "Approved"           // a person approved the plan that waits
	approvedInSpec     ledger.Event = "ApprovedInSpec"     // approvedPlan names the last plan, and only the revision is newer
	approvedTooLate    ledger.Event = "ApprovedTooLate"    // any other approval of a plan that no longer waits
	approvalWithdrawn  ledger.Event = "ApprovalWithdrawn"  // approvedPlan was removed before the apply began
	cancelled          ledger.Event = "Cancelled"          // a person cancelled the open or the last run
	rejected           ledger.Event = "Rejected"           // a person rejected the plan
	retryRequested     ledger.Event = "RetryRequested"     // a person asked to retry
	onceRequested      ledger.Event = "OnceRequested"      // a person asked for a one-time run
	upgradeRequested   ledger.Event = "UpgradeRequested"   // a person dropped the pinned versions
	unlockRequested    ledger.Event = "UnlockRequested"    // a person asked to release the lock
	stateReplaced      ledger.Event = "StateReplaced"      // a person pushed or accepted a state
	waitIsOver         ledger.Event = "WaitIsOver"         // the time for the next try has come
	windowOpened       ledger.Event = "WindowOpened"       // an apply window opened
)

// Events that come from a run.
const (
	runOpened            ledger.Event = "RunOpened"            // nothing is in the way of the run
	applyStarted         ledger.Event = "ApplyStarted"         // policy alone allows the plan
	approvedApplyStarted ledger.Event = "ApprovedApplyStarted" // the approval covers the plan
	pauseExpected        ledger.Event = "PauseExpected"        // an apply met an inconsistency that needs a person
	inSync               ledger.Event = "InSync"               // the plan was clean, or was applied in full
	needsApproval        ledger.Event = "NeedsApproval"        // the plan needs a person, and no approval covers it
	needsWindow          ledger.Event = "NeedsWindow"          // policy allows the plan, but no window is open
	approvedNeedsWindow  ledger.Event = "ApprovedNeedsWindow"  // the approval covers the plan, but no window is open
	driftFound           ledger.Event = "DriftFound"           // the plan is drift that is only reported
	needsPause           ledger.Event = "NeedsPause"           // a denial, a hold, a finding, a last failure, or a pause that still stands
	needsAnotherRun      ledger.Event = "NeedsAnotherRun"      // the run was superseded, or a check found a plan that may be applied
	onceEnded            ledger.Event = "OnceEnded"            // a one-time run is over
	runFailed            ledger.Event = "RunFailed"            // the run failed, and a retry is left
	lockMet              ledger.Event = "LockMet"              // someone else has the backend lock
)

// transition is one row of the table. An empty column changes nothing.
type transition struct {
	on   ledger.Event
	from phaseSet
	// to is empty if the phase stays. trigger is that of the next run, if the new phase is RunOwed.
	to      ledger.PhaseName
	trigger ledger.Trigger

	approval approvalEffect
	pause    pauseEffect
	retries  retriesEffect
	// stop asks the open run to stop. A check also stops whenever the workspace moves to a new phase.
	stop ledger.Outcome
	// startsOver drops the plan that bounds a recovery, and puts the event's scope in place of a one-time run's.
	startsOver bool
	owesCheck  bool
}

// approvalEffect is what a transition does to the approval. Its text is for the docs.
type approvalEffect string

const (
	record  approvalEffect = "recorded"
	refuse  approvalEffect = "refused"
	consume approvalEffect = "now covers only this apply"
	// endIfApplying leaves an approval whose apply has not begun for the next plan to decide on.
	endIfApplying approvalEffect = "ends if its apply has begun"
	end           approvalEffect = "ends"
	endCancelled  approvalEffect = "ends as cancelled"
	endRejected   approvalEffect = "ends as rejected"
	endWithdrawn  approvalEffect = "ends as withdrawn"
)

// pauseEffect is what a transition does to the pause. Its text is for the docs.
type pauseEffect string

const (
	set  pauseEffect = "set"
	lift pauseEffect = "lifted"
	// liftOne leaves the pause that lies under the current one.
	liftOne pauseEffect = "lifted, but not one under it"
	// liftUnlessStopped is for events that do not say that a person wants to go on.
	liftUnlessStopped pauseEffect = "lifted, unless a person stopped the work"
	// liftUnlessOnce keeps the pause that a one-time run goes around.
	liftUnlessOnce pauseEffect = "lifted, except by a one-time run"
)

// retriesEffect is what a transition does to the counts that bound automatic tries. Its text is for the docs.
type retriesEffect string

const (
	resetFailures retriesEffect = "reset"
	// resetAll also forgets how often drift was corrected.
	resetAll retriesEffect = "reset, corrections too"
)

// phaseSet is some phases, with a name for the docs.
type phaseSet struct {
	name   string
	phases []ledger.PhaseName
}

func only(phases ...ledger.PhaseName) phaseSet { return phaseSet{phases: phases} }

var (
	running = only(ledger.PhaseRunning)
	// resting is the phases in which a plan can wait, and between is those that lie between two runs of one change.
	resting = phaseSet{"Resting", []ledger.PhaseName{ledger.PhaseAwaitingApproval, ledger.PhaseAwaitingWindow, ledger.PhaseDriftReported, ledger.PhasePaused}}
	between = phaseSet{"Between runs", []ledger.PhaseName{ledger.PhaseRunOwed, ledger.PhaseBackingOff, ledger.PhaseAwaitingLock}}

	atWork     = phaseSet{"Running, Between runs", slices.Concat(running.phases, between.phases)}
	unsettled  = phaseSet{"Resting, Between runs", slices.Concat(resting.phases, between.phases)}
	notRunning = phaseSet{"Any but Running", append([]ledger.PhaseName{ledger.PhaseSettled}, unsettled.phases...)}
	willApply  = phaseSet{"AwaitingWindow, Between runs", append([]ledger.PhaseName{ledger.PhaseAwaitingWindow}, between.phases...)}
	// planning is the phases in which a plan can end: Running, and those in which checks run.
	planning = phaseSet{"Running, or a check", append([]ledger.PhaseName{ledger.PhaseRunning, ledger.PhaseSettled}, resting.phases...)}
)

// transitions is the whole lifecycle. Nothing else changes a workspace's phase, approval or pause.
// TestTheDocsShowTheLifecycle keeps the copy in docs/architecture.md current.
var transitions = []transition{
	// The workspace changed. While it is Running, only new intent is taken in, and only before the first apply.
	{on: newIntent, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: end, pause: lift, retries: resetAll, startsOver: true},
	{on: newIntent, from: running, stop: ledger.OutcomeSuperseded, approval: end, pause: lift, retries: resetAll, startsOver: true},
	{on: newRevision, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: endIfApplying, pause: lift, retries: resetAll, startsOver: true},
	{on: changedBeforeStop, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: end, pause: liftUnlessStopped, retries: resetAll, startsOver: true},
	{on: dependencyApplied, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: endIfApplying, pause: liftUnlessStopped, retries: resetAll, startsOver: true},
	{on: newSettings, from: only(ledger.PhaseSettled), owesCheck: true},
	{on: newSettings, from: unsettled, to: ledger.PhaseRunOwed, trigger: ledger.TriggerRetry, pause: liftUnlessStopped, retries: resetAll},
	{on: unreadableEdit, from: unsettled, to: ledger.PhaseRunOwed, trigger: ledger.TriggerRetry, approval: end, pause: liftUnlessStopped, retries: resetAll},
	{on: newCredentials, from: notRunning, owesCheck: true},
	{on: awaitedCredentials, from: only(ledger.PhaseBackingOff), to: ledger.PhaseRunOwed, trigger: ledger.TriggerRetry},
	{on: awaitedCredentials, from: only(ledger.PhasePaused), to: ledger.PhaseRunOwed, trigger: ledger.TriggerRetry, pause: liftOne},

	// An approval or a one-time run is given to one workspace, and not to the next that takes its state over.
	{on: newOwner, from: atWork, approval: end},
	{on: newOwner, from: only(ledger.PhaseAwaitingWindow), to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: end},
	{on: onceDropped, from: unsettled, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange},
	{on: onceDropped, from: running, stop: ledger.OutcomeSuperseded},

	// A person answered a plan.
	{on: approved, from: resting, to: ledger.PhaseRunOwed, trigger: ledger.TriggerApproval, approval: record},
	{on: approvedInSpec, from: atWork, approval: record},
	{on: approvedTooLate, from: atWork, approval: refuse},
	{on: approvalWithdrawn, from: atWork, approval: endWithdrawn},
	{on: approvalWithdrawn, from: only(ledger.PhaseAwaitingWindow), to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: endWithdrawn},
	{on: rejected, from: unsettled, to: ledger.PhasePaused, approval: endRejected, pause: set},
	{on: rejected, from: running, stop: ledger.OutcomeCancelled, approval: endRejected, pause: set},
	{on: cancelled, from: willApply, to: ledger.PhasePaused, approval: endCancelled, pause: set},
	{on: cancelled, from: running, stop: ledger.OutcomeCancelled, approval: endCancelled, pause: set},

	// A person asked for a run, or the time for one has come.
	{on: retryRequested, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerRetry, pause: lift, retries: resetAll},
	{on: onceRequested, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerOnce, approval: end, startsOver: true},
	{on: upgradeRequested, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: end, pause: lift, retries: resetAll},
	{on: stateReplaced, from: notRunning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: end, pause: lift, retries: resetAll, startsOver: true},
	{on: unlockRequested, from: only(ledger.PhaseAwaitingLock), to: ledger.PhaseRunOwed, trigger: ledger.TriggerRetry},
	{on: waitIsOver, from: only(ledger.PhaseBackingOff, ledger.PhaseAwaitingLock), to: ledger.PhaseRunOwed, trigger: ledger.TriggerRetry},
	{on: windowOpened, from: only(ledger.PhaseAwaitingWindow), to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange},

	// A run goes on.
	{on: runOpened, from: only(ledger.PhaseRunOwed), to: ledger.PhaseRunning},
	{on: applyStarted, from: running, approval: end, pause: liftUnlessOnce},
	{on: approvedApplyStarted, from: running, approval: consume, pause: liftUnlessOnce},
	{on: pauseExpected, from: running, pause: set},

	// A run has ended. A check that fails or is stopped moves nothing.
	{on: inSync, from: planning, to: ledger.PhaseSettled, approval: end, pause: lift, retries: resetFailures},
	{on: needsApproval, from: planning, to: ledger.PhaseAwaitingApproval, approval: end, pause: liftUnlessOnce, retries: resetFailures},
	{on: needsWindow, from: planning, to: ledger.PhaseAwaitingWindow, approval: end, pause: liftUnlessOnce},
	{on: approvedNeedsWindow, from: planning, to: ledger.PhaseAwaitingWindow, pause: liftUnlessOnce},
	{on: driftFound, from: planning, to: ledger.PhaseDriftReported, approval: end, pause: lift, retries: resetFailures},
	{on: needsPause, from: planning, to: ledger.PhasePaused, approval: end, pause: set},
	{on: needsAnotherRun, from: planning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange},
	{on: onceEnded, from: planning, to: ledger.PhaseRunOwed, trigger: ledger.TriggerChange, approval: end, retries: resetFailures},
	{on: runFailed, from: running, to: ledger.PhaseBackingOff},
	{on: lockMet, from: running, to: ledger.PhaseAwaitingLock},
}

// findTransition returns the row for an event in a phase. With none, the event does not apply in that phase.
func findTransition(on ledger.Event, from ledger.PhaseName) (transition, bool) {
	for _, row := range transitions {
		if row.on == on && slices.Contains(row.from.phases, from) {
			return row, true
		}
	}
	return transition{}, false
}

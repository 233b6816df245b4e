package policy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// conditions is how a workspace shows in its Ready, Reconciling and Stalled conditions.
type conditions struct {
	ready metav1.ConditionStatus
	// also is the condition that is True beside Ready, with the same reason.
	also string
}

var (
	showReady       = conditions{ready: metav1.ConditionTrue}
	showWorking     = conditions{metav1.ConditionUnknown, v1alpha1.ConditionReconciling}
	showWaiting     = conditions{metav1.ConditionFalse, v1alpha1.ConditionReconciling}
	showNeedsPerson = conditions{ready: metav1.ConditionFalse}
	showStalled     = conditions{metav1.ConditionFalse, v1alpha1.ConditionStalled}
)

// phaseRule is what a phase means for scheduling and for status.
type phaseRule struct {
	phase ledger.PhaseName
	shows conditions
	// checks is true if drift checks run in the phase.
	checks bool
	// runFollows is true if a run that may apply follows without a person. A suspension then holds up work.
	runFollows bool
}

var phaseRules = []phaseRule{
	{phase: ledger.PhaseSettled, shows: showReady, checks: true},
	{phase: ledger.PhaseRunOwed, shows: showWorking, runFollows: true},
	{phase: ledger.PhaseRunning, shows: showWorking},
	{phase: ledger.PhaseAwaitingApproval, shows: showNeedsPerson, checks: true},
	{phase: ledger.PhaseAwaitingWindow, shows: showWaiting, checks: true, runFollows: true},
	{phase: ledger.PhaseDriftReported, shows: showReady, checks: true},
	{phase: ledger.PhaseBackingOff, shows: showWaiting, runFollows: true},
	{phase: ledger.PhaseAwaitingLock, shows: showWaiting, runFollows: true},
	{phase: ledger.PhasePaused, shows: showStalled, checks: true},
}

func ruleOf(phase ledger.Phase) phaseRule {
	for _, rule := range phaseRules {
		if rule.phase == phase.Name() {
			return rule
		}
	}
	return phaseRule{shows: showStalled}
}

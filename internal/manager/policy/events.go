package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// TakeEvents moves the phase for everything that has happened since the last look, and asks an open run to stop if it
// is no longer wanted. It also works while the workspace is suspended or has an obstacle, so the phase is always true.
func TakeEvents(s Snapshot) {
	l, ws := s.Ledger, s.Workspace
	earlier := l.Phase.Unfinished()
	ownRun := l.RunOpen() && l.Run.Workspace == ws.Name
	isOwner := l.Seen.Owner == string(ws.UID)
	if l.RunOpen() && !ownRun || s.StateIsShared && !ownRun && !isOwner {
		return // the ledger is another workspace's, as during a rename
	}
	s.noteInputsAtStop()
	switch {
	case s.StateIsShared: // only a person's no is taken in
	case l.Leased():
		s.takeNewOwner()
		// Everything else waits for the run to end, since an apply is never interrupted for a change.
		if l.Run.Applies == 0 && !s.changeCameBeforeStop() {
			s.takeNewIntent()
		}
		s.takeApproval()
	default:
		// Changes come before approvals, so that an approval never gets in ahead of the change that supersedes its plan.
		s.takeNewOwner()
		s.takeNewIntent()
		s.takeNewRevision()
		if s.inputsKnown() {
			s.takeApproval()
		}
		s.takeNewSettings()
		s.takeRequests()
		s.takeApproval()
		s.takeNewCredentials()
		s.takeTime()
	}
	takeStopRequests(ws, l, earlier, s.Now)
	s.noteInputsAtStop()
	if l.RunOpen() {
		s.stopIfOutdated()
		s.takeConfirmedStop()
	}
}

func (s Snapshot) move(name ledger.Event) { move(s.Ledger, event{name: name}, s.Now) }

func (s Snapshot) takeNewOwner() {
	l, owner := s.Ledger, string(s.Workspace.UID)
	// Format 1 stored no owner. There, a workspace without the finalizer has never used the ledger.
	isNew := l.Seen.Owner == "" && l.LastRun != "" && !slices.Contains(s.Workspace.Finalizers, v1alpha1.Finalizer)
	if isNew || l.Seen.Owner != "" && l.Seen.Owner != owner {
		l.Inherited = true
		l.Seen.StopVersion = "" // it may be from another cluster
		hadScope := l.Phase.Unfinished().Scope != nil
		s.move(newOwner)
		if hadScope {
			s.move(onceDropped)
		}
	}
	l.Seen.Owner = owner
	if s.inputsKnown() && s.Inputs == l.Synced {
		l.Inherited = false
	}
}

func (s Snapshot) takeNewIntent() {
	if l := s.Ledger; s.inputsKnown() && s.Inputs.Digest != l.Seen.Inputs.Digest {
		l.Seen.Inputs, l.Seen.Settings, l.Seen.Credentials = s.Inputs, settingsDigest(s.Workspace, l), s.Credentials
		forgetOldInputs(l)
		s.takeChange(event{name: newIntent})
	}
}

func (s Snapshot) takeNewRevision() {
	l := s.Ledger
	if !s.inputsKnown() || s.Inputs == l.Seen.Inputs {
		return
	}
	e := event{name: newRevision}
	if l.Allowed == nil {
		// A one-time run that has not begun to apply goes on. The new commit can be the very one that approves it.
		e.scope = l.Phase.Unfinished().Scope
	}
	isSameSource := s.Inputs.Source == l.Seen.Inputs.Source
	l.Seen.Inputs = s.Inputs
	forgetOldInputs(l)
	if isSameSource {
		e.name = dependencyApplied
		move(l, e, s.Now)
	} else {
		s.takeChange(e)
	}
}

// takeChange moves the phase for new intent or a new revision, unless a person has said no since.
func (s Snapshot) takeChange(e event) {
	if s.changeCameBeforeStop() {
		e = event{name: changedBeforeStop}
	}
	move(s.Ledger, e, s.Now)
}

// forgetOldInputs drops the facts that were only about the earlier inputs.
func forgetOldInputs(l *ledger.Ledger) {
	l.UsesFallback, l.Findings = false, openFindings(l.Findings)
}

func (s Snapshot) takeNewSettings() {
	l := s.Ledger
	settings := settingsDigest(s.Workspace, l)
	if settings == l.Seen.Settings {
		return
	}
	l.Seen.Settings = settings
	if s.Obstacle != nil && s.Obstacle.Kind != Unanswered && l.Phase.Name() != ledger.PhaseSettled {
		s.move(unreadableEdit) // it may be new intent, which would go unseen if it were undone
	} else {
		s.move(newSettings)
	}
}

// takeNewCredentials waits for an open check to end, because new credentials supersede no run.
func (s Snapshot) takeNewCredentials() {
	l := s.Ledger
	if !s.inputsKnown() || l.RunOpen() || s.Credentials == l.Seen.Credentials {
		return
	}
	l.Seen.Credentials = s.Credentials
	name := newCredentials
	switch phase := l.Phase.(type) {
	case ledger.BackingOff:
		if phase.WantsCredentials {
			name = awaitedCredentials
		}
	case ledger.Paused:
		// A token that rotates all day must not repeat a failing apply all day.
		if phase.Pause.Kind == ledger.PauseCredentials && l.Retries.CredentialTries < MaxRetries {
			l.Retries.CredentialTries++
			name = awaitedCredentials
		}
	}
	s.move(name)
}

func (s Snapshot) takeRequests() {
	l, asked := s.Ledger, requestsOf(s.Workspace)
	isCurrent := !predatesLastStop(s.Workspace, l)
	if isCurrent && consumeRequest(asked.Upgrade, &l.Handled.Upgrade) && l.LastRun != "" {
		l.Pins, l.Synced = ledger.Pins{Engine: l.Pins.Engine}, ledger.Inputs{}
		s.move(upgradeRequested)
	}
	if isCurrent && consumeRequest(asked.Accept, &l.Handled.Accept) && acceptState(l) || l.Pushed {
		l.Pushed = false
		s.move(stateReplaced)
	}
	if isCurrent && consumeRequest(asked.Retry, &l.Handled.Retry) {
		s.move(retryRequested)
	}
	// A request that does not parse shows as an obstacle. One made while the inputs are unknown waits, or new intent
	// could drop it a moment later.
	if isCurrent && asked.Once != l.Handled.Once && s.inputsKnown() {
		if scope, err := parseScope(asked.Once); err == nil {
			l.Handled.Once = asked.Once
			move(l, event{name: onceRequested, scope: scope}, s.Now)
		}
	}
	waiting, isWaiting := l.Phase.(ledger.AwaitingLock)
	if isWaiting && waiting.Lock != nil && waiting.Lock.ID == asked.Unlock && consumeRequest(asked.Unlock, &l.Handled.Unlock) {
		s.move(unlockRequested)
	}
}

// takeTime ends a wait whose time has come. A request to reconcile cuts the wait for a retry short.
func (s Snapshot) takeTime() {
	until := s.waitEnds()
	_, forWindow := s.Ledger.Phase.(ledger.AwaitingWindow)
	switch {
	case until.IsZero():
	case forWindow && !until.After(s.Now):
		s.move(windowOpened)
	case !forWindow && (!until.After(s.Now) || s.reconcileRequested()):
		s.move(waitIsOver)
	}
}

// waitEnds returns when time alone ends the phase, or zero if it never does.
func (s Snapshot) waitEnds() time.Time {
	switch phase := s.Ledger.Phase.(type) {
	case ledger.BackingOff:
		return phase.Until
	case ledger.AwaitingLock:
		return phase.Until
	case ledger.AwaitingWindow:
		return nextOpening(s.Workspace.Spec.ApplyWindows, s.Now)
	}
	return time.Time{}
}

func (s Snapshot) reconcileRequested() bool {
	asked := requestsOf(s.Workspace).Reconcile
	return asked != "" && asked != s.Ledger.Handled.Reconcile
}

// stopIfOutdated asks the open run to stop if its result could no longer be used.
func (s Snapshot) stopIfOutdated() {
	run := s.Ledger.Run
	newDependencies := s.inputsKnown() && s.Inputs.Dependencies != run.Inputs.Dependencies
	// A plan under way is not given up for a new commit, or a busy branch would never be applied.
	newCommit := s.inputsKnown() && s.Inputs.Source != run.Inputs.Source && !run.Started()
	if run.Applies == 0 && (outdated(s.Workspace, s.Ledger) || newDependencies || newCommit) {
		Supersede(run)
	}
}

// Supersede asks a run to stop, unless it was cancelled already. An apply under way still goes to its end.
func Supersede(run *ledger.Run) { run.Stop = cmp.Or(run.Stop, ledger.OutcomeSuperseded) }

// outdated says whether the workspace no longer wants the open run to start an apply.
func outdated(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) bool {
	run := l.Run
	return settingsDigest(ws, l) != run.Settings || ws.Spec.Suspend && run.Applies == 0 ||
		ws.DeletionTimestamp != nil && run.Applies == 0 && (!run.Destroy || !Destroys(ws))
}

// takeConfirmedStop closes a run whose node does not answer, once a person has asked for a retry since then.
func (s Snapshot) takeConfirmedStop() {
	run, retry := s.Ledger.Run, requestsOf(s.Workspace).Retry
	if !run.HasProblem(ledger.ProblemUnreachable) {
		run.EarlierRetry = retry
	} else if consumeRequest(retry, &run.EarlierRetry) {
		closeDeadRun(s.Ledger, ledger.Note{Reason: v1alpha1.ReasonRunnerLost, Message: "A person confirmed that the runner has stopped."}, s.Now, 0)
	}
}

func requestsOf(ws *v1alpha1.TerraformWorkspace) ledger.Requests {
	a := ws.Annotations
	return ledger.Requests{
		Reconcile: a[v1alpha1.ReconcileAnnotation], Retry: a[v1alpha1.RetryAnnotation], Once: a[v1alpha1.OnceAnnotation],
		Cancel: strings.TrimSpace(a[v1alpha1.CancelAnnotation]), Unlock: strings.TrimSpace(a[v1alpha1.UnlockAnnotation]),
		Accept: a[v1alpha1.AcceptStateAnnotation], Upgrade: a[v1alpha1.UpgradeAnnotation],
	}
}

// consumeRequest marks a request as handled, and says whether its value was new.
func consumeRequest(value string, handled *string) bool {
	if value == "" || value == *handled {
		return false
	}
	*handled = value
	return true
}

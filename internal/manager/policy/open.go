package policy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// newRun numbers a run, and pins it to the current inputs.
func (s Snapshot) newRun(trigger ledger.Trigger) *ledger.Run {
	l, ws := s.Ledger, s.Workspace
	l.Sequence++
	name := runName(ws, l)
	return &ledger.Run{
		Name: name, JobName: name, Workspace: ws.Name, Sequence: l.Sequence, Trigger: trigger, Opened: s.Now,
		Inputs: s.Inputs, Settings: settingsDigest(ws, l), Source: s.Revision,
		Destroy: PlansToDestroy(ws), Observe: ws.Spec.Mode == v1alpha1.ModeObserve,
	}
}

// openRun makes a new run the ledger's, and binds the warm runner to it if that one fits.
func (s Snapshot) openRun(trigger ledger.Trigger) {
	l, ws, asked := s.Ledger, s.Workspace, requestsOf(s.Workspace)
	if ws.DeletionTimestamp != nil && trigger != ledger.TriggerCheck {
		trigger = ledger.TriggerDeletion
	}
	run := s.newRun(trigger)
	run.Scope, run.SkipsDependency = l.Phase.Unfinished().Scope, s.skipsDependency()
	run.Request, run.EarlierRetry = asked.Reconcile, asked.Retry
	if l.Run != nil && l.Run.Inputs.Digest == run.Inputs.Digest {
		run.Continues = l.Run.Name
	}
	run.PodKey = s.PodKey
	if l.UsesReadOnlyIdentity(run) {
		run.PodKey = s.ReadOnlyPodKey
	}
	if warm := l.Warm; warm != nil && warm.PodKey == run.PodKey && s.Now.Before(warm.Until) {
		run.JobName, run.Pod, run.Launched = warm.Job, &warm.Pod, s.Now
	}
	l.Run, l.LastRun, l.Warm, l.Check.Owed = run, run.Name, nil, false
}

// ChooseEngine picks the open run's engine, and its version unless any will do. What the first run got is kept until
// the spec asks for something else.
func ChooseEngine(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, defaultName string) (name, version string) {
	spec, pins := ws.Spec.Engine, l.Pins
	name = cmp.Or(spec.Name, pins.Engine, defaultName)
	l.Run.Tool = ledger.Pins{Asked: spec.Version, Engine: name}
	if pins.Version != "" && pins.Engine == name && (pins.Asked == spec.Version || spec.Version == "") {
		return name, pins.Version
	}
	return name, spec.Version
}

// runName names the newest run and its Job. The suffix tells it apart from a run of an earlier workspace or ledger with
// the same name.
func runName(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) string {
	suffix := fmt.Sprintf("-%d-%s", l.Sequence, plan.Digest(l.DigestKey, ws.Name, string(ws.UID))[:5])
	// A pod's name is its Job's name and six more characters. It must fit in a host name, because a backend lock shows
	// the host name of whoever has it.
	name := strings.ReplaceAll(ws.Name, ".", "-")
	return strings.TrimRight(name[:min(len(name), 57-len(suffix))], "-") + suffix
}

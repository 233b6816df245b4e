package policy

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// takeStopRequests takes in everything by which a person says no. The gateway calls it too, before each step, so that
// an apply never starts ahead of the controller's seeing a cancel. earlier is the work from before this look, so
// that a rejection counts even if something in the same look has ended its plan.
func takeStopRequests(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, earlier ledger.Work, now time.Time) {
	if a := l.Phase.Unfinished().Approval; a != nil && a.Via == ledger.ViaSpec && !a.ApplyStarted && a.PlanID != specApproval(ws) {
		move(l, event{name: approvalWithdrawn}, now)
	}
	id := strings.TrimSpace(ws.Annotations[v1alpha1.RejectAnnotation])
	if id != "" && (earlier.Shown != nil && earlier.Shown.ID == id || earlier.Approval != nil && earlier.Approval.PlanID == id) {
		if earlier.Shown != nil && earlier.Shown.ID == id {
			l.RejectedPlan = earlier.Shown.Blob
		} else if l.Allowed != nil {
			l.RejectedPlan = l.Allowed.Plan
		}
		stopWork(ws, l, rejected, now, ledger.Note{Reason: v1alpha1.ReasonRejected, Message: fmt.Sprintf(
			"Plan %s was rejected. Change the inputs or, to plan the same changes again, run: kubectl driftsafe retry %s", id, ws.Name)})
	}
	name := cancelledRun(ws)
	isOurs := name != "" && (name == l.LastRun || l.Run != nil && name == l.Run.Continues)
	if !isOurs || predatesLastStop(ws, l) || !consumeRequest(requestsOf(ws).Cancel, &l.Handled.Cancel) {
		return
	}
	what := "The run that was to follow " + name
	if l.RunOpen() && l.Run.Name == name {
		l.Run.Stop, what = ledger.OutcomeCancelled, "Run "+name
	}
	stopWork(ws, l, cancelled, now, ledger.Note{Reason: v1alpha1.ReasonCancelled, Message: fmt.Sprintf(
		"%s was cancelled. To go on, run: kubectl driftsafe retry %s", what, ws.Name)})
}

// stopWork pauses the workspace for a cancel or a rejection. Requests from before it must not lift that pause.
func stopWork(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, name ledger.Event, now time.Time, note ledger.Note) {
	if _, applies := findTransition(name, l.Phase.Name()); !applies {
		return
	}
	if !predatesLastStop(ws, l) {
		asked := requestsOf(ws)
		consumeRequest(asked.Retry, &l.Handled.Retry)
		consumeRequest(asked.Once, &l.Handled.Once)
		consumeRequest(asked.Upgrade, &l.Handled.Upgrade)
		consumeRequest(asked.Accept, &l.Handled.Accept)
		l.Seen.StopVersion, l.Seen.StopInputs = ws.ResourceVersion, ledger.Inputs{}
	}
	move(l, event{name: name, pause: &ledger.Pause{Kind: ledger.PauseStopped, Note: note, Sticky: true}}, now)
}

// predatesLastStop says whether this copy of the workspace is older than the one with the last cancel or rejection. The
// controller's cache can lag behind the gateway, and the requests in such a copy would look like new ones.
func predatesLastStop(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) bool {
	order, err := resourceversion.CompareResourceVersion(ws.ResourceVersion, l.Seen.StopVersion)
	return err == nil && order < 0 // with no stop yet, there is no version to compare with
}

// cancelledRun returns the name of the run that the workspace asks to cancel. Text after a space only makes the
// annotation's value a new one.
func cancelledRun(ws *v1alpha1.TerraformWorkspace) string {
	name, _, _ := strings.Cut(requestsOf(ws).Cancel, " ")
	return name
}

// noteInputsAtStop remembers the inputs that a cancel or a rejection has met. A change can wait unseen for an apply to
// end, and must not lift a stop that came after it.
func (s Snapshot) noteInputsAtStop() {
	l := s.Ledger
	if isStopped(l.Phase.Unfinished()) && l.Seen.StopInputs == (ledger.Inputs{}) && !predatesLastStop(s.Workspace, l) {
		l.Seen.StopInputs = s.Inputs
	}
}

// changeCameBeforeStop says whether the current intent and revision were there already when the work was stopped.
func (s Snapshot) changeCameBeforeStop() bool {
	atStop := s.Ledger.Seen.StopInputs
	isSame := atStop.Digest == s.Inputs.Digest && atStop.Source == s.Inputs.Source
	return isStopped(s.Ledger.Phase.Unfinished()) && (isSame || predatesLastStop(s.Workspace, s.Ledger))
}

// repeatedRejections lists the addresses at which p does what the rejected plan would have done.
func (r *reportContext) repeatedRejections(p *plan.Plan) (addresses []string) {
	if r.Rejected == nil {
		return nil
	}
	type action struct {
		address string
		action  plan.Action
	}
	rejectedActions := map[action]bool{}
	for _, c := range r.Rejected.Changes {
		rejectedActions[action{c.Address, c.Action}] = true
	}
	for _, c := range p.Changes {
		if rejectedActions[action{c.Address, c.Action}] {
			addresses = append(addresses, c.Address)
		}
	}
	if len(r.Rejected.Changes) == 0 && len(p.Outputs) > 0 {
		return []string{"the outputs"}
	}
	return addresses
}

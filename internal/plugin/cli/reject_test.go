package cli_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestRejectNamesThePlanThatWaits(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(greeting), scenario.RequireApproval(v1alpha1.ApprovalAlways))
	id := w.WaitPlan().ID
	u.run("__complete", "reject", "a").says("app\n")
	u.fails("reject", "app", "another").says(id, `not "another"`)
	u.fails("reject", "app", "").says(id)
	if rejected := w.Get().Annotations[v1alpha1.RejectAnnotation]; rejected != "" {
		t.Fatalf("%s was rejected", rejected)
	}
	u.run("reject", "app").says(id)
	if rejected := w.Get().Annotations[v1alpha1.RejectAnnotation]; rejected != id {
		t.Errorf("rejected %q, want %q", rejected, id)
	}
}

func TestRejectIsTooLateOnceTheApplyHasBegun(t *testing.T) {
	s, u := newUser(t)
	w, gate := holdApply(t, s)
	w.WaitReason(v1alpha1.ReasonApplying)
	u.fails("reject", "app").says("kubectl driftsafe cancel app -n " + s.Namespace)
	scenario.Must(t, gate.Release(s.Ctx))
	w.WaitReady()
	u.fails("reject", "app").says("nothing to reject")
}

// The test writes the status in the manager's place, so that it decides whether the rejection or the apply comes first.
func TestRejectWaitsAndSaysWhetherItCameInTime(t *testing.T) {
	env := testenv.Shared(t)
	s := env.New(t)
	u := user{t: t, flags: []string{"--kubeconfig", env.Kubeconfig, "-n", s.Namespace}}
	env.Manager.Stop(t)
	defer env.Manager.Start(t)
	setStatus := func(w *scenario.Workspace, plan *v1alpha1.PlanSummary, condition, reason string) {
		ws := w.Get()
		ws.Status.ObservedGeneration, ws.Status.Plan = ws.Generation, plan
		meta.SetStatusCondition(&ws.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason})
		meta.SetStatusCondition(&ws.Status.Conditions, metav1.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: reason})
		scenario.Must(t, s.Client.Status().Update(s.Ctx, ws))
	}
	startRejecting := func(name string) (*scenario.Workspace, *session) {
		w := s.Apply(name, scenario.Module(greeting), scenario.Suspend(true))
		setStatus(w, &v1alpha1.PlanSummary{ID: "plan-1", Import: 1, Move: 2, Forget: 3, Invoke: 4}, v1alpha1.ConditionDrifted, v1alpha1.ReasonAwaitingApproval)
		rejecting := u.start("reject", name, "plan-1", "--wait")
		w.Wait("the rejection", func(ws *v1alpha1.TerraformWorkspace) bool {
			return ws.Annotations[v1alpha1.RejectAnnotation] == "plan-1"
		})
		return w, rejecting
	}

	w, rejecting := startRejecting("in-time")
	u.start("reject", "in-time", "--wait", "--timeout", "200ms").exits(cli.ExitTimeout)
	u.run("list").says("+0 ~0 -0 import:1 move:2 forget:3 invoke:4")
	setStatus(w, nil, v1alpha1.ConditionStalled, v1alpha1.ReasonRejected)
	rejecting.exits(cli.ExitOK).says("Paused (Rejected)", "kubectl driftsafe retry in-time")

	w, rejecting = startRejecting("too-late")
	setStatus(w, nil, v1alpha1.ConditionReady, v1alpha1.ReasonInSync)
	rejecting.exits(cli.ExitError).says("The apply began first", "history too-late")
}

package core_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/gitops"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

var working = []string{api.ReasonQueued, api.ReasonPlanning, api.ReasonApplying, api.ReasonReplanning, api.ReasonDestroying}

// checkConditions checks what must hold of every status.
func checkConditions(t *testing.T, ws *workspace) {
	t.Helper()
	ready, stalled, reconciling := sc.Ready(ws), sc.Is(ws, api.ConditionStalled), sc.Is(ws, api.ConditionReconciling)
	open := slices.ContainsFunc(ws.Status.Findings, func(found api.Finding) bool { return !found.Resolved })
	for rule, broken := range map[string]bool{
		"Ready is Unknown just while working": (ready.Status == metav1.ConditionUnknown) != slices.Contains(working, ready.Reason),
		"Ready is True just when settled": (ready.Status == metav1.ConditionTrue) !=
			(ready.Reason == api.ReasonInSync || ready.Reason == api.ReasonDriftDetected),
		"a working workspace is Reconciling":                ready.Status == metav1.ConditionUnknown && !reconciling,
		"a settled workspace is not Reconciling or Stalled": ready.Status == metav1.ConditionTrue && (reconciling || stalled),
		"a waiting plan is not Reconciling or Stalled":      ready.Reason == api.ReasonAwaitingApproval && (reconciling || stalled),
		"a Stalled workspace is not Reconciling":            stalled && reconciling,
		"Stalled has the reason of Ready":                   stalled && sc.Condition(ws, api.ConditionStalled).Reason != ready.Reason,
		"Inconsistent is True just while a finding is open": sc.Is(ws, api.ConditionInconsistent) != open,
		"Ready has a message":                               ready.Reason != "" && ready.Message == "",
	} {
		if broken {
			t.Errorf("%s breaks the rule %q: %+v", ws.Name, rule, ws.Status)
		}
	}
}

// wantHealth checks what Flux and Argo CD make of a workspace.
func (f *fixture) wantHealth(situation string, ws *workspace, flux kstatus.Status, argo string) {
	f.t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ws)
	f.Must(err)
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(api.GroupVersion.WithKind(api.WorkspaceKind))
	result, err := kstatus.Compute(object)
	f.Must(err)
	sc.Equal(f, "Flux on "+situation, result.Status, flux)
	sc.Equal(f, "Argo CD on "+situation, gitops.ArgoHealth(f.t, ws).Status, argo)
}

func TestConditionsTable(t *testing.T) {
	f := start(t)
	w := f.app(sc.VarsFromConfigMap("vars"))
	ws := w.WaitReason(api.ReasonInputMissing)
	f.wantHealth("a new workspace", w.History()[0], kstatus.InProgressStatus, "Progressing")
	f.wantHealth("a missing input", ws, kstatus.InProgressStatus, "Progressing")
	sc.Equal(f, "Reconciling", sc.Is(ws, api.ConditionReconciling), true)

	plan, create := f.block(fakecloud.Plan, "app"), f.block(fakecloud.Create, "app")
	f.ConfigMap("vars", nil)
	w.WaitReason(api.ReasonPlanning)
	plan.Release()
	f.wantHealth("an apply", w.WaitReason(api.ReasonApplying), kstatus.InProgressStatus, "Progressing")
	create.Release()
	f.wantHealth("a settled workspace", w.WaitReady(), kstatus.CurrentStatus, "Healthy")

	f.tamper("app", "drifted")
	read := f.block(fakecloud.Read, "app")
	w.Annotate(api.ReconcileAnnotation, "now")
	read.WaitReached()
	f.wantHealth("a check", w.Get(), kstatus.CurrentStatus, "Healthy")
	read.Release()
	ws = w.WaitReason(api.ReasonDriftDetected)
	f.wantHealth("drift", ws, kstatus.CurrentStatus, "Healthy")
	sc.Equal(f, "Drifted", sc.Is(ws, api.ConditionDrifted), true)

	w.Update(sc.Var("zone", "b"))
	f.wantHealth("a waiting plan", w.WaitReason(api.ReasonAwaitingApproval), kstatus.InProgressStatus, "Suspended")
	w.Update(sc.Module("resource {"))
	f.wantHealth("a pause", w.WaitStalled(api.ReasonPlanFailed), kstatus.FailedStatus, "Degraded")
	f.wantCounts("", counts{Creates: 1})
}

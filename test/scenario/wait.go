package scenario

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// pause is the time between two looks at something that cannot be watched.
const pause = 50 * time.Millisecond

// Until returns once holds is true. It asks at once, and after each change to an object of the list's kind in the
// namespace. It rides out an outage of the API server.
func (s *Scenario) Until(what string, kind client.ObjectList, holds func() bool) {
	s.T.Helper()
	s.poll(what, func(ctx context.Context) bool { return s.watch(ctx, kind, holds) })
}

// watch says whether holds became true before the watch ended.
func (s *Scenario) watch(ctx context.Context, kind client.ObjectList, holds func() bool) bool {
	s.T.Helper()
	// A watch from version 0 starts without waiting for the server's cache to catch up.
	watcher, err := s.Client.Watch(ctx, kind, &client.ListOptions{Namespace: s.Namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if err != nil {
		return false
	}
	defer watcher.Stop()
	for !holds() {
		if _, open := <-watcher.ResultChan(); !open {
			return false
		}
	}
	return true
}

// Eventually is Until for something that cannot be watched, such as a test server's counter.
func (s *Scenario) Eventually(what string, holds func() bool) {
	s.T.Helper()
	s.poll(what, func(context.Context) bool { return holds() })
}

func (s *Scenario) poll(what string, holds func(context.Context) bool) {
	s.T.Helper()
	err := wait.PollUntilContextTimeout(s.Ctx, pause, s.Timeout, true, func(ctx context.Context) (bool, error) {
		return holds(ctx), nil
	})
	if err != nil {
		s.T.Fatalf("waited %s in vain until %s", s.Timeout, what)
	}
}

// Wait returns the workspace once its status describes its current spec, and holds is true of it. A state that
// passes quickly can be missed: look for it in History.
func (w *Workspace) Wait(what string, holds func(*v1alpha1.TerraformWorkspace) bool) (ws *v1alpha1.TerraformWorkspace) {
	w.s.T.Helper()
	w.s.Until(w.Name+": "+what, &v1alpha1.TerraformWorkspaceList{}, func() bool {
		var err error
		ws, err = w.get()
		return err == nil && ws.Status.ObservedGeneration == ws.Generation && holds(ws)
	})
	return ws
}

// WaitReason waits until the Ready condition has one of the reasons.
func (w *Workspace) WaitReason(reasons ...string) *v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	return w.Wait("Ready has reason "+strings.Join(reasons, " or "), func(ws *v1alpha1.TerraformWorkspace) bool {
		return slices.Contains(reasons, Ready(ws).Reason)
	})
}

// WaitReady waits until the workspace is in sync.
func (w *Workspace) WaitReady() *v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	return w.WaitReason(v1alpha1.ReasonInSync)
}

// WaitStalled waits until the workspace is paused for a reason.
func (w *Workspace) WaitStalled(reason string) *v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	return w.Wait("it is stalled with "+reason, func(ws *v1alpha1.TerraformWorkspace) bool {
		return Is(ws, v1alpha1.ConditionStalled) && Ready(ws).Reason == reason
	})
}

// WaitMessage waits until the message of the Ready condition contains text.
func (w *Workspace) WaitMessage(text string) *v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	return w.Wait("Ready's message has "+text, func(ws *v1alpha1.TerraformWorkspace) bool {
		return strings.Contains(Ready(ws).Message, text)
	})
}

// WaitPlan waits for a plan that can be approved, other than those given, while no run is working.
func (w *Workspace) WaitPlan(except ...string) v1alpha1.PlanSummary {
	w.s.T.Helper()
	return *w.Wait("a new plan waits", func(ws *v1alpha1.TerraformWorkspace) bool {
		plan := ws.Status.Plan
		return plan != nil && plan.ID != "" && !slices.Contains(except, plan.ID) && !Is(ws, v1alpha1.ConditionReconciling)
	}).Status.Plan
}

// WaitGone waits until the workspace no longer exists.
func (w *Workspace) WaitGone() {
	w.s.T.Helper()
	w.s.Until(w.Name+" is gone", &v1alpha1.TerraformWorkspaceList{}, func() bool {
		_, err := w.get()
		return apierrors.IsNotFound(err)
	})
}

// WaitRun returns the oldest run of which holds is true, once there is one.
func (w *Workspace) WaitRun(what string, holds func(*v1alpha1.WorkspaceRun) bool) (run *v1alpha1.WorkspaceRun) {
	w.s.T.Helper()
	w.s.Until(w.Name+": a run "+what, &v1alpha1.WorkspaceRunList{}, func() bool {
		runs, err := w.runs()
		i := slices.IndexFunc(runs, holds)
		if err == nil && i >= 0 {
			run = runs[i]
		}
		return run != nil
	})
	return run
}

// WaitFinished waits until the run of a name has an outcome.
func (w *Workspace) WaitFinished(name string) *v1alpha1.WorkspaceRun {
	w.s.T.Helper()
	return w.WaitRun(name+" has finished", func(run *v1alpha1.WorkspaceRun) bool { return run.Name == name && run.Finished() })
}

// RunAfter does something that starts a run, and returns that run once it has finished and the workspace is no
// longer working. Use it when the spec does not change, so that the old status would satisfy a wait.
func (w *Workspace) RunAfter(act func()) *v1alpha1.WorkspaceRun {
	w.s.T.Helper()
	var last int64
	before := w.Get().Status.LastRun
	if before != "" {
		last = w.WaitRun(before+" exists", func(run *v1alpha1.WorkspaceRun) bool {
			return run.Name == before && run.Status.Sequence > 0
		}).Status.Sequence
	}
	act()
	run := w.WaitRun("has finished after "+before, func(run *v1alpha1.WorkspaceRun) bool {
		return run.Finished() && run.Spec.Trigger != v1alpha1.TriggerPreview && run.Status.Sequence > last
	})
	w.Wait("it is no longer working", func(ws *v1alpha1.TerraformWorkspace) bool {
		return ws.Status.LastRun != before && Ready(ws).Status != metav1.ConditionUnknown
	})
	return run
}

// WaitPod returns the pod of the workspace's open run, once one is bound to it.
func (w *Workspace) WaitPod() *corev1.Pod {
	w.s.T.Helper()
	run := w.WaitRun("is open and has a pod", func(run *v1alpha1.WorkspaceRun) bool {
		return !run.Finished() && run.Status.PodName != ""
	})
	pod := &corev1.Pod{}
	Must(w.s.T, w.s.Client.Get(w.s.Ctx, w.s.Key(run.Status.PodName), pod))
	return pod
}

package operate

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/source"
)

// Next is the one thing to do about a workspace.
type Next struct {
	// Advice is a sentence that leads to the command.
	Advice  string `json:"advice"`
	Command string `json:"command"`
}

// In these commands, NAME stands for the workspace and its namespace.
const (
	editSpec = "kubectl edit tfws NAME"
	showLogs = "kubectl driftsafe logs NAME"
	showPlan = "kubectl driftsafe plan NAME"
	retry    = "kubectl driftsafe retry NAME --wait"
	checkNow = "kubectl driftsafe reconcile NAME --wait"
	showPods = "kubectl describe pods -l " + v1alpha1.WorkspaceLabel + "=NAME"
)

var nextByReason = map[string]Next{
	reasonPending: {"If this lasts, check the installation", "kubectl driftsafe doctor"},

	string(diagnose.ResourceVanished):         {"Import what exists; approve the plan only for what does not", "kubectl driftsafe imports NAME"},
	string(diagnose.Interrupted):              {"Import what exists; approve the plan only for what does not", "kubectl driftsafe imports NAME"},
	string(diagnose.NondeterministicManifest): {"Follow the advice, or apply the rest with reconcile --exclude. See what is held back", showPlan},
	string(diagnose.NondeterministicValue):    {"Follow the advice, or apply the rest with reconcile --exclude. See what is held back", showPlan},
	string(diagnose.PerpetualDiff):            {"Make the module agree with what the provider returns. See the diff", showPlan},
	string(diagnose.StateNotSaved):            {"Let the state be stored again, and then", retry},
	string(diagnose.StateLost):                {"Put the state back, or confirm a deliberate reset", "kubectl driftsafe state accept NAME"},

	v1alpha1.ReasonInvalidSpec:     {"Correct the spec", editSpec},
	v1alpha1.ReasonDependencyCycle: {"Break the cycle", editSpec},
	v1alpha1.ReasonStateConflict:   {"Give each workspace a state of its own. See the others", "kubectl driftsafe list -A"},
	v1alpha1.ReasonPlanDenied:      {"Change the module or spec.rules. See the plan that was denied", showPlan},
	v1alpha1.ReasonCancelled:       {"Start again", retry},
	v1alpha1.ReasonRejected:        {"Change the module or its variables. To review the same changes again, under a new id", retry},
	v1alpha1.ReasonBackendChanged:  {"Move the state to the new backend, as docs/state.md shows, and then", retry},
	v1alpha1.ReasonStateTooLarge:   {"Split the module, or give it a backend. See what it tracks", "kubectl driftsafe state list NAME"},
	v1alpha1.ReasonOutputsFailed:   {"Remove the cause, and then", retry},
	v1alpha1.ReasonStateRetained:   {"If the retained state is this workspace's, have an administrator run", "kubectl driftsafe state adopt NAME"},

	v1alpha1.ReasonWaitingForDependency: {"See to the workspace that it waits for", "kubectl driftsafe list -A"},
	v1alpha1.ReasonWaitingForDependants: {"Delete the workspaces that depend on it", "kubectl driftsafe list -A"},
	v1alpha1.ReasonWaitingForWindow:     {"See what will be applied when the window opens", showPlan},
	v1alpha1.ReasonInputMissing:         {"Create the missing input, or correct its name", editSpec},
	v1alpha1.ReasonSourceUnavailable:    {"Check the source and its credentials, and then", checkNow},
	source.RefNotFound:                  {"Push the ref, or correct its name", editSpec},
	source.SourceAuthFailed:             {"Correct the credentials in the source's Secret, and then", checkNow},
	v1alpha1.ReasonOutOfMemory:          {"Raise the memory limit in spec.runner.podTemplate", editSpec},
	v1alpha1.ReasonQuotaExceeded:        {"See which quota is used up", "kubectl describe resourcequota NAMESPACE"},
	v1alpha1.ReasonImagePullFailed:      {"See why the pod does not start", showPods},
	v1alpha1.ReasonUnschedulable:        {"See why the pod does not start", showPods},
	v1alpha1.ReasonPodNotStarted:        {"See why the pod does not start", showPods},
	v1alpha1.ReasonRunnerUnreachable:    {"Wait for the runner. Only if you know that its node has stopped for good", retry},
}

var nextByHealth = map[Health]Next{
	Paused:    {"Fix the cause, and retry if that changes no input. Read the log", showLogs},
	Approval:  {"Review the plan and approve it", "kubectl driftsafe approve NAME"},
	Drifted:   {"See what differs", showPlan},
	Waiting:   {"It tries again by itself. Read the last log", showLogs},
	Working:   {"Follow the run", showLogs + " -f"},
	Suspended: {"Let it run again", "kubectl driftsafe resume NAME"},
	Ready:     {"Nothing needs doing. To check for drift now", checkNow},
}

// NextFor says what to do about a workspace.
func NextFor(ws *v1alpha1.TerraformWorkspace) Next {
	next := chooseNext(ws)
	namespace := "-n " + ws.Namespace
	next.Command = strings.NewReplacer("NAMESPACE", namespace, "NAME", ws.Name+" "+namespace).Replace(next.Command)
	if lock := ws.Status.Lock; lock != nil {
		next.Command = strings.Replace(next.Command, "LOCK", shellescape.Quote(lock.ID), 1)
	}
	return next
}

func chooseNext(ws *v1alpha1.TerraformWorkspace) Next {
	s := Summarize(ws)
	drifted := meta.FindStatusCondition(ws.Status.Conditions, v1alpha1.ConditionDrifted)
	switch next, known := nextByReason[s.Reason]; {
	case s.Health == Suspended:
		return nextByHealth[Suspended]
	case ws.Status.Lock != nil && ws.Status.Lock.ID != "":
		return Next{"Wait for the lock's holder. If you know that it has stopped", "kubectl driftsafe unlock NAME LOCK"}
	case known:
		return next
	case s.Health == Drifted && s.Plan != nil && s.Plan.ID != "":
		return Next{"Change the module to match, or review the plan that undoes the drift", nextByHealth[Approval].Command}
	case s.Health == Ready && drifted != nil && drifted.Reason == v1alpha1.ReasonCheckFailed:
		return Next{"The last drift check failed. Read its log", showLogs}
	}
	return nextByHealth[s.Health]
}

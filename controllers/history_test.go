package controllers

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

func TestCategoryOfARun(t *testing.T) {
	for _, c := range []struct {
		trigger v1alpha1.Trigger
		status  v1alpha1.RunStatus
		want    category
	}{
		{v1alpha1.TriggerChange, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeApplied}, majorRuns},
		{v1alpha1.TriggerChange, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeFailed}, majorRuns},
		{v1alpha1.TriggerChange, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeFailed, Reason: v1alpha1.ReasonStateLocked}, minorRuns},
		{v1alpha1.TriggerChange, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeNoChanges}, minorRuns},
		{v1alpha1.TriggerChange, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeSuperseded}, minorRuns},
		{v1alpha1.TriggerCheck, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomePlanned}, minorRuns},
		{v1alpha1.TriggerPreview, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeNoChanges}, previews},
	} {
		if got := categoryOf(&v1alpha1.WorkspaceRun{Spec: v1alpha1.RunSpec{Trigger: c.trigger}, Status: c.status}); got != c.want {
			t.Errorf("%s with %s %s: got %d, want %d", c.trigger, c.status.Outcome, c.status.Reason, got, c.want)
		}
	}
}

func TestEachCategoryKeepsItsNewestFinishedRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, keep := rapid.IntRange(1, 4).Draw(t, "limit"), fmt.Sprint(rapid.IntRange(0, 30).Draw(t, "keep"))
		limits := map[v1alpha1.Trigger]int{v1alpha1.TriggerChange: limit, v1alpha1.TriggerPreview: limit, v1alpha1.TriggerCheck: minorHistory}
		triggers := rapid.SampledFrom([]v1alpha1.Trigger{v1alpha1.TriggerChange, v1alpha1.TriggerCheck, v1alpha1.TriggerPreview})
		var runs []v1alpha1.WorkspaceRun
		finished := map[v1alpha1.Trigger][]string{}
		for i := range int64(30) {
			run := v1alpha1.WorkspaceRun{Spec: v1alpha1.RunSpec{Trigger: triggers.Draw(t, "trigger")}}
			run.Name, run.Status.Sequence, run.CreationTimestamp = fmt.Sprint(i), i, metav1.Unix(i/4, 0) // four in each second
			if rapid.Bool().Draw(t, "finished") {
				run.Status.Outcome = v1alpha1.OutcomePlanned
				finished[run.Spec.Trigger] = append(finished[run.Spec.Trigger], run.Name)
			}
			runs = append(runs, run)
		}
		var got, want []string
		for trigger, oldestFirst := range finished {
			want = append(want, oldestFirst[:max(0, len(oldestFirst)-limits[trigger])]...)
		}
		want = slices.DeleteFunc(want, func(name string) bool { return name == keep })
		for _, run := range runsToDelete(rapid.Permutation(runs).Draw(t, "order"), limit, keep) {
			got = append(got, run.Name)
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestTheEndOfARunTidiesTheHistory(t *testing.T) {
	f := newFixture(t)
	f.addWorkspace("app")
	f.settle("app")
	change, last := v1alpha1.RunSpec{Trigger: v1alpha1.TriggerChange}, f.load(stateKey("app")).Run.Name
	f.addRun("oldest", change, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeApplied})
	f.addRun("older", change, v1alpha1.RunStatus{Outcome: v1alpha1.OutcomeApplied})
	f.addRun("restored", change, v1alpha1.RunStatus{})
	f.addRun(last, change, v1alpha1.RunStatus{})
	f.addPreview("preview")

	f.reconcileRun(stateKey("app"))

	runs, err := f.runs(t.Context(), "team", byWorkspace, "app")
	must(t, err)
	var got []string
	for _, run := range runs {
		got = append(got, fmt.Sprintf("%s %q, %d owners", run.Name, run.Status.Outcome, len(run.OwnerReferences)))
	}
	slices.Sort(got)
	want := []string{last + ` "Applied", 1 owners`, `older "Applied", 1 owners`, `preview "", 0 owners`, `restored "Failed", 0 owners`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

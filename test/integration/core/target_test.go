package core_test

import (
	"testing"
	"time"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestAnApprovalEndsWhenAConfigMapOfThePodChanges(t *testing.T) {
	f := start(t)
	f.Secret("token", files{"token": "first"})
	w := f.Apply("app", always, f.module(appModule), sc.KeepWarm(time.Hour), sc.PodTemplate(`{"spec": {"volumes": [
		{"name": "missing", "configMap": {"name": "missing", "optional": true}},
		{"name": "target", "configMap": {"name": "target", "optional": true}},
		{"name": "token", "secret": {"secretName": "token"}}]}}`))
	withoutTarget := w.WaitPlan().ID
	f.ConfigMap("target", files{"server": "staging"})
	w.Check()
	staging := w.WaitPlan(withoutTarget).ID
	warmPod := w.LastRun().Status.PodName

	f.ConfigMap("target", files{"server": "production"})
	w.Approve(staging)
	production := w.WaitPlan(staging).ID
	f.wantReady(w.Get(), api.ReasonAwaitingApproval, staging, "its environment changed")
	sc.Equal(f, "the warm pod was replaced", w.LastRun().Status.PodName != warmPod, true)
	f.wantCounts("", counts{})

	f.Secret("token", files{"token": "rotated"})
	w.Approve(production)
	w.WaitReady()
	f.wantCounts("", counts{Creates: 1})
}

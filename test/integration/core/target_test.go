package core_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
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

func TestAnApprovalEndsWhenARemoteStatePointsTheProviderElsewhere(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		production := f.Cloud(faketest.Start(f.t))
		var state atomic.Pointer[string]
		publish := func(host, token string) {
			state.Store(new(fmt.Sprintf(`{"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "a", "outputs": {
				"host": {"type": "string", "value": %q}, "token": {"type": "string", "value": %q}}}`, host, token)))
		}
		publish(f.cloud.Endpoint, "first")
		var reads atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			// The output nonce differs on every plan.
			nonce := fmt.Sprintf(`"outputs": {"nonce": {"type": "number", "value": %d},`, reads.Add(1))
			_, _ = io.WriteString(w, strings.Replace(*state.Load(), `"outputs": {`, nonce, 1))
		}))
		f.t.Cleanup(server.Close)
		module := strings.Replace(f.hcl(appModule), strconv.Quote(f.cloud.Endpoint), `lookup(local.platform, "host")`, 1) + fmt.Sprintf(`
locals { platform = data.terraform_remote_state.platform.outputs }
data "terraform_remote_state" "platform" {
  backend = "http"
  config  = { address = %q }
}`, server.URL)
		w := f.Apply("app", engine, always, sc.Module(module))
		forStaging := w.WaitPlan().ID

		publish(production.Endpoint, "first")
		w.Approve(forStaging)
		forProduction := w.WaitPlan(forStaging).ID
		f.wantReady(w.Get(), api.ReasonAwaitingApproval, forStaging, "data.terraform_remote_state.platform.outputs.host")
		f.Lacks("the message", sc.Ready(w.Get()).Message, "nonce")
		f.Lacks("what is public, and the transcript", f.public(w)+f.JSON(f.Transcript(w.LastRun().Name)), production.Endpoint)
		sc.Equal(f, "the writes in production", production.Writes(""), counts{})

		publish(production.Endpoint, "rotated")
		w.Approve(forProduction)
		w.WaitReady()
		sc.Equal(f, "the writes in production", production.Writes(""), counts{Creates: 1})
		f.wantCounts("", counts{})
		f.wantReady(w.Check(), api.ReasonInSync)
	})
}

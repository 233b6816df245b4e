package gateway

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

func (r runner) checkEveryRoute(t *testing.T, want int) {
	t.Helper()
	for method, routes := range map[string][]string{
		http.MethodPost: {protocol.RouteReport, protocol.RouteHeartbeat},
		http.MethodGet:  {protocol.RouteState, protocol.RouteRescue, protocol.RouteSource},
		http.MethodPut:  {protocol.RouteState, protocol.RouteRescue, protocol.RouteSource},
	} {
		for _, route := range routes {
			checkStatus(t, fmt.Sprintf("%s %s of %s by %s", method, route, r.run, r.token), r.call(method, route, []byte("{}")), want)
		}
	}
}

func TestARunnerReachesNothingOfAnotherRun(t *testing.T) {
	f := newFixture(t)
	runners := []runner{f.openRun("app").applying(), f.openRun("db").applying(), f.openPreview("app", "first").planning(), f.openPreview("app", "second").planning()}
	// A person chooses a preview's name, so it can be that of the workspace's own run.
	runners = append(runners, f.openPreview("db", runners[0].run).planning())
	for _, caller := range runners {
		for _, other := range runners {
			if other == caller {
				continue
			}
			f.limits.callers = nil
			other.token, other.credential = caller.token, caller.credential
			other.checkEveryRoute(t, http.StatusForbidden)
			if other.key.State != caller.key.State {
				checkStatus(t, "a claim in another state", other.claim(), http.StatusForbidden)
			}
		}
	}
	f.checkWrites()
}

func TestOnlyTheFirstPodOfTheRunsJobClaimsIt(t *testing.T) {
	f := newFixture(t)
	r := f.openRun("app")
	run := f.load(r.key).Run
	unknown, short := r, r
	unknown.token, short.credential = "unknown", "short"
	otherJob := f.startPod(r.key, &ledger.Run{JobName: "other"}, "pod")
	otherNamespace, replaced, second := f.startPod(r.key, run, "a"), f.startPod(r.key, run, "b"), f.startPod(r.key, run, "c")
	user := f.users[otherNamespace.token]
	user.Username = serviceaccount.MakeUsername("other", "default")
	f.users[otherNamespace.token] = user
	f.users[replaced.token].Extra[serviceaccount.PodUIDKey][0] = "earlier"

	checkStatus(t, "an unknown token", unknown.claim(), http.StatusUnauthorized)
	checkStatus(t, "a short credential", short.claim(), http.StatusBadRequest)
	checkStatus(t, "a pod of another Job", otherJob.claim(), http.StatusForbidden)
	checkStatus(t, "a pod of another namespace", otherNamespace.claim(), http.StatusForbidden)
	checkStatus(t, "an earlier pod of that name", replaced.claim(), http.StatusForbidden)
	r.checkEveryRoute(t, http.StatusForbidden)
	f.checkWrites()

	checkStatus(t, "the first claim", r.claim(), http.StatusOK)
	checkStatus(t, "the same claim again", r.claim(), http.StatusOK)
	checkStatus(t, "a second pod", second.claim(), http.StatusForbidden)
	otherProcess := r
	otherProcess.credential += "2"
	checkStatus(t, "the pod's token with another credential", otherProcess.claim(), http.StatusForbidden)
	r.report(plannedCreate())
	checkStatus(t, "a claim after the first step", r.claim(), http.StatusForbidden)
}

func TestAPreviewReadsTheStateAndWritesOnlyItsOwnRecord(t *testing.T) {
	f := newFixture(t)
	state := gzipped(t, "state")
	checkStatus(t, "the upload of the apply", f.openRun("app").applying().call(http.MethodPut, protocol.RouteState, state), http.StatusOK)
	preview := f.openPreview("app", "try")

	checkStatus(t, "the claim", preview.claim(), http.StatusOK)
	if got := preview.call(http.MethodGet, protocol.RouteState, nil).Body.String(); got != string(state) {
		t.Errorf("the preview reads %q", got)
	}
	for _, route := range []string{protocol.RouteState, protocol.RouteRescue, protocol.RouteSource} {
		checkStatus(t, "PUT "+route, preview.call(http.MethodPut, route, state), http.StatusConflict)
	}
	checkStatus(t, "a call for the next run", preview.send(http.MethodPost, protocol.RouteNext, preview.credential, nil), http.StatusGone)
	preview.heartbeat(protocol.Heartbeat{Total: 1, Created: []protocol.Created{{Address: "fake_object.a", ID: "1"}}})
	if step := preview.report(plannedCreate()); step.Kind != protocol.StepExit {
		t.Errorf("the step after the plan is %+v", step)
	}

	f.checkWrites(store.KindPreview, store.KindPreview)
	if result := f.load(preview.key).Run.Result; result == nil || result.Outcome != ledger.OutcomePlanned {
		t.Errorf("the preview's result is %+v", result)
	}
}

func TestALedgerOfANewerFormatIsLeftToALaterReplica(t *testing.T) {
	f := newFixture(t)
	runners := []runner{f.openRun("app").applying(), f.openPreview("app", "try").planning()}
	secret := &corev1.Secret{}
	must(t, f.API.Get(t.Context(), client.ObjectKey{Namespace: "team", Name: "driftsafe-app-ledger"}, secret))
	secret.Data["data"] = gzipped(t, `{"format": 3}`)
	must(t, f.API.Update(t.Context(), secret))
	f.writes = nil

	for _, r := range runners {
		r.checkEveryRoute(t, http.StatusServiceUnavailable)
		checkStatus(t, "a claim", r.claim(), http.StatusServiceUnavailable)
		checkStatus(t, "a call for the next run", r.send(http.MethodPost, protocol.RouteNext, r.credential, nil), http.StatusServiceUnavailable)
	}
	f.checkWrites()
}

func TestUnknownTokensAreLimitedOnEveryRouteWhileARunnerGoesOn(t *testing.T) {
	for _, path := range []string{protocol.RouteClaim, protocol.RouteNext, protocol.RunPath("app-1", protocol.RouteHeartbeat)} {
		t.Run(path, func(t *testing.T) {
			r := newFixture(t).openRun("app").applying()
			var limited bool
			for i := 0; i < 10*refusalBurst && !limited; i++ {
				limited = r.send(http.MethodPost, path, fmt.Sprint("unknown-", i), nil).Code == http.StatusTooManyRequests
			}
			if !limited {
				t.Error("no call was limited")
			}
			r.heartbeat(protocol.Heartbeat{})
		})
	}
}

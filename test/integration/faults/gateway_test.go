package faults_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/protocol"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// standIn plays the runner of a pod that is never scheduled.
type standIn struct {
	f          *fixture
	w          *sc.Workspace
	pod        *corev1.Pod
	client     *http.Client
	credential string
	// base is the URL of its ledger, and run that of its run.
	base, run string
}

func (f *fixture) standIn(name string) *standIn {
	f.t.Helper()
	r := &standIn{f: f, w: f.Apply(name, trivial, sc.Unschedulable), credential: rand.Text()}
	f.Until(name+" has a pod", &corev1.PodList{}, func() bool { return len(r.w.Pods()) > 0 })
	r.pod = &r.w.Pods()[0]
	env := r.pod.Spec.Containers[0].Env
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(env[slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == protocol.EnvCA })].Value))
	r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	f.t.Cleanup(r.client.CloseIdleConnections)
	r.base = f.env.Gateway.URL + protocol.Base(f.Namespace, name)
	r.run = r.base + protocol.RunPath(r.w.Ledger().Run.Name, "")
	return r
}

// token returns one of a service account, bound to the pod unless that is nil.
func (f *fixture) token(account string, pod *corev1.Pod, audiences ...string) string {
	f.t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	if pod != nil {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	}
	object := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: account}}
	f.Must(f.Client.SubResource("token").Create(f.Ctx, object, request))
	return request.Status.Token
}

func (r *standIn) token() string { return r.f.token("default", r.pod, protocol.Audience) }

// call returns an answer's status and body, or 0 and the error.
func (f *fixture) call(client *http.Client, method, url, token, body string) (int, string) {
	req, err := http.NewRequestWithContext(f.Ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(answer)
}

func (r *standIn) want(what string, status int, method, url, token, body string) {
	r.f.t.Helper()
	if got, answer := r.f.call(r.client, method, url, token, body); got != status {
		r.f.t.Errorf("%s: got %d %.200s, want %d", what, got, answer, status)
	}
}

func (r *standIn) claim(what string, status int, token, credential string) {
	r.f.t.Helper()
	body, err := json.Marshal(protocol.Claim{Credential: credential})
	r.f.Must(err)
	r.want(what, status, http.MethodPost, r.base+protocol.RouteClaim, token, string(body))
}

func TestTheGatewayServesARunOnlyToItsOwnRunner(t *testing.T) {
	f := start(t)
	own, neighbour, foreign := f.standIn("app"), f.standIn("neighbour"), f.elsewhere().standIn("app")
	twin := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "twin"}, Spec: own.w.Jobs()[0].Spec.Template.Spec}
	f.Create(twin)

	own.claim("no token", http.StatusUnauthorized, "", own.credential)
	own.claim("another audience", http.StatusUnauthorized, f.token("default", own.pod), own.credential)
	own.claim("a token of no pod", http.StatusForbidden, f.token("default", nil, protocol.Audience), own.credential)
	own.claim("another pod of the account", http.StatusForbidden, f.token("default", twin, protocol.Audience), own.credential)
	own.claim("another run's pod", http.StatusForbidden, neighbour.token(), own.credential)
	own.claim("another namespace's pod", http.StatusForbidden, foreign.token(), own.credential)
	own.claim("an oversized body", http.StatusRequestEntityTooLarge, own.token(), strings.Repeat("x", 5<<10))
	for _, r := range []*standIn{own, neighbour, foreign} {
		r.claim("its own pod", http.StatusOK, r.token(), r.credential)
	}
	own.claim("the token, once it is used", http.StatusForbidden, own.token(), rand.Text())

	state := own.run + protocol.RouteState
	own.want("its own credential", http.StatusNoContent, http.MethodGet, state, own.credential, "")
	own.want("its projected token", http.StatusForbidden, http.MethodGet, state, own.token(), "")
	own.want("another run's credential", http.StatusForbidden, http.MethodGet, state, neighbour.credential, "")
	own.want("another namespace's credential", http.StatusForbidden, http.MethodGet, state, foreign.credential, "")
	own.want("a state during a plan", http.StatusConflict, http.MethodPut, state, own.credential, "{}")

	own.want("the last report", http.StatusOK, http.MethodPost, own.run+protocol.RouteReport, own.credential,
		`{"number": 1, "failure": {"kind": "Engine", "message": "It failed."}}`)
	own.w.WaitStalled(api.ReasonPlanFailed)
	own.want("reading in a closed run", http.StatusGone, http.MethodGet, state, own.credential, "")
	own.want("writing in a closed run", http.StatusGone, http.MethodPut, state, own.credential, "{}")
}

func TestOneRunnersFloodIsRefusedAndOthersKeepWorking(t *testing.T) {
	f := start(t)
	loud, quiet := f.standIn("loud"), f.standIn("quiet")
	for _, r := range []*standIn{loud, quiet} {
		r.claim("its own pod", http.StatusOK, r.token(), r.credential)
	}
	var (
		refused atomic.Int32
		enough  atomic.Bool
		flood   sync.WaitGroup
	)
	defer flood.Wait()
	defer enough.Store(true)
	// On a busy machine the rate stays low, and the calls at once are what is refused.
	for range 32 {
		flood.Go(func() {
			for !enough.Load() {
				if status, _ := f.call(loud.client, http.MethodPost, loud.run+protocol.RouteHeartbeat, loud.credential, "{}"); status == http.StatusTooManyRequests {
					refused.Add(1)
				}
			}
		})
	}
	f.Eventually("the flood is refused", func() bool { return refused.Load() > 10 })
	quiet.want("another runner", http.StatusNoContent, http.MethodGet, quiet.run+protocol.RouteState, quiet.credential, "")
}

package gateway

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a Gateway on a fake API server. The tests call its handler, with no network between.
type fixture struct {
	*Gateway

	t *testing.T
	// users has the user of each token that the API server accepts.
	users map[string]authenticationv1.UserInfo
	// writes has the kind of each Secret that was created or updated, and refused is a kind that a quota refuses.
	writes  []store.Kind
	refused store.Kind
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, users: map[string]authenticationv1.UserInfo{}}
	scheme := runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	api := fake.NewClientBuilder().WithScheme(scheme).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.CreateOption) error {
			if review, is := object.(*authenticationv1.TokenReview); is {
				user, known := f.users[review.Spec.Token]
				review.Status = authenticationv1.TokenReviewStatus{Authenticated: known, User: user, Audiences: review.Spec.Audiences}
				return nil
			}
			if err := f.admitWrite(object); err != nil {
				return err
			}
			return c.Create(ctx, object, opts...)
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.UpdateOption) error {
			if err := f.admitWrite(object); err != nil {
				return err
			}
			return c.Update(ctx, object, opts...)
		},
	}).WithIndex(&corev1.Secret{}, "type", func(client.Object) []string { return []string{"driftsafe.dev/store"} }).Build()
	s := store.New(api)
	f.Gateway = &Gateway{API: api, Ledgers: api, Store: s, Resolver: &inputs.Resolver{API: api, Workspaces: api, Ledgers: api, Store: s}}
	f.Retention = s.Retention("system")
	f.UnclaimedStates = func(context.Context, string) ([]store.Key, error) { return nil, nil }
	t.Cleanup(f.background.Wait)
	return f
}

func (f *fixture) admitWrite(object client.Object) error {
	switch kind := store.Kind(object.GetLabels()[store.HoldsLabel]); kind {
	case "":
	case f.refused:
		return apierrors.NewForbidden(corev1.Resource("secrets"), object.GetName(), errors.New("exceeded quota: secrets"))
	default:
		f.writes = append(f.writes, kind)
	}
	return nil
}

// checkWrites compares the writes since the last check, or since a runner was made.
func (f *fixture) checkWrites(want ...store.Kind) {
	f.t.Helper()
	if !slices.Equal(f.writes, want) {
		f.t.Errorf("the writes are %v, want %v", f.writes, want)
	}
	f.writes = nil
}

func (f *fixture) load(key store.Key) *store.Entry {
	f.t.Helper()
	entry, err := f.Store.Load(f.t.Context(), key)
	must(f.t, err)
	return entry
}

// snapshot returns a workspace as its controller would see it. It makes the workspace if there is none.
func (f *fixture) snapshot(name string) (policy.Snapshot, *store.Entry) {
	ctx := f.t.Context()
	ws := &v1alpha1.TerraformWorkspace{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}, Spec: v1alpha1.WorkspaceSpec{
		Source: v1alpha1.Source{Inline: map[string]string{"main.tf": ""}}, Mode: v1alpha1.ModeApply, RequireApproval: v1alpha1.ApprovalNever,
	}}
	must(f.t, client.IgnoreAlreadyExists(f.API.Create(ctx, ws)))
	entry, err := f.Store.Load(ctx, store.KeyOf(ws))
	if apierrors.IsNotFound(err) {
		entry, err = store.NewEntry(store.KeyOf(ws)), nil
	}
	must(f.t, err)
	resolved, err := f.Resolver.Resolve(ctx, ws, entry)
	must(f.t, err)
	digests := resolved.Digests(entry.DigestKey, entry.DigestRule)
	return policy.Snapshot{Workspace: ws, Ledger: entry.Ledger, Inputs: ledger.Inputs{Digest: digests.Intent}, Credentials: digests.Credentials}, entry
}

// openRun opens the first run of a new workspace, and returns its runner.
func (f *fixture) openRun(workspace string) runner {
	snapshot, entry := f.snapshot(workspace)
	policy.TakeEvents(snapshot)
	policy.Schedule(snapshot)
	must(f.t, f.Store.Commit(f.t.Context(), entry))
	return f.startPod(entry.Key, entry.Run, "pod")
}

// openPreview opens a preview, and returns its runner.
func (f *fixture) openPreview(workspace, name string) runner {
	snapshot, entry := f.snapshot(workspace)
	request := &v1alpha1.WorkspaceRun{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	run := policy.OpenPreview(snapshot, request, ledger.Revision{})
	must(f.t, errors.Join(f.Store.Commit(f.t.Context(), entry), f.Store.CreatePreview(f.t.Context(), entry.Key, request, run)))
	return f.startPod(entry.Key.WithPreview(name), run, "pod")
}

// startPod makes a pod of a run's Job. The pod's name is also its UID and its token.
func (f *fixture) startPod(key store.Key, run *ledger.Run, suffix string) runner {
	name := run.JobName + "-" + suffix
	must(f.t, f.API.Create(f.t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: name, UID: types.UID(name), Labels: map[string]string{store.PreviewLabel: key.Preview},
		OwnerReferences: []metav1.OwnerReference{{Kind: "Job", Name: run.JobName, Controller: new(true)}},
	}}))
	f.users[name] = authenticationv1.UserInfo{
		Username: serviceaccount.MakeUsername(key.Namespace, "default"),
		Extra:    map[string]authenticationv1.ExtraValue{serviceaccount.PodNameKey: {name}, serviceaccount.PodUIDKey: {name}},
	}
	f.writes = nil
	return runner{f: f, key: key, run: run.Name, token: name, credential: name + strings.Repeat("x", minCredentialLength)}
}

// runner calls the gateway about one run.
type runner struct {
	f                      *fixture
	key                    store.Key
	run, token, credential string
}

func (r runner) send(method, path, bearer string, body []byte) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(r.f.t.Context(), method, protocol.Base(r.key.Namespace, r.key.State)+path, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+bearer)
	request.Header.Set(protocol.HeaderState, `{"lineage": "l", "serial": 1, "resources": 1}`)
	answer := httptest.NewRecorder()
	r.f.Handler().ServeHTTP(answer, request)
	return answer
}

func (r runner) claim() *httptest.ResponseRecorder {
	return r.send(http.MethodPost, protocol.RouteClaim, r.token, marshal(r.f.t, protocol.Claim{Credential: r.credential}))
}

func (r runner) call(method, route string, body []byte) *httptest.ResponseRecorder {
	return r.send(method, protocol.RunPath(r.run, route), r.credential, body)
}

func (r runner) report(report protocol.Report) protocol.Step {
	r.f.t.Helper()
	return answerOf[protocol.Step](r.f.t, r.call(http.MethodPost, protocol.RouteReport, marshal(r.f.t, report)))
}

func (r runner) heartbeat(beat protocol.Heartbeat) protocol.HeartbeatReply {
	r.f.t.Helper()
	return answerOf[protocol.HeartbeatReply](r.f.t, r.call(http.MethodPost, protocol.RouteHeartbeat, marshal(r.f.t, beat)))
}

// planning claims the run.
func (r runner) planning() runner {
	r.f.t.Helper()
	if got := answerOf[protocol.Assignment](r.f.t, r.claim()); got.Run != r.run || got.Step.Kind != protocol.StepPlan {
		r.f.t.Fatalf("the assignment is %+v", got)
	}
	r.f.writes = nil
	return r
}

// applying claims the run, and reports a plan that is allowed.
func (r runner) applying() runner {
	r.f.t.Helper()
	if step := r.planning().report(plannedCreate()); step.Kind != protocol.StepApply {
		r.f.t.Fatalf("the step is %+v", step)
	}
	r.f.writes = nil
	return r
}

// plannedCreate is the report on a first plan, which creates one object.
func plannedCreate() protocol.Report {
	return protocol.Report{
		Number: 1, Setup: &protocol.Setup{Backend: protocol.Backend{Type: protocol.Managed}}, State: &protocol.StateInfo{},
		Plan: &plan.Plan{Described: true, Changes: []plan.Change{{Address: "fake_object.a", Action: plan.Create}}},
	}
}

func marshal[T any](t *testing.T, value T) []byte {
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

func gzipped(t *testing.T, text string) []byte {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	_, err := w.Write([]byte(text))
	must(t, errors.Join(err, w.Close()))
	return data.Bytes()
}

func answerOf[T any](t *testing.T, answer *httptest.ResponseRecorder) (body T) {
	t.Helper()
	if answer.Code != http.StatusOK {
		t.Fatalf("got %d: %s", answer.Code, answer.Body)
	}
	must(t, json.Unmarshal(answer.Body.Bytes(), &body))
	return body
}

func checkStatus(t *testing.T, what string, answer *httptest.ResponseRecorder, want int) {
	t.Helper()
	if answer.Code != want {
		t.Errorf("%s: got %d, want %d: %s", what, answer.Code, want, answer.Body)
	}
}

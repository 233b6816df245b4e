package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

func TestAStateIsRecordedIfTheRunnerHangsUpOnceItIsStored(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.CreateOption) error {
			if object.GetLabels()[store.HoldsLabel] == string(store.KindState) {
				defer hangUp()
			}
			return c.Create(ctx, object, opts...)
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.UpdateOption) error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return c.Update(ctx, object, opts...)
		},
	}).Build()
	g := &Gateway{API: api, Store: store.New(api), Resolver: &inputs.Resolver{}}
	entry := store.NewEntry(store.Key{Namespace: "team", State: "app"})
	entry.Phase = ledger.Running{}
	entry.Run = &ledger.Run{Name: "app-1", Timings: []ledger.Timing{{}}, Pod: &ledger.Pod{Credential: hash("credential")}, Step: ledger.Step{Number: 2, Kind: ledger.StepApply}}
	if err := g.Store.Commit(ctx, entry); err != nil {
		t.Fatal(err)
	}

	request := httptest.NewRequestWithContext(ctx, http.MethodPut,
		protocol.Base("team", "app")+protocol.RunPath("app-1", protocol.RouteState), strings.NewReader("\x1f\x8b"))
	request.Header.Set("Authorization", "Bearer credential")
	request.Header.Set(protocol.HeaderState, `{"lineage": "l", "serial": 3}`)
	g.Handler().ServeHTTP(httptest.NewRecorder(), request)

	var secrets corev1.SecretList
	entry, err := g.Store.Load(t.Context(), entry.Key)
	if err == nil {
		err = api.List(t.Context(), &secrets)
	}
	if err != nil {
		t.Fatal(err)
	}
	if current := entry.Current(); current == nil || current.Serial != 3 || len(secrets.Items) != 2 {
		t.Errorf("the current version is %+v, with %d Secrets in all", current, len(secrets.Items))
	}
}

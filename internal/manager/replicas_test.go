package manager

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestMayBeRunning(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		phase   corev1.PodPhase
		deleted *metav1.Time
		want    bool
	}{
		"pending":               {corev1.PodPending, nil, true},
		"running":               {corev1.PodRunning, nil, true},
		"on a silent node":      {corev1.PodUnknown, nil, true},
		"in its grace period":   {corev1.PodRunning, &metav1.Time{Time: now.Add(time.Second)}, true},
		"past its grace period": {corev1.PodRunning, &metav1.Time{Time: now.Add(-time.Second)}, false},
		"evicted":               {corev1.PodFailed, nil, false},
		"ended":                 {corev1.PodSucceeded, nil, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: c.deleted}, Status: corev1.PodStatus{Phase: c.phase}}
		if got := mayBeRunning(pod, now); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAManagerWaitsUntilItSeesNoReplicaOfFormat1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := func(namespace, name string, labels map[string]string) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}}
		}
		const name = "app.kubernetes.io/name"
		old := pod("system", "old", map[string]string{name: "driftsafe"})
		api := fake.NewClientBuilder().WithObjects(old,
			pod("system", "new", map[string]string{name: "driftsafe", "driftsafe.dev/format": "2"}),
			pod("system", "runner", map[string]string{name: "driftsafe-runner"}),
			pod("other", "old", map[string]string{name: "driftsafe"}),
		).Build()
		await := func(api client.Reader) error {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // the clock is synctest's
			defer cancel()
			return awaitFormat1Replicas(ctx, api, "system")
		}

		if err := await(api); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("beside an old replica: got %v", err)
		}
		unreachable := interceptor.NewClient(api, interceptor.Funcs{
			List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
				return errors.New("unreachable")
			},
		})
		if err := await(unreachable); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no list of pods: got %v", err)
		}
		if err := errors.Join(api.Delete(t.Context(), old), await(api)); err != nil {
			t.Errorf("once the old replica is gone: got %v", err)
		}
	})
}

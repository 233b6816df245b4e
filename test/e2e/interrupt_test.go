//go:build cluster

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func (f *fixture) waitBudgets(n int) {
	f.t.Helper()
	var budgets policyv1.PodDisruptionBudgetList
	f.Until(fmt.Sprint(n, " budgets exist"), &policyv1.PodDisruptionBudgetList{}, func() bool {
		f.List(&budgets)
		return len(budgets.Items) == n && (n == 0 || budgets.Items[0].Status.CurrentHealthy == 1)
	})
}

func TestAnApplyResistsEvictionAndSurvivesDeletion(t *testing.T) {
	f := start(t)
	w, _ := f.midApply(fakecloud.Before)
	pod := w.WaitPod()
	f.waitBudgets(1)
	if err := f.Client.SubResource("eviction").Create(f.Ctx, pod, &policyv1.Eviction{}); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("the eviction was not refused: %v", err)
	}

	f.Remove(pod.Name, &corev1.Pod{})
	w.WaitReason(api.ReasonRetrying)
	f.Contains("the saved state", w.State(), `"first"`)
	w.WaitReady()
	f.wantEachMadeOnce()
	f.waitBudgets(0)
}

// A kubelet gives a force-deleted pod two seconds, so this runner either saves its state or names what it made.
func TestAForceDeletedRunnerLosesNothing(t *testing.T) {
	f := start(t)
	w, _ := f.midApply(fakecloud.After)
	f.Remove(w.WaitPod().Name, &corev1.Pod{}, client.GracePeriodSeconds(0))
	f.Finding(w.WaitStalled(string(diagnose.Interrupted)), diagnose.Interrupted, "fake_object.second")
	known := w.State() + dev.Do(f.Scenario, dev.Plugin, "imports", "--namespace", f.Namespace, "app")
	f.Contains("the state and the import blocks", known, "first", "second")
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), fakecloud.Counts{Creates: 2})
}

// lockingBackend serves the engines' http backend, with a lock that never expires.
type lockingBackend struct {
	mu          sync.Mutex
	state, lock []byte
}

func (b *lockingBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case r.Method == http.MethodGet:
		_, _ = w.Write(b.state) // The engine reports a short answer.
	case r.Method == http.MethodPost:
		b.state = body
	case r.Method == "UNLOCK":
		b.lock = nil
	case b.lock != nil:
		http.Error(w, string(b.lock), http.StatusLocked)
	default:
		b.lock = body
	}
}

func TestAKilledRunnersLockIsReleasedAndItsObjectsAreNamed(t *testing.T) {
	f := start(t)
	url, _ := dev.Serve(t, &lockingBackend{})
	w, _ := f.midApply(fakecloud.After, sc.HTTPBackend(url))
	f.Eventually("the runner is killed", func() bool { return dev.Signal(f.Ctx, w.WaitPod(), "KILL") == nil })

	f.Finding(w.WaitStalled(string(diagnose.Interrupted)), diagnose.Interrupted, "fake_object.second")
	sc.Equal(f, "the unlocks", sc.CountSteps("Unlock", w.LastRun()), 1)
	f.Contains("the import blocks", dev.Do(f.Scenario, dev.Plugin, "imports", "--namespace", f.Namespace, "app"), "fake_object.second")

	var imports string
	for _, object := range f.cloud.Named("") {
		imports += faketest.Import(object.Name, object.ID)
	}
	w.Update(sc.Files(map[string]string{"imports.tf": imports}))
	// The third object was never made, but only a person can know that.
	w.Approve(w.WaitPlan().ID)
	w.WaitReady()
	f.wantEachMadeOnce()
}

//go:build cluster

package upgrade_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// What `make old-release` leaves.
const (
	oldChart  = ".dev/old-release/charts/driftsafe"
	oldValues = ".dev/old-release/values.yaml"
	oldPlugin = ".dev/old-release/bin/kubectl-driftsafe"
)

// moment is a point in the upgrade. Its channel is closed when that point has come.
type moment chan struct{}

// rollout is the one upgrade that all the situations go through.
type rollout struct {
	*sc.Scenario

	// preparing counts the situations that have slow steps left, and unready those that are not ready for the upgrade.
	preparing, unready sync.WaitGroup

	// The moments, in their order.
	allPrepared, newManagerRuns, newManagerReady, oldManagerGone, newManagerLeads moment

	// aborted ends the wait for a moment that will not come.
	aborted context.Context
	abort   context.CancelFunc
}

func newRollout(t *testing.T) *rollout {
	t.Helper()
	r := &rollout{
		Scenario:    dev.Connect(t).New(t),
		allPrepared: make(moment), newManagerRuns: make(moment), newManagerReady: make(moment),
		oldManagerGone: make(moment), newManagerLeads: make(moment),
	}
	r.aborted, r.abort = context.WithCancel(r.Ctx)
	return r
}

// progress is how one situation tells the rollout that it need not wait any longer. Only a first call counts.
type progress struct{ prepared, ready func() }

func (r *rollout) join() progress {
	r.preparing.Add(1)
	r.unready.Add(1)
	return progress{prepared: sync.OnceFunc(r.preparing.Done), ready: sync.OnceFunc(r.unready.Done)}
}

// leave lets the upgrade start, as far as this situation goes.
func (p progress) leave() {
	p.prepared()
	p.ready()
}

// installOldRelease replaces whatever is installed. The work tree is put back when the test ends, also after a failure.
func (r *rollout) installOldRelease() {
	r.T.Helper()
	r.T.Cleanup(func() {
		r.installWorkTree()
		r.waitForOneManager()
	})
	// The work tree's default is Terraform, so a workspace that loses its pin changes its engine.
	r.helmUpgrade(oldChart, oldValues, "--set", "engines.default="+api.EngineOpenTofu)
	r.waitForOneManager()
}

func (r *rollout) installWorkTree() {
	r.T.Helper()
	r.helmUpgrade("charts/driftsafe", ".dev/values.yaml")
}

// helmUpgrade does not wait for the new pod.
func (r *rollout) helmUpgrade(chart, values string, args ...string) {
	r.T.Helper()
	dev.Do(r.Scenario, dev.Helm, append([]string{"upgrade", "--install", "driftsafe", chart, "--namespace", dev.Namespace, "--values", values}, args...)...)
}

func (r *rollout) managers() []corev1.Pod {
	r.T.Helper()
	var pods corev1.PodList
	sc.Must(r.T, r.Client.List(r.Ctx, &pods, client.InNamespace(dev.Namespace), client.MatchingLabels{"app.kubernetes.io/name": "driftsafe"}))
	return pods.Items
}

// waitForOneManager returns once the Deployment has rolled out, and the pods that it replaced are gone.
func (r *rollout) waitForOneManager() {
	r.T.Helper()
	dev.Do(r.Scenario, dev.Kubectl, "rollout", "status", "deployment/driftsafe", "--namespace", dev.Namespace, "--timeout", r.Timeout.String())
	r.Eventually("only one manager is left", func() bool { return len(r.managers()) == 1 })
}

// upgrade waits for the situations, upgrades to the work tree, and announces each moment.
func (r *rollout) upgrade() {
	r.T.Helper()
	r.preparing.Wait()
	close(r.allPrepared)
	r.unready.Wait()

	oldManager := r.managers()[0].Name
	waitForNewManager := func(what string, holds func(corev1.ContainerStatus) bool) {
		r.Eventually("the new manager "+what, func() bool {
			return slices.ContainsFunc(r.managers(), func(pod corev1.Pod) bool {
				return pod.Name != oldManager && slices.ContainsFunc(pod.Status.ContainerStatuses, holds)
			})
		})
	}
	r.installWorkTree()
	waitForNewManager("runs", func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
	close(r.newManagerRuns)
	waitForNewManager("is ready", func(status corev1.ContainerStatus) bool { return status.Ready })
	close(r.newManagerReady)
	r.waitForOneManager()
	close(r.oldManagerGone)

	// By the time that the new manager has taken a new workspace through a whole run, it has looked at all the old ones.
	r.Apply("new", sc.Module(`output "value" { value = 1 }`)).WaitReady()
	close(r.newManagerLeads)
}

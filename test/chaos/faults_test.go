//go:build cluster

package chaos_test

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
)

// kind is a way to disturb an apply that the gate holds. It releases the gate only if the apply is to go on.
type kind struct {
	name string
	// weight is its share of the faults. An outage has a small one, since it hits every workspace.
	weight int
	inject func(w *subject, gate fakecloud.Gate) error
}

var kinds = []kind{
	{"kill runner", 14, onRunner(killRunner)},
	{"kill engine", 14, onRunner(killEngine)},
	{"evict", 14, onRunner(evict)},
	{"force-delete pod", 10, onRunner(forceDelete)},
	{"edit", 14, (*subject).edit},
	{"delete", 12, deleteWorkspace(metav1.DeletePropagationBackground)},
	{"delete in foreground", 12, deleteWorkspace(metav1.DeletePropagationForeground)},
	{"cut gateway", 2, oneAtATime(cutGateway(false))},
	{"cut gateway, kill runner", 2, oneAtATime(cutGateway(true))},
	{"kill manager", 1, oneAtATime(killManager)},
	{"stop API server", 1, oneAtATime(stopAPI)},
}

type injector = func(*subject, fakecloud.Gate) error

func onRunner(harm func(*subject, *corev1.Pod) error) injector {
	return func(w *subject, _ fakecloud.Gate) error {
		pod, err := w.runner()
		if err != nil {
			return err
		}
		return w.retry("the fault", func() error { return harm(w, pod) })
	}
}

func killRunner(w *subject, pod *corev1.Pod) error { return dev.Signal(w.Ctx, pod, "KILL") }

func killEngine(w *subject, pod *corev1.Pod) error {
	_, err := dev.Exec(w.Ctx, pod, `kill -9 $(grep -lsxE 'terraform|tofu' /proc/[0-9]*/comm | cut -d/ -f3)`)
	return err
}

// evict does what an impatient drain does: it deletes the pod if its budget refuses the eviction.
func evict(w *subject, pod *corev1.Pod) error {
	err := w.Client.SubResource("eviction").Create(w.Ctx, pod, &policyv1.Eviction{})
	if apierrors.IsTooManyRequests(err) {
		err = w.Client.Delete(w.Ctx, pod)
	}
	return client.IgnoreNotFound(err)
}

func forceDelete(w *subject, pod *corev1.Pod) error {
	return client.IgnoreNotFound(w.Client.Delete(w.Ctx, pod, client.GracePeriodSeconds(0)))
}

func (w *subject) edit(gate fakecloud.Gate) error {
	w.edits++
	return errors.Join(w.store(), gate.Release(w.Ctx))
}

// deleteWorkspace deletes the workspace, which orphans its objects, and creates it again.
func deleteWorkspace(propagation metav1.DeletionPropagation) injector {
	return func(w *subject, gate fakecloud.Gate) error {
		if err := w.retry("the deletion", func() error {
			return client.IgnoreNotFound(w.Client.Delete(w.Ctx, w.Build(w.name), client.PropagationPolicy(propagation)))
		}); err != nil {
			return err
		}
		if err := gate.Release(w.Ctx); err != nil {
			return err
		}
		if err := w.retry("the workspace to go", func() error {
			err := w.Client.Get(w.Ctx, w.Key(w.name), &api.TerraformWorkspace{})
			if err == nil {
				return errors.New("it still exists")
			}
			return client.IgnoreNotFound(err)
		}); err != nil {
			return err
		}
		return w.store()
	}
}

// oneAtATime keeps outages from overlapping.
func oneAtATime(inject injector) injector {
	return func(w *subject, gate fakecloud.Gate) error {
		w.outage.Lock()
		defer w.outage.Unlock()
		return inject(w, gate)
	}
}

// signalManager returns the manager's pod once it has the signal. After an outage, one may first have to come back.
func (w *subject) signalManager(signal string) (manager *corev1.Pod, err error) {
	err = w.retry("a manager to signal", func() (err error) {
		if manager, err = dev.Manager(w.Ctx, w.Client); err != nil {
			return err
		}
		return dev.Signal(w.Ctx, manager, signal)
	})
	return manager, err
}

// finishInTheDark lets the engine go on, and returns once it has made its last object.
func (w *subject) finishInTheDark(gate fakecloud.Gate) error {
	if err := gate.Release(w.Ctx); err != nil {
		return err
	}
	return w.retry("the engine to go on", func() error {
		last := w.objectName(w.steps, 2)
		objects, err := w.cloud.Objects(w.Ctx, last)
		if err == nil && len(objects) == 0 {
			return fmt.Errorf("%s is not made", last)
		}
		return err
	})
}

// cutGateway freezes the manager, which also silences the connections that are open.
func cutGateway(kill bool) injector {
	return func(w *subject, gate fakecloud.Gate) error {
		runner, err := w.runner()
		if err != nil {
			return err
		}
		manager, err := w.signalManager("STOP")
		if err != nil {
			return err
		}
		if err = w.finishInTheDark(gate); err == nil && kill {
			err = killRunner(w, runner)
		}
		return errors.Join(err, dev.Signal(w.Ctx, manager, "CONT"))
	}
}

// killManager replaces the pod too, or the kubelet's back-off would double with each kill.
func killManager(w *subject, gate fakecloud.Gate) error {
	manager, err := w.signalManager("KILL")
	if err != nil {
		return err
	}
	return errors.Join(forceDelete(w, manager), w.finishInTheDark(gate))
}

func stopAPI(w *subject, gate fakecloud.Gate) error {
	_, err := dev.Run(w.Ctx, dev.Script, "stop-api")
	if err == nil {
		err = w.finishInTheDark(gate)
	}
	_, startErr := dev.Run(w.Ctx, dev.Script, "start-api")
	return errors.Join(err, startErr)
}

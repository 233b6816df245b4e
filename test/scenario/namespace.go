package scenario

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/store"
)

// ManagerNamespace is where the manager of every test cluster runs.
const ManagerNamespace = "driftsafe-system"

func (s *Scenario) namespaceObject() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
}

// DeleteNamespace starts the deletion of the scenario's namespace, if that exists.
func (s *Scenario) DeleteNamespace() {
	s.T.Helper()
	Must(s.T, client.IgnoreNotFound(s.Client.Delete(s.Ctx, s.namespaceObject())))
}

// NamespaceIsAlive says whether the namespace exists, and is not being deleted.
func (s *Scenario) NamespaceIsAlive() bool {
	s.T.Helper()
	namespace := s.namespaceObject()
	err := s.Client.Get(s.Ctx, client.ObjectKeyFromObject(namespace), namespace)
	Must(s.T, client.IgnoreNotFound(err))
	return err == nil && namespace.DeletionTimestamp == nil
}

// RecreateNamespace waits until the namespace is gone, and makes another with its name.
func (s *Scenario) RecreateNamespace() {
	s.T.Helper()
	s.Eventually("namespace "+s.Namespace+" is gone", func() bool {
		return apierrors.IsNotFound(s.Client.Get(s.Ctx, client.ObjectKey{Name: s.Namespace}, &corev1.Namespace{}))
	})
	Must(s.T, s.Client.Create(s.Ctx, s.namespaceObject()))
}

// Retention returns the manager's retained states.
func (s *Scenario) Retention() *store.Retention {
	return store.New(s.Client).Retention(ManagerNamespace)
}

// Retained lists the retained copies of the workspace's state, newest first.
func (w *Workspace) Retained() []store.Retained {
	w.s.T.Helper()
	all, err := w.s.Retention().List(w.s.Ctx)
	Must(w.s.T, err)
	return slices.DeleteFunc(all, func(about store.Retained) bool { return about.Origin != w.state })
}

// WaitRetained waits until the workspace's ledger is gone and its state is retained, and returns that copy.
func (w *Workspace) WaitRetained() store.Retained {
	w.s.T.Helper()
	w.s.Eventually("the state of "+w.Name+" is retained", func() bool { return w.Ledger() == nil && len(w.Retained()) > 0 })
	return w.Retained()[0]
}

// Adopt gives the workspace's newest retained state to the present namespace, unless the manager has restored it by now.
func (w *Workspace) Adopt() {
	w.s.T.Helper()
	namespace := w.s.namespaceObject()
	Must(w.s.T, w.s.Client.Get(w.s.Ctx, client.ObjectKeyFromObject(namespace), namespace))
	retained := w.Retained()
	if i := slices.IndexFunc(retained, store.Retained.Lasting); i >= 0 {
		Must(w.s.T, client.IgnoreNotFound(w.s.Retention().Adopt(w.s.Ctx, retained[i].ID, namespace.UID)))
	}
}

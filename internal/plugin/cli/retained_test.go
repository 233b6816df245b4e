package cli_test

import (
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestARetainedStateIsListedReadAndAdopted(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(greeting))
	w.WaitReady()
	state := w.State()
	s.DeleteNamespace()
	id := w.WaitRetained().ID
	u.run("state", "retained").says(s.Namespace, "never", id)
	u.run("state", "pull", "app", "--retained").prints(state)
	u.fails("state", "adopt", "app").says("create it again first")
	u.fails("state", "adopt", "other").says("no state other is retained")

	s.RecreateNamespace()
	testenv.Shared(t).Kubectl(t, "create", "rolebinding", "tenant", "-n", s.Namespace, "--clusterrole", "cluster-admin", "--user", "tenant")
	w = s.Apply("app", scenario.Module(greeting))
	w.WaitStalled(v1alpha1.ReasonStateRetained)
	u.run("status", "app").says("kubectl driftsafe state adopt app -n " + s.Namespace)
	u.fails("state", "adopt", "app", "--as", "tenant").says("ask an administrator")
	u.fails("state", "pull", id, "--retained", "--as", "tenant").hides("hunter2")
	u.typing(state).fails("state", "push", "app", "-").says("is retained")
	u.run("state", "adopt", "app")
	w.WaitReady()
	u.run("state", "pull", "app").prints(state)
}

func TestOnlyAStateThatNoWorkspaceUsesCanBeDiscarded(t *testing.T) {
	s, u := newUser(t)
	orphan, retained := s.Apply("orphan", scenario.Module(greeting)), s.Apply("retained", scenario.Module(greeting))
	orphan.WaitReady()
	retained.WaitReady()
	u.fails("state", "discard", "orphan", "--yes").says("workspace orphan uses")
	orphan.Delete()
	orphan.WaitGone()
	u.typing("n\n").fails("state", "discard", "orphan").says("1 resource")
	u.run("state", "discard", "orphan", "--yes")

	s.DeleteNamespace()
	retained.WaitRetained()
	u.run("state", "discard", "retained", "--yes")
	if left := len(orphan.Retained()) + len(retained.Retained()); left > 0 || orphan.Ledger() != nil {
		t.Errorf("%d copies are retained, and the orphan's ledger is %v", left, orphan.Ledger())
	}
}

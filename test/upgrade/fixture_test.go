//go:build cluster

package upgrade_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// fixture is one situation's namespace and cloud.
type fixture struct {
	*sc.Scenario
	sc.Checks

	t *testing.T
	// name is that of the situation's main workspace.
	name     string
	rollout  *rollout
	progress progress

	cloud sc.Cloud
	// header is the start of a module on that cloud.
	header     string
	workspaces []*sc.Workspace
	// pluginPath is the plugin of the installed release.
	pluginPath string
	// before is what each workspace showed as the upgrade began, by its name, and writesBefore the cloud's writes then.
	before       map[string]snapshot
	writesBefore fakecloud.Counts
}

func newFixture(t *testing.T, name string, r *rollout, p progress) *fixture {
	t.Helper()
	s := r.New(t)
	return &fixture{
		Scenario: s, Checks: sc.NewChecks(t), t: t, name: name, rollout: r, progress: p,
		pluginPath: oldPlugin, before: map[string]snapshot{},
	}
}

func (f *fixture) useCloud(urlForPods, urlForTest string) {
	f.cloud = f.Cloud(fakecloud.NewClient(urlForTest, f.name))
	f.header = faketest.Header(fakecloud.NewClient(urlForPods, f.name))
}

// create makes the situation's main workspace.
func (f *fixture) create(module string, edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	return f.createNamed(f.name, module, edits...)
}

// createNamed makes a workspace that runs Terraform and needs no approval, unless the edits say otherwise. So only
// what its ledger remembers keeps a plan from being applied.
func (f *fixture) createNamed(name, module string, edits ...sc.Edit) *sc.Workspace {
	f.t.Helper()
	w := f.Apply(name, sc.Module(f.header+module), sc.Engine(api.EngineTerraform), sc.NoApproval, sc.All(edits...))
	f.workspaces = append(f.workspaces, w)
	return w
}

func (f *fixture) plugin(args ...string) string {
	f.t.Helper()
	return dev.Do(f.Scenario, f.pluginPath, append(args, "--namespace", f.Namespace)...)
}

func (f *fixture) waitFor(m moment) {
	f.t.Helper()
	select {
	case <-m:
	case <-f.rollout.aborted.Done():
	}
	// Both may have happened by now.
	select {
	case <-m:
	default:
		f.t.Fatal("the upgrade failed")
	}
}

// waitForOthers returns just before the upgrade, for a situation that does not last.
func (f *fixture) waitForOthers() {
	f.t.Helper()
	f.progress.prepared()
	f.waitFor(f.rollout.allPrepared)
}

// upgrade returns once the new manager has looked at every workspace.
func (f *fixture) upgrade() {
	f.t.Helper()
	f.upgradeUntil(f.rollout.newManagerLeads)
}

// upgradeUntil notes how things stand, lets the upgrade start, and returns at a moment of it.
func (f *fixture) upgradeUntil(m moment) {
	f.t.Helper()
	f.wantFormat(oldFormat)
	for _, w := range f.workspaces {
		f.before[w.Name] = f.snapshot(w)
	}
	f.writesBefore = f.cloud.Writes("")
	f.progress.leave()
	f.waitFor(m)
	f.pluginPath = dev.Plugin
}

// waitAtRest returns the workspace once it has no open run, not even a check, and its status shows the last one.
func (f *fixture) waitAtRest(w *sc.Workspace) (ws *api.TerraformWorkspace) {
	f.t.Helper()
	f.Eventually(w.Name+" is at rest", func() bool {
		runs := w.Runs()
		ws = w.Get()
		if len(runs) == 0 || slices.ContainsFunc(runs, func(run *api.WorkspaceRun) bool { return !run.Finished() }) {
			return false
		}
		return ws.Status.ObservedGeneration == ws.Generation && ws.Status.LastRun == runs[len(runs)-1].Name &&
			sc.Ready(ws).Status != metav1.ConditionUnknown
	})
	return ws
}

// wantFormat checks the ledger of each workspace that exists.
func (f *fixture) wantFormat(want int) {
	f.t.Helper()
	for _, w := range f.workspaces {
		if !f.Read(w.Name, &api.TerraformWorkspace{}) {
			continue
		}
		var secret corev1.Secret
		f.Must(f.Client.Get(f.Ctx, f.Key("driftsafe-"+w.Name+"-ledger"), &secret))
		plain, err := gzip.NewReader(bytes.NewReader(secret.Data["data"]))
		f.Must(err)
		var ledger struct {
			Format int `json:"format"`
		}
		f.Must(json.NewDecoder(plain).Decode(&ledger))
		sc.Equal(f, "the format of the ledger of "+w.Name, ledger.Format, want)
	}
}

// wantStateNeverInDoubt checks that neither manager, even for a moment, failed to read a ledger or a state.
func (f *fixture) wantStateNeverInDoubt() {
	f.t.Helper()
	for _, w := range f.workspaces {
		f.Lacks("the history of Ready of "+w.Name, strings.Join(sc.Reasons(w.History()), " "), api.ReasonStateConflict, "StateLost")
	}
}

//go:build cluster

package upgrade_test

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// snapshot is what a workspace shows at one time.
type snapshot struct {
	status api.WorkspaceStatus
	// historyLength counts the versions of the object, up to the one that has this status.
	historyLength int
	jobs, runs    []string
}

func (f *fixture) snapshot(w *sc.Workspace) snapshot {
	f.t.Helper()
	history := w.History()
	s := snapshot{status: history[len(history)-1].Status, historyLength: len(history)}
	for _, job := range w.Jobs() {
		s.jobs = append(s.jobs, job.Name)
	}
	for _, run := range w.Runs() {
		s.runs = append(s.runs, run.Name)
	}
	return s
}

// wantNothingStarted checks that the workspace has had no new Job or run since the upgrade began.
func (f *fixture) wantNothingStarted(w *sc.Workspace) {
	f.t.Helper()
	before, now := f.before[w.Name], f.snapshot(w)
	sc.Equal(f, "the new Jobs of "+w.Name, added(before.jobs, now.jobs), "")
	sc.Equal(f, "the new runs of "+w.Name, added(before.runs, now.runs), "")
	sc.Equal(f, "the last run of "+w.Name, now.status.LastRun, before.status.LastRun)
}

func added(before, now []string) string {
	return strings.Join(slices.DeleteFunc(now, func(name string) bool { return slices.Contains(before, name) }), " ")
}

// wantReasonAllAlong checks that Ready has had one reason, and no other, since the upgrade began.
func (f *fixture) wantReasonAllAlong(w *sc.Workspace, reason string) {
	f.t.Helper()
	sinceUpgrade := w.History()[f.before[w.Name].historyLength-1:]
	sc.Equal(f, "the reasons of "+w.Name+" since the upgrade began", strings.Join(sc.Reasons(sinceUpgrade), " "), reason)
}

// wantNoWrites checks that the cloud has had no write since the upgrade began.
func (f *fixture) wantNoWrites() {
	f.t.Helper()
	sc.Equal(f, "the cloud's writes", f.cloud.Writes(""), f.writesBefore)
}

// stateVersion is an entry of `state versions -o json`.
type stateVersion struct {
	Version   int64     `json:"version"`
	Current   bool      `json:"current"`
	Serial    int64     `json:"serial"`
	Lineage   string    `json:"lineage"`
	Resources int       `json:"resources"`
	Time      time.Time `json:"time"`
	Run       string    `json:"run"`
}

// stored is what a user can read of a workspace's state.
type stored struct {
	Versions []stateVersion
	// Files has the state file of each version, and Current the one that `state pull` prints by default.
	Files   []string
	Current string
	Outputs map[string]string
	Summary *api.StateSummary
	Engine  string
}

func (f *fixture) stored(w *sc.Workspace) stored {
	f.t.Helper()
	status := w.Get().Status
	s := stored{Current: f.plugin("state", "pull", w.Name), Outputs: w.Outputs(), Summary: status.State, Engine: status.Engine}
	f.Must(json.Unmarshal([]byte(f.plugin("state", "versions", w.Name, "-o", "json")), &s.Versions))
	for _, v := range s.Versions {
		s.Files = append(s.Files, f.plugin("state", "pull", w.Name, "--version", f.JSON(v.Version)))
	}
	return s
}

func (f *fixture) wantStored(w *sc.Workspace, want stored) {
	f.t.Helper()
	sc.Equal(f, "what is stored for "+w.Name, f.JSON(f.stored(w)), f.JSON(want))
}

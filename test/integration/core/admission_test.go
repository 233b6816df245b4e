package core_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestAdmissionNamesTheFieldAndTheFix(t *testing.T) {
	f := start(t)
	const ok = `source: {inline: {main.tf: ""}}, `
	for _, row := range []struct{ spec, field, fix string }{
		{``, "spec.source", "Required"},
		{`source: {}`, "spec.source", "exactly one of"},
		{`source: {inline: {main.tf: ""}, configMap: {name: a}}`, "spec.source", "exactly one of"},
		{`source: {inline: {../main.tf: ""}}`, "spec.source.inline", "stay inside the source"},
		{`source: {inline: {/main.tf: ""}}`, "spec.source.inline", "remove a leading /"},
		{`source: {inline: {main.tf: ""}, path: a/../..}`, "spec.source.path", "relative"},
		{`source: {git: {url: "file:///srv/infra"}}`, "spec.source.git.url", "https://"},
		{`source: {git: {url: "https://me:pw@git.test/infra"}}`, "spec.source.git.url", "secretRef"},
		{`source: {oci: {url: registry.test/infra}}`, "spec.source.oci.url", "oci://"},
		{ok + `engine: {name: terraform}`, "spec.engine.name", `"Terraform"`},
		{ok + `engine: {version: latest}`, "spec.engine.version", "1.15.5"},
		{ok + `varsFrom: [{}]`, "spec.varsFrom[0]", "exactly one of"},
		{ok + `varFiles: [/prod.tfvars]`, "spec.varFiles[0]", "relative"},
		{ok + `mode: Plan`, "spec.mode", `"Observe"`},
		{ok + `requireApproval: Sometimes`, "spec.requireApproval", `"Destructive"`},
		{ok + `drift: {interval: 1d}`, "spec.drift.interval", "24h"},
		{ok + `drift: {interval: 0s}`, "spec.drift.interval", "at least 1s"},
		{ok + `runner: {applyTimeout: soon}`, "spec.runner.applyTimeout", "duration"},
		{ok + `applyWindows: [{start: "25:00", end: "02:00"}]`, "spec.applyWindows[0].start", "HH:MM"},
		{ok + `applyWindows: [{days: [Monday], start: "01:00", end: "02:00"}]`, "spec.applyWindows[0].days[0]", `"Mon"`},
		{ok + `rules: [{name: a, match: "true", effect: Allow}]`, "spec.rules[0].effect", `"Deny"`},
	} {
		var ws unstructured.Unstructured
		f.Must(yaml.Unmarshal([]byte(`{apiVersion: driftsafe.dev/v1alpha1, kind: TerraformWorkspace, metadata: {name: a}, spec: {`+row.spec+`}}`), &ws))
		ws.SetNamespace(f.Namespace)
		f.refused(row.spec, f.Client.Create(f.Ctx, &ws, client.DryRunAll), row.field, row.fix)
	}
	f.refused("a long name", f.Client.Create(f.Ctx, f.Build(strings.Repeat("a", 253), sc.Module(""))), "metadata.name", "63")

	w := f.Apply("app", sc.Module(""), sc.Suspend(true))
	f.refused("a new stateName", w.TryUpdate(sc.StateName("other")), "spec.stateName", "cannot change")
	f.refused("a new backendWorkspace", w.TryUpdate(sc.Spec(func(s *api.WorkspaceSpec) { s.BackendWorkspace = "other" })),
		"spec.backendWorkspace", "cannot change")
	w.Update(sc.StateName("app"))
}

func (f *fixture) refused(what string, err error, parts ...string) {
	f.t.Helper()
	if err == nil {
		f.t.Errorf("%s was accepted", what)
		return
	}
	f.Contains("the refusal of "+what, err.Error(), parts...)
}

func TestDefaultsAreSafe(t *testing.T) {
	f := start(t)
	ws := f.Build("app", sc.Module(""))
	f.Must(f.Client.Create(f.Ctx, ws, client.DryRunAll))
	sc.Equal(f, "mode", ws.Spec.Mode, api.ModeApply)
	sc.Equal(f, "requireApproval", ws.Spec.RequireApproval, api.ApprovalDestructive)
	sc.Equal(f, "deletionPolicy", ws.Spec.DeletionPolicy, api.DeletionOrphan)
	sc.Equal(f, "drift.policy", ws.Spec.Drift.Policy, api.DriftReport)
	sc.Equal(f, "drift.interval", ws.Spec.Drift.Interval.Duration, time.Hour)
	sc.Equal(f, "planTimeout", ws.Spec.Runner.PlanTimeout.Duration, 30*time.Minute)
	sc.Equal(f, "applyTimeout", ws.Spec.Runner.ApplyTimeout.Duration, 6*time.Hour)
	sc.Equal(f, "observedGeneration", ws.Status.ObservedGeneration, -1)
}

func TestAwkwardNamesWork(t *testing.T) {
	f := start(t)
	long := strings.Repeat("a", 62)
	// The long names differ only at their end, and have a dot where a name may be cut.
	names := []string{"db-1", "1.eu.example", long + "b", long + "c", strings.Repeat("a.", 31) + "a", strings.Repeat("a.", 30) + "aa"}
	for _, name := range names {
		f.Apply(name, sc.Module(`output "name" { value = "`+name+`" }`))
	}
	for _, name := range names {
		w := f.Workspace(name)
		w.WaitReady()
		sc.Equal(f, "the output", w.Outputs()["name"], name)
	}
	table := f.env.Kubectl(t, "get", "tfws", "db-1", "--namespace", f.Namespace)
	f.Contains("the table", table, "READY", "REASON", "PLAN", "DRIFT", "REVISION", "AGE", "True", api.ReasonInSync)
}

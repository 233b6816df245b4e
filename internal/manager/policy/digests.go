package policy

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// Digests identifies a workspace's inputs without showing them.
type Digests struct {
	// Intent and Dependencies are the Digest and the Dependencies of ledger.Inputs.
	Intent, Dependencies string
	Credentials          string
}

// Match says whether these are the digests of the inputs, at any revision of the source.
func (d Digests) Match(inputs ledger.Inputs) bool {
	return inputs.Digest == d.Intent && inputs.Dependencies == d.Dependencies
}

// UpdateDigestRule brings the ledger's DigestRule up to date, and returns the digests of the current inputs by it.
// digestsBy gives those digests by any rule.
func UpdateDigestRule(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger, digestsBy func(ledger.DigestRule) Digests) Digests {
	rule := ledger.DigestRule{EphemeralVariables: l.EphemeralVariables}
	digests := digestsBy(rule)
	if l.DigestRule.Format1 || !slices.Equal(l.DigestRule.EphemeralVariables, rule.EphemeralVariables) {
		replaceDigests(l, digestsBy(l.DigestRule), digests)
		oldSettings := settingsDigest(ws, l)
		l.DigestRule = rule
		if l.Seen.Settings == oldSettings {
			l.Seen.Settings = settingsDigest(ws, l)
		}
		if l.Run != nil && l.Run.Settings == oldSettings {
			l.Run.Settings = settingsDigest(ws, l)
		}
	}
	return digests
}

// replaceDigests gives the current inputs their new digests wherever the ledger has the old ones, so that a new rule is
// not taken for new intent.
func replaceDigests(l *ledger.Ledger, before, after Digests) {
	stored := []*ledger.Inputs{&l.Seen.Inputs, &l.Seen.StopInputs, &l.Synced, &l.Watch.Inputs}
	credentials := []*string{&l.Seen.Credentials}
	copies := []*ledger.DestroyInputs{l.DestroyInputs}
	if l.Run != nil {
		stored, copies = append(stored, &l.Run.Inputs), append(copies, l.Run.NewDestroyInputs)
	}
	for _, c := range copies {
		if c != nil {
			stored, credentials = append(stored, &c.Inputs), append(credentials, &c.Credentials)
		}
	}
	for _, inputs := range stored {
		if inputs.Digest != before.Intent {
			continue
		}
		inputs.Digest = after.Intent
		if inputs.Dependencies == before.Dependencies {
			inputs.Dependencies = after.Dependencies
		}
	}
	for _, digest := range credentials {
		if *digest == before.Credentials {
			*digest = after.Credentials
		}
	}
}

// settingsDigest returns a digest of the spec, without the fields that can change with no need for a run.
func settingsDigest(ws *v1alpha1.TerraformWorkspace, l *ledger.Ledger) string {
	spec := ws.Spec
	spec.ApprovedPlan, spec.Suspend, spec.Outputs = "", false, v1alpha1.Outputs{}
	spec.Drift.Interval, spec.Runner.KeepWarm = metav1.Duration{}, metav1.Duration{}
	spec.Vars, spec.Runner.Env = maps.Clone(spec.Vars), slices.Clone(spec.Runner.Env)
	for _, name := range l.DigestRule.EphemeralVariables { // their values are credentials
		delete(spec.Vars, name)
		spec.Runner.Env = slices.DeleteFunc(spec.Runner.Env, func(env corev1.EnvVar) bool { return env.Name == "TF_VAR_"+name })
	}
	data, _ := json.Marshal(spec) // it was read from JSON
	return plan.Digest(l.DigestKey, string(data))
}

// BindToEnvironment makes a reported plan's Configuration cover where its run's providers point. Only the manager
// knows that. A run that was opened in format 1 has no Environment, and neither have the plans that it stored.
func BindToEnvironment(p *plan.Plan, l *ledger.Ledger) *plan.Plan {
	if p == nil || p.Configuration == "" || l.Run.Environment == "" {
		return p
	}
	bound := *p
	bound.Configuration = plan.Digest(l.DigestKey, p.Configuration, l.Run.Environment)
	return &bound
}

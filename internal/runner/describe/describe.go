// Package describe turns the engine's output for a plan file into a plan.Plan, which contains no values.
package describe

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/runner/redact"
)

// Input is a plan file as the engine shows it, and what is needed to read it.
type Input struct {
	// JSON is the output of show -json.
	JSON io.Reader
	// Text is the output of show -no-color.
	Text string
	// Key is the key for all digests.
	Key []byte
	// ModuleDir is the initialized root module.
	ModuleDir string
	// FilesDigest is a digest of the provider versions, and of the files that the module reads or runs.
	FilesDigest string
	// Resources has the modules' resource blocks. If one is missing, the description assumes the worst about it.
	Resources map[string]module.Resource
	// ProviderInputs has the parts of data sources that provider blocks depend on.
	ProviderInputs module.DataPaths
	// IgnoredVariables names the root variables whose values are no part of the plan's Configuration.
	IgnoredVariables []string
	// SecretVariables names the variables that are secret even if the module does not declare them sensitive.
	SecretVariables []string
	// Masker has the secrets that are known so far. Describe adds those that it finds in the plan.
	Masker *redact.Masker
}

// Description is a described plan, with the facts about it that stay in the runner.
type Description struct {
	// Plan is Described, and has its Configuration and Text.
	Plan *plan.Plan

	configuration *configuration
	// releases has the Helm releases by address, including those that the plan does not change.
	releases map[string]release
}

// describer has the data that the steps of Describe share.
type describer struct {
	Input
	*document
	configuration *configuration
	// safeKeys caches the results of safeKey.
	safeKeys map[string]string
}

// Describe reads a plan. It fails on one that it cannot understand in full.
func Describe(in Input) (*Description, error) {
	if len(in.Key) == 0 {
		return nil, errors.New("describing the plan: there is no key for its digests")
	}
	if in.Masker == nil {
		in.Masker = redact.New()
	}
	doc, err := readDocument(in.JSON, in.ProviderInputs)
	if err != nil {
		return nil, fmt.Errorf("reading the plan's JSON: %w", err)
	}
	d := &describer{Input: in, document: doc, safeKeys: map[string]string{}}
	d.configuration = newConfiguration(doc.root, in.Resources)
	// All secrets must be known before the first path is written.
	d.addSecretsToMasker()

	out := &Description{configuration: d.configuration, releases: d.describeReleases()}
	out.Plan = &plan.Plan{Described: true, Configuration: d.configurationDigest(), Outputs: d.outputFields(), ProviderInputs: d.providerInputFields()}
	if out.Plan.Changes, err = d.describeChanges(); err != nil {
		return nil, err
	}
	out.Plan.Text = d.redactedText(out.Plan)
	return out, nil
}

// Provisioned says whether the resource block of an instance has provisioners that run when it is created.
func (d *Description) Provisioned(address string) bool {
	return d.configuration.provisioned(address)
}

func (d *describer) describeChanges() ([]plan.Change, error) {
	var changes []plan.Change
	for _, r := range d.changes {
		change, err := d.describeChange(r)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	for _, i := range d.invocations {
		changes = append(changes, d.describeInvocation(i))
	}
	slices.SortFunc(changes, func(a, b plan.Change) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), strings.Compare(a.Deposed, b.Deposed), engine.CompareTriggers(a, b))
	})
	return changes, nil
}

// actions maps the engine's list of actions to one action. Forgetting an object and creating another counts as a
// replacement, which needs the stricter approval.
var actions = map[string]plan.Action{
	noOp:            plan.Keep,
	"create":        plan.Create,
	"update":        plan.Update,
	"delete":        plan.Delete,
	"forget":        plan.Forget,
	"delete,create": plan.Replace,
	"create,delete": plan.Replace,
	"forget,create": plan.Replace,
	"create,forget": plan.Replace,
}

func (d *describer) describeChange(r *resourceChange) (plan.Change, error) {
	action, known := actions[r.Change.action()]
	if !known {
		return plan.Change{}, fmt.Errorf("the plan has the unknown action %q for %s: use an older engine or a newer driftsafe",
			r.Change.action(), r.Address)
	}
	change := plan.Change{
		Address: r.Address, Deposed: r.Deposed, Type: r.Type, Action: action, MovedFrom: r.movedFrom(),
		Tainted: r.Reason == "replace_because_tainted",
	}
	if target := r.Change.Importing; target != nil {
		change.Import = d.digest("import", target)
	}
	values := r.Change.values()
	if id := member(values.before, "id"); !empty(id) {
		change.Prior = d.digest("id", id)
	}

	drift := d.drift[r.instance()]
	if drift != nil && action == plan.Create {
		vanished := drift.Change.action() == "delete"
		change.Scratch = vanished && plan.IsLocalFile(r.Type)
		change.Outside = vanished && !change.Scratch
	} else if drift != nil {
		values.stored = decode(drift.Change.Before)
	}
	if action == plan.Update || action.Creates() {
		change.Fields = d.fields(r, values, action.Creates())
		change.Outside = change.Outside || slices.ContainsFunc(change.Fields, func(f plan.Field) bool { return f.Outside })
	}
	return change, nil
}

func (d *describer) outputFields() []plan.Field {
	var fields []plan.Field
	for _, name := range slices.Sorted(maps.Keys(d.outputs)) {
		if change := d.outputs[name]; change.action() != noOp {
			fields = append(fields, d.field(name, change.values()))
		}
	}
	return fields
}

// configurationDigest covers what decides the effect of an apply, but does not show in a plan's changes.
func (d *describer) configurationDigest() string {
	parts := []string{"configuration", d.FilesDigest}
	for _, name := range slices.Sorted(maps.Keys(d.variables)) {
		if !slices.Contains(d.IgnoredVariables, name) {
			parts = append(parts, name, encode(decode(d.variables[name].Value)))
		}
	}
	return plan.Digest(d.Key, parts...)
}

// Package plan describes what an engine's plan would do, without the values in it. Values appear only as keyed
// digests, so that plans can be compared and stored, and a short secret cannot be guessed from one.
//
// A Plan is stored as JSON, so every later release must still read these types as they are now.
package plan

import "strings"

// Plan is what one plan would do.
type Plan struct {
	// Changes is sorted by address, then deposed key. It leaves out data sources and untouched resources.
	Changes []Change `json:"changes,omitempty"`
	// Outputs lists the root outputs that change, each with its name as the path.
	Outputs []Field `json:"outputs,omitempty"`
	// ProviderInputs lists the values of data sources that provider blocks depend on, except for credentials. They say
	// where the changes go, and are no changes themselves. A path starts with the data source's address. Each data
	// block is also listed without a value, so the list is empty only if no provider depends on one.
	ProviderInputs []Field `json:"providerInputs,omitempty"`
	// Described is false for an outline, which comes from the plan's event stream. An outline has no digests, and of
	// a Change only Address, Type, Action, Import, MovedFrom, Tainted and Outside. An empty plan is always described.
	Described bool `json:"described,omitempty"`
	// Probed is true if the plan was compared with one made over a second earlier, which sets Unstable and InputsMoved.
	Probed bool `json:"probed,omitempty"`
	// Configuration is a digest of what decides the effect of an apply and does not show in Changes: the modules' code,
	// the provider versions, the variables in use, and the files that the module reads or runs. The manager adds where
	// the providers point. The revision is no part of it.
	Configuration string `json:"configuration,omitempty"`
	// Text is a described plan as the engine prints it, redacted.
	Text string `json:"text,omitempty"`
}

// Action is what a plan does to an object.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Delete  Action = "delete"
	Replace Action = "replace"
	Forget  Action = "forget"
	// Keep leaves the object as it is, and only imports or moves it.
	Keep Action = "keep"
	// Invoke runs a Terraform action, such as action.local_command.wipe. The Change has that action's address and type.
	Invoke Action = "invoke"
)

// Creates says whether the action makes a new object.
func (a Action) Creates() bool { return a == Create || a == Replace }

// Destroys says whether the action deletes an object.
func (a Action) Destroys() bool { return a == Delete || a == Replace }

// Change is what a plan does to one resource instance.
type Change struct {
	Address string `json:"address"`
	// Deposed is the key of an old object that a create-first replacement left behind.
	Deposed string `json:"deposed,omitempty"`
	Type    string `json:"type"`
	Action  Action `json:"action"`
	// Import is set if the object is imported: to a digest of its id, or in an outline to any text.
	Import    string `json:"import,omitempty"`
	MovedFrom string `json:"movedFrom,omitempty"`
	// TriggeredBy is the resource instance whose change makes an Invoke run, and TriggerEvent says when, such as
	// after_create. A plan can invoke one action several times.
	TriggeredBy  string `json:"triggeredBy,omitempty"`
	TriggerEvent string `json:"triggerEvent,omitempty"`
	// Tainted says that the object is replaced because it is tainted.
	Tainted bool `json:"tainted,omitempty"`
	// Outside says that the object changed or vanished outside the engine. In an outline, any drift event sets it.
	// In a described plan, only a vanished object that is created again, or a Field with Outside, does.
	Outside bool `json:"outside,omitempty"`
	// Scratch says that this creates a local file that is missing only because the pod is new.
	Scratch bool `json:"scratch,omitempty"`
	// Prior is a digest of the existing object's id, if it has one.
	Prior string `json:"prior,omitempty"`
	// Fields is sorted by path. An update lists the leaves that change, a create all that are not null, a replace
	// both, and other actions none. A Helm release's rendered manifest is split into its objects' fields.
	Fields []Field `json:"fields,omitempty"`
	// InputsMoved says that a Helm release's own arguments differed between the two plans of a probe.
	InputsMoved bool `json:"inputsMoved,omitempty"`
}

// Field is one leaf of an object, or a whole part of it that is unknown.
type Field struct {
	// Path is written as diagnostics write it: .a[0].b["k"]. Inside a rendered manifest, it goes on with the object
	// and its field: .manifest["Secret/app-tls"].data.ca.crt.
	Path string `json:"path"`
	// Before and After are digests of the path and its value, and empty for null.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Unknown says that After is known only after the apply.
	Unknown bool `json:"unknown,omitempty"`
	// Outside says that the plan would undo or overwrite a change made to this field outside the engine. Null
	// against empty is no such change, and neither is a computed attribute that the module does not set.
	Outside bool `json:"outside,omitempty"`
	// Unstable says that Before or After differed between the two plans of a probe, or that only one of them had the field.
	Unstable bool `json:"unstable,omitempty"`
	// Rendered is set for a field inside a Helm release's rendered manifest.
	Rendered *Rendered `json:"rendered,omitempty"`
}

// Changed says whether the plan changes the field.
func (f Field) Changed() bool { return f.Unknown || f.Before != f.After }

// Rendered names a field inside a Helm release's rendered manifest.
type Rendered struct {
	// Object is Kind/name.
	Object string `json:"object"`
	// Field is dotted, such as data.ca.crt.
	Field string `json:"field"`
	// Function is the template function that probably makes an unstable field differ, such as genCA.
	Function string `json:"function,omitempty"`
}

// HelmRelease is the type of resource whose plan may hold a rendered manifest.
const HelmRelease = "helm_release"

// IsLocalFile says whether a type of resource is a file in the runner's pod, so that a new pod never finds it.
func IsLocalFile(resourceType string) bool {
	return resourceType == "local_file" || resourceType == "local_sensitive_file"
}

// Empty says whether the plan would do nothing.
func (p *Plan) Empty() bool { return len(p.Changes) == 0 && len(p.Outputs) == 0 }

// Within says whether an attribute path or an address is outer itself, or lies inside it.
func Within(inner, outer string) bool {
	rest, ok := strings.CutPrefix(inner, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

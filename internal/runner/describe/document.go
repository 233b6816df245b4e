package describe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/tfstate/jsonstream"
)

const noOp = "no-op"

// document is the part of show -json that is kept in memory. Of a resource that does not change, only the secrets are
// kept.
type document struct {
	variables   map[string]struct{ Value json.RawMessage }
	changes     []*resourceChange
	invocations []invocation
	drift       map[instance]*resourceChange
	outputs     map[string]valueChange
	root        moduleJSON
	// releases lists the Helm releases, including those that the plan does not change.
	releases []*resourceChange
	secrets  secrets
	// dataSources has, by address, the instances of the blocks in providerInputs.
	dataSources    map[string]dataSource
	providerInputs module.DataPaths
}

// instance identifies an object.
type instance struct{ address, deposed string }

type resourceChange struct {
	Address         string      `json:"address"`
	PreviousAddress string      `json:"previous_address"`
	Deposed         string      `json:"deposed"`
	Mode            string      `json:"mode"`
	Type            string      `json:"type"`
	Reason          string      `json:"action_reason"`
	Change          valueChange `json:"change"`
}

func (r *resourceChange) instance() instance { return instance{r.Address, r.Deposed} }

func (r *resourceChange) isRelease() bool { return r.Type == plan.HelmRelease }

func (r *resourceChange) movedFrom() string {
	if r.PreviousAddress == r.Address {
		return ""
	}
	return r.PreviousAddress
}

// valueChange is a change's values. They stay encoded, since that takes far less memory.
type valueChange struct {
	Actions         []string        `json:"actions"`
	Before          json.RawMessage `json:"before"`
	After           json.RawMessage `json:"after"`
	AfterUnknown    json.RawMessage `json:"after_unknown"`
	BeforeSensitive json.RawMessage `json:"before_sensitive"`
	AfterSensitive  json.RawMessage `json:"after_sensitive"`
	Importing       value           `json:"importing"`
}

func (c valueChange) action() string { return strings.Join(c.Actions, ",") }

func (c valueChange) values() versions {
	return versions{
		before: decode(c.Before), after: decode(c.After), unknown: decode(c.AfterUnknown),
		wasSensitive: decode(c.BeforeSensitive), sensitive: decode(c.AfterSensitive),
	}
}

func readDocument(r io.Reader, providerInputs module.DataPaths) (*document, error) {
	doc := &document{
		drift: map[instance]*resourceChange{}, secrets: newSecrets(), dataSources: map[string]dataSource{}, providerInputs: providerInputs,
	}
	s := jsonstream.New(r)
	var format string
	var errored bool
	err := s.Members(func(key string) error {
		switch key {
		case "format_version":
			return s.Decode(&format)
		case "errored":
			return s.Decode(&errored)
		case "variables":
			return s.Decode(&doc.variables)
		case "output_changes":
			return s.Decode(&doc.outputs)
		case "resource_changes":
			return jsonstream.DecodeEach(s, doc.addChange)
		case "action_invocations":
			return jsonstream.DecodeEach(s, doc.addInvocation)
		case "resource_drift":
			return jsonstream.DecodeEach(s, doc.addDrift)
		case "configuration":
			return s.Member("root_module", func() error { return s.Decode(&doc.root) })
		case "prior_state":
			return s.Member("values", func() error { return readValues(s, doc.addStored) })
		case "planned_values":
			return readValues(s, func(storedResource) {}) // Skip would need all of them in memory at once.
		}
		return s.Skip()
	})
	switch {
	case err != nil:
		return nil, err
	case !strings.HasPrefix(format, "1."):
		return nil, fmt.Errorf("its format_version is %q, and driftsafe reads 1.x", format)
	case errored:
		return nil, errors.New("the plan failed, so it is incomplete")
	}
	return doc, nil
}

func (doc *document) addChange(r resourceChange) {
	doc.secrets.addResource(&r)
	if r.Change.action() == "read" {
		doc.keepDataSource(r.Address, func() dataSource { return dataSource{deferred: true} })
	}
	if r.Mode != "managed" {
		return
	}
	if r.isRelease() && r.Deposed == "" {
		doc.releases = append(doc.releases, &r)
	}
	if r.Change.action() != noOp || r.Change.Importing != nil || r.movedFrom() != "" {
		doc.changes = append(doc.changes, &r)
	}
}

func (doc *document) addDrift(r resourceChange) {
	doc.secrets.addResource(&r)
	doc.drift[r.instance()] = &r
}

// addStored collects the secrets of a data source, and keeps it if a provider depends on it. Once a data source has
// been read, its values are only in the prior state.
func (doc *document) addStored(r storedResource) {
	if r.Mode == "data" {
		doc.secrets.addEncoded(r.Values, r.Sensitive)
		doc.keepDataSource(r.Address, func() dataSource {
			return dataSource{index: decode(r.Index), values: decode(r.Values), sensitive: decode(r.Sensitive)}
		})
	}
}

type storedResource struct {
	Address   string          `json:"address"`
	Index     json.RawMessage `json:"index"`
	Mode      string          `json:"mode"`
	Values    json.RawMessage `json:"values"`
	Sensitive json.RawMessage `json:"sensitive_values"`
}

// readValues reads the values of a state or of a plan, and calls visit for the resources of all modules.
func readValues(s jsonstream.Reader, visit func(storedResource)) error {
	return s.Member("root_module", func() error { return readModuleValues(s, visit) })
}

func readModuleValues(s jsonstream.Reader, visit func(storedResource)) error {
	return s.Members(func(key string) error {
		switch key {
		case "resources":
			return jsonstream.DecodeEach(s, visit)
		case "child_modules":
			return s.Elements(func() error { return readModuleValues(s, visit) })
		}
		return s.Skip()
	})
}

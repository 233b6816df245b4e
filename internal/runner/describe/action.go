package describe

import (
	"encoding/json"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
)

// invocation is one run of a Terraform action, as a plan's JSON lists it.
type invocation struct {
	Address   string          `json:"address"`
	Type      string          `json:"type"`
	Config    json.RawMessage `json:"config_values"`
	Sensitive json.RawMessage `json:"config_sensitive"`
	Unknown   json.RawMessage `json:"config_unknown"`
	Trigger   struct {
		Resource string `json:"triggering_resource_address"`
		Event    string `json:"action_trigger_event"`
	} `json:"lifecycle_action_trigger"`
}

// asCreate returns the invocation in the form of a create, whose new values are the action's configuration.
func (i invocation) asCreate() *resourceChange {
	return &resourceChange{
		Address: i.Address, Change: valueChange{After: i.Config, AfterSensitive: i.Sensitive, AfterUnknown: i.Unknown},
	}
}

func (doc *document) addInvocation(i invocation) {
	doc.secrets.addChange(i.asCreate().Change)
	doc.invocations = append(doc.invocations, i)
}

func (d *describer) describeInvocation(i invocation) plan.Change {
	create := i.asCreate()
	return plan.Change{
		Address: i.Address, Type: i.Type, Action: plan.Invoke,
		TriggeredBy: i.Trigger.Resource, TriggerEvent: engine.TriggerEvent(i.Trigger.Event),
		Fields: d.fields(create, create.Change.values(), true),
	}
}

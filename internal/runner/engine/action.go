package engine

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
)

// invocation is the part of a planned_action_invocation event that says which Terraform action runs, and why.
type invocation struct {
	Action struct {
		Address string `json:"addr"`
		Type    string `json:"action_type"`
	} `json:"action_addr"`
	Trigger struct {
		Resource resource `json:"triggering_resource"`
		Event    string   `json:"triggering_event"`
	} `json:"lifecycle_trigger"`
}

func (i invocation) change() plan.Change {
	return plan.Change{
		Address: i.Action.Address, Type: i.Action.Type, Action: plan.Invoke,
		TriggeredBy: i.Trigger.Resource.Address, TriggerEvent: TriggerEvent(i.Trigger.Event),
	}
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

// TriggerEvent turns the engine's name for an event, such as AfterCreate, into the name that a module uses, such as
// after_create.
func TriggerEvent(name string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(name, "${1}_${2}"))
}

// CompareTriggers orders the invocations of one action. The engine lists them in a different order each time.
func CompareTriggers(a, b plan.Change) int {
	return cmp.Or(cmp.Compare(a.TriggeredBy, b.TriggeredBy), cmp.Compare(a.TriggerEvent, b.TriggerEvent))
}

// hookAction is an event's hook.action. For a resource it is a word, such as "create". For a Terraform action the
// engine puts an object there, and hookAction stays empty.
type hookAction string

// UnmarshalJSON implements json.Unmarshaler.
func (a *hookAction) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return nil
	}
	return json.Unmarshal(data, (*string)(a))
}

package tfstate

import "encoding/json"

// pathStep is one step of a path in sensitive_attributes: an attribute's name, or an index with its type.
type pathStep struct {
	Value json.RawMessage `json:"value"`
}

// valueAt returns the part of a value that a path leads to. If it cannot follow a step, it returns the whole value at
// that point, since masking too much is better than masking too little.
func valueAt(value json.RawMessage, path []pathStep) json.RawMessage {
	for _, step := range path {
		var (
			name   string
			index  int
			object map[string]json.RawMessage
			list   []json.RawMessage
		)
		key := withoutType(step.Value)
		switch {
		case json.Unmarshal(key, &name) == nil && json.Unmarshal(value, &object) == nil:
			value = withoutType(object[name])
		case json.Unmarshal(key, &index) == nil && json.Unmarshal(value, &list) == nil && index >= 0 && index < len(list):
			value = withoutType(list[index])
		default:
			return value
		}
	}
	return value
}

// withoutType unwraps a value of dynamic type, which a state stores as {"value": ..., "type": ...}.
func withoutType(value json.RawMessage) json.RawMessage {
	var pair map[string]json.RawMessage
	if json.Unmarshal(value, &pair) == nil && len(pair) == 2 && pair["type"] != nil && pair["value"] != nil {
		return pair["value"]
	}
	return value
}

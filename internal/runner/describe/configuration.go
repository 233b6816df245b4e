package describe

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/runner/module"
)

// moduleJSON is a module as a plan's JSON has it. That leaves out locals, dynamic blocks and when a provisioner runs.
type moduleJSON struct {
	Variables map[string]struct{ Sensitive bool } `json:"variables"`
	Resources []resourceJSON                      `json:"resources"`
	Calls     map[string]struct {
		Module moduleJSON `json:"module"`
	} `json:"module_calls"`
}

type resourceJSON struct {
	Address      string          `json:"address"`
	Expressions  json.RawMessage `json:"expressions"`
	Provisioners []struct{}      `json:"provisioners"`
}

// configuration answers questions about the modules' code.
type configuration struct {
	// resources has the resource blocks by address, without instance keys.
	resources map[string]resourceJSON
	// blocks has what only the modules' files say about those blocks.
	blocks map[string]module.Resource
}

func newConfiguration(root moduleJSON, blocks map[string]module.Resource) *configuration {
	c := &configuration{resources: map[string]resourceJSON{}, blocks: blocks}
	c.add("", root)
	return c
}

func (c *configuration) add(prefix string, m moduleJSON) {
	for _, r := range m.Resources {
		c.resources[prefix+r.Address] = r
	}
	for name, call := range m.Calls {
		c.add(prefix+"module."+name+".", call.Module)
	}
}

var instanceKey = regexp.MustCompile(`\[(?:\d+|"(?:[^"\\]|\\.)*")\]`)

func blockAddress(address string) string { return instanceKey.ReplaceAllString(address, "") }

func (c *configuration) provisioned(address string) bool {
	block := blockAddress(address)
	onlyOnDestroy := c.blocks[block].ProvisionsOnDestroy && !c.blocks[block].ProvisionsOnCreate
	return len(c.resources[block].Provisioners) > 0 && !onlyOnDestroy
}

// sets says whether a resource's block sets the attribute at the path names, or an attribute that contains it.
func (c *configuration) sets(address string, names []string) bool {
	block := blockAddress(address)
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(c.blocks[block].DynamicBlocks, name) }) {
		return true
	}
	return blockSets(decode(c.resources[block].Expressions), names)
}

func blockSets(block value, names []string) bool {
	if len(names) == 0 {
		return true
	}
	switch inner := member(block, names[0]).(type) {
	case list:
		return slices.ContainsFunc(inner, func(nested value) bool { return blockSets(nested, names[1:]) })
	case object:
		if constant, ok := inner["constant_value"]; ok {
			return constant != nil
		}
		return len(inner) == 0 || inner["references"] != nil || blockSets(inner, names[1:])
	}
	return false
}

// readsObject says whether an argument refers directly to a resource, a data source or a module's output.
func (c *configuration) readsObject(address, argument string) bool {
	expression := member(decode(c.resources[blockAddress(address)].Expressions), argument)
	return slices.ContainsFunc(children(member(expression, "references")), func(reference value) bool {
		root, _, _ := strings.Cut(text(reference), ".")
		return !slices.Contains([]string{"var", "local", "each", "count"}, root)
	})
}

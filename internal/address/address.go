// Package address parses the address of a module, of a resource, or of one instance of either.
package address

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Each step of an address is written as one letter, so that a regular expression can check their order.
const (
	moduleStep  = 'm' // the word "module"
	dataStep    = 'd' // the word "data"
	nameStep    = 'n' // any other name
	keyStep     = 'k' // an instance key, such as [0] or ["a"]
	invalidStep = '!'
)

// validSteps matches any number of module calls, followed by a last module call, a data source or a resource.
var validSteps = regexp.MustCompile(`^(m[mdn]k?)*(m[mdn]k?|(d[mdn]|n)[mdn]k?)$`)

// Parse splits an address into its steps. It ignores white space around the address.
func Parse(address string) (hcl.Traversal, error) {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(strings.TrimSpace(address)), "", hcl.InitialPos)
	steps := make([]byte, len(traversal))
	for i, step := range traversal {
		steps[i] = letterOf(step)
	}
	if diags.HasErrors() || !validSteps.Match(steps) {
		return nil, fmt.Errorf(`%q is no address. Write one such as aws_instance.web, aws_instance.web[0], aws_instance.web["a"] or module.db`, address)
	}
	return traversal, nil
}

// Canonical returns an address as the engines write it, so that it can be compared with the addresses in a plan or
// a state. For example, `aws_instance.web[ 01 ]` becomes `aws_instance.web[1]`.
func Canonical(address string) (string, error) {
	traversal, err := Parse(address)
	if err != nil {
		return "", err
	}
	return string(hclwrite.TokensForTraversal(traversal).Bytes()), nil
}

// ResourceType returns the type in the address of a resource or one of its instances, or "" if it is no address.
func ResourceType(address string) string {
	traversal, _ := Parse(address)
	names := []string{"", ""}
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return names[len(names)-2]
}

func letterOf(step hcl.Traverser) byte {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		return letterOfName(step.Name)
	case hcl.TraverseAttr:
		return letterOfName(step.Name)
	case hcl.TraverseIndex:
		if isInstanceKey(step.Key) {
			return keyStep
		}
	}
	return invalidStep
}

func letterOfName(name string) byte {
	switch name {
	case "module":
		return moduleStep
	case "data":
		return dataStep
	}
	return nameStep
}

// isInstanceKey accepts a string, or a whole number that fits in 64 bits. HCL also accepts 1.5, and 1e999999999,
// which would take a gigabyte to write out.
func isInstanceKey(key cty.Value) bool {
	if key.Type() != cty.Number || !key.IsKnown() {
		return key.Type() == cty.String
	}
	number := key.AsBigFloat()
	_, accuracy := number.Int64()
	return number.IsInt() && accuracy == big.Exact
}

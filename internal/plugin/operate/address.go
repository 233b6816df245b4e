package operate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// addressShape matches the steps of an address, written as m for "module", d for "data", n for another name and
// k for a key.
var addressShape = regexp.MustCompile(`^(m[mdn]k?)*(m[mdn]k?|(d[mdn]|n)[mdn]k?)$`)

// parseAddress reads the address of a module, a resource or one of their instances.
func parseAddress(address string) (hcl.Traversal, error) {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(strings.TrimSpace(address)), "", hcl.InitialPos)
	var shape strings.Builder
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			shape.WriteByte(nameShape(step.Name))
		case hcl.TraverseAttr:
			shape.WriteByte(nameShape(step.Name))
		default:
			shape.WriteByte('k')
		}
	}
	if diags.HasErrors() || !addressShape.MatchString(shape.String()) {
		return nil, fmt.Errorf(`%w: %s is no address. Write one like aws_instance.web or module.db, and keep the shell from a key's quotes: 'aws_instance.web["a"]'`,
			ErrRefused, address)
	}
	return traversal, nil
}

func nameShape(name string) byte {
	if name == "module" || name == "data" {
		return name[0]
	}
	return 'n'
}

// canonicalAddresses writes addresses as the engines do.
func canonicalAddresses(addresses []string) ([]string, error) {
	var canonical []string
	for _, address := range addresses {
		traversal, err := parseAddress(address)
		if err != nil {
			return nil, err
		}
		canonical = append(canonical, string(hclwrite.TokensForTraversal(traversal).Bytes()))
	}
	return canonical, nil
}

// Package lockfile parses .terraform.lock.hcl, in which the engine notes the version and the hashes of each provider.
package lockfile

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Name is the lock file's name in a root module.
const Name = ".terraform.lock.hcl"

// Provider is one provider block.
type Provider struct {
	// Address is host/namespace/type. Both it and Version are safe to use in a path.
	Address, Version string
	Hashes           []string
	// Start and End are the block's byte offsets in the file.
	Start, End int
}

// Parse returns the providers of a lock file, in the file's order.
func Parse(text []byte) ([]Provider, error) {
	file, diags := hclsyntax.ParseConfig(text, Name, hcl.InitialPos)
	body, ok := file.Body.(*hclsyntax.Body)
	if !ok || diags.HasErrors() {
		return nil, diags
	}
	var providers []Provider
	for _, block := range body.Blocks {
		if block.Type != "provider" {
			continue
		}
		var settings struct {
			Version string   `hcl:"version"`
			Hashes  []string `hcl:"hashes,optional"`
			Rest    hcl.Body `hcl:",remain"`
		}
		if diags := gohcl.DecodeBody(block.Body, nil, &settings); diags.HasErrors() {
			return nil, diags
		}
		p := Provider{
			Address: strings.Join(block.Labels, " "), Version: settings.Version, Hashes: settings.Hashes,
			Start: block.Range().Start.Byte, End: block.Range().End.Byte,
		}
		dir := p.Address + "/" + p.Version
		if len(block.Labels) != 1 || !fs.ValidPath(dir) || strings.Count(dir, "/") != 3 || strings.Contains(p.Version, "/") {
			return nil, fmt.Errorf("%s: %q at version %q is no provider", Name, p.Address, p.Version)
		}
		providers = append(providers, p)
	}
	return providers, nil
}

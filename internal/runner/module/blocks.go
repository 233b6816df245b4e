package module

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Resource is what a resource block says and a plan's JSON leaves out.
type Resource struct {
	// ProvisionsOnCreate and ProvisionsOnDestroy say when the block's provisioners run.
	ProvisionsOnCreate, ProvisionsOnDestroy bool
	// DynamicBlocks lists the types of its dynamic blocks.
	DynamicBlocks []string
}

var (
	resourceBlocks = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "resource", LabelNames: []string{"type", "name"}}}}
	nestedBlocks   = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "provisioner", LabelNames: []string{"type"}},
		{Type: "dynamic", LabelNames: []string{"type"}},
	}}
)

// Resources returns the resource blocks of all modules. The keys are addresses without instance keys, such as
// module.a.random_id.b. If an override file has the same block, both count. Call it after init.
func (m *Module) Resources() (map[string]Resource, error) {
	installed, listErr := m.installedModules()
	folders, readErr := m.allFolders()
	if err := errors.Join(listErr, readErr); err != nil {
		return nil, err
	}
	resources := map[string]Resource{}
	m.folders[0].addResources(resources, "")
	for _, call := range installed {
		i := slices.IndexFunc(folders, func(f *folder) bool { return f.dir == call.Dir })
		folders[i].addResources(resources, call.addressPrefix())
	}
	return resources, nil
}

// addResources adds the folder's resource blocks to resources. The engine has already refused any invalid block.
func (f *folder) addResources(resources map[string]Resource, prefix string) {
	for _, file := range f.files {
		content, _, _ := file.Body.PartialContent(resourceBlocks)
		for _, b := range content.Blocks {
			address := prefix + strings.Join(b.Labels, ".")
			resource := resources[address]
			nested, _, _ := b.Body.PartialContent(nestedBlocks)
			for _, inner := range nested.Blocks {
				when := attributes(inner.Body, "when")["when"]
				switch {
				case inner.Type == "dynamic":
					resource.DynamicBlocks = append(resource.DynamicBlocks, inner.Labels[0])
				case when != nil && hcl.ExprAsKeyword(when.Expr) == "destroy":
					resource.ProvisionsOnDestroy = true
				default:
					resource.ProvisionsOnCreate = true
				}
			}
			resources[address] = resource
		}
	}
}

// EphemeralVariables returns the sorted names of the root module's ephemeral variables.
func (m *Module) EphemeralVariables() []string {
	var names []string
	for name, v := range m.Variables {
		if v.Ephemeral {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// IgnoredVariables returns the sorted names of the root variables whose values are no part of a plan's id. These are
// the ephemeral variables, which count as credentials, and the variables that nothing refers to.
func (m *Module) IgnoredVariables() []string {
	referenced, known := m.referencedVariables()
	var names []string
	for name, v := range m.Variables {
		if v.Ephemeral || known && !referenced[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// referencedVariables returns the variables that the root module refers to. If known is false, it may refer to any.
func (m *Module) referencedVariables() (referenced map[string]bool, known bool) {
	referenced, known = map[string]bool{}, true
	for _, file := range m.folders[0].files {
		body, native := file.Body.(*hclsyntax.Body)
		if !native {
			return nil, false
		}
		for _, b := range body.Blocks {
			eachAttribute(b, func(attr *hclsyntax.Attribute, _ []*hclsyntax.Block) {
				for _, traversal := range attr.Expr.Variables() {
					if traversal.RootName() != "var" {
						continue
					}
					name := secondName(traversal)
					known = known && name != ""
					// A variable's own validation refers to it, but does not use it.
					if b.Type != "variable" || b.Labels[0] != name {
						referenced[name] = true
					}
				}
			})
		}
	}
	return referenced, known
}

// secondName returns the b of a reference such as a.b, or "" if the reference has another form.
func secondName(traversal hcl.Traversal) string {
	if len(traversal) < 2 {
		return ""
	}
	step, _ := traversal[1].(hcl.TraverseAttr)
	return step.Name
}

// eachAttribute visits the attributes of b and of the blocks in it. Each comes with the blocks around it, outermost first.
func eachAttribute(b *hclsyntax.Block, visit func(attr *hclsyntax.Attribute, around []*hclsyntax.Block), outer ...*hclsyntax.Block) {
	around := append(slices.Clip(outer), b)
	for _, attr := range b.Body.Attributes {
		visit(attr, around)
	}
	for _, nested := range b.Body.Blocks {
		eachAttribute(nested, visit, around...)
	}
}

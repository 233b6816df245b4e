package describe

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// code is what only the modules' files tell. Its names are absolute and have no instance keys, as in
// module.a.var.b; module.a alone stands for all of that module's outputs.
type code struct {
	// reads holds, for each name, the names that its value is made of. Managed resources are left out, as a plan
	// shows what happens to them.
	reads map[string][]string
	// roots are the names that provider blocks and provisioners read.
	roots []string
	// onDestroy says, for each provisioner of a resource, whether it runs on destroy.
	onDestroy map[string][]bool
	// dynamic holds the types of each resource's dynamic blocks.
	dynamic map[string][]string
}

// installedModule is an entry of the list that init writes.
type installedModule struct{ Key, Dir string }

func readCode(moduleDir string) (*code, error) {
	var installed struct{ Modules []installedModule }
	listing, err := os.ReadFile(filepath.Join(moduleDir, ".terraform", "modules", "modules.json"))
	if err == nil {
		err = json.Unmarshal(listing, &installed)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r := reader{
		code: &code{reads: map[string][]string{}, onDestroy: map[string][]bool{}, dynamic: map[string][]string{}},
		dirs: map[string]string{"": moduleDir}, parsed: map[string]hcl.Blocks{},
	}
	for _, module := range installed.Modules {
		if module.Key != "" {
			r.dirs["module."+strings.ReplaceAll(module.Key, ".", ".module.")+"."] = resolve(moduleDir, module.Dir)
		}
	}
	return r.code, r.module("")
}

func (c *code) onlyOnDestroy(resource string) bool {
	return len(c.onDestroy[resource]) > 0 && !slices.Contains(c.onDestroy[resource], false)
}

// reached returns every name that the roots are made of.
func (c *code) reached() map[string]bool {
	reached := map[string]bool{}
	for queue := slices.Clone(c.roots); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !reached[name] {
			reached[name] = true
			queue = append(queue, c.reads[name]...)
		}
	}
	return reached
}

// reader fills a code. Where a module has overrides, or files for each engine, all of them count.
type reader struct {
	*code
	// dirs holds the modules' folders by the prefix of their names.
	dirs map[string]string
	// parsed holds the blocks by folder, since many calls can share one.
	parsed map[string]hcl.Blocks
}

var (
	moduleFile   = regexp.MustCompile(`^[^.].*\.(tf|tofu)(\.json)?$`)
	moduleSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "locals"},
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "output", LabelNames: []string{"name"}},
		{Type: "resource", LabelNames: []string{"type", "name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
		{Type: "ephemeral", LabelNames: []string{"type", "name"}},
		{Type: "action", LabelNames: []string{"type", "name"}},
	}}
	resourceSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "for_each"}},
		Blocks: []hcl.BlockHeaderSchema{
			{Type: "connection"},
			{Type: "provisioner", LabelNames: []string{"type"}},
			{Type: "dynamic", LabelNames: []string{"type"}},
		},
	}
	provisionerSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "when"}}}
)

func (r reader) module(prefix string) error {
	dir, ok := r.dirs[prefix]
	if !ok {
		return errors.New("a module is not installed")
	}
	blocks, ok := r.parsed[dir]
	if !ok {
		var err error
		if blocks, err = parseModule(dir); err != nil {
			return err
		}
		r.parsed[dir] = blocks
	}
	for _, block := range blocks {
		if err := r.block(prefix, block); err != nil {
			return err
		}
	}
	return nil
}

func parseModule(dir string) (hcl.Blocks, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var blocks hcl.Blocks
	for _, entry := range entries {
		if entry.IsDir() || !moduleFile.MatchString(entry.Name()) {
			continue
		}
		inFile, err := parseFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, inFile...)
	}
	return blocks, nil
}

func parseFile(path string) (hcl.Blocks, error) {
	source, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	var file *hcl.File
	var problems hcl.Diagnostics
	if strings.HasSuffix(path, ".json") {
		file, problems = hcljson.Parse(source, path)
	} else {
		file, problems = hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	}
	if problems.HasErrors() {
		return nil, problems
	}
	content, _, problems := file.Body.PartialContent(moduleSchema)
	if problems.HasErrors() {
		return nil, problems
	}
	return content.Blocks, nil
}

func (r reader) block(prefix string, block *hcl.Block) error {
	labels := strings.Join(block.Labels, ".")
	switch block.Type {
	case "provider", "action":
		r.roots = append(r.roots, bodyReads(prefix, block.Body)...)
	case "output":
		r.link(strings.TrimSuffix(prefix, "."), bodyReads(prefix, block.Body))
	case "data", "ephemeral":
		r.link(prefix+block.Type+"."+labels, bodyReads(prefix, block.Body))
	case "resource":
		return r.resource(prefix, prefix+labels, block.Body)
	case "locals":
		return r.attributes(prefix, prefix+"local.", block.Body)
	case "module":
		child := prefix + "module." + labels + "."
		return errors.Join(r.attributes(prefix, child+"var.", block.Body), r.module(child))
	}
	return nil
}

func (r reader) link(name string, reads []string) { r.reads[name] = append(r.reads[name], reads...) }

// attributes links each attribute of a locals or module block, under the name that it is read by.
func (r reader) attributes(prefix, namePrefix string, body hcl.Body) error {
	attributes, problems := body.JustAttributes()
	if problems.HasErrors() {
		return problems
	}
	for name, attribute := range attributes {
		r.link(namePrefix+name, withEach(prefix, attributeReads(prefix, attribute), attributes))
	}
	return nil
}

func (r reader) resource(prefix, address string, body hcl.Body) error {
	content, _, problems := body.PartialContent(resourceSchema)
	if problems.HasErrors() {
		return problems
	}
	for _, block := range content.Blocks {
		if block.Type == "dynamic" {
			r.dynamic[address] = append(r.dynamic[address], block.Labels[0])
			continue
		}
		r.roots = append(r.roots, withEach(prefix, bodyReads(prefix, block.Body), content.Attributes)...)
		if block.Type == "provisioner" {
			r.onDestroy[address] = append(r.onDestroy[address], runsOnDestroy(block.Body))
		}
	}
	return nil
}

func runsOnDestroy(provisioner hcl.Body) bool {
	content, _, problems := provisioner.PartialContent(provisionerSchema)
	when := content.Attributes["when"]
	return !problems.HasErrors() && when != nil && hcl.ExprAsKeyword(when.Expr) == "destroy"
}

// withEach adds what a block's for_each reads, if each.value is among the reads.
func withEach(prefix string, reads []string, block hcl.Attributes) []string {
	if forEach := block["for_each"]; forEach != nil && slices.Contains(reads, prefix+"each.value") {
		return append(reads, attributeReads(prefix, forEach)...)
	}
	return reads
}

func bodyReads(prefix string, body hcl.Body) []string {
	// In JSON, nested blocks are attributes. In native syntax, the only problem is that there are some.
	attributes, _ := body.JustAttributes()
	var reads []string
	for _, attribute := range attributes {
		reads = append(reads, attributeReads(prefix, attribute)...)
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			reads = append(reads, bodyReads(prefix, block.Body)...)
		}
	}
	return reads
}

func attributeReads(prefix string, attribute *hcl.Attribute) []string {
	var reads []string
	for _, traversal := range attribute.Expr.Variables() {
		name, steps := traversal.RootName(), 2
		if name == "data" || name == "ephemeral" {
			steps = 3
		}
		for _, step := range traversal[1:min(steps, len(traversal))] {
			if attribute, ok := step.(hcl.TraverseAttr); ok {
				name += "." + attribute.Name
			}
		}
		reads = append(reads, prefix+name)
	}
	return reads
}

package module

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// This file follows the references of provider blocks to the data sources behind them. A plan's JSON cannot be used for
// that, since it leaves out locals and dynamic blocks.

// DataPaths lists parts of data sources, by the address of the data block, such as module.a.data.http.b. A path has the
// keys and indexes that follow the address, with the instance key first. An empty path is the whole data source.
type DataPaths map[string][][]string

// credentialKey is stricter than credentialName, because here a wrong match hides a change of target.
var credentialKey = regexp.MustCompile(
	`(?i)(^|[_-])(token|password|secret|jwt|authorization|credentials|(access|secret|private|client|api)[_-]?key|client[_-]cert(ificate)?)([_-]data)?$`)

// NamesCredential says whether an argument or a key with this name is a credential, even if nothing marks it sensitive.
func NamesCredential(name string) bool { return credentialKey.MatchString(name) }

// ProviderInputs returns the parts of data sources that the provider blocks of all modules depend on. It leaves out
// what reaches a provider only as a credential: under the name of one, or through something that is marked sensitive.
// Call it after init.
func (m *Module) ProviderInputs() (DataPaths, error) {
	installed, err := m.installedModules()
	if err != nil {
		return nil, err
	}
	folders, err := m.allFolders()
	if err != nil {
		folders = m.folders // A downloaded module does not parse, so only the local ones can be followed.
	}
	t := tracer{scopes: map[string]*scope{"": {folder: m.folders[0]}}, visited: map[visit]bool{}, found: DataPaths{}}
	for _, call := range installed {
		if i := slices.IndexFunc(folders, func(f *folder) bool { return f.dir == call.Dir }); i >= 0 {
			t.scopes[call.addressPrefix()] = &scope{prefix: call.addressPrefix(), folder: folders[i]}
		}
	}
	for _, s := range t.scopes {
		for _, provider := range s.folder.blocksOf(providerBlocks) {
			t.followBody(s, provider.Body)
		}
	}
	return t.found, nil
}

var (
	providerBlocks   = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"name"}}}}
	definitionBlocks = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "locals"},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "output", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
		{Type: "ephemeral", LabelNames: []string{"type", "name"}},
	}}
)

// blocksOf returns the folder's top-level blocks of some types. The engine has already refused any invalid block.
func (f *folder) blocksOf(schema *hcl.BodySchema) (blocks hcl.Blocks) {
	for _, file := range f.files {
		content, _, _ := file.Body.PartialContent(schema)
		blocks = append(blocks, content.Blocks...)
	}
	return blocks
}

// scope is one module call, or the root module.
type scope struct {
	// prefix starts the addresses in the module, such as "module.a.".
	prefix string
	folder *folder
	// definitions is filled on first use. Its keys are a block's type and labels, joined by dots.
	definitions map[string]definition
}

// definition is a block together with its overrides. All locals blocks are one definition.
type definition struct {
	bodies    []hcl.Body
	arguments hcl.Attributes
}

func (s *scope) definition(names ...string) definition {
	if s.definitions == nil {
		s.definitions = map[string]definition{}
		for _, b := range s.folder.blocksOf(definitionBlocks) {
			key := strings.Join(append([]string{b.Type}, b.Labels...), ".")
			d := s.definitions[key]
			if d.arguments == nil {
				d.arguments = hcl.Attributes{}
			}
			arguments, _ := b.Body.JustAttributes() // It objects to nested blocks, and returns the attributes all the same.
			maps.Copy(d.arguments, arguments)
			d.bodies = append(d.bodies, b.Body)
			s.definitions[key] = d
		}
	}
	return s.definitions[strings.Join(names, ".")]
}

func (d definition) sensitive() bool {
	value, ok := constant(d.arguments["sensitive"])
	return ok && primitiveText(value) == "true"
}

// tracer follows references. Where its methods take a path, only that part of the value is used.
type tracer struct {
	// scopes has the modules by their prefix.
	scopes  map[string]*scope
	visited map[visit]bool
	found   DataPaths
}

// visit is a reference in a module.
type visit struct{ prefix, reference string }

// followBody follows the arguments of a block, and those of the blocks in it.
func (t *tracer) followBody(s *scope, body hcl.Body) {
	arguments, _ := body.JustAttributes() // In JSON, the nested blocks are among them.
	for name, argument := range arguments {
		if name != "depends_on" && name != "lifecycle" && !NamesCredential(name) {
			t.followExpression(s, argument.Expr, nil)
		}
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, nested := range native.Blocks {
			if nested.Type != "lifecycle" {
				t.followBody(s, nested.Body)
			}
		}
	}
}

func (t *tracer) followArgument(s *scope, d definition, name string, path []string) {
	if argument := d.arguments[name]; argument != nil {
		t.followExpression(s, argument.Expr, path)
	}
}

func (t *tracer) followExpression(s *scope, expr hcl.Expression, path []string) {
	if reference, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok {
		t.followReference(s, append(namesOf(reference.Traversal), path...))
		return
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		t.followObject(s, pairs, path)
		return
	}
	hidden := sensitiveCalls(expr)
	for _, reference := range expr.Variables() {
		if !slices.ContainsFunc(hidden, reference.SourceRange().Overlaps) {
			t.followReference(s, namesOf(reference))
		}
	}
}

func (t *tracer) followObject(s *scope, pairs []hcl.KeyValuePair, path []string) {
	for _, pair := range pairs {
		key, isConstant := constant(&hcl.Attribute{Expr: pair.Key})
		switch {
		case !isConstant:
			t.followExpression(s, pair.Key, nil)
			t.followExpression(s, pair.Value, nil)
		case len(path) == 0 && !NamesCredential(primitiveText(key)):
			t.followExpression(s, pair.Value, nil)
		case len(path) > 0 && path[0] == primitiveText(key):
			t.followExpression(s, pair.Value, path[1:])
		}
	}
}

// followReference follows a reference such as local.cluster.host, given as its names. It stops at a root variable, which
// is a part of the plan's id already, and at a managed resource, whose changes the plan shows.
func (t *tracer) followReference(s *scope, names []string) {
	this := visit{s.prefix, strings.Join(names, "\x00")}
	if len(names) < 2 || t.visited[this] {
		return
	}
	t.visited[this] = true
	switch kind := names[0]; {
	case kind == "local":
		t.followArgument(s, s.definition("locals"), names[1], names[2:])
	case kind == "var" && s.prefix != "":
		t.followVariable(s, names[1], names[2:])
	case kind == "module":
		t.followModule(s, names[1], names[2:])
	case (kind == "data" || kind == "ephemeral") && len(names) >= 3:
		if kind == "data" {
			address := s.prefix + strings.Join(names[:3], ".")
			t.found[address] = append(t.found[address], names[3:])
		}
		// Its result may be sensitive or not yet known, so the arguments that choose what it reads count too.
		for _, body := range s.definition(names[:3]...).bodies {
			t.followBody(s, body)
		}
	}
}

// followVariable follows a child module's variable to the argument of its module block.
func (t *tracer) followVariable(s *scope, name string, path []string) {
	parts := strings.SplitAfter(s.prefix, ".") // It ends in "module.", the call's name and "".
	parent := t.scopes[strings.Join(parts[:len(parts)-3], "")]
	if parent == nil || s.definition("variable", name).sensitive() {
		return
	}
	call := parent.definition("module", strings.TrimSuffix(parts[len(parts)-2], "."))
	t.followArgument(parent, call, name, path)
	isEach := func(reference hcl.Traversal) bool { return reference.RootName() == "each" }
	if argument := call.arguments[name]; argument != nil && slices.ContainsFunc(argument.Expr.Variables(), isEach) {
		t.followArgument(parent, call, "for_each", nil)
	}
}

// followModule follows the output that path names, or all outputs if it names none.
func (t *tracer) followModule(s *scope, name string, path []string) {
	child, call := t.scopes[s.prefix+"module."+name+"."], s.definition("module", name)
	if child == nil {
		return
	}
	if len(path) > 0 && (call.arguments["count"] != nil || call.arguments["for_each"] != nil) {
		path = path[1:] // The instance key is dropped, so all instances count.
	}
	if len(path) > 0 {
		t.followOutput(child, path[0], path[1:])
		return
	}
	for _, b := range child.folder.blocksOf(definitionBlocks) {
		if b.Type == "output" && !NamesCredential(b.Labels[0]) {
			t.followOutput(child, b.Labels[0], nil)
		}
	}
}

func (t *tracer) followOutput(s *scope, name string, path []string) {
	if output := s.definition("output", name); !output.sensitive() {
		t.followArgument(s, output, "value", path)
	}
}

// sensitiveCalls returns the places where an expression calls the function sensitive.
func sensitiveCalls(expr hcl.Expression) (places []hcl.Range) {
	if native, ok := expr.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "sensitive" {
				places = append(places, call.Range())
			}
			return nil
		})
	}
	return places
}

// namesOf returns the names, keys and indexes of a reference.
func namesOf(reference hcl.Traversal) []string {
	names := []string{reference.RootName()}
	for _, step := range reference[1:] {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		case hcl.TraverseIndex:
			names = append(names, primitiveText(step.Key))
		}
	}
	return names
}

// primitiveText returns a string, a number or a bool as text, and "" for any other value.
func primitiveText(v cty.Value) string {
	text, err := convert.Convert(v, cty.String)
	if err != nil || text.IsNull() {
		return ""
	}
	return text.AsString()
}

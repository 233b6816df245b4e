package module

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// DefaultWorkspace is the backend workspace that always exists.
const DefaultWorkspace = "default"

// Backend is a module's backend or cloud block.
type Backend struct {
	// Type is the block's label, or "cloud".
	Type string

	// declared has the block's settings: a constant's value, or else its source text.
	declared map[string]cty.Value
	given    map[string]cty.Value
}

var backendBlocks = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "backend", LabelNames: []string{"type"}},
	{Type: "cloud"},
}}

func (m *Module) readBackend(terraform block) {
	content, _, _ := terraform.Body.PartialContent(backendBlocks)
	for _, b := range content.Blocks {
		m.Backend = &Backend{Type: b.Type, declared: map[string]cty.Value{}, given: map[string]cty.Value{}}
		if len(b.Labels) > 0 {
			m.Backend.Type = b.Labels[0]
		}
		m.Backend.addDeclared("", b.Body, terraform.file)
	}
}

func (b *Backend) addDeclared(prefix string, body hcl.Body, file []byte) {
	attrs, _ := body.JustAttributes() // It objects to nested blocks, and returns the attributes all the same.
	for name, attr := range attrs {
		v, ok := constant(attr)
		if !ok {
			v = cty.StringVal(string(attr.Expr.Range().SliceBytes(file)))
		}
		b.declared[prefix+name] = v
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, nested := range native.Blocks {
			b.addDeclared(prefix+nested.Type+".", nested.Body, file)
		}
	}
}

// Managed says whether the module keeps its state in a local file.
func (m *Module) Managed() bool { return m.Backend == nil || m.Backend.Type == "local" }

// Configure adds settings to the backend block. args are those of -backend-config: each is name=value or a file. Later
// settings win over earlier ones, and values win over args.
func (m *Module) Configure(args []string, values []protocol.Value) error {
	if len(args)+len(values) > 0 && (m.Backend == nil || m.Backend.Type == "cloud") {
		return SpecError(`backendConfig is set, but the module has no backend block. ` +
			`Add one, such as terraform { backend "s3" {} }, or remove backendConfig and backendConfigFrom to use managed state.`)
	}
	for _, arg := range args {
		if err := m.configureArg(arg); err != nil {
			return err
		}
	}
	for _, value := range values {
		if !hclsyntax.ValidIdentifier(value.Name) {
			return specErrorf("The backend setting %q is not a valid name. Give each setting a key of its own.", value.Name)
		}
		v := cty.StringVal(strings.TrimRight(strings.TrimPrefix(value.Text, "\ufeff"), "\r\n"))
		if value.JSON != nil {
			var err error
			if v, err = fromJSON(value); err != nil {
				return err
			}
		}
		m.Backend.given[value.Name] = v
	}
	return nil
}

func (m *Module) configureArg(arg string) error {
	if name, value, ok := strings.Cut(arg, "="); ok {
		return m.Configure(nil, []protocol.Value{{Name: name, Text: value}})
	}
	data, err := m.readFile(arg)
	if err != nil {
		return err
	}
	settings, err := parseAttributes(arg, data)
	maps.Copy(m.Backend.given, settings)
	return err
}

// Relocate makes a local backend keep its files in dir.
func (b *Backend) Relocate(dir string) {
	b.given["path"] = cty.StringVal(filepath.Join(dir, "terraform.tfstate"))
	b.given["workspace_dir"] = cty.StringVal(filepath.Join(dir, "terraform.tfstate.d"))
}

// File returns what Configure has set, as a file for -backend-config.
func (b *Backend) File() []byte {
	file := hclwrite.NewEmptyFile()
	for _, name := range slices.Sorted(maps.Keys(b.given)) {
		file.Body().SetAttributeValue(name, b.given[name])
	}
	return file.Bytes()
}

func (b *Backend) settings() map[string]cty.Value {
	all := maps.Clone(b.declared)
	maps.Copy(all, b.given)
	return all
}

var credentialName = regexp.MustCompile(`password|token|secret_key|access_key|client_secret|credentials|private_key|client_key|client_cert`)

// Location lists the settings that may say where the state is. Credentials are left out, since they rotate.
func (b *Backend) Location() []string {
	parts := []string{b.Type}
	settings := b.settings()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !credentialName.MatchString(name) {
			parts = append(parts, fmt.Sprintf("%s=%s", name, hclwrite.TokensForValue(settings[name]).Bytes()))
		}
	}
	return parts
}

// LocalState returns the file in which a Managed module keeps a workspace's state. For a module with a remote backend,
// it is the file that init would offer to migrate.
func (m *Module) LocalState(workspace string) string {
	setting := func(name string) string {
		if m.Backend == nil || !m.Managed() {
			return ""
		}
		if v, ok := m.Backend.settings()[name]; ok && !v.IsNull() && v.Type() == cty.String {
			return v.AsString()
		}
		return ""
	}
	file := cmp.Or(setting("path"), "terraform.tfstate")
	if workspace != DefaultWorkspace {
		file = filepath.Join(cmp.Or(setting("workspace_dir"), "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(m.Dir, file)
}

// CommittedState returns the name and the path of LocalState, if the source contains that file.
func (m *Module) CommittedState(workspace string) (name, path string, found bool) {
	name = m.relative(m.LocalState(workspace))
	path, err := fetch.Within(m.root, name)
	return name, path, err == nil
}

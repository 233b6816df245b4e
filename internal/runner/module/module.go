// Package module reads what the runner must know of a root module before the engine starts: its backend, its
// variables, its lock file and the paths that it uses. Whether the module is valid is for the engine to say.
package module

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/driftsafe/driftsafe/internal/fetch"
)

// DataDir is the engine's folder inside a root module.
const DataDir = ".terraform"

// Module is a root module, with the local modules that it calls.
type Module struct {
	// Dir is the root module's absolute path.
	Dir string
	// Backend is nil if the module has neither a backend nor a cloud block.
	Backend   *Backend
	Variables map[string]Variable

	root    string // of the source
	tofu    bool
	folders []*folder // the root module's comes first

	// downloaded has the downloaded modules that were parsed so far, by folder.
	downloaded   map[string]*folder
	downloadedMu sync.Mutex
}

// SpecError says that the workspace's spec does not fit its source. Its text contains no value.
type SpecError string

func (e SpecError) Error() string { return string(e) }

func specErrorf(format string, args ...any) error { return SpecError(fmt.Sprintf(format, args...)) }

// SyntaxError is a file that does not parse.
type SyntaxError struct {
	// Place is file:line.
	Place, Summary string
	// Detail may quote the file.
	Detail string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("Invalid configuration at %s: %s. Correct that file.", e.Place, e.Summary)
}

func syntaxError(diags hcl.Diagnostics) error {
	for _, d := range diags {
		if d.Severity == hcl.DiagError && d.Subject != nil {
			return &SyntaxError{Place: fmt.Sprintf("%s:%d", d.Subject.Filename, d.Subject.Start.Line), Summary: d.Summary, Detail: d.Detail}
		}
	}
	if diags.HasErrors() {
		return diags
	}
	return nil
}

// Load reads the root module in the folder dir of the source at root. With tofu, it reads files as OpenTofu does.
func Load(root, dir string, tofu bool) (*Module, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	dir = path.Clean(dir)
	abs, err := fetch.Within(root, dir)
	if err != nil {
		return nil, specErrorf("source.path cannot be used: %v.", err)
	}
	if info, err := os.Stat(abs); err != nil || !info.IsDir() {
		return nil, specErrorf("source.path %q is not a folder. Set it to the folder of the root module.", dir)
	}
	if _, err := os.Stat(filepath.Join(abs, "terragrunt.hcl")); err == nil {
		return nil, specErrorf("The folder %q holds terragrunt.hcl, and Terragrunt is not supported. Set source.path to a plain root module.", dir)
	}
	m := &Module{Dir: abs, Variables: map[string]Variable{}, root: root, tofu: tofu, downloaded: map[string]*folder{}}
	if err := m.load(abs); err != nil {
		return nil, err
	}
	top := m.folders[0]
	if len(top.files) == 0 {
		return nil, specErrorf("The folder %q holds no configuration files, so its plan would destroy everything. "+
			"Set source.path to the folder with the .tf files; only OpenTofu reads .tofu files.", dir)
	}
	for _, b := range top.blocks {
		switch b.Type {
		case "variable":
			m.addVariable(b.Block)
		case "terraform":
			m.readBackend(b)
		}
	}
	return m, nil
}

// load reads a folder and the local modules that it calls.
func (m *Module) load(dir string) error {
	if m.loaded(dir) {
		return nil
	}
	f, err := m.readFolder(dir)
	if err != nil {
		return err
	}
	m.folders = append(m.folders, f)
	for _, c := range f.calls() {
		if !c.local() {
			continue
		}
		target, err := filepath.Rel(m.root, filepath.Join(dir, c.source))
		if err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Join(m.root, target)); filepath.IsLocal(target) && errors.Is(err, fs.ErrNotExist) {
			continue // The engine reports it, with file and line.
		}
		if _, err := fetch.Within(m.root, target); err != nil {
			return specErrorf("The module %q at %s:%d lies outside the source. Move it into the source, or call it by a git URL.",
				c.name, c.at.Filename, c.at.Start.Line)
		}
		if err := m.load(filepath.Join(m.root, target)); err != nil {
			return err
		}
	}
	return nil
}

// readFile reads a file of the source that the user names, relative to the module.
func (m *Module) readFile(name string) ([]byte, error) {
	inSource := name
	if !filepath.IsAbs(name) {
		inSource = filepath.Join(m.relative(m.Dir), name)
	}
	file, err := fetch.Within(m.root, inSource)
	if err != nil {
		return nil, specErrorf("The file %q cannot be used: %v.", name, err)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, specErrorf("The file %q cannot be read. Name a file, relative to source.path.", name)
	}
	return data, nil
}

func (m *Module) loaded(dir string) bool {
	return slices.ContainsFunc(m.folders, func(f *folder) bool { return f.dir == dir })
}

// call is a module block.
type call struct {
	name string
	// source and version are empty unless they are constants. computed is true if either is not.
	source, version string
	computed        bool
	at              hcl.Range
}

func (c call) local() bool {
	return strings.HasPrefix(c.source, "./") || strings.HasPrefix(c.source, "../")
}

func (f *folder) calls() []call {
	var calls []call
	for _, b := range f.blocks {
		if b.Type != "module" {
			continue
		}
		attrs := attributes(b.Body, "source", "version")
		if len(attrs) == 0 {
			continue // This is an override that only changes the arguments.
		}
		c := call{name: b.Labels[0], at: b.DefRange}
		c.source = constantString(attrs["source"])
		c.version = constantString(attrs["version"])
		c.computed = c.source == "" || attrs["version"] != nil && c.version == ""
		calls = append(calls, c)
	}
	return calls
}

// attributes returns those of the named attributes that body has.
func attributes(body hcl.Body, names ...string) hcl.Attributes {
	var schema hcl.BodySchema
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	content, _, _ := body.PartialContent(&schema)
	return content.Attributes
}

// constant returns the value of an attribute that refers to nothing.
func constant(attr *hcl.Attribute) (cty.Value, bool) {
	if attr == nil || len(attr.Expr.Variables()) > 0 {
		return cty.NilVal, false
	}
	v, diags := attr.Expr.Value(nil)
	return v, !diags.HasErrors() && v.IsWhollyKnown() && !v.IsNull()
}

func constantString(attr *hcl.Attribute) string {
	if v, ok := constant(attr); ok && v.Type() == cty.String {
		return v.AsString()
	}
	return ""
}

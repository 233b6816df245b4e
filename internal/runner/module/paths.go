package module

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

var (
	// parentPath matches text that may be a path to a parent folder.
	parentPath = regexp.MustCompile(`(^|[^.\w])\.\.($|[^.\w])`)
	// readsFile matches the functions whose first argument is a path, and callsReader a template that calls one.
	readsFile   = regexp.MustCompile(`^(core::)?(file\w*|templatefile)$`)
	callsReader = regexp.MustCompile(`\b(file\w*|templatefile)\s*\(`)
	// runsCommand matches the blocks and resource types that run a program, which can read anything.
	runsCommand = regexp.MustCompile(`^(provisioner|external|local_command|shell_\w+|toolbox_external|terragrunt_\w+|ansible_playbook)$`)
	// pathArgumentOfProvider matches the arguments by which well-known providers take a local path.
	pathArgumentOfProvider = regexp.MustCompile(`^(filename|source|source_dir|source_file|chart|context|dockerfile|working_dir|config_path|pattern|binary_path)$`)
	// chartOrKustomization matches the files in which Helm and Kustomize find the paths of more files.
	chartOrKustomization = regexp.MustCompile(`^(Chart|requirements|kustomization)\.ya?ml$`)
)

// Paths lists the folders of the root module and its local modules, and the var files, relative to the source's root.
func (m *Module) Paths(varFiles []string) []string {
	var paths []string
	for _, f := range m.folders {
		paths = append(paths, m.relative(f.dir))
	}
	for _, name := range varFiles {
		paths = append(paths, m.relative(filepath.Join(m.Dir, name)))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Downloads says whether init may install modules from outside the source.
func (m *Module) Downloads() bool {
	return slices.ContainsFunc(m.folders, func(f *folder) bool {
		return slices.ContainsFunc(f.calls(), func(c call) bool { return !c.local() })
	})
}

// ReadsOnlyKnownPaths says whether it is certain that the module, with these inputs, reads no file of the source
// outside Paths. Call it after init if Downloads is true.
func (in *Inputs) ReadsOnlyKnownPaths() bool {
	m := in.module
	folders, err := m.allFolders()
	if err != nil || in.namesParentFolder {
		return false
	}
	return !slices.ContainsFunc(folders, func(f *folder) bool { return !m.folderStaysInside(f) }) &&
		!slices.ContainsFunc(m.folders, func(f *folder) bool { return chartsNameParentFolder(f.dir) })
}

func (m *Module) folderStaysInside(f *folder) bool {
	// A computed source may name a local folder, and a missing one may come with a later commit.
	for _, c := range f.calls() {
		if _, err := os.Stat(filepath.Join(f.dir, c.source)); c.computed || c.local() && err != nil {
			return false
		}
	}
	for _, file := range f.files {
		body, native := file.Body.(*hclsyntax.Body)
		if !native {
			return false
		}
		for _, b := range body.Blocks {
			if b.Type != "terraform" && !m.blockStaysInside(f, b) {
				return false
			}
		}
	}
	return true
}

func (m *Module) blockStaysInside(f *folder, b *hclsyntax.Block) bool {
	isResource := b.Type == "resource" || b.Type == "data" || b.Type == "ephemeral" || b.Type == "action"
	if runsCommand.MatchString(b.Type) || isResource && len(b.Labels) > 0 && runsCommand.MatchString(b.Labels[0]) {
		return false
	}
	for name, attr := range b.Body.Attributes {
		if name == "description" || b.Type == "module" && name == "source" {
			continue
		}
		if _, plain := m.pathInModule(f, attr.Expr); pathArgumentOfProvider.MatchString(name) && !plain {
			return false
		}
		staysInside := true
		_ = hclsyntax.VisitAll(attr.Expr, func(node hclsyntax.Node) hcl.Diagnostics {
			staysInside = staysInside && m.nodeStaysInside(f, node)
			return nil
		})
		if !staysInside {
			return false
		}
	}
	return !slices.ContainsFunc(b.Body.Blocks, func(nested *hclsyntax.Block) bool { return !m.blockStaysInside(f, nested) })
}

func (m *Module) nodeStaysInside(f *folder, node hclsyntax.Node) bool {
	switch node := node.(type) {
	case *hclsyntax.LiteralValueExpr:
		return node.Val.Type() != cty.String || !parentPath.MatchString(node.Val.AsString())
	case *hclsyntax.FunctionCallExpr:
		if !readsFile.MatchString(node.Name) || len(node.Args) == 0 {
			return node.Name != "dirname"
		}
		path, plain := m.pathInModule(f, node.Args[0])
		if !plain {
			return false
		}
		switch node.Name {
		case "fileset", "core::fileset":
			_, plain = m.pathInModule(f, node.Args[len(node.Args)-1])
		case "templatefile", "core::templatefile":
			template, err := os.ReadFile(path)
			plain = err == nil && !callsReader.Match(template)
		}
		return plain
	}
	return true
}

// pathInModule evaluates a path. It returns true only if the path is made of constants, path.module and path.root, and
// lies inside this module's folder or the root module's.
func (m *Module) pathInModule(f *folder, expr hcl.Expression) (string, bool) {
	v, diags := expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"path": cty.ObjectVal(map[string]cty.Value{
		"module": cty.StringVal(f.dir), "root": cty.StringVal(m.Dir), "cwd": cty.StringVal(m.Dir),
	})}})
	if diags.HasErrors() || !v.IsKnown() || v.IsNull() || v.Type() != cty.String {
		return "", false
	}
	path := v.AsString()
	if !filepath.IsAbs(path) {
		path = filepath.Join(m.Dir, path)
	}
	return path, slices.ContainsFunc([]string{f.dir, m.Dir}, func(dir string) bool {
		rel, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(rel)
	})
}

// chartsNameParentFolder says whether a chart or kustomization under dir may name a parent folder.
func chartsNameParentFolder(dir string) bool {
	return filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.IsDir() && (e.Name() == DataDir || e.Name() == ".git"):
			return fs.SkipDir
		case !chartOrKustomization.MatchString(e.Name()):
			return nil
		}
		data, err := os.ReadFile(path)
		if parentPath.Match(data) {
			return errors.New("it names a parent folder")
		}
		return err
	}) != nil
}

package module

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// This file finds the paths that a module's code mentions. Any provider may take a path in any argument, and the
// runner has no schemas. So every text in the code counts as a possible path, and is then looked up in the source.

// mention is a path that a module may read, relative to the source's root.
type mention struct {
	// path is a file or a folder. It need not exist.
	path string
	// suffix limits a folder to the files whose names end in it. It comes from a pattern, such as *.json.
	suffix string
	role   role
}

// role is what the place of a text says about it.
type role int

const (
	// plainWord may name a file. It names no folder, since too many words are also the names of folders.
	plainWord role = iota
	// likelyPath may name a file or a folder.
	likelyPath
	// readInFull names a file or a folder that is surely read, such as a chart.
	readInFull
	// program is a part of a command that a provider runs.
	program
)

// These characters stand in a text for path.module, for path.root or path.cwd, and for any other expression.
const (
	moduleMark  = "\x01"
	rootMark    = "\x02"
	unknownMark = "*"
)

var (
	pathWord = regexp.MustCompile(`[^\s"'` + "`" + `;|&<>()=,:]+`)
	// pathArgument matches the names of arguments that sound as if they take a path.
	pathArgument = regexp.MustCompile(`(?i)path|dir|file|folder|source`)
	// folderArgument matches the arguments by which well-known providers take a folder and read all of it.
	folderArgument = regexp.MustCompile(`^(chart|source_dir|context)$`)
	// programSetting matches the blocks and arguments by which well-known providers take a helper program.
	programSetting = regexp.MustCompile(`^(exec|postrender)$`)
)

// mentionFinder collects the mentions of one module.
type mentionFinder struct {
	// moduleDir and rootDir are the folders of this module and of the root module, relative to the source's root.
	moduleDir, rootDir string
	found              map[mention]bool
}

// mentions returns the paths that are mentioned in the code in folders, in the values of the variables, and in
// environment variables such as KUBECONFIG.
func (in *Inputs) mentions(folders []*folder) map[mention]bool {
	m := in.module
	finder := mentionFinder{rootDir: m.relative(m.Dir), found: map[mention]bool{}}
	for _, f := range folders {
		finder.moduleDir = m.relative(f.dir)
		for _, file := range f.files {
			finder.addFile(file)
		}
	}
	values := maps.Clone(in.implicit)
	maps.Copy(values, in.values)
	for _, name := range m.IgnoredVariables() {
		delete(values, name)
	}
	// A module that puts path.module before a value has already mentioned its whole folder.
	finder.moduleDir = finder.rootDir
	for name, value := range values {
		for _, text := range stringsIn(value) {
			finder.addText(text, roleOf(name))
		}
	}
	for _, entry := range in.environ {
		if name, value, _ := strings.Cut(entry, "="); !strings.HasPrefix(name, "TF_VAR_") {
			finder.addPath(value, plainWord)
		}
	}
	return finder.found
}

// stringsIn returns the strings of a JSON value, with the keys of its objects.
func stringsIn(value json.RawMessage) []string {
	var texts []string
	decoder := json.NewDecoder(strings.NewReader(string(value)))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, ok := token.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

func roleOf(name string) role {
	switch {
	case programSetting.MatchString(name):
		return program
	case folderArgument.MatchString(name):
		return readInFull
	case pathArgument.MatchString(name):
		return likelyPath
	}
	return plainWord
}

func (f mentionFinder) addFile(file *hcl.File) {
	body, native := file.Body.(*hclsyntax.Body)
	if !native {
		marks := strings.NewReplacer("${path.module}", moduleMark, "${path.root}", rootMark, "${path.cwd}", rootMark)
		for _, text := range stringsIn(file.Bytes) {
			f.addText(marks.Replace(text), plainWord)
		}
		return
	}
	for _, top := range body.Blocks {
		eachAttribute(top, func(attr *hclsyntax.Attribute, around []*hclsyntax.Block) {
			switch {
			case top.Type == "terraform", attr.Name == "description", top.Type == "module" && attr.Name == "source":
			case slices.ContainsFunc(around, func(b *hclsyntax.Block) bool { return roleOf(b.Type) == program }):
				f.addExpression(attr.Expr, program)
			case top.Type == "variable":
				f.addExpression(attr.Expr, roleOf(top.Labels[0]))
			default:
				f.addExpression(attr.Expr, roleOf(attr.Name))
			}
		})
	}
}

func (f mentionFinder) addExpression(expr hclsyntax.Expression, outer role) {
	// A node is visited before the nodes in it. done has those that were already read as a part of a longer text.
	done := map[hclsyntax.Node]bool{}
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			if readsFile.MatchString(node.Name) && len(node.Args) > 0 {
				text := asText(node.Args[0], done)
				if strings.HasSuffix(node.Name, "fileset") {
					text += "/" + asText(node.Args[len(node.Args)-1], done)
				}
				f.addPath(text, max(outer, readInFull))
			}
		case *hclsyntax.TemplateExpr, *hclsyntax.LiteralValueExpr, *hclsyntax.ScopeTraversalExpr:
			if !done[node] {
				f.addText(asText(node, done), outer)
			}
		}
		return nil
	})
}

// asText returns an expression as a text with marks. It adds the nodes that the text includes to done.
func asText(node hclsyntax.Node, done map[hclsyntax.Node]bool) string {
	text := unknownMark
	switch node := node.(type) {
	case *hclsyntax.TemplateWrapExpr:
		text = asText(node.Wrapped, done)
	case *hclsyntax.TemplateExpr:
		var parts strings.Builder
		for _, part := range node.Parts {
			parts.WriteString(asText(part, done))
		}
		text = parts.String()
	case *hclsyntax.LiteralValueExpr:
		if node.Val.Type() == cty.String {
			text = node.Val.AsString()
		}
	case *hclsyntax.ScopeTraversalExpr:
		if node.Traversal.RootName() == "path" {
			text = rootMark
			if secondName(node.Traversal) == "module" {
				text = moduleMark
			}
		}
	}
	done[node] = true
	return text
}

// addText adds each word of a text, and the whole text too, since a path may contain spaces.
func (f mentionFinder) addText(text string, r role) {
	if !strings.Contains(text, "\n") {
		f.addPath(text, r)
	}
	for _, word := range pathWord.FindAllString(text, -1) {
		f.addPath(word, r)
	}
}

func (f mentionFinder) addPath(text string, r role) {
	bases := []string{f.rootDir, f.moduleDir}
	mark := strings.LastIndexAny(text, moduleMark+rootMark)
	anchored := mark >= 0
	if anchored {
		bases = bases[:1]
		if text[mark:mark+1] == moduleMark {
			bases[0] = f.moduleDir
		}
		text = "." + text[mark+1:]
	}
	if anchored || strings.Contains(text, "/") {
		r = max(r, likelyPath)
	}
	name, suffix := splitPattern(text)
	if suffix != "" && path.Ext(suffix) != "" {
		r = max(r, likelyPath)
	}
	// Texts such as "", "." and "*/*" would match the whole folder, and are seldom meant as paths.
	tooWide := path.Clean(name) == "." && path.Ext(suffix) == "" && !anchored && r != readInFull
	if tooWide || path.IsAbs(name) {
		return
	}
	for _, base := range bases {
		f.found[mention{path: base + "/" + name, suffix: suffix, role: r}] = true
	}
}

// splitPattern returns the folder before a pattern's first wildcard, and the text after its last one. A path without
// wildcards is returned as it is.
func splitPattern(pattern string) (name, suffix string) {
	first := strings.IndexAny(pattern, "*?[{")
	if first < 0 {
		return pattern, ""
	}
	folder, _ := path.Split(pattern[:first])
	return folder, pattern[strings.LastIndexAny(pattern, "*?[]{}")+1:]
}

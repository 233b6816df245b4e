package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// maxInlineBytes leaves room for the status and metadata within etcd's limit of 1.5 MiB for an object.
const maxInlineBytes = 1 << 20

var (
	moduleFile = regexp.MustCompile(`\.(tf|tofu)(\.json)?$`)
	stateFile  = regexp.MustCompile(`\.tfstate($|\.)`)
	// copiedHiddenFiles lists the only hidden files that are copied. Others, such as .env, often contain secrets.
	copiedHiddenFiles = map[string]bool{".terraform.lock.hcl": true, ".helmignore": true}
)

// folder collects the files of a local module for spec.source.inline.
type folder struct {
	root  fs.FS
	files map[string]string
	size  int64
	// states lists the state files that were found. notes has the messages to print for the user.
	states, notes []string
}

func (a *app) inlineFolder(into *v1alpha1.Source, dir string, suspended bool) error {
	// An os.Root follows only those links that stay inside the folder.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	f := &folder{root: root.FS(), files: map[string]string{}}
	if err := fs.WalkDir(f.root, ".", f.visit); err != nil {
		return fmt.Errorf("reading %s: %w", dir, err)
	}
	module := path.Clean(filepath.ToSlash(string(into.Path)))
	if err := f.check(module, suspended); err != nil {
		return fmt.Errorf("%s %w", filepath.Join(dir, module), err)
	}
	for _, note := range f.notes {
		a.err.printf("%s\n", note)
	}
	into.Inline = f.files
	return nil
}

func (f *folder) visit(name string, entry fs.DirEntry, err error) error {
	if err != nil || name == "." {
		return err
	}
	hidden := strings.HasPrefix(entry.Name(), ".") && !copiedHiddenFiles[entry.Name()]
	switch {
	case hidden && entry.IsDir():
		return fs.SkipDir
	case hidden || entry.IsDir():
		return nil
	case stateFile.MatchString(name):
		f.states = append(f.states, name)
		return nil
	}
	return f.add(name)
}

func (f *folder) add(name string) error {
	info, err := fs.Stat(f.root, name)
	if err != nil {
		return fmt.Errorf("%w; give a folder that holds all that the module reads, and name the module with --path", err)
	}
	if !info.Mode().IsRegular() {
		f.notes = append(f.notes, "Left out "+name+", which is no plain file.")
		return nil
	}
	if f.size+info.Size() > maxInlineBytes {
		return fmt.Errorf("with %s the files pass 1 MiB, the most that a workspace holds; use a git or OCI source", name)
	}
	data, err := fs.ReadFile(f.root, name)
	if err != nil {
		return err
	}
	if !utf8.Valid(data) {
		if moduleFile.MatchString(name) || strings.Contains(name, ".tfvars") {
			return fmt.Errorf("%s is not UTF-8; save it so", name)
		}
		f.notes = append(f.notes, "Left out "+name+", which is not UTF-8 text. If the module reads it, use a git or OCI source.")
		return nil
	}
	if strings.Contains(name, ".tfvars") {
		f.notes = append(f.notes, "Whoever can read the workspace can read "+name+". Keep secrets in --vars-from-secret.")
	}
	f.files[name], f.size = string(data), f.size+info.Size()
	return nil
}

// check refuses a folder that is not a root module. It also refuses a folder with its own state file, unless the
// workspace starts suspended, because the resources in that state would be created a second time.
func (f *folder) check(module string, suspended bool) error {
	for _, state := range f.states {
		own := path.Dir(state) == module || strings.HasPrefix(state, path.Join(module, "terraform.tfstate.d")+"/")
		if own && strings.HasSuffix(state, ".tfstate") && !suspended {
			return fmt.Errorf("has the state file %s, so its resources would be created a second time. "+
				"Create the workspace with --suspend, then use `kubectl driftsafe state push` and `resume`", state)
		}
	}
	for name := range f.files {
		if path.Dir(name) == module && moduleFile.MatchString(name) {
			return nil
		}
	}
	if _, ok := f.files[path.Join(module, "terragrunt.hcl")]; ok {
		return errors.New("is a Terragrunt folder, which is not supported; give the Terraform module that it wraps")
	}
	return errors.New("has no .tf file; name the root module's folder with --path")
}

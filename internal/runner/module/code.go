package module

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// installedModule is a module call, as init lists it.
type installedModule struct {
	// Key is the names of the calls that lead to it, joined by dots. Dir is its folder.
	Key, Dir string
}

// installedModules lists every module call, with absolute folders. Call it after init.
func (m *Module) installedModules() ([]installedModule, error) {
	data, err := os.ReadFile(filepath.Join(m.Dir, DataDir, "modules", "modules.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var list struct{ Modules []installedModule }
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("reading the list of installed modules: %w", err)
	}
	for i, call := range list.Modules {
		if !filepath.IsAbs(call.Dir) {
			list.Modules[i].Dir = filepath.Join(m.Dir, call.Dir)
		}
	}
	return slices.DeleteFunc(list.Modules, func(call installedModule) bool { return call.Key == "" }), nil
}

// downloadedDirs lists the folders of the modules that init installed and Load did not read.
func (m *Module) downloadedDirs() ([]string, error) {
	installed, err := m.installedModules()
	var dirs []string
	for _, call := range installed {
		if !m.loaded(call.Dir) {
			dirs = append(dirs, call.Dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), err
}

// allFolders returns the folders of the local modules, and then those of the downloaded ones. It parses each only once.
func (m *Module) allFolders() ([]*folder, error) {
	dirs, err := m.downloadedDirs()
	if err != nil {
		return nil, err
	}
	m.downloadedMu.Lock()
	defer m.downloadedMu.Unlock()
	folders := slices.Clone(m.folders)
	for _, dir := range dirs {
		if m.downloaded[dir] == nil {
			if m.downloaded[dir], err = m.readFolder(dir); err != nil {
				return nil, err
			}
		}
		folders = append(folders, m.downloaded[dir])
	}
	return folders, nil
}

// codeDigests returns a digest of each configuration file of every module, by its name in the source. Line endings
// make no difference. Call it after init.
func (m *Module) codeDigests() (map[string][sha256.Size]byte, error) {
	dirs, err := m.downloadedDirs()
	if err != nil {
		return nil, err
	}
	for _, f := range m.folders {
		dirs = append(dirs, f.dir)
	}
	digests := map[string][sha256.Size]byte{}
	for _, dir := range dirs {
		names, err := configFiles(dir, m.tofu)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file := filepath.Join(dir, name)
			data, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			digests[m.relative(file)] = sha256.Sum256(clean(data))
		}
	}
	return digests, nil
}

// MayProvision says whether any resource of the module could have a provisioner.
func (m *Module) MayProvision() bool {
	return m.Downloads() || slices.ContainsFunc(m.folders, func(f *folder) bool {
		return slices.ContainsFunc(f.files, func(file *hcl.File) bool { return bytes.Contains(file.Bytes, []byte("provisioner")) })
	})
}

// relative returns a path as seen from the source's root.
func (m *Module) relative(path string) string {
	if rel, err := filepath.Rel(m.root, path); err == nil {
		return rel
	}
	return path
}

var (
	exactVersion = regexp.MustCompile(`^=?\s*v?\d+\.\d+\.\d+\S*$`)
	exactCommit  = regexp.MustCompile(`[?&]ref=[0-9a-f]{40}`)
	reference    = regexp.MustCompile(`\b(var|local)\.`)
)

// Requirements lists what init reads of the modules' code: settings, module calls and the names of providers. It
// returns false if init may do otherwise for an equal list, as it does for a module that follows a branch.
func (m *Module) Requirements() ([]string, bool) {
	var parts []string
	for _, f := range m.folders {
		dir := m.relative(f.dir)
		for _, c := range f.calls() {
			if c.computed || !c.local() && !exactVersion.MatchString(c.version) && !exactCommit.MatchString(c.source) {
				return nil, false
			}
			parts = append(parts, fmt.Sprintf("%s module %s %s %s", dir, c.name, c.source, c.version))
		}
		for _, file := range f.files {
			body, native := file.Body.(*hclsyntax.Body)
			if !native {
				parts = append(parts, dir+" "+string(file.Bytes))
				continue
			}
			for _, b := range body.Blocks {
				needs := requirement(b, file.Bytes)
				if b.Type == "terraform" && reference.MatchString(needs) {
					return nil, false
				}
				if needs != "" {
					parts = append(parts, dir+" "+needs)
				}
			}
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts), true
}

// requirement returns the part of a block that matters to init.
func requirement(b *hclsyntax.Block, file []byte) string {
	attribute := func(name string) string {
		if attr := b.Body.Attributes[name]; attr != nil {
			return string(attr.Range().SliceBytes(file))
		}
		return ""
	}
	switch b.Type {
	case "variable", "output", "locals", "moved", "module":
		return ""
	case "provider":
		return fmt.Sprint(b.Labels, attribute("version"))
	case "resource", "data", "ephemeral":
		provider, _, _ := strings.Cut(strings.Join(b.Labels, "_"), "_")
		return provider + " " + attribute("provider")
	}
	return string(b.Range().SliceBytes(file))
}

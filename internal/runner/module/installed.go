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
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// installedModule is a module call, as init lists it.
type installedModule struct {
	// Key is the names of the calls that lead to it, joined by dots. Dir is its folder.
	Key, Dir string
}

// addressPrefix returns what the addresses in the module start with, such as "module.a.module.b.".
func (call installedModule) addressPrefix() string {
	return "module." + strings.ReplaceAll(call.Key, ".", ".module.") + "."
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
			digests[m.relative(file)] = sha256.Sum256(normalizeText(data))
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

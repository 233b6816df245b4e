package runner

import (
	"io/fs"
	"os"
	"path/filepath"
)

// folders is the layout of the work folder. It is the same in every pod, since modules store absolute paths.
type folders struct{ work string }

func (f folders) source() string  { return filepath.Join(f.work, "source") }
func (f folders) home() string    { return filepath.Join(f.work, "home") }
func (f folders) tmp() string     { return filepath.Join(f.work, "tmp") }
func (f folders) engines() string { return filepath.Join(f.work, "engines") }

func (f folders) debugPipe() string { return filepath.Join(f.work, "debug") }

// savedDataDir is where the engine's data folder lies while a warm runner replaces the source.
func (f folders) savedDataDir() string { return filepath.Join(f.work, "kept") }

// private returns the path for a file with secrets. It is outside the source, so a module that archives its own folder
// does not include it.
func (f folders) private(name string) string { return filepath.Join(f.work, "private", name) }

func (f folders) planFile() string { return f.private("plan") }
func (f folders) varFile() string  { return f.private("variables.tfvars.json") }

// reset removes what an earlier run left, except the engines and the saved data folder.
func (f folders) reset() error {
	if err := remove(f.source()); err != nil {
		return err
	}
	for _, dir := range []string{f.home(), f.tmp(), f.private("")} {
		if err := remove(dir); err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return os.MkdirAll(f.engines(), 0o700)
}

// writePrivate writes a private file and returns its path.
func (f folders) writePrivate(name string, data []byte) (string, error) {
	return f.private(name), os.WriteFile(f.private(name), data, 0o600)
}

// remove is os.RemoveAll, also for the read-only folders that a provisioner's tools may leave.
func remove(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = os.Chmod(path, 0o700) // If this fails, RemoveAll reports the problem.
		}
		return nil
	})
	return os.RemoveAll(path)
}

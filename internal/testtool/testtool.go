// Package testtool finds, for tests, the programs and providers that `make tools` installs.
// A missing one fails the test; nothing is skipped.
package testtool

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// root is found at start-up, before any test can change the working directory.
var root = findRoot()

func findRoot() string {
	start, err := os.Getwd()
	if err != nil {
		return "."
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
}

// Root returns the absolute path of the repository.
func Root() string { return root }

// Path returns the absolute path of a program: from .tools/bin, or else from PATH.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	for _, candidate := range []string{filepath.Join(root, ".tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	tb.Fatalf("%s is neither in .tools/bin nor on PATH: run `make tools`", name)
	return ""
}

// Engine returns the path of one engine release, such as "terraform-1.5.7" or "tofu-1.11.5".
func Engine(tb testing.TB, release string) string {
	tb.Helper()
	return installed(tb, filepath.Join("engines", release))
}

// Providers returns an unpacked filesystem mirror that serves both public registries.
func Providers(tb testing.TB) string {
	tb.Helper()
	return installed(tb, "providers")
}

// CLIConfig returns a file for TF_CLI_CONFIG_FILE that installs from [Providers] and nowhere else.
func CLIConfig(tb testing.TB) string {
	tb.Helper()
	return installed(tb, "terraformrc")
}

func installed(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(root, ".tools", name)
	if _, err := os.Stat(path); err != nil {
		tb.Fatalf("%v: run `make tools`", err)
	}
	return path
}

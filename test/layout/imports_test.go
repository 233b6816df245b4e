// Package layout tests the rules of docs/architecture.md on which package may import which.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

const module = "github.com/driftsafe/driftsafe/"

// The folders of the three programs.
var (
	manager = []string{"cmd/manager", "controllers", "internal/manager"}
	runner  = []string{"cmd/runner", "internal/runner"}
	plugin  = []string{"cmd/kubectl-driftsafe", "internal/plugin"}
)

func inAny(pkg string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

// dependencies returns what each package imports, directly or not, without its tests.
func dependencies(t *testing.T) map[string][]string {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./api/...", "./cmd/...", "./controllers/...", "./internal/...")
	list.Dir, list.Stderr = testtool.Root(), t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	byPackage := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		byPackage[fields[0]] = fields[1:]
	}
	return byPackage
}

func TestImports(t *testing.T) {
	byPackage, programs := dependencies(t), slices.Concat(manager, runner, plugin)
	var shared []string
	for pkg := range byPackage {
		if !inAny(pkg, programs) {
			shared = append(shared, pkg)
		}
	}
	for _, rule := range []struct{ folders, mustNotImport []string }{
		{shared, programs},
		{manager, slices.Concat(runner, plugin)},
		{runner, slices.Concat(manager, plugin, []string{"k8s.io/client-go"})},
		{plugin, slices.Concat(manager, runner, []string{"internal/fetch"})},
		{[]string{"internal/manager/policy"}, []string{"internal/fetch"}},
		{[]string{"internal/ledger"}, []string{"internal/fetch", "api", "internal/protocol"}},
	} {
		for _, folder := range rule.folders {
			var found bool
			for pkg, imports := range byPackage {
				if !inAny(pkg, []string{folder}) {
					continue
				}
				found = true
				if i := slices.IndexFunc(imports, func(other string) bool { return inAny(other, rule.mustNotImport) }); i >= 0 {
					t.Errorf("%s imports %s, directly or through another package", pkg, imports[i])
				}
			}
			if !found {
				t.Errorf("a rule names %s, which has no package", folder)
			}
		}
	}
}

package cli_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/internal/version"
	"github.com/driftsafe/driftsafe/test/scenario"
)

const vanishedLog = `Error: Provider produced inconsistent result after apply

When applying changes to consul_acl_policy.a, provider "provider[\"registry.terraform.io/hashicorp/consul\"]"
produced an unexpected new value: Root object was present, but now absent.
`

func TestExplainNeedsNoCluster(t *testing.T) {
	u := offlineUser(t)
	u.typing("Apply complete!\n").run("explain", "-o", "json").prints("[]\n")
	u.typing(vanishedLog).run("explain").says("ResourceVanished", "consul_acl_policy.a", "docs/classes.md#").hides("\x1b")
	u.typing(vanishedLog).run("explain", "--color", "always").says("\x1b[31mResourceVanished")
	file := filepath.Join(folderOf(t, map[string]string{"ci.log": vanishedLog}), "ci.log")
	if found := decode[[]diagnose.Finding](u.run("explain", "-o", "JSON", file)); len(found) != 1 || found[0].Address != "consul_acl_policy.a" {
		t.Errorf("got %+v", found)
	}
	u.fails("explain", file+".missing").says("ci.log.missing")
	u.run("version").prints(version.Version + "\n")
}

func TestMistakesInTheCommandLine(t *testing.T) {
	for _, line := range []string{
		"staus", "status", "status a b", "list -o xml", "list --nothing", "state pul", "plan a --run 1 --ref b", "suspend", "suspend a --all",
		"reject", "reject a b c",
		"resume a -A", "create a file:///module", "create a . --ref b", "create a https://git.test/r --var novalue",
	} {
		offlineUser(t).start(strings.Fields(line)...).exits(cli.ExitUsage).says("--help")
	}
}

func TestCreateFromURL(t *testing.T) {
	spec := decode[v1alpha1.TerraformWorkspace](offlineUser(t).run("create", "a", "git@git.test:r.git", "--dry-run", "-o", "json", "--ref", "v1",
		"--path", "db", "--engine", "opentofu", "--var", "v=1.10", "--var", "l=[1]", "--depends-on", "net/vpc")).Spec
	if spec.Source.Git.Ref != "v1" || spec.Source.Path != "db" || spec.Engine.Name != "OpenTofu" || string(spec.Vars["v"].Raw) != `"1.10"` ||
		spec.Vars["l"].Raw[0] != '[' || spec.DependsOn[0].Namespace != "net" || spec.DependsOn[0].Name != "vpc" {
		t.Errorf("got %+v", spec)
	}
}

func TestCreateFromFolder(t *testing.T) {
	u := offlineUser(t)
	dir := folderOf(t, map[string]string{
		"main.tf": "", "chart/Chart.yaml": "", ".terraform.lock.hcl": "", ".env": "", ".terraform/x.tf": "", "logo.png": "\xff", "terraform.tfstate": "{}",
	})
	u.fails("create", "a", dir, "--dry-run").says("terraform.tfstate", "--suspend")
	ws := decode[v1alpha1.TerraformWorkspace](u.run("create", "a", dir+"/", "--dry-run", "--suspend", "-o", "json").says("Left out logo.png"))
	if got := slices.Sorted(maps.Keys(ws.Spec.Source.Inline)); !slices.Equal(got, []string{".terraform.lock.hcl", "chart/Chart.yaml", "main.tf"}) {
		t.Errorf("got %q", got)
	}
	for want, files := range map[string]map[string]string{
		"no .tf file": {"db/main.tf": ""},
		"Terragrunt":  {"terragrunt.hcl": ""},
		"not UTF-8":   {"main.tf": "\xff\xfe"},
		"1 MiB":       {"main.tf": strings.Repeat("#", 1<<20+1)},
	} {
		u.fails("create", "a", folderOf(t, files), "--dry-run").says(want)
	}
	linked := t.TempDir()
	scenario.Must(t, os.Symlink(filepath.Join(dir, "main.tf"), filepath.Join(linked, "main.tf")))
	u.fails("create", "a", linked, "--dry-run").says("main.tf", "escapes")
}

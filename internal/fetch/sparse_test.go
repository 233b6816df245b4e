package fetch

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/servers"
)

func TestSparseCheckout(t *testing.T) {
	for name, opts := range map[string][]servers.Option{"with filters": nil, "from a server without them": {servers.OldGit()}} {
		t.Run(name, func(t *testing.T) {
			server, repo, _ := newRepo(t, append(opts, servers.TLS(), servers.BasicAuth("me", password))...)
			repo.Submodule("lib", "../lib.git", server.Repo("team/lib").Commit(files{"net/main.tf": "# net"}))
			repo.Submodule("apps/vendored", "../missing.git", strings.Repeat("a", 40))
			repo.Commit(files{"env/common.tfvars": "# common", "env/-prod 1/main.tf": "# prod", "env/dev/main.tf": "# dev", "apps/large.bin": "large"})

			r := source.Remote{
				Kind: source.Git, URL: repo.URL, Credentials: server.Credentials(), Submodules: true,
				Sparse: []string{"./modules/*", "lib/net", "env/-prod 1/", "-absent"},
			}
			dir := checkout(t, r)
			wantFiles(t, dir, files{
				"main.tf": "# one", "modules/a/main.tf": "# a", "lib/net/main.tf": "# net", "env/common.tfvars": "# common", "env/-prod 1/main.tf": "# prod",
			})
			objects, err := exec.Command("git", "-C", dir, "rev-list", "--objects", "--missing=print", "HEAD").Output()
			must(t, err)
			if left := strings.Contains(string(objects), "?"+repo.Git("rev-parse", "HEAD:apps/large.bin")); left != (opts == nil) {
				t.Errorf("a file outside the folders was left on the server: %t", left)
			}
		})
	}
}

func TestSparseCheckoutOfTheRootIsWhole(t *testing.T) {
	_, repo, commit := newRepo(t)
	for _, root := range []string{"", ".", "./"} {
		wantFiles(t, checkout(t, source.Remote{Kind: source.Git, URL: repo.URL, Sparse: []string{"env", root}}), module)
	}
	wantError(t, Fetch(t.Context(), source.Remote{Kind: source.Git, URL: repo.URL, Sparse: []string{"../env"}}, commit, t.TempDir()), source.InvalidSource, "../env")
}

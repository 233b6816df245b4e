package fetch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/servers"
)

func TestContentChangesExactlyWithWhatPathsReach(t *testing.T) {
	_, repo, _ := newRepo(t)
	repo.Symlink("env/prod/p.tf", "../../common/p.tf")
	repo.Symlink("alias", "modules")
	repo.Submodule("lib", "../lib.git", strings.Repeat("a", 40))
	repo.Commit(files{"env/prod/main.tf": "1", "common/p.tf": "1"})
	paths := []string{"env/prod/", "alias/a", "lib/vpc", "optional.tfvars", "policies/*.json"}
	digest := func(commit string) string {
		got, err := Content(t.Context(), repo.Dir, commit, paths)
		must(t, err)
		return got
	}
	last := digest(repo.Commit(nil))
	step := func(what string, changes bool, content files) {
		t.Helper()
		next := digest(repo.Commit(content))
		if (next != last) != changes {
			t.Errorf("%s: changed = %t", what, !changes)
		}
		last = next
	}
	step("other files", false, files{"main.tf": "2", "env/prod2/main.tf": "2", "common/q.tf": "2", "modules/b/main.tf": "2"})
	step("a file in the folder", true, files{"env/prod/main.tf": "2"})
	step("a link's target", true, files{"common/p.tf": "2"})
	step("a file behind a linked folder", true, files{"modules/a/main.tf": "2"})
	step("a missing file appears", true, files{"optional.tfvars": "1"})
	step("a match of a pattern", true, files{"policies/a.json": "1"})
	step("attributes above", true, files{".gitattributes": "*.txt eol=crlf"})
	repo.Submodule("lib", "../lib.git", strings.Repeat("b", 40))
	step("the submodule moves", true, nil)
	must(t, os.Chmod(filepath.Join(repo.Dir, "optional.tfvars"), 0o755))
	step("a mode", true, nil)

	_, err := Content(t.Context(), repo.Dir, repo.Commit(nil), []string{"../x"})
	wantError(t, err, source.InvalidSource, "leaves the source")
}

func TestTreeAgreesWithCheckout(t *testing.T) {
	for name, opts := range map[string][]servers.Option{"filtered": nil, "unfiltered": {servers.OldGit()}} {
		t.Run(name, func(t *testing.T) {
			server, repo, _ := newRepo(t, append(opts, servers.TLS(), servers.BasicAuth("me", password))...)
			repo.Symlink("env/p.tf", "../main.tf")
			commit := repo.Commit(nil)
			r, tmp := source.Remote{Kind: source.Git, URL: repo.URL, Credentials: server.Credentials()}, t.TempDir()
			tree, err := OpenTree(t.Context(), r, commit, tmp)
			must(t, err)
			objects, err := tree.git("rev-list", "--objects", "--missing=print", commit)
			must(t, err)
			if blobless := strings.Contains(string(objects), "\n?"); blobless != (opts == nil) {
				t.Errorf("blobless = %t", blobless)
			}
			dir := checkout(t, r)
			for _, paths := range [][]string{nil, {"env"}, {"modules", "modules/a"}} {
				want, err := Content(t.Context(), dir, commit, paths)
				must(t, err)
				if got, err := tree.Digest(paths); err != nil || got != want {
					t.Errorf("%q: got %s, %v; want %s", paths, got, err, want)
				}
			}
			tree.Close()
			wantFiles(t, tmp, files{})
		})
	}
}

func BenchmarkTreeDigest(b *testing.B) {
	_, repo, _ := newRepo(b)
	content := files{}
	for i := range 20_000 {
		content[fmt.Sprintf("team%d/file%d.tf", i%200, i)] = "#"
	}
	tree, err := OpenTree(b.Context(), source.Remote{Kind: source.Git, URL: repo.URL}, repo.Commit(content), "")
	must(b, err)
	defer tree.Close()
	for b.Loop() {
		_, err := tree.Digest([]string{"team7", "modules/a"})
		must(b, err)
	}
}

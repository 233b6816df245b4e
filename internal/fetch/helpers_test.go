package fetch

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/servers"
)

type files = map[string]string

// password has what shells, URLs and git's configuration treat specially.
const password = `canary p@ss'"$(x)\#:/%`

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// wantError also checks that the message leaks nothing.
func wantError(t *testing.T, err error, reason, words string) {
	t.Helper()
	var e *source.Error
	if !errors.As(err, &e) || e.Reason != reason || !strings.Contains(e.Message, words) {
		t.Fatalf("got %#v, want %s with %q", err, reason, words)
	}
	if strings.Contains(e.Message, "canary") {
		t.Errorf("the message holds a credential or a response: %s", e.Message)
	}
}

// readFiles returns dir's files outside .git, with links as "-> target".
func readFiles(tb testing.TB, dir string) files {
	tb.Helper()
	got := files{}
	must(tb, folder(dir).walk(".", func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return nil
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			got[name] = "-> " + target
			return nil
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		got[name] = string(text)
		return err
	}, ".git", ".gitmodules"))
	return got
}

func wantFiles(t *testing.T, dir string, want files) {
	t.Helper()
	if got := readFiles(t, dir); !maps.Equal(got, want) {
		t.Fatalf("got files %q, want %q", got, want)
	}
}

// checkout resolves and fetches r, as the manager and the runner do.
func checkout(t *testing.T, r source.Remote) string {
	t.Helper()
	rev, err := currentRevision(t.Context(), r)
	must(t, err)
	dir := filepath.Join(t.TempDir(), "source")
	must(t, Fetch(t.Context(), r, rev.Pin, dir))
	return dir
}

// wantRefusal checks that both the manager and the runner get the error.
func wantRefusal(t *testing.T, r source.Remote, pin, reason, words string) {
	t.Helper()
	_, err := currentRevision(t.Context(), r)
	wantError(t, err, reason, words)
	wantError(t, Fetch(t.Context(), r, pin, t.TempDir()), reason, words)
}

func with(data map[string][]byte, key, value string) map[string][]byte {
	changed := map[string][]byte{}
	maps.Copy(changed, data)
	changed[key] = []byte(value)
	return changed
}

// savedOnWindows adds what an editor there would.
func savedOnWindows(data map[string][]byte) map[string][]byte {
	changed := map[string][]byte{}
	for key, value := range data {
		changed[key] = []byte("\ufeff" + strings.ReplaceAll(string(value)+"\n", "\n", "\r\n"))
	}
	return changed
}

func newRepo(tb testing.TB, opts ...servers.Option) (*servers.Git, *servers.Repo, string) {
	tb.Helper()
	server := servers.NewGit(tb, opts...)
	repo := server.Repo("team/infra")
	return server, repo, repo.Commit(module)
}

var module = files{"main.tf": "# one", "modules/a/main.tf": "# a"}

// currentRevision pins a Remote to the revision that it has now, as the poller does.
func currentRevision(ctx context.Context, r source.Remote) (source.Revision, error) {
	if err := Validate(r); err != nil {
		return source.Revision{}, err
	}
	if rev, ok := Pinned(r); ok {
		return rev, nil
	}
	listing, err := List(ctx, r, "")
	if err != nil {
		return source.Revision{}, err
	}
	return listing.Revision(r.Ref)
}

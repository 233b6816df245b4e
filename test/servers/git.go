package servers

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

// OldGit serves only git's first protocol, without filters, and refuses to
// give out a commit that no ref points at.
func OldGit() Option { return func(o *options) { o.oldGit = true } }

// Git serves repositories with git itself, over smart HTTP and over SSH.
type Git struct {
	*Server
	ssh  *sshServer
	root string
}

// NewGit starts a git server.
func NewGit(tb testing.TB, opts ...Option) *Git {
	tb.Helper()
	g := &Git{Server: newServer(tb, opts), root: tb.TempDir()}
	backend := &cgi.Handler{
		Path: testtool.Path(tb, "git"), Args: []string{"http-backend"},
		Env: append(gitEnv(), "GIT_PROJECT_ROOT="+g.root, "GIT_HTTP_EXPORT_ALL=1"), Stderr: tb.Output(),
	}
	g.start(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if g.options.oldGit {
			req.Header.Del("Git-Protocol")
		}
		backend.ServeHTTP(w, req)
	}))
	g.ssh = startSSH(g)
	return g
}

func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// Sessions counts how often a client has listed or fetched a repository.
func (g *Git) Sessions() int { return g.Requests("/info/refs") + g.Requests("SSH ") }

// Repo is one repository of a Git server. Its default branch is main.
type Repo struct {
	// URL needs Git.Credentials, and SSHURL needs Git.SSHCredentials.
	URL, SSHURL string
	// Dir is the work tree. All in it goes into the next Commit.
	Dir string
	tb  testing.TB
}

// Repo creates an empty repository, such as "team/infra".
func (g *Git) Repo(name string) *Repo {
	g.tb.Helper()
	path := "/" + name + ".git"
	r := &Repo{URL: g.URL + path, SSHURL: "ssh://git@" + g.ssh.address + path, Dir: filepath.Join(g.root, path), tb: g.tb}
	check(g.tb, os.MkdirAll(r.Dir, 0o755))
	r.Git("init", "--template=", "--initial-branch=main")
	if !g.options.oldGit {
		r.Git("config", "uploadpack.allowFilter", "true")
		r.Git("config", "uploadpack.allowAnySHA1InWant", "true")
	}
	return r
}

// Git runs git in the repository and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.tb.Helper()
	cmd := exec.Command("git", append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, gitEnv()
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.tb.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files, commits the work tree to the current branch, and returns
// the commit's id. Clients see it at once.
func (r *Repo) Commit(files map[string]string) string {
	r.tb.Helper()
	for name, text := range files {
		check(r.tb, os.WriteFile(r.place(name), []byte(text), 0o644))
	}
	r.Git("add", "--all", "--force")
	r.Git("commit", "--allow-empty", "--message=Change")
	return r.Git("rev-parse", "HEAD")
}

func (r *Repo) place(name string) string {
	r.tb.Helper()
	path := filepath.Join(r.Dir, name)
	check(r.tb, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// Tag puts an annotated tag on the last commit, moving it if it exists.
func (r *Repo) Tag(name string) {
	r.tb.Helper()
	r.Git("tag", "--force", "--annotate", "--message=Release", name)
}

// Symlink adds a link to the next Commit.
func (r *Repo) Symlink(name, target string) {
	r.tb.Helper()
	check(r.tb, os.Symlink(target, r.place(name)))
}

// Submodule adds a submodule to the next Commit, or moves it to another commit.
func (r *Repo) Submodule(name, url, commit string) {
	r.tb.Helper()
	check(r.tb, os.MkdirAll(r.place(name), 0o755))
	r.Git("config", "--file=.gitmodules", "submodule."+name+".path", name)
	r.Git("config", "--file=.gitmodules", "submodule."+name+".url", url)
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+name)
}

package fetch

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/servers"
)

func TestGitOverHTTP(t *testing.T) {
	for name, opts := range map[string][]servers.Option{
		"open":               nil,
		"password":           {servers.TLS(), servers.BasicAuth("me", password)},
		"bearer token":       {servers.TLS(), servers.BearerAuth("canary-token")},
		"client certificate": {servers.ClientCert()},
	} {
		t.Run(name, func(t *testing.T) {
			server, repo, _ := newRepo(t, opts...)
			dir := checkout(t, source.Remote{Kind: source.Git, URL: repo.URL + "/\n", Credentials: savedOnWindows(server.Credentials())})
			wantFiles(t, dir, module)
		})
	}
}

func TestGitOverSSH(t *testing.T) {
	server, repo, commit := newRepo(t)
	good, other := server.SSHCredentials(), servers.NewGit(t).SSHCredentials()
	remote := func(data map[string][]byte) source.Remote {
		return source.Remote{Kind: source.Git, URL: repo.SSHURL, Credentials: data}
	}
	wantFiles(t, checkout(t, remote(savedOnWindows(good))), module)

	key, err := ssh.ParseRawPrivateKey(good["identity"])
	must(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(password))
	must(t, err)
	locked := with(good, "identity", string(pem.EncodeToMemory(block)))
	_, err = currentRevision(t.Context(), remote(with(locked, "password", password+"\n")))
	must(t, err)

	wantRefusal(t, remote(locked), commit, source.InvalidSource, "passphrase")
	wantRefusal(t, remote(with(good, "identity", "ssh-ed25519 canary")), commit, source.InvalidSource, "no SSH private key")
	wantRefusal(t, remote(with(good, "known_hosts", "")), commit, source.InvalidSource, "ssh-keyscan")
	wantRefusal(t, remote(with(good, "known_hosts", string(other["known_hosts"]))), commit, source.SourceAuthFailed, "host key")
	wantRefusal(t, remote(with(good, "identity", string(other["identity"]))), commit, source.SourceAuthFailed, "refused the SSH key")
	wantRefusal(t, source.Remote{Kind: source.Git, URL: repo.SSHURL + "x", Credentials: good}, commit, source.SourceUnavailable, "no git repository")
}

func TestGitRefs(t *testing.T) {
	_, repo, first := newRepo(t)
	repo.Tag("v1")
	repo.Tag("both")
	repo.Git("tag", "light")
	repo.Git("update-ref", "refs/pull/7/head", first)
	second := repo.Commit(files{"main.tf": "# two"})
	repo.Git("branch", "both")

	for ref, want := range map[string]source.Revision{
		"":                     {Name: "main@sha1:" + second, Pin: second},
		"main\n":               {Name: "main@sha1:" + second, Pin: second},
		"v1":                   {Name: "v1@sha1:" + first, Pin: first},
		"light":                {Name: "light@sha1:" + first, Pin: first},
		"both":                 {Name: "both@sha1:" + second, Pin: second},
		"refs/tags/both":       {Name: "refs/tags/both@sha1:" + first, Pin: first},
		"refs/pull/7/head":     {Name: "refs/pull/7/head@sha1:" + first, Pin: first},
		strings.ToUpper(first): {Name: "sha1:" + first, Pin: first},
	} {
		if got, err := currentRevision(t.Context(), source.Remote{Kind: source.Git, URL: repo.URL, Ref: ref}); err != nil || got != want {
			t.Errorf("ref %q: got %v, %v; want %v", ref, got, err, want)
		}
	}
	for ref, words := range map[string]string{"mian": `no branch or tag "mian"`, first[:8]: "full id"} {
		_, err := currentRevision(t.Context(), source.Remote{Kind: source.Git, URL: repo.URL, Ref: ref})
		wantError(t, err, source.RefNotFound, words)
	}
}

func TestFetchTakesThePinnedCommit(t *testing.T) {
	for name, opts := range map[string][]servers.Option{"by id": nil, "from a server that refuses ids": {servers.OldGit()}} {
		t.Run(name, func(t *testing.T) {
			server, repo, first := newRepo(t, opts...)
			repo.Commit(files{"main.tf": "# two"})
			for _, r := range []source.Remote{{Kind: source.Git, URL: repo.URL}, {Kind: source.Git, URL: repo.SSHURL, Credentials: server.SSHCredentials()}} {
				dir := t.TempDir()
				must(t, Fetch(t.Context(), r, first, dir))
				wantFiles(t, dir, module)
				if _, err := os.Stat(filepath.Join(dir, ".git", "shallow")); (err == nil) != (opts == nil) {
					t.Errorf("shallow: %v", err)
				}
				wantError(t, Fetch(t.Context(), r, strings.Repeat("a", 40), t.TempDir()), source.RefNotFound, "has no commit")
			}
		})
	}
}

func TestGitFailures(t *testing.T) {
	server, repo, commit := newRepo(t, servers.TLS(), servers.BasicAuth("me", password))
	good := server.Credentials()
	remote := func(url string, data map[string][]byte) source.Remote {
		return source.Remote{Kind: source.Git, URL: url, Credentials: data}
	}

	wantRefusal(t, remote(repo.URL, with(good, "password", "canary")), commit, source.SourceAuthFailed, "refused access")
	wantRefusal(t, remote(repo.URL, with(nil, "ca.crt", string(server.CA))), commit, source.SourceAuthFailed, "secretRef")
	wantRefusal(t, remote(repo.URL, with(good, "ca.crt", "")), commit, source.SourceUnavailable, "ca.crt")
	wantRefusal(t, remote(repo.URL, with(good, "ca.crt", "canary")), commit, source.InvalidSource, "no certificate")
	wantRefusal(t, remote(repo.URL, with(good, "password", "canary\nhost=x")), commit, source.InvalidSource, "more than one line")
	wantRefusal(t, remote(server.URL+"/certificates.git", good), commit, source.SourceUnavailable, "no git repository")
	_, err := currentRevision(t.Context(), remote(server.Repo("empty").URL, good))
	wantError(t, err, source.RefNotFound, "no default branch")
	server.SetDown(true)
	wantRefusal(t, remote(repo.URL, good), commit, source.SourceUnavailable, "failing")

	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	wantRefusal(t, remote(hangsUp.URL+"/a.git", nil), commit, source.SourceUnavailable, "cannot reach")
}

func TestPasswordInURL(t *testing.T) {
	server, repo, commit := newRepo(t, servers.BasicAuth("me", password))
	u, err := url.Parse(repo.URL)
	must(t, err)
	u.User = url.UserPassword("me", password)
	r := source.Remote{Kind: source.Git, URL: u.String()}
	config, err := os.ReadFile(filepath.Join(checkout(t, r), ".git", "config"))
	must(t, err)
	masked := r.URL + " " + password
	for _, secret := range Secrets(r) {
		masked = strings.ReplaceAll(masked, secret, "***")
	}
	if text := string(config) + r.String() + masked; strings.Contains(text, "canary") {
		t.Errorf("the password shows in %s", text)
	}
	server.SetDown(true)
	wantRefusal(t, r, commit, source.SourceUnavailable, repo.URL)
}

func TestSubmodules(t *testing.T) {
	for name, opts := range map[string][]servers.Option{"by id": nil, "from a server that refuses ids": {servers.OldGit()}} {
		t.Run(name, func(t *testing.T) {
			server, repo, _ := newRepo(t, append(opts, servers.TLS(), servers.BasicAuth("me", password))...)
			inner, outer := server.Repo("team/inner"), server.Repo("team/outer")
			outer.Submodule("inner", "git@127.0.0.1:team/inner.git", inner.Commit(files{"i.tf": "i"}))
			repo.Submodule("lib", "../outer.git", outer.Commit(files{"o.tf": "pinned"}))
			outer.Commit(files{"o.tf": "later"})
			repo.Commit(nil)

			r := source.Remote{Kind: source.Git, URL: repo.URL, Credentials: server.Credentials()}
			wantFiles(t, checkout(t, r), module)
			r.Submodules = true
			wantFiles(t, filepath.Join(checkout(t, r), "lib"), files{"o.tf": "pinned", "inner/i.tf": "i"})
		})
	}
}

func TestLocalSubmodulesAreRefused(t *testing.T) {
	server, repo, _ := newRepo(t)
	local := server.Repo("local")
	commit := local.Commit(module)
	for _, url := range []string{"file://" + local.Dir, local.Dir, "ext::true"} {
		repo.Submodule("lib", url, commit)
		err := Fetch(t.Context(), source.Remote{Kind: source.Git, URL: repo.URL, Submodules: true}, repo.Commit(nil), t.TempDir())
		wantError(t, err, source.InvalidSource, "file://")
	}
}

func TestGitLinks(t *testing.T) {
	_, repo, _ := newRepo(t)
	repo.Symlink("env/shared.tf", "../main.tf")
	repo.Symlink("env/up", "..")
	repo.Symlink("env/out", "up/..")
	repo.Symlink("env/absolute", repo.Dir)
	repo.Symlink("env/loop", "loop")
	repo.Commit(nil)
	dir := checkout(t, source.Remote{Kind: source.Git, URL: repo.URL})
	wantFiles(t, filepath.Join(dir, "env"), files{"shared.tf": "-> ../main.tf", "up": "-> .."})
}

func redirectTo(t *testing.T, base string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, base+req.URL.RequestURI(), http.StatusMovedPermanently)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRedirects(t *testing.T) {
	open, repo, commit := newRepo(t)
	moved := redirectTo(t, open.URL) + "/team/infra.git"
	wantFiles(t, checkout(t, source.Remote{Kind: source.Git, URL: moved}), module)
	wantRefusal(t, source.Remote{Kind: source.Git, URL: moved, Credentials: with(nil, "bearerToken", "canary")}, commit, source.SourceUnavailable, "final URL")
	wantRefusal(t, source.Remote{Kind: source.Git, URL: redirectTo(t, "file://"+repo.Dir)}, commit, source.InvalidSource, "file://")

	// The password would fit there, had it been sent.
	privateDir, _, commit := newRepo(t, servers.BasicAuth("me", password))
	r := source.Remote{Kind: source.Git, URL: redirectTo(t, privateDir.URL) + "/team/infra.git", Credentials: privateDir.Credentials()}
	wantRefusal(t, r, commit, source.SourceAuthFailed, "refused access")
}

// newProxy starts a proxy that wants a password, and counts what it lets through.
func newProxy(t *testing.T) (address string, used *atomic.Int32) {
	used = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Proxy-Authorization") != "Basic bWU6Y2FuYXJ5" {
			w.Header().Set("Proxy-Authenticate", `Basic realm="proxy"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		used.Add(1)
		if req.Method != http.MethodConnect {
			(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, req)
			return
		}
		target, err := net.Dial("tcp", req.URL.Host)
		if err != nil {
			return
		}
		defer func() { _ = target.Close() }()
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			go func() { _, _ = io.Copy(client, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"), target)) }()
			_, _ = io.Copy(target, client)
			_ = client.Close()
		}
	}))
	t.Cleanup(server.Close)
	return "http://me:canary@" + server.Listener.Addr().String(), used
}

func TestProxy(t *testing.T) {
	address, used := newProxy(t)
	for _, opts := range [][]servers.Option{nil, {servers.TLS()}} {
		server, repo, commit := newRepo(t, opts...)
		r := source.Remote{Kind: source.Git, URL: repo.URL, Credentials: with(server.Credentials(), "address", address+"\n")}
		_, err := currentRevision(t.Context(), r)
		must(t, err)
		byManager := used.Swap(0)
		must(t, Fetch(t.Context(), r, commit, t.TempDir()))
		if byRunner := used.Swap(0); byManager == 0 || byRunner == 0 {
			t.Errorf("%s: the proxy saw %d requests of currentRevision and %d of Fetch", repo.URL, byManager, byRunner)
		}
	}
}

func TestGitEnvServesOnlyTheSourcesHost(t *testing.T) {
	server, repo, _ := newRepo(t, servers.TLS(), servers.BasicAuth("me", password))
	sibling := server.Repo("team/modules")
	sibling.Commit(module)
	_, elsewhere, _ := newRepo(t, servers.BasicAuth("me", password))
	userConfig := filepath.Join(t.TempDir(), "gitconfig")
	must(t, os.WriteFile(userConfig, []byte("[url \""+server.URL+"/team/\"]\ninsteadOf = mine:\n"), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", userConfig)
	t.Setenv("GIT_SSL_CAINFO", servers.NewArtifacts(t, servers.TLS()).CAFile)

	list := func(r source.Remote, url string) error {
		env, err := GitEnv(r, filepath.Join(t.TempDir(), "it's private"))
		must(t, err)
		if strings.Contains(strings.Join(env, " "), "canary") {
			t.Errorf("a credential is in %q", env)
		}
		cmd := exec.Command("git", "ls-remote", url)
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env...)
		return cmd.Run()
	}
	https := source.Remote{Kind: source.Git, URL: repo.URL, Credentials: server.Credentials()}
	must(t, list(https, sibling.URL))
	must(t, list(https, "mine:modules.git"))
	must(t, list(source.Remote{Kind: source.Git, URL: repo.SSHURL, Credentials: server.SSHCredentials()}, sibling.SSHURL))
	if list(https, elsewhere.URL) == nil {
		t.Error("another host got the password")
	}
}

func TestEnginesFetchModulesWithGitEnv(t *testing.T) {
	server, repo, _ := newRepo(t, servers.TLS(), servers.BasicAuth("me", password))
	for _, release := range []string{"terraform-1.5.7", "tofu-1.11.5"} {
		for url, data := range map[string]map[string][]byte{repo.URL: server.Credentials(), repo.SSHURL: server.SSHCredentials()} {
			env, err := GitEnv(source.Remote{Kind: source.Git, URL: url, Credentials: data}, t.TempDir())
			must(t, err)
			cmd := exec.Command(testtool.Engine(t, release), "get", "-no-color")
			cmd.Dir = write(t, files{"main.tf": `module "a" { source = "git::` + url + `//modules/a?ref=main" }`})
			cmd.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1"})
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s, %s: %v\n%s", release, url, err, out)
			}
			wantFiles(t, filepath.Join(cmd.Dir, ".terraform/modules/a"), module)
		}
	}
}

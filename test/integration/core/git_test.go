package core_test

import (
	"strconv"
	"strings"
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
)

// repo returns a public repository with one commit.
func (f *fixture) repo(content files) *servers.Repo {
	f.t.Helper()
	repo := servers.NewGit(f.t).Repo("infra")
	repo.Commit(content)
	return repo
}

func greeting(text string) files {
	return files{"modules/greeting/main.tf": `output "text" { value = "` + text + `" }`, "envs/prod/main.tf": `
module "greeting" { source = "../../modules/greeting" }
output "text" { value = module.greeting.text }`}
}

func TestGitRefsOverHTTPSAndSSH(t *testing.T) {
	f := start(t)
	server := servers.NewGit(t, servers.TLS(), servers.BasicAuth("ci", "password"))
	f.SecretBytes("https", server.Credentials())
	f.SecretBytes("ssh", server.SSHCredentials())
	repo := server.Repo("team/infra")
	first := repo.Commit(greeting("first"))
	tagged := repo.Commit(greeting("tagged"))
	repo.Tag("v1")
	head := repo.Commit(greeting("head"))
	rows := []struct{ name, url, ref, secret, commit, text string }{
		{"commit", repo.URL, first, "https", first, "first"},
		{"tag", repo.URL, "v1", "https", tagged, "tagged"},
		{"default", repo.URL, "", "https", head, "head"},
		{"branch", repo.SSHURL, "main", "ssh", head, "head"},
	}
	for _, row := range rows {
		f.Apply(row.name, sc.Git(row.url, row.ref, row.secret), sc.Path("envs/prod"))
	}
	for _, row := range rows {
		w := f.Workspace(row.name)
		f.Contains("the revision of "+row.name, w.WaitReady().Status.LastAppliedRevision, row.commit)
		sc.Equal(f, "the output of "+row.name, w.Outputs()["text"], row.text)
	}

	next := repo.Commit(greeting("next"))
	for _, name := range []string{"default", "branch"} {
		f.waitApplied(f.Workspace(name), next)
		sc.Equal(f, "the output of "+name, f.Workspace(name).Outputs()["text"], "next")
	}
	sc.Equal(f, "the runs of the tag", len(f.Workspace("tag").Runs()), 1)
}

func (f *fixture) waitApplied(w *sc.Workspace, commit string) {
	f.t.Helper()
	w.Wait("it is in sync with "+commit, func(ws *workspace) bool {
		return sc.Ready(ws).Reason == api.ReasonInSync && strings.HasSuffix(ws.Status.LastAppliedRevision, commit)
	})
}

func TestARunIsPinnedToOneRevision(t *testing.T) {
	f := start(t)
	repo := f.repo(files{"main.tf": f.hcl(appModule)})
	first := repo.Git("rev-parse", "HEAD")
	f.inject(fakecloud.ChangeComputed, "app", 1)
	create := f.block(fakecloud.Create, "app")
	w := f.Apply("app", sc.Git(repo.URL, "", ""))
	create.WaitReached()
	second := repo.Commit(files{"terraform.tfvars": `value = "two"`})
	create.Release()
	f.waitApplied(w, second)
	runs := w.Runs()
	f.Contains("the first run's revision", runs[0].Status.Revision, first)
	sc.Equal(f, "the first run's applies", sc.CountSteps("Apply", runs[0]), 1)
	f.wantCounts("", counts{Creates: 1, Updates: 1})
}

func TestARepositoryIsPolledOnce(t *testing.T) {
	f := start(t)
	// The server of one workspace is the clock for the server of three.
	one, three := servers.NewGit(t), servers.NewGit(t)
	var all []*sc.Workspace
	for server, n := range map[*servers.Git]int{one: 1, three: 3} {
		repo := server.Repo("infra")
		repo.Commit(files{"main.tf": `output "a" { value = 1 }`})
		for range n {
			all = append(all, f.Apply("w"+strconv.Itoa(len(all)), sc.Git(repo.URL, "", "")))
		}
	}
	for _, w := range all {
		w.WaitReady()
	}
	const polls = 6
	fromOne, fromThree := one.Sessions(), three.Sessions()
	f.Eventually("the clock has ticked", func() bool { return one.Sessions() >= fromOne+polls })
	if got := three.Sessions() - fromThree; got >= 2*polls {
		t.Errorf("three workspaces cost %d polls, and one %d", got, polls)
	}
}

func TestGitFailuresHaveTheirReasonAndRecover(t *testing.T) {
	f := start(t)
	server := servers.NewGit(t, servers.TLS(), servers.BasicAuth("ci", "password"))
	repo := server.Repo("infra")
	repo.Commit(files{"main.tf": `output "a" { value = 1 }`})
	server.SetDown(true)
	w := f.Apply("app", sc.Git(repo.URL, "v1", "git"))
	f.wantReady(w.WaitReason(api.ReasonInputMissing), api.ReasonInputMissing, "Secret", "git")

	wrong := server.Credentials()
	wrong["password"] = []byte("outdated")
	f.SecretBytes("git", wrong)
	w.WaitReason(source.SourceAuthFailed)
	f.SecretBytes("git", server.Credentials())
	f.wantReady(w.WaitReason(source.SourceUnavailable), source.SourceUnavailable, server.Host)
	server.SetDown(false)
	f.wantReady(w.WaitReason(source.RefNotFound), source.RefNotFound, "v1")
	sc.Equal(f, "the Jobs so far", len(w.Jobs()), 0)
	repo.Tag("v1")
	w.WaitReady()
	f.Lacks("what is public", f.public(w), servers.Canary, "outdated")
}

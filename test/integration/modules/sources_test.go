package modules_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestAConfigMapSourceIsWatched(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.Spec(func(s *api.WorkspaceSpec) { s.Source.ConfigMap = &api.LocalReference{Name: "module"} }))
	w.WaitReason(api.ReasonInputMissing)
	for _, text := range []string{"one", "two"} {
		f.ConfigMap("module", files{"main.tf": says(text)})
		f.waitSaid(w, text)
	}
}

func TestAPrivateOCISourceIsPinnedByDigest(t *testing.T) {
	f := start(t)
	registry := servers.NewRegistry(t, servers.TLS(), servers.BasicAuth("bot", "token"))
	f.SecretBytes("registry", registry.Credentials())
	url, digest := registry.Push("team/infra", "v1", files{"main.tf": says("one")})
	w := f.Apply("app", sc.Spec(func(s *api.WorkspaceSpec) {
		s.Source.OCI = &api.OCISource{URL: url, SecretRef: &api.LocalReference{Name: "registry"}}
	}))
	sc.Equal(f, "the revision", f.waitSaid(w, "one").Status.LastAppliedRevision, "v1@"+digest)
	_, digest = registry.PushModule("team/infra", "v1", files{"main.tf": says("two")})
	sc.Equal(f, "the revision", f.waitSaid(w, "two").Status.LastAppliedRevision, "v1@"+digest)
}

func TestACloneThatNeedsEverythingWorks(t *testing.T) {
	f := start(t)
	git := servers.NewGit(t, servers.TLS(), servers.BasicAuth("bot", "token"))
	// The credentials are as echo and Windows save them.
	credentials := git.Credentials()
	for key, value := range credentials {
		credentials[key] = []byte(strings.ReplaceAll(strings.TrimSpace(string(value))+"\n", "\n", "\r\n"))
	}
	f.SecretBytes("git", credentials)
	remote, vendored, repo := git.Repo("remote"), git.Repo("vendored"), git.Repo("infra")
	remote.Commit(files{"main.tf": says("remote")})
	repo.Submodule("vendor/library", vendored.URL, vendored.Commit(files{"main.tf": says("submodule")}))
	repo.Symlink("prod/shared.tf", "../common/locals.tf")
	repo.Commit(files{"common/locals.tf": `locals { linked = "link" }`, "prod/main.tf": fmt.Sprintf(`
module "remote" { source = "git::%s" }
module "vendored" { source = "../vendor/library" }
output "said" { value = "${module.remote.said} ${module.vendored.said} ${local.linked}" }
`, remote.URL)})
	f.waitSaid(f.Apply("app", sc.Git(repo.URL, "", "git"), sc.Path("prod")), "remote submodule link")
}

func TestAWebhookStartsARunAtOnce(t *testing.T) {
	f := alone(t)
	address := testenv.FreeAddress(t)
	f.env.Manager.Restart(t, func(o *manager.Options) { o.WebhookAddress, o.PollInterval = address, time.Hour })
	repo := servers.NewGit(t).Repo("infra")
	repo.Commit(files{"main.tf": says("one")})
	f.Secret("git", map[string]string{"webhookToken": "token\n"})
	w := f.Apply("app", sc.Git(repo.URL, "", "git"))
	f.waitSaid(w, "one")

	repo.Commit(files{"main.tf": says("two")})
	for token, status := range map[string]int{"wrong": http.StatusUnauthorized, "token": http.StatusAccepted} {
		event := fmt.Sprintf(`{"project": {"git_http_url": %q}}`, repo.URL)
		req, err := http.NewRequestWithContext(f.Ctx, http.MethodPost, "http://"+address+"/hooks", strings.NewReader(event))
		f.Must(err)
		req.Header.Set("X-Gitlab-Token", token)
		resp, err := http.DefaultClient.Do(req)
		f.Must(err)
		f.Must(resp.Body.Close())
		sc.Equal(f, "the answer to "+token, resp.StatusCode, status)
	}
	f.waitSaid(w, "two")
}

func TestOnlyACommitToWhatAModuleUsesStartsAJob(t *testing.T) {
	f := start(t)
	repo := servers.NewGit(t).Repo("mono")
	const computed = `
variable "name" { default = "greeting" }
output "said" { value = file("${path.module}/../texts/${var.name}") }
`
	repo.Commit(files{
		"library/main.tf": says("one"), "texts/greeting": "one", "computed/main.tf": computed, "other/main.tf": says("one"),
		"static/main.tf": "module \"lib\" { source = \"../library\" }\noutput \"said\" { value = module.lib.said }\n",
	})
	git := sc.Git(repo.URL, "", "")
	static, other := f.Apply("static", git, sc.Path("static")), f.Apply("other", git, sc.Path("other"))
	unsure := f.Apply("unsure", git, sc.Path("computed"))
	listed := f.Apply("listed", git, sc.Path("computed"), sc.Spec(func(s *api.WorkspaceSpec) { s.Source.Git.WatchPaths = []api.RelativePath{"texts"} }))
	for _, w := range []*sc.Workspace{static, other, unsure, listed} {
		f.waitSaid(w, "one")
	}
	repo.Commit(files{"library/main.tf": says("two")})
	f.waitSaid(static, "two")
	repo.Commit(files{"texts/greeting": "two"})
	f.waitSaid(unsure, "two")
	f.waitSaid(listed, "two")
	for w, jobs := range map[*sc.Workspace]int{static: 2, listed: 2, other: 1} {
		w.WaitReady()
		sc.Equal(f, "the Jobs of "+w.Name, len(w.Jobs()), jobs)
	}
}

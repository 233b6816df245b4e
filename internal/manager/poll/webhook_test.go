package poll

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/internal/source"
)

func sign(token, body string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

func post(p *Poller, body, header, value string) *httptest.ResponseRecorder {
	req, resp := httptest.NewRequest(http.MethodPost, "/hooks", strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set(header, value)
	p.Webhook().ServeHTTP(resp, req)
	return resp
}

const (
	githubPush = `{"ref": "refs/heads/main", "repository": {"clone_url": "https://127.0.0.1/Team/Infra.git"}}`
	giteaPush  = `{"repository": {"ssh_url": "git@127.0.0.1:team/infra.git"}}`
	gitlabPush = `{"object_kind": "push", "project": {"git_ssh_url": "ssh://git@127.0.0.1:2222/team/infra.git"}}`
)

func TestSignedPushPollsAtOnce(t *testing.T) {
	_, repo, r, commit := newRepo(t)
	r.Credentials = map[string][]byte{"webhookToken": []byte("token\n")}
	f := newFixture(t, time.Hour).start()
	f.awaitAnswer("a", r, commit, "")
	form := "payload=" + url.QueryEscape(githubPush)
	for _, event := range [][3]string{
		{githubPush, "X-Hub-Signature-256", "sha256=" + sign("token", githubPush)},
		{form, "X-Hub-Signature-256", "sha256=" + sign("token", form)},
		{giteaPush, "X-Gitea-Signature", sign("token", giteaPush)},
		{gitlabPush, "X-Gitlab-Token", "token"},
	} {
		commit = repo.Commit(nil)
		if resp := post(f.Poller, event[0], event[1], event[2]); resp.Code != http.StatusAccepted {
			t.Fatalf("%s: %d %s", event[1], resp.Code, resp.Body)
		}
		f.awaitAnswer("a", r, commit, "")
	}
}

// unstarted returns a Poller that has subscribers and, never started, makes no request.
func unstarted(tb testing.TB) *Poller {
	p := New(time.Hour, "", func(string) {})
	tb.Cleanup(p.stop)
	for repository, token := range map[string]string{"team/infra": "token", "other": "theirs", "open": ""} {
		r := source.Remote{Kind: source.Git, URL: "https://127.0.0.1/" + repository, Credentials: map[string][]byte{"webhookToken": []byte(token)}}
		if _, _, err := p.Lookup(repository, r); err != nil {
			tb.Fatal(err)
		}
		<-p.subscriptions[repository].repository.wakeUp
	}
	return p
}

func TestUnsignedRequestsLearnNothing(t *testing.T) {
	p := unstarted(t)
	open := strings.Replace(githubPush, "Team/Infra", "open", 1)
	unknown := post(p, strings.Replace(githubPush, "Infra", "unknown", 1), "X-Gitlab-Token", "token")
	for name, resp := range map[string]*httptest.ResponseRecorder{
		"no signature":               post(p, githubPush, "X-Other", ""),
		"another repository's token": post(p, githubPush, "X-Gitlab-Token", "theirs"),
		"another body's signature":   post(p, githubPush, "X-Gitea-Signature", sign("token", giteaPush)),
		"a source without a token":   post(p, open, "X-Gitea-Signature", sign("", open)),
		"no JSON":                    post(p, "%", "X-Gitlab-Token", "token"),
	} {
		if resp.Code != http.StatusUnauthorized || resp.Code != unknown.Code || resp.Body.String() != unknown.Body.String() {
			t.Errorf("%s: %d %s", name, resp.Code, resp.Body)
		}
	}
	if resp := post(p, githubPush+strings.Repeat(" ", MaxWebhookBytes), "X-Gitlab-Token", "token"); resp.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("an oversized body: %d", resp.Code)
	}
	for _, repo := range p.repositories {
		if len(repo.wakeUp) > 0 {
			t.Errorf("%s would be polled", repo.name)
		}
	}
}

func FuzzWebhook(f *testing.F) {
	p := unstarted(f)
	f.Add(githubPush, "sha256=00")
	f.Add("payload="+url.QueryEscape(gitlabPush), "")
	f.Fuzz(func(t *testing.T, body, signature string) {
		if resp := post(p, body, "X-Hub-Signature-256", signature); resp.Code == http.StatusAccepted {
			t.Fatal("accepted without the token")
		}
	})
}

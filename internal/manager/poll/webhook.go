package poll

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/internal/fetch"
)

const (
	// MaxWebhookBytes bounds the body of a webhook.
	MaxWebhookBytes = 5 << 20
	maxWebhooks     = 8
	webhookTimeout  = 10 * time.Second
)

// Webhook returns the handler of POST /hooks, which takes push events of GitHub,
// GitLab and Gitea. An event that is signed with a subscriber's webhookToken
// polls that subscriber's repository at once; nothing else in the event is used.
// A wrong signature and an unknown repository get the same answer.
func (p *Poller) Webhook() http.Handler {
	slots := make(chan struct{}, maxWebhooks)
	mux := http.NewServeMux()
	handle := func(w http.ResponseWriter, req *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-req.Context().Done():
			return
		}
		// Not every ResponseWriter has deadlines; the server's own timeouts then apply.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(webhookTimeout))
		body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, MaxWebhookBytes))
		switch {
		case err != nil:
			http.Error(w, "the body is incomplete or over 5 MiB; the next poll finds the push", http.StatusRequestEntityTooLarge)
		case p.wakeSignedRepositories(req.Header, body):
			w.WriteHeader(http.StatusAccepted)
		default:
			http.Error(w, "sign the event with the webhookToken in the Secret of a workspace that uses the repository", http.StatusUnauthorized)
		}
	}
	mux.HandleFunc("POST /hooks", handle)
	mux.HandleFunc("POST /hooks/{$}", handle)
	return mux
}

// wakeSignedRepositories starts a poll of each repository that the event names, if the event is signed with a token
// of that repository. It reports whether there was one.
func (p *Poller) wakeSignedRepositories(header http.Header, body []byte) bool {
	byToken := p.webhookTokens(pushedRepository(body))
	if len(byToken) == 0 {
		hasValidSignature(header, body, "") // So that the response time does not reveal which repositories are known.
	}
	accepted := false
	for token, repos := range byToken {
		if hasValidSignature(header, body, token) {
			accepted = true
			for repo := range repos {
				repo.wake()
			}
		}
	}
	return accepted
}

func (p *Poller) webhookTokens(names []string) map[string]map[*repository]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	byToken := map[string]map[*repository]bool{}
	for _, repo := range p.repositories {
		if !slices.Contains(names, repo.name) {
			continue
		}
		for _, s := range repo.subscriptions {
			if s.webhookToken == "" {
				continue
			}
			if byToken[s.webhookToken] == nil {
				byToken[s.webhookToken] = map[*repository]bool{}
			}
			byToken[s.webhookToken][repo] = true
		}
	}
	return byToken
}

// pushedRepository returns the names of the repository in an event, which is
// JSON, or a form with the JSON in the field payload.
func pushedRepository(body []byte) []string {
	type urls struct {
		Clone      string `json:"clone_url"`
		SSH        string `json:"ssh_url"`
		GitLabHTTP string `json:"git_http_url"`
		GitLabSSH  string `json:"git_ssh_url"`
	}
	var event struct {
		Repository urls `json:"repository"`
		Project    urls `json:"project"`
	}
	if !json.Valid(body) {
		form, _ := url.ParseQuery(string(body)) // A body that does not parse has no payload.
		body = []byte(form.Get("payload"))
	}
	if json.Unmarshal(body, &event) != nil {
		return nil
	}
	var names []string
	for _, u := range []urls{event.Repository, event.Project} {
		for _, raw := range []string{u.Clone, u.SSH, u.GitLabHTTP, u.GitLabSSH} {
			if name := fetch.RepositoryName(raw); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

// hasValidSignature checks the signature headers of GitHub, Gitea and GitLab, in constant time.
func hasValidSignature(header http.Header, body []byte, token string) bool {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write(body)
	signature := []byte(hex.EncodeToString(mac.Sum(nil)))
	// GitLab sends the token itself. Comparing hashes hides its length.
	sent, want := sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))), sha256.Sum256([]byte(token))

	github := hmac.Equal(signature, []byte(strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256=")))
	gitea := hmac.Equal(signature, []byte(header.Get("X-Gitea-Signature")))
	gitlab := hmac.Equal(sent[:], want[:])
	return github || gitea || gitlab
}

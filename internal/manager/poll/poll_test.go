package poll

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/servers"
)

// fixture is a Poller whose subscribers, like a controller, look only when notified.
type fixture struct {
	*Poller
	t        *testing.T
	notified sync.Map // subscriber → chan struct{}
}

func newFixture(t *testing.T, interval time.Duration) *fixture {
	f := &fixture{t: t}
	f.Poller = New(interval, t.TempDir(), func(subscriber string) {
		select {
		case f.inbox(subscriber) <- struct{}{}:
		default:
		}
	})
	return f
}

func (f *fixture) start() *fixture {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- f.Start(ctx) }()
	f.t.Cleanup(func() {
		cancel()
		err := <-done
		if left, _ := os.ReadDir(f.tmpDir); err != nil || len(left) > 0 {
			f.t.Errorf("Start returned %v and left %v", err, left)
		}
	})
	return f
}

func (f *fixture) inbox(subscriber string) chan struct{} {
	inbox, _ := f.notified.LoadOrStore(subscriber, make(chan struct{}, 1))
	return inbox.(chan struct{})
}

func (f *fixture) await(subscriber string, done func() bool) {
	f.t.Helper()
	for !done() {
		select {
		case <-f.inbox(subscriber):
		case <-time.After(time.Minute):
			f.t.Fatalf("%s was not notified", subscriber)
		}
	}
}

// awaitAnswer waits for a pin together with an error's reason, or "" for none.
func (f *fixture) awaitAnswer(subscriber string, r source.Remote, pin, reason string) {
	f.t.Helper()
	f.await(subscriber, func() bool {
		rev, known, err := f.Lookup(subscriber, r)
		e := &source.Error{}
		errors.As(err, &e)
		return known && rev.Pin == pin && e.Reason == reason
	})
}

func (f *fixture) awaitContent(subscriber string, r source.Remote, pin string, paths ...string) (digest string, err error) {
	f.t.Helper()
	f.await(subscriber, func() (known bool) {
		digest, known, err = f.Content(subscriber, r, pin, paths)
		return known
	})
	return digest, err
}

func newRepo(t *testing.T) (*servers.Git, *servers.Repo, source.Remote, string) {
	server := servers.NewGit(t)
	repo := server.Repo("team/infra")
	return server, repo, source.Remote{Kind: source.Git, URL: repo.URL}, repo.Commit(map[string]string{"a/main.tf": "a", "b/main.tf": "b"})
}

func TestOnePollServesAllRefsAndSubscribers(t *testing.T) {
	server, repo, r, first := newRepo(t)
	repo.Tag("v1")
	f := newFixture(t, time.Hour)
	remotes := map[string]source.Remote{}
	for i := range 200 {
		r.Ref = []string{"", "main", "v1"}[i%3]
		r.Credentials = map[string][]byte{"webhookToken": fmt.Append(nil, i)}
		remotes[fmt.Sprint(i)] = r
		if _, known, _ := f.Lookup(fmt.Sprint(i), r); known {
			t.Fatal("known before any poll")
		}
	}
	f.start()
	for subscriber, r := range remotes {
		f.awaitAnswer(subscriber, r, first, "")
	}

	second := repo.Commit(nil)
	f.Refresh("0")
	f.awaitAnswer("0", remotes["0"], second, "")
	for subscriber, r := range remotes {
		if rev, _, _ := f.Lookup(subscriber, r); (rev.Pin == second) == (r.Ref == "v1") {
			t.Fatalf("ref %q is at %v", r.Ref, rev)
		}
	}
	if server.Sessions() != 2 {
		t.Errorf("%d polls, want 2", server.Sessions())
	}
	for subscriber := range remotes {
		f.Forget(subscriber)
	}
	if len(f.repositories) != 0 {
		t.Error("a repository without subscribers is still polled")
	}
}

func TestCredentialsAreNotShared(t *testing.T) {
	server := servers.NewGit(t, servers.BasicAuth("me", "secret"))
	repo := server.Repo("private")
	commit := repo.Commit(nil)
	f := newFixture(t, time.Hour).start()
	owner, stranger := source.Remote{Kind: source.Git, URL: repo.URL, Credentials: server.Credentials()}, source.Remote{Kind: source.Git, URL: repo.URL}
	f.awaitAnswer("owner", owner, commit, "")
	f.awaitAnswer("stranger", stranger, "", source.SourceAuthFailed)
	if _, err := f.awaitContent("owner", owner, commit); err != nil {
		t.Error(err)
	}
	if digest, err := f.awaitContent("stranger", stranger, commit); err == nil {
		t.Errorf("the stranger got %s", digest)
	}
	f.awaitAnswer("stranger", owner, commit, "")
}

func TestNewRevisionsAreFound(t *testing.T) {
	_, repo, r, commit := newRepo(t)
	registry := servers.NewRegistry(t)
	url, digest := registry.Push("infra", "v1", map[string]string{"main.tf": "1"})
	image := source.Remote{Kind: source.OCI, URL: url, Insecure: true}
	f := newFixture(t, 200*time.Millisecond).start()
	f.awaitAnswer("git", r, commit, "")
	f.awaitAnswer("oci", image, digest, "")
	_, digest = registry.Push("infra", "v1", map[string]string{"main.tf": "2"})
	f.awaitAnswer("git", r, repo.Commit(nil), "")
	f.awaitAnswer("oci", image, digest, "")
}

func TestFailuresHealLongBeforeTheInterval(t *testing.T) {
	server, repo, r, commit := newRepo(t)
	f := newFixture(t, time.Hour).start()
	r.Ref = "v1"
	f.awaitAnswer("a", r, "", source.RefNotFound)
	repo.Tag("v1")
	f.awaitAnswer("a", r, commit, "")

	server.SetDown(true)
	f.Refresh("a")
	f.awaitAnswer("a", r, commit, source.SourceUnavailable)
	server.SetDown(false)
	f.awaitAnswer("a", r, commit, "")
}

func TestRefreshNeverAnswersFromAnEarlierPoll(t *testing.T) {
	_, repo, r, commit := newRepo(t)
	f := newFixture(t, minPollGap).start()
	f.awaitAnswer("a", r, commit, "")
	for range 8 {
		commit = repo.Commit(nil)
		f.Refresh("a")
		f.await("a", func() bool {
			rev, known, err := f.Lookup("a", r)
			if known && rev.Pin != commit {
				t.Fatalf("got %v, %v after the push of %s", rev, err, commit)
			}
			return known
		})
	}
}

func TestSomeAnswersNeedNoPoll(t *testing.T) {
	_, _, r, commit := newRepo(t)
	f := newFixture(t, time.Hour)
	r.Ref = commit
	if rev, known, err := f.Lookup("a", r); !known || err != nil || rev.Pin != commit {
		t.Errorf("a commit: %v, %t, %v", rev, known, err)
	}
	if _, known, err := f.Lookup("a", source.Remote{Kind: source.Git, URL: "file:///a"}); !known || err == nil {
		t.Errorf("an invalid URL: %t, %v", known, err)
	}
}

func TestContentFetchesEachCommitOnce(t *testing.T) {
	server, repo, r, commit := newRepo(t)
	f := newFixture(t, time.Hour).start()
	const commits = maxTrees + 2
	for i := range commits {
		for _, path := range []string{"a", "b"} {
			want, err := fetch.Content(t.Context(), repo.Dir, commit, []string{path})
			if got, gotErr := f.awaitContent(path, r, commit, path); got != want || err != nil || gotErr != nil {
				t.Fatalf("got %s, %v; want %s, %v", got, gotErr, want, err)
			}
		}
		if trees, _ := os.ReadDir(f.tmpDir); len(trees) > maxTrees {
			t.Fatalf("%d trees are on disk", len(trees))
		}
		commit = repo.Commit(map[string]string{"a/main.tf": fmt.Sprint(i)})
	}
	if server.Sessions() != commits {
		t.Errorf("%d fetches for %d commits", server.Sessions(), commits)
	}
}

func BenchmarkLookup(b *testing.B) {
	p := New(time.Hour, b.TempDir(), func(string) {})
	defer p.stop()
	r := source.Remote{Kind: source.Git, URL: "https://example.com/team/infra.git", Credentials: map[string][]byte{"password": []byte("secret")}}
	for b.Loop() {
		if _, _, err := p.Lookup("a", r); err != nil {
			b.Fatal(err)
		}
	}
}

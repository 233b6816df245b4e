package fetch

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/servers"
)

var sshKeys = with(with(nil, "identity", "key"), "known_hosts", "host")

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		kind            source.Kind
		url, ref, words string
	}{
		{source.Git, "HTTPS://example.com/a/b", "feature/x", ""},
		{source.Git, "git@example.com:a/b.git", "", ""},
		{source.Git, "ssh://git@[2001:db8::1]:2222/a.git", "", ""},
		{source.Git, "FILE:///srv/a.git", "", "file://"},
		{source.Git, "/srv/a.git", "", "local path"},
		{source.Git, "./a:b", "", "local path"},
		{source.Git, "", "", "local path"},
		{source.Git, "ext::true", "", "ext::"},
		{source.Git, "git::https://example.com/a.git", "", "git::"},
		{source.Git, "git://example.com/a.git", "", "git://"},
		{source.Git, "ssh://-host/a.git", "", "no valid host"},
		{source.Git, "-user@example.com:a.git", "", "plain user name"},
		{source.Git, "ssh://me:canary@example.com/a.git", "", "no password"},
		{source.Git, "https://me:canary/x@example.com/a.git", "", "does not parse"},
		{source.Git, "https://example.com/a.git//modules/x", "", "source.path"},
		{source.Git, "git@example.com:a.git?ref=v1", "", "in ref"},
		{source.Git, "https://example.com/a.git", "--all", "not a valid git name"},
		{source.OCI, "oci://example.com/a/b:v1\n", "", ""},
		{source.OCI, "example.com/a/b:v1@sha256:" + strings.Repeat("a", 64), "", ""},
		{source.OCI, "oci://example.com/A", "", "lower case"},
		{source.OCI, "oci://module", "", "oci://registry/repository"},
		{source.OCI, "oci://me:canary@example.com/a", "", "no user or password"},
		{source.OCI, "file:///srv/a", "", "file://"},
		{"Helm", "https://example.com", "", "unknown source kind"},
	} {
		t.Run(c.url, func(t *testing.T) {
			err := Validate(source.Remote{Kind: c.kind, URL: c.url, Ref: c.ref, Credentials: sshKeys})
			if c.words == "" {
				must(t, err)
			} else {
				wantError(t, err, source.InvalidSource, c.words)
			}
		})
	}
}

func TestRepositoryName(t *testing.T) {
	for _, url := range []string{"https://me:pw@Example.com/Team/infra.git/", "git@example.com:team/infra", "ssh://git@example.com:2222/team/infra.git"} {
		if got := RepositoryName(url); got != "example.com/team/infra" {
			t.Errorf("%s is called %q", url, got)
		}
	}
}

// This looks only at values; nothing is dialled.
func TestForbiddenAddresses(t *testing.T) {
	for addr, want := range map[string]bool{
		"169.254.0.7": true, "::ffff:169.254.0.7": true, "fe80::7%eth0": true, "0.0.0.0": true, "::": true, "::ffff:0.0.0.0": true,
		"127.0.0.1": false, "::1": false, "10.0.0.7": false, "fd00::7": false, "192.0.2.7": false,
	} {
		if got := isForbiddenAddress(netip.MustParseAddr(addr)); got != want {
			t.Errorf("forbidden(%s) = %t", addr, got)
		}
	}
}

// forbid stands the test's own loopback servers in for link-local ones.
func forbid(t *testing.T, match func(netip.Addr) bool) {
	saved := isForbiddenAddress
	isForbiddenAddress = match
	t.Cleanup(func() { isForbiddenAddress = saved })
}

func TestAddressesAreCheckedAfterResolution(t *testing.T) {
	plain, repo, commit := newRepo(t)
	secure, secureRepo, _ := newRepo(t, servers.TLS())
	registry := servers.NewRegistry(t)
	image, _ := registry.Push("infra", "v1", module)
	proxy, used := newProxy(t)
	byName := strings.NewReplacer("127.0.0.1", "localhost").Replace
	forbid(t, netip.Addr.IsLoopback)

	for _, r := range []source.Remote{
		{Kind: source.Git, URL: repo.URL},
		{Kind: source.Git, URL: byName(repo.URL)},
		{Kind: source.Git, URL: byName(secureRepo.URL), Credentials: secure.Credentials()},
		{Kind: source.Git, URL: byName(repo.SSHURL), Credentials: plain.SSHCredentials()},
		{Kind: source.Git, URL: byName(repo.URL), Credentials: with(nil, "address", proxy)},
		{Kind: source.OCI, URL: byName(image), Insecure: true},
	} {
		_, err := currentRevision(t.Context(), r)
		wantError(t, err, source.InvalidSource, "link-local")
	}
	_, err := OpenTree(t.Context(), source.Remote{Kind: source.Git, URL: byName(repo.URL)}, commit, "")
	wantError(t, err, source.InvalidSource, "link-local")
	_, err = openArtifact(t.Context(), byName(plain.URL))
	wantError(t, err, source.InvalidSource, "link-local")
	if n := plain.Requests("") + secure.Requests("") + registry.Requests("") + int(used.Load()); n != 0 {
		t.Errorf("%d requests got through", n)
	}
}

func TestAddressesAreCheckedAfterRedirects(t *testing.T) {
	hidden, _, _ := newRepo(t, servers.Listen("127.0.0.2:0"))
	front := redirectTo(t, hidden.URL)
	forbid(t, func(addr netip.Addr) bool { return addr.String() == "127.0.0.2" })

	_, err := currentRevision(t.Context(), source.Remote{Kind: source.Git, URL: front + "/team/infra.git"})
	wantError(t, err, source.InvalidSource, "link-local")
	_, err = openArtifact(t.Context(), front+"/a.tar.gz")
	wantError(t, err, source.InvalidSource, "link-local")
	if _, err = currentRevision(t.Context(), source.Remote{Kind: source.OCI, URL: strings.Replace(front, "http", "oci", 1) + "/infra", Insecure: true}); err == nil {
		t.Error("the registry's redirect was followed")
	}
	if n := hidden.Requests(""); n != 0 {
		t.Errorf("%d requests got through", n)
	}
}

func FuzzValidate(f *testing.F) {
	for _, url := range []string{"https://me:pw@example.com/a.git", "git@example.com:a", "ssh://[::1]/a", "oci://example.com/a:v1", "//a@b", "ext::a"} {
		f.Add(url, "main")
	}
	f.Fuzz(func(t *testing.T, url, ref string) {
		for _, kind := range []source.Kind{source.Git, source.OCI} {
			r := source.Remote{Kind: kind, URL: url, Ref: ref, Credentials: sshKeys}
			var e *source.Error
			if err := Validate(r); err != nil && !errors.As(err, &e) {
				t.Fatalf("untyped error %v", err)
			}
			Secrets(r)
			if g, err := parseGit(r); err == nil && strings.HasPrefix(g.address, "-") {
				t.Fatalf("git would read %q as an option", g.address)
			}
		}
	})
}

func FuzzParseListing(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add("ref: refs/heads/main\tHEAD\n"+id+"\tHEAD\n"+id+"\trefs/tags/v1^{}\n", "v1")
	f.Fuzz(func(t *testing.T, text, ref string) {
		if rev, err := parseListing("repository", text).Revision(ref); err == nil && !commitID.MatchString(rev.Pin) {
			t.Fatalf("pinned to %q", rev.Pin)
		}
	})
}

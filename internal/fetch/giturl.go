package fetch

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/driftsafe/driftsafe/internal/source"
)

// gitRemote is a validated git Remote.
type gitRemote struct {
	source.Remote
	// address is the URL that git is given. It contains no password.
	address string
	parsed  *url.URL
	creds   credentials
}

var (
	scpLike  = regexp.MustCompile(`^(?:([^@/:]+)@)?(\[[0-9a-fA-F:.]+\]|[^@/:\[\]]+):([^:].*)$`)
	hostName = regexp.MustCompile(`^[\w:][\w.:-]*$`)
	sshUser  = regexp.MustCompile(`^(\w[\w.@+-]*)?$`)
	commitID = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)
	badRef   = regexp.MustCompile(`^[-+]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{`)
)

// splitGitURL parses the URL forms that git knows, and refuses the local ones.
func splitGitURL(raw string) (*url.URL, error) {
	const advice = "use https://host/path, ssh://user@host/path or user@host:path"
	if helper, _, ok := strings.Cut(raw, "::"); ok && !strings.ContainsAny(helper, "/[:@") {
		return nil, invalidSource("git URLs that start with %s:: are not allowed; %s", helper, advice)
	}
	if strings.HasPrefix(strings.ToLower(raw), "file:") {
		return nil, invalidSource("file:// URLs are not allowed as a git source; %s", advice)
	}
	u, err := url.Parse(raw)
	if !strings.Contains(raw, "://") {
		m := scpLike.FindStringSubmatch(raw)
		if m == nil {
			return nil, invalidSource("the git URL %q is a local path, which is not allowed; %s", source.RedactURL(raw), advice)
		}
		u, err = &url.URL{Scheme: "ssh", User: url.User(m[1]), Host: m[2], Path: m[3]}, nil
	}
	switch {
	case err != nil || strings.ContainsFunc(raw, unicode.IsControl):
		return nil, invalidSource("the git URL %q does not parse; %s, and keep passwords in the source's Secret", source.RedactURL(raw), advice)
	case u.Scheme != "https" && u.Scheme != "http" && u.Scheme != "ssh":
		return nil, invalidSource("%s:// URLs are not allowed as a git source; %s", u.Scheme, advice)
	case !hostName.MatchString(u.Hostname()):
		return nil, invalidSource("the git URL %q has no valid host; %s", source.RedactURL(raw), advice)
	case u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, ".git//") || strings.Contains(u.Path, "?"):
		return nil, invalidSource("the git URL must name only the repository; put a branch or tag in ref, and a folder in source.path")
	}
	return u, refuseForbiddenIP(u.Hostname())
}

func parseGit(r source.Remote) (*gitRemote, error) {
	raw := strings.TrimSpace(r.URL)
	u, err := splitGitURL(raw)
	if err != nil {
		return nil, err
	}
	if ref := strings.TrimSpace(r.Ref); badRef.MatchString(ref) {
		return nil, invalidSource("the ref %q is not a valid git name; use a branch, a tag or a full commit id", ref)
	}
	g := &gitRemote{Remote: r, address: raw, parsed: u, creds: credentialsOf(r)}
	password, hasPassword := u.User.Password()
	if g.overSSH() {
		switch {
		case hasPassword || !sshUser.MatchString(u.User.Username()):
			return nil, invalidSource("an SSH URL takes a plain user name and no password; put a private key under identity in the source's Secret")
		case g.creds.identity == "":
			return nil, invalidSource("%s is an SSH URL; set secretRef to a Secret with the keys identity and known_hosts", r)
		}
		if strings.Contains(raw, "://") {
			g.address = u.String()
		}
	} else {
		if g.creds.username == "" {
			g.creds.username = u.User.Username()
		}
		if g.creds.password == "" {
			g.creds.password = password
		}
		u.User = nil
		g.address = u.String()
	}
	if g.creds.identity != "" && g.creds.knownHosts == "" {
		return nil, invalidSource("the source's Secret has no key known_hosts; add the output of: ssh-keyscan %s", u.Hostname())
	}
	if err := g.creds.validate(); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *gitRemote) overSSH() bool { return g.parsed.Scheme == "ssh" }

// origin returns the scheme and host, such as https://example.com. HTTP credentials are sent only there.
func (g *gitRemote) origin() string { return g.parsed.Scheme + "://" + g.parsed.Host }

// RepositoryName returns what the HTTPS and SSH URLs of one git repository have
// in common, such as example.com/team/infra, or "" for an invalid URL.
func RepositoryName(rawURL string) string {
	u, err := splitGitURL(strings.TrimSpace(rawURL))
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()+"/"+strings.Trim(u.Path, "/")), ".git")
}

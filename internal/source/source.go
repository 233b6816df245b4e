// Package source finds and fetches the files of a workspace: from git, an OCI
// registry, a Flux artifact or the API server. The manager uses it to pin a
// revision, and the runner to put that revision on disk.
package source

import (
	"context"
	"fmt"
	"regexp"
)

// Kind says which protocol a Remote speaks.
type Kind string

// The kinds of Remote.
const (
	Git Kind = "Git"
	OCI Kind = "OCI"
)

// Remote is a source outside the API server.
type Remote struct {
	Kind Kind   `json:"kind"`
	URL  string `json:"url"`
	// Ref is a git branch, tag or commit, or an OCI tag or digest. Empty means
	// the remote's HEAD, or what an OCI URL names.
	Ref string `json:"ref,omitempty"`
	// Credentials is the data of the source's Secret, under Flux's keys.
	Credentials map[string][]byte `json:"credentials,omitempty"`
	// Submodules checks out git submodules, recursively.
	Submodules bool `json:"submodules,omitempty"`
	// Sparse, unless it is empty, lists the only folders of a git repository that Fetch downloads. The files in the
	// folders above them come too.
	Sparse []string `json:"sparse,omitempty"`
	// Insecure allows plain HTTP to an OCI registry.
	Insecure bool `json:"insecure,omitempty"`
}

// String returns the URL without its user and password, for messages and logs.
func (r Remote) String() string { return redactURL(r.URL) }

// Revision is one immutable version of a source.
type Revision struct {
	// Name is for people, in Flux's style: main@sha1:… or v1@sha256:….
	Name string `json:"name"`
	// Pin is the commit or digest that Fetch takes.
	Pin string `json:"pin"`
}

// The reasons of an Error.
const (
	SourceUnavailable = "SourceUnavailable"
	RefNotFound       = "RefNotFound"
	SourceAuthFailed  = "SourceAuthFailed"
	InvalidSource     = "InvalidSource"
)

// Error is a failure fit for a status condition: its message says what to do,
// and holds neither a credential nor anything that a server answered.
type Error struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Retryable is true if the failure can end with no change to the workspace
	// or its Secret.
	Retryable bool `json:"retryable,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func fail(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...), Retryable: reason != InvalidSource}
}

func invalid(format string, args ...any) *Error { return fail(InvalidSource, format, args...) }

// diskError reports a failure of the local file system.
func diskError(err error) *Error {
	return fail(SourceUnavailable, "cannot store the source: %v; check the pod's free disk space", err)
}

var userInfo = regexp.MustCompile(`(?s)^((?:.*?://)?).*@`)

// redactURL returns a source's URL without its user and password. It does not
// need the URL to be valid.
func redactURL(rawURL string) string {
	rest, digest := cutDigest(rawURL)
	return userInfo.ReplaceAllString(rest, "$1") + digest
}

// Validate checks a Remote without using the network.
func Validate(r Remote) error {
	var err error
	switch r.Kind {
	case Git:
		_, err = parseGit(r)
	case OCI:
		_, err = parseOCI(r)
	default:
		err = invalid("unknown source kind %q; use Git or OCI", r.Kind)
	}
	return err
}

// Fetch puts the pinned revision of a git or OCI Remote in dir, which must be
// empty or missing. After an error, discard dir.
func Fetch(ctx context.Context, r Remote, pin, dir string) error {
	switch r.Kind {
	case Git:
		return fetchGit(ctx, r, pin, dir)
	case OCI:
		return fetchOCI(ctx, r, pin, dir)
	default:
		return invalid("a source of kind %q cannot be fetched directly; use Git or OCI", r.Kind)
	}
}

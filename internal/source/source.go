// Package source describes a remote source, its revisions and its errors. The clients that download a source are in
// package fetch.
package source

import (
	"regexp"
	"strings"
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
	// Sparse lists the only folders of a git repository that a run downloads. Files that lie directly in their parent
	// folders are downloaded too. If it is empty, a run downloads everything.
	Sparse []string `json:"sparse,omitempty"`
	// Insecure allows plain HTTP to an OCI registry.
	Insecure bool `json:"insecure,omitempty"`
}

// String returns the URL without its user and password, for messages and logs.
func (r Remote) String() string { return RedactURL(r.URL) }

// Revision is one immutable version of a source.
type Revision struct {
	// Name is for people, in Flux's style: main@sha1:… or v1@sha256:….
	Name string `json:"name"`
	// Pin is the commit or digest that fetches exactly this version.
	Pin string `json:"pin"`
}

// The reasons of an Error.
const (
	SourceUnavailable = "SourceUnavailable"
	RefNotFound       = "RefNotFound"
	SourceAuthFailed  = "SourceAuthFailed"
	InvalidSource     = "InvalidSource"
)

// Error is a failure that can be shown in a status condition. Its message says what to do. It contains no credential,
// and no text from a server.
type Error struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Retryable is true if the failure can end with no change to the workspace
	// or its Secret.
	Retryable bool `json:"retryable,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// userInfo matches a URL up to the end of its user and password.
var userInfo = regexp.MustCompile(`(?s)^((?:.*?://)?).*@`)

var digestSuffix = regexp.MustCompile(`@sha256:[0-9a-fA-F]*\s*$`)

// CutDigest splits an OCI URL before its @sha256:….
func CutDigest(rawURL string) (rest, digest string) {
	digest = digestSuffix.FindString(rawURL)
	return strings.TrimSuffix(rawURL, digest), digest
}

// RedactURL returns a source's URL without its user and password. It does not
// need the URL to be valid.
func RedactURL(rawURL string) string {
	rest, digest := CutDigest(rawURL)
	return userInfo.ReplaceAllString(rest, "$1") + digest
}

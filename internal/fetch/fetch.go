// Package fetch finds and fetches the files of a workspace: from git, an OCI
// registry, a Flux artifact or the API server. The manager uses it to pin a
// revision, and the runner to put that revision on disk.
package fetch

import (
	"context"
	"fmt"

	"github.com/driftsafe/driftsafe/internal/source"
)

// sourceError builds an Error. Every reason except InvalidSource is retryable.
func sourceError(reason, format string, args ...any) *source.Error {
	return &source.Error{Reason: reason, Message: fmt.Sprintf(format, args...), Retryable: reason != source.InvalidSource}
}

func invalidSource(format string, args ...any) *source.Error {
	return sourceError(source.InvalidSource, format, args...)
}

// diskError reports a failure of the local file system.
func diskError(err error) *source.Error {
	return sourceError(source.SourceUnavailable, "cannot store the source: %v; check the pod's free disk space", err)
}

// Validate checks a Remote without using the network.
func Validate(r source.Remote) error {
	var err error
	switch r.Kind {
	case source.Git:
		_, err = parseGit(r)
	case source.OCI:
		_, err = parseOCI(r)
	default:
		err = invalidSource("unknown source kind %q; use Git or OCI", r.Kind)
	}
	return err
}

// Fetch puts the pinned revision of a git or OCI Remote in dir, which must be
// empty or missing. After an error, discard dir.
func Fetch(ctx context.Context, r source.Remote, pin, dir string) error {
	switch r.Kind {
	case source.Git:
		return fetchGit(ctx, r, pin, dir)
	case source.OCI:
		return fetchOCI(ctx, r, pin, dir)
	default:
		return invalidSource("a source of kind %q cannot be fetched directly; use Git or OCI", r.Kind)
	}
}

package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/source"
)

// isCheckout says whether the source folder is a git checkout.
func (r *run) isCheckout() bool {
	from := r.Module.Source
	return from.Remote != nil && from.Remote.Kind == source.Git && !from.Archive
}

// listSource notes the source's files before the engine can write among them. A checkout needs no such note, since git
// remembers its files.
func (r *run) listSource() (err error) {
	if !r.isCheckout() {
		r.sourceFiles, err = fetch.ListFolder(r.dirs.source(), ".", r.module.IsGenerated)
	}
	return err
}

// filesDigest returns a digest of the provider versions, and of the files that the module reads or runs.
func (r *run) filesDigest(ctx context.Context, inputs *module.Inputs) (string, error) {
	files := r.sourceFiles
	if r.isCheckout() {
		committed, err := fetch.ListCheckout(ctx, r.dirs.source())
		if err != nil {
			return "", err
		}
		files = slices.DeleteFunc(committed, func(f fetch.File) bool { return r.module.IsGenerated(f.Name) })
	}
	digests, err := inputs.FileDigests(fetch.Join(files, r.lastInit.downloaded), r.Module.Source.WatchPaths)
	if err != nil {
		return "", fmt.Errorf("reading the module's files: %w", err)
	}
	providers, err := r.lock.Versions()
	return plan.Digest(r.DigestKey, slices.Concat(digests, providers)...), err
}

package fetch

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/source"
)

func fetchGit(ctx context.Context, r source.Remote, commit, dir string) error {
	c, err := newGitClient(ctx, r, "", false)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.fetchFolders(ctx, commit, dir, r.Sparse); err != nil {
		return err
	}
	if _, err := c.run(ctx, dir, "checkout", "--quiet", "--force", "--detach", commit); err != nil {
		return err
	}
	if r.Submodules {
		if err := c.fetchSubmodules(ctx, dir); err != nil {
			return err
		}
	}
	// Links that lead out of the checkout are removed, and are not an error. In a monorepo they mostly belong to another team.
	_, err = removeEscapingLinks(dir)
	return err
}

// fetchFolders fetches a commit and prepares a sparse checkout of some folders, or a full one if none is named. In a
// sparse checkout, git downloads the contents of files only when it checks them out.
func (c *gitClient) fetchFolders(ctx context.Context, commit, dir string, folders []string) error {
	folders, err := pathsWithoutWildcards(folders)
	if err != nil {
		return err
	}
	for i, name := range folders {
		folders[i] = path.Clean(name)
	}
	if slices.Contains(folders, ".") {
		return c.fetchCommit(ctx, commit, dir)
	}
	if err := c.fetchCommit(ctx, commit, dir, "--filter=blob:none"); err != nil {
		return err
	}
	_, err = c.run(ctx, dir, append([]string{"sparse-checkout", "set", "--cone", "--skip-checks", "--"}, folders...)...)
	return err
}

// fetchCommit makes dir a repository that contains the commit, without history if the server allows that. The options
// are passed to git fetch.
func (c *gitClient) fetchCommit(ctx context.Context, commit, dir string, options ...string) error {
	if !commitID.MatchString(commit) {
		return invalidSource("%q is not a full commit id", commit)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return diskError(err)
	}
	if _, err := c.run(ctx, dir, "init", "--quiet", "--template=", "--object-format="+objectFormat(commit)); err != nil {
		return err
	}
	if _, err := c.run(ctx, dir, "config", "remote.origin.url", c.address); err != nil {
		return err
	}
	fetch := func(args ...string) error {
		command := append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, options...)
		_, err := c.run(ctx, dir, append(command, args...)...)
		return err
	}
	if err := fetch("--depth=1", "origin", commit); !hasReason(err, source.RefNotFound) {
		return err
	}
	// Some servers refuse to send a commit that no ref points at. Fetch the whole history, and look for the commit there.
	everything := []string{"origin", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"}
	if ref := strings.TrimSpace(c.Ref); strings.HasPrefix(ref, "refs/") {
		everything = append(everything, ref)
	}
	if err := fetch(everything...); err != nil {
		return err
	}
	if _, err := c.run(ctx, dir, "cat-file", "-e", commit+"^{commit}"); err != nil {
		return sourceError(source.RefNotFound, "%s has no commit %s; check ref, and that the commit was pushed and not rewritten", c, commit)
	}
	return nil
}

func (c *gitClient) fetchSubmodules(ctx context.Context, dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, ".gitmodules")); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	paths, err := c.submodulesInCheckout(ctx, dir)
	if err != nil || len(paths) == 0 {
		return err
	}
	update := func(options ...string) error {
		_, err := c.run(ctx, dir, slices.Concat([]string{"submodule", "update", "--init", "--recursive", "--jobs=4"}, options, []string{"--"}, paths)...)
		return err
	}
	err = update("--depth=1")
	if hasReason(err, source.RefNotFound) {
		// The server may refuse a single commit, as in fetchCommit. Git does not add history to the shallow clones
		// that it has made, so remove them and start again.
		if _, err := c.run(ctx, dir, "submodule", "deinit", "--all", "--force"); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(dir, ".git", "modules")); err != nil {
			return diskError(err)
		}
		err = update()
	}
	var e *source.Error
	if errors.As(err, &e) {
		e.Message = "while fetching submodules, which get the source's credentials only on its own host: " + e.Message
	}
	return err
}

// submodulesInCheckout returns a pathspec for each submodule that a sparse checkout has not left out.
func (c *gitClient) submodulesInCheckout(ctx context.Context, dir string) (paths []string, err error) {
	index, err := c.run(ctx, dir, "ls-files", "-t", "--stage", "-z")
	for entry := range strings.SplitSeq(string(index), "\x00") {
		if about, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(about, "H 160000 ") {
			paths = append(paths, ":(literal)"+name)
		}
	}
	return paths, err
}

package source

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

func fetchGit(ctx context.Context, r Remote, commit, dir string) error {
	c, err := newGitClient(ctx, r, "", false)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.fetchCommit(ctx, commit, dir); err != nil {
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
	// Such links are dropped, not refused: in a monorepo they are mostly another team's.
	_, err = removeEscapingLinks(dir)
	return err
}

// fetchCommit makes dir a repository that holds the commit, without history if
// the server allows. Options go to git fetch.
func (c *gitClient) fetchCommit(ctx context.Context, commit, dir string, options ...string) error {
	if !commitID.MatchString(commit) {
		return invalid("%q is not a full commit id", commit)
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
	if err := fetch("--depth=1", "origin", commit); !hasReason(err, RefNotFound) {
		return err
	}
	// Some servers give out only what a ref points at. The commit is then
	// somewhere in the history, or nowhere.
	everything := []string{"origin", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"}
	if ref := strings.TrimSpace(c.Ref); strings.HasPrefix(ref, "refs/") {
		everything = append(everything, ref)
	}
	if err := fetch(everything...); err != nil {
		return err
	}
	if _, err := c.run(ctx, dir, "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fail(RefNotFound, "%s has no commit %s; check ref, and that the commit was pushed and not rewritten", c, commit)
	}
	return nil
}

func (c *gitClient) fetchSubmodules(ctx context.Context, dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, ".gitmodules")); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	update := []string{"submodule", "update", "--init", "--recursive", "--jobs=4"}
	_, err := c.run(ctx, dir, append(update, "--depth=1")...)
	if hasReason(err, RefNotFound) {
		// As in fetchCommit. Git does not deepen the shallow clones, so start again.
		if _, err := c.run(ctx, dir, "submodule", "deinit", "--all", "--force"); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(dir, ".git", "modules")); err != nil {
			return diskError(err)
		}
		_, err = c.run(ctx, dir, update...)
	}
	var e *Error
	if errors.As(err, &e) {
		e.Message = "while fetching submodules, which get the source's credentials only on its own host: " + e.Message
	}
	return err
}

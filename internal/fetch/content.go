package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/internal/source"
)

// Content returns a digest of a commit's files at paths. It reads a checkout that Fetch made. Paths are relative to
// the repository's root and need not exist. No paths means the whole repository. Links are followed, and a pattern
// counts as the whole folder before its first wildcard. So if two digests are equal, the files are equal.
func Content(ctx context.Context, dir, pin string, paths []string) (string, error) {
	if !commitID.MatchString(pin) {
		return "", invalidSource("%q is not a full commit id", pin)
	}
	tree, err := readTree(pin, func(args ...string) ([]byte, error) {
		out, err := runGit(ctx, dir, nil, append([]string{"--git-dir=.git"}, args...)...)
		if err != nil {
			return nil, sourceError(source.SourceUnavailable, "cannot read commit %s in the checkout: %v", pin, err)
		}
		return out, nil
	})
	if err != nil {
		return "", err
	}
	return tree.Digest(paths)
}

// MaxTreeBytes limits the disk space of one Tree. A Tree comes near it only if the git server does not support
// leaving out file contents.
const MaxTreeBytes = 256 << 20

// Tree is the list of files in one commit. It is not safe for concurrent use.
type Tree struct {
	git     func(args ...string) ([]byte, error)
	entries []treeEntry // sorted by name
	targets map[string]string
	client  *gitClient
}

type treeEntry struct {
	name string
	// object is git's "mode type id".
	object string
}

func (e treeEntry) isLink() bool      { return strings.HasPrefix(e.object, "120000 ") }
func (e treeEntry) isSubmodule() bool { return strings.HasPrefix(e.object, "160000 ") }

// OpenTree downloads the list of a commit's files, without history or file contents. It keeps them in a folder under
// tmpDir until Close. The context must last as long as the Tree, because Digest may have to download a link's target.
func OpenTree(ctx context.Context, r source.Remote, pin, tmpDir string) (*Tree, error) {
	c, err := newGitClient(ctx, r, tmpDir, true)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(c.privateDir, "repository")
	bounded := func(work func(context.Context) error) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		go cancelIfTooLarge(ctx, dir, cancel)
		return work(ctx)
	}
	var tree *Tree
	err = bounded(func(ctx context.Context) error { return c.fetchCommit(ctx, pin, dir, "--filter=blob:none") })
	if err == nil {
		tree, err = readTree(pin, func(args ...string) (out []byte, err error) {
			err = bounded(func(ctx context.Context) error {
				out, err = c.run(ctx, dir, args...)
				return err
			})
			return out, err
		})
	}
	if err != nil {
		c.close()
		return nil, err
	}
	tree.client = c
	return tree, nil
}

// cancelIfTooLarge checks the size of dir until ctx ends, and cancels it once that size is over MaxTreeBytes.
func cancelIfTooLarge(ctx context.Context, dir string, cancel context.CancelCauseFunc) {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for size := int64(0); size <= MaxTreeBytes; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		size = 0
		// Files come and go while git works; the next tick counts again.
		_ = folder(dir).walk(".", func(_ string, entry fs.DirEntry) error {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
			return nil
		})
	}
	cancel(invalidSource("listing the commit's files takes over %d MiB; turn on uploadpack.allowFilter on the git server", MaxTreeBytes>>20))
}

// Close removes the Tree's files.
func (t *Tree) Close() { t.client.close() }

func readTree(commit string, git func(args ...string) ([]byte, error)) (*Tree, error) {
	root, err := git("rev-parse", commit+"^{tree}")
	if err != nil {
		return nil, err
	}
	listing, err := git("ls-tree", "-r", "-t", "-z", commit)
	if err != nil {
		return nil, err
	}
	t := &Tree{git: git, targets: map[string]string{}, entries: []treeEntry{{".", strings.TrimSpace(string(root))}}}
	for line := range strings.SplitSeq(string(listing), "\x00") {
		if object, name, ok := strings.Cut(line, "\t"); ok {
			t.entries = append(t.entries, treeEntry{name, object})
		}
	}
	slices.SortFunc(t.entries, func(a, b treeEntry) int { return strings.Compare(a.name, b.name) })
	return t, nil
}

func (t *Tree) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.entries, name, func(e treeEntry, name string) int { return strings.Compare(e.name, name) })
}

// entry returns the zero entry for a missing name.
func (t *Tree) entry(name string) treeEntry {
	if i, ok := t.search(name); ok {
		return t.entries[i]
	}
	return treeEntry{}
}

func (t *Tree) target(name string) (string, error) {
	e := t.entry(name)
	if !e.isLink() {
		return "", nil
	}
	id := e.object[strings.LastIndexByte(e.object, ' ')+1:]
	if _, ok := t.targets[id]; !ok {
		target, err := t.git("cat-file", "blob", id)
		if err != nil {
			return "", err
		}
		if len(target) > maxLinkLength {
			return "", invalidSource("the link %.200q is longer than any path; remove it", name)
		}
		t.targets[id] = string(target)
	}
	return t.targets[id], nil
}

func (t *Tree) linksUnder(name string) ([]string, error) {
	var links []string
	for i, _ := t.search(name + "/"); i < len(t.entries) && strings.HasPrefix(t.entries[i].name, name+"/"); i++ {
		if t.entries[i].isLink() {
			links = append(links, t.entries[i].name)
		}
	}
	return links, nil
}

// Digest returns the same digest as Content does for a checkout of this commit.
func (t *Tree) Digest(paths []string) (string, error) {
	literal, err := pathsWithoutWildcards(paths)
	if err != nil {
		return "", err
	}
	names, err := reachablePaths(t, literal)
	if err != nil {
		return "", err
	}
	var text []byte
	for _, name := range names {
		text = fmt.Appendf(text, "%q %s\n", name, t.entry(name).object)
		// A path's files also depend on its parent folders. One of them may be a submodule, or have a
		// .gitattributes file that changes what git writes at checkout.
		for dir := name; dir != "."; {
			dir = path.Dir(dir)
			if e := t.entry(dir); e.isSubmodule() {
				text = fmt.Appendln(text, e.object)
			}
			text = fmt.Appendln(text, t.entry(path.Join(dir, ".gitattributes")).object)
		}
	}
	sum := sha256.Sum256(text)
	return "sha256:" + hex.EncodeToString(sum[:]), nil
}

// pathsWithoutWildcards replaces each pattern by the folder before its first wildcard. For no paths it returns the
// root.
func pathsWithoutWildcards(paths []string) ([]string, error) {
	if len(paths) == 0 {
		return []string{"."}, nil
	}
	literal := make([]string, len(paths))
	for i, name := range paths {
		if wildcard := strings.IndexAny(name, "*?[{"); wildcard >= 0 {
			name, _ = path.Split(name[:wildcard])
		}
		literal[i] = "./" + name
		if !filepath.IsLocal(literal[i]) {
			return nil, leavesSourceError(paths[i])
		}
	}
	return literal, nil
}

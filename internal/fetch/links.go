package fetch

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/source"
)

// linkedTree is a tree with symbolic links: a folder or a git commit. Names are
// clean, relative to its root, and separated by slashes.
type linkedTree interface {
	// target returns what the link at name points to, or "" if it is no link.
	target(name string) (string, error)
	// linksUnder returns the links below name.
	linksUnder(name string) ([]string, error)
}

var errEscapes = errors.New("the path leaves the source")

// maxLinkHops is Linux's own limit, and ends loops.
const maxLinkHops = 40

// resolveLinks follows the links in name as the kernel would. It returns the final name, which need not exist, and
// the links that it passed.
func resolveLinks(tree linkedTree, name string) (resolved string, links []string, err error) {
	resolved = "."
	for rest := name; rest != ""; {
		if path.IsAbs(rest) || len(links) > maxLinkHops {
			return "", links, errEscapes
		}
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		next := path.Join(resolved, part)
		if next == ".." {
			return "", links, errEscapes
		}
		target, err := tree.target(next)
		switch {
		case err != nil:
			return "", links, err
		case target == "":
			resolved = next
		default:
			links, rest = append(links, next), target+"/"+rest
		}
	}
	return resolved, links, nil
}

// reachablePaths returns the sorted names of everything that can be read through paths. These are the paths with
// their links resolved, each link on the way to them or below them, and in turn what those links point to.
func reachablePaths(tree linkedTree, paths []string) ([]string, error) {
	found := map[string]bool{}
	for queue := slices.Clone(paths); len(queue) > 0; queue = queue[1:] {
		resolved, links, err := resolveLinks(tree, queue[0])
		for _, link := range links {
			found[link] = true
		}
		switch {
		case errors.Is(err, errEscapes):
		case err != nil:
			return nil, err
		case resolved == ".":
			return []string{"."}, nil
		case !found[resolved]:
			found[resolved] = true
			below, err := tree.linksUnder(resolved)
			if err != nil {
				return nil, err
			}
			queue = append(queue, below...)
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// folder is a linkedTree on disk.
type folder string

func (f folder) target(name string) (string, error) {
	target, _ := os.Readlink(filepath.Join(string(f), name)) // An error means that name is not a link.
	return target, nil
}

func (f folder) linksUnder(name string) ([]string, error) {
	var links []string
	err := f.walk(name, func(name string, entry fs.DirEntry) error {
		if entry.Type() == fs.ModeSymlink {
			links = append(links, name)
		}
		return nil
	}, ".git")
	return links, err
}

// walk visits name, if it exists, and everything below it. It does not follow links, and leaves out files and folders
// with the skipped names.
func (f folder) walk(name string, visit func(name string, entry fs.DirEntry) error, skipped ...string) error {
	if slices.Contains(skipped, path.Base(name)) {
		return nil
	}
	full := filepath.Join(string(f), name)
	if name == "." {
		full += "/" // The root may itself be a link.
	}
	info, err := os.Lstat(full)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.descend(name, fs.FileInfoToDirEntry(info), visit, skipped)
}

func (f folder) descend(name string, entry fs.DirEntry, visit func(string, fs.DirEntry) error, skipped []string) error {
	if err := visit(name, entry); err != nil || !entry.IsDir() {
		return err
	}
	children, err := os.ReadDir(filepath.Join(string(f), name))
	for _, child := range children {
		if err == nil && !slices.Contains(skipped, child.Name()) {
			err = f.descend(path.Join(name, child.Name()), child, visit, skipped)
		}
	}
	return err
}

// removeEscapingLinks removes the links that lead out of dir, and returns their names.
func removeEscapingLinks(dir string) ([]string, error) {
	links, err := folder(dir).linksUnder(".")
	if err != nil {
		return nil, diskError(err)
	}
	links = slices.DeleteFunc(links, func(link string) bool {
		_, _, err := resolveLinks(folder(dir), link)
		return err == nil
	})
	for _, link := range links {
		if err := os.Remove(filepath.Join(dir, link)); err != nil {
			return nil, diskError(err)
		}
	}
	return links, nil
}

// Within resolves a user's path, such as source.path or a var file, against dir.
// It refuses one that is missing or that leaves dir, also through a link.
func Within(dir, path string) (string, error) {
	resolved, _, err := resolveLinks(folder(dir), path)
	if err != nil {
		return "", leavesSourceError(path)
	}
	full := filepath.Join(dir, resolved)
	if _, err := os.Stat(full); err != nil {
		return "", invalidSource("the source has no %q; check the path and its letter case, and that it is no link to outside the source", path)
	}
	return full, nil
}

func leavesSourceError(name string) *source.Error {
	return invalidSource("the path %.200q leaves the source; use a relative path that stays inside it", name)
}

package fetch

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/source"
)

// File is a file or a link of a source, as it was fetched.
type File struct {
	// Name is relative to the source's root.
	Name string
	// ID is git's id for the content, also if the source is no git repository. It is empty for a link.
	ID         string
	Executable bool
	// Target is where a link points.
	Target string
}

// HasContent says whether data is what the file contained when it was listed.
func (f File) HasContent(data []byte) bool {
	sum := sha1.New()
	if len(f.ID) == hex.EncodedLen(sha256.Size) {
		sum = sha256.New()
	}
	startBlob(sum, int64(len(data)))
	sum.Write(data)
	return hex.EncodeToString(sum.Sum(nil)) == f.ID
}

// startBlob writes the header that git puts before a file's content when it computes the id.
func startBlob(sum hash.Hash, size int64) { _, _ = fmt.Fprintf(sum, "blob %d\x00", size) }

// FileList is a list of files, sorted by name. It has no entries for folders.
type FileList []File

// Join returns one list with the files of all lists.
func Join(lists ...FileList) FileList {
	joined := slices.Concat(lists...)
	slices.SortFunc(joined, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return joined
}

// ListCheckout lists the files that Fetch checked out in dir, with those of submodules. It takes the ids from git and
// reads no file. So it is quick, and files that were written since the checkout make no difference.
func ListCheckout(ctx context.Context, dir string) (FileList, error) {
	index, err := runGit(ctx, dir, nil, "--git-dir=.git", "ls-files", "-t", "--stage", "--recurse-submodules", "-z")
	if err != nil {
		return nil, sourceError(source.SourceUnavailable, "cannot list the files of the checkout: %v", err)
	}
	var files FileList
	for entry := range strings.SplitSeq(string(index), "\x00") {
		// An entry is "TAG MODE ID STAGE\tNAME". The tag is H unless a sparse checkout left the file out.
		about, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if len(fields) != 4 || fields[0] != "H" {
			continue
		}
		switch mode := fields[1]; mode {
		case "100644", "100755":
			files = append(files, File{Name: name, ID: fields[2], Executable: mode == "100755"})
		case "120000":
			// Fetch has removed the links that leave the source.
			if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
				files = append(files, File{Name: name, Target: target})
			}
		}
	}
	return Join(files), nil
}

// ListFolder lists the files in the folder under, which is relative to the source's root dir and may be missing. It
// leaves out .git, and the files and folders whose names skip accepts. The files have no ids until ComputeIDs is called.
func ListFolder(dir, under string, skip func(name string) bool) (FileList, error) {
	var files FileList
	err := fs.WalkDir(os.DirFS(dir), under, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == under && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.Name() == ".git" || skip(name):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(filepath.Join(dir, name))
			files = append(files, File{Name: name, Target: target})
			return err
		case entry.Type().IsRegular():
			files = append(files, File{Name: name})
		}
		return nil
	})
	return Join(files), err
}

// ComputeIDs reads the files of a list from ListFolder, and sets their ID and Executable.
func (l FileList) ComputeIDs(dir string) (err error) {
	buffer := make([]byte, 64<<10)
	for i, file := range l {
		if file.Target != "" {
			continue
		}
		if l[i], err = hashFile(dir, file.Name, buffer); err != nil {
			return err
		}
	}
	return nil
}

func hashFile(dir, name string, buffer []byte) (File, error) {
	content, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return File{}, err
	}
	defer content.Close() //nolint:errcheck // It is only read.
	info, err := content.Stat()
	if err != nil {
		return File{}, err
	}
	sum := sha1.New()
	startBlob(sum, info.Size())
	_, err = io.CopyBuffer(sum, io.LimitReader(content, info.Size()), buffer)
	return File{Name: name, ID: hex.EncodeToString(sum.Sum(nil)), Executable: info.Mode()&0o111 != 0}, err
}

func (l FileList) search(name string) (int, bool) {
	return slices.BinarySearchFunc(l, name, func(f File, name string) int { return strings.Compare(f.Name, name) })
}

// Find returns the file or link with a name.
func (l FileList) Find(name string) (File, bool) {
	if i, found := l.search(name); found {
		return l[i], true
	}
	return File{}, false
}

// Under returns the files in a folder, at any depth.
func (l FileList) Under(folder string) FileList {
	if folder == "." {
		return l
	}
	first, _ := l.search(folder + "/")
	end, _ := l.search(folder + "0") // "0" is the character after "/".
	return l[first:end]
}

// Follow resolves the links in a path. It returns the name that the path leads to, and the links on the way. The name
// is empty if the path leaves the source.
func (l FileList) Follow(name string) (resolved string, links []string) {
	resolved, links, _ = resolveLinks(l, name) // The only error is that the path leaves the source.
	return resolved, links
}

func (l FileList) target(name string) (string, error) {
	file, _ := l.Find(name)
	return file.Target, nil
}

func (l FileList) linksUnder(name string) ([]string, error) {
	var links []string
	for _, file := range l.Under(name) {
		if file.Target != "" {
			links = append(links, file.Name)
		}
	}
	return links, nil
}

package fetch

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/driftsafe/driftsafe/internal/source"
)

// Limits of an archive, once unpacked.
const (
	MaxBytes = 1 << 30
	MaxFiles = 200_000
)

const maxLinkLength = 4096

// extractor writes files inside one folder, and never outside it. It stops at MaxBytes and MaxFiles.
type extractor struct {
	root      *os.Root
	bytesLeft int64
	filesLeft int
}

// extract runs fill on dir, and then refuses links that lead out of it.
func extract(dir string, fill func(*extractor) error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return diskError(err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return diskError(err)
	}
	defer root.Close() //nolint:errcheck // Nothing is lost if this fails.
	fillErr := fill(&extractor{root: root, bytesLeft: MaxBytes, filesLeft: MaxFiles})
	escaping, err := removeEscapingLinks(dir)
	switch {
	case len(escaping) > 0:
		return invalidSource("the link %.200q leaves the source; remove it, or put a copy of its target there", escaping[0])
	case fillErr != nil:
		return fillErr
	}
	return err
}

func tooLargeError() *source.Error {
	return invalidSource("the source expands past the limit of %d MiB or %d files; package only what the module needs", MaxBytes>>20, MaxFiles)
}

// addEntry counts one entry towards MaxFiles, makes its parent folders, and calls create with its cleaned name.
func (x *extractor) addEntry(name string, create func(name string) error) error {
	if !filepath.IsLocal(name) {
		return leavesSourceError(name)
	}
	name = path.Clean(name)
	// If the parent is missing, each level of the path may need a new folder. These count as files too.
	if _, err := x.root.Stat(path.Dir(name)); err != nil {
		x.filesLeft -= strings.Count(name, "/")
	}
	x.filesLeft--
	if x.filesLeft < 0 {
		return tooLargeError()
	}
	err := x.root.MkdirAll(path.Dir(name), 0o755)
	if err == nil {
		err = create(name)
	}
	var (
		pathErr *fs.PathError
		linkErr *os.LinkError
	)
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return diskError(err)
	case errors.As(err, &pathErr), errors.As(err, &linkErr):
		return invalidSource("cannot create %.200q in the source; its name is not valid, clashes with another entry, or leads outside", name)
	}
	return err
}

func (x *extractor) dir(name string) error {
	return x.addEntry(name, func(name string) error { return x.root.MkdirAll(name, 0o755) })
}

func (x *extractor) symlink(name, target string) error {
	return x.addEntry(name, func(name string) error { return x.root.Symlink(target, name) })
}

func (x *extractor) hardLink(name, target string) error {
	return x.addEntry(name, func(name string) error { return x.root.Link(target, name) })
}

// file writes a file. Of mode, it keeps only whether the file is executable. The caller makes sure that content is no
// longer than size.
func (x *extractor) file(name string, mode fs.FileMode, size int64, content io.Reader) error {
	if size < 0 || size > x.bytesLeft {
		return tooLargeError()
	}
	x.bytesLeft -= size
	return x.addEntry(name, func(name string) error {
		f, err := x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, normalMode(mode))
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	})
}

func normalMode(mode fs.FileMode) fs.FileMode {
	if mode&0o111 != 0 {
		return 0o755
	}
	return 0o644
}

// WriteFiles writes an inline or ConfigMap source to dir. A file that starts
// with #! is made executable, as these sources have no modes.
func WriteFiles(dir string, files map[string][]byte) error {
	return extract(dir, func(x *extractor) error {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			text, mode := string(files[name]), fs.FileMode(0o644)
			if strings.HasPrefix(text, "#!") {
				mode = 0o755
			}
			if err := x.file(name, mode, int64(len(text)), strings.NewReader(text)); err != nil {
				return err
			}
		}
		return nil
	})
}

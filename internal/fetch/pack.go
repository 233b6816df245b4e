package fetch

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Pack writes the files at paths in dir as a tar.gz archive for Unpack. With no paths it writes all of dir. Paths
// have the same meaning as in Content, so the targets of links are included. It leaves out .git, .terraform and links
// that lead out of dir. The same files always give the same bytes.
func Pack(w io.Writer, dir string, paths []string) error {
	literal, err := pathsWithoutWildcards(paths)
	if err != nil {
		return err
	}
	names, err := reachablePaths(folder(dir), literal)
	if err != nil {
		return fmt.Errorf("packing the source: %w", err)
	}
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	packed := map[string]bool{".": true}
	for _, name := range names {
		err := folder(dir).walk(name, func(name string, entry fs.DirEntry) error {
			if packed[name] {
				return nil
			}
			packed[name] = true
			return packEntry(archive, folder(dir), name, entry)
		}, ".git", ".terraform")
		if err != nil {
			return fmt.Errorf("packing the source: %w", err)
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func packEntry(archive *tar.Writer, dir folder, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(normalMode(info.Mode()))}
	full := filepath.Join(string(dir), name)
	switch entry.Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case fs.ModeSymlink:
		if _, _, err := resolveLinks(dir, name); errors.Is(err, errEscapes) {
			return nil
		}
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(full)
		if err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		f, err := os.Open(full)
		if err != nil {
			return err
		}
		_, err = io.Copy(archive, f)
		return errors.Join(err, f.Close())
	default:
		return nil // Sockets and pipes are no part of a module.
	}
}

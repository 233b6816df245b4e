package servers

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"
	"testing/fstest"
)

// Archives are not compressed, as some hold an engine of over 100 MB.

func writeTarGz(w io.Writer, files fs.FS) error {
	zipped, err := gzip.NewWriterLevel(w, gzip.NoCompression)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(zipped)
	return errors.Join(archive.AddFS(files), archive.Close(), zipped.Close())
}

func writeZip(w io.Writer, files fs.FS) error {
	archive := zip.NewWriter(w)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		header := &zip.FileHeader{Name: name, Method: zip.Store}
		header.SetMode(0o755)
		out, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		in, err := files.Open(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, in)
		return errors.Join(err, in.Close())
	})
	return errors.Join(err, archive.Close())
}

func archiveOf(tb testing.TB, write func(io.Writer, fs.FS) error, files map[string]string) []byte {
	tb.Helper()
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	var out bytes.Buffer
	check(tb, write(&out, tree))
	return out.Bytes()
}

// Artifacts serves tar.gz files as Flux's source-controller does.
type Artifacts struct{ fileServer }

// Artifact is what a Flux source holds in status.artifact.
type Artifact struct {
	// Path is what Put and Remove take.
	Path, URL, Digest, Revision string
	Size                        int64
}

// NewArtifacts starts an artifact server.
func NewArtifacts(tb testing.TB, opts ...Option) *Artifacts {
	tb.Helper()
	return &Artifacts{newFileServer(tb, opts)}
}

// Publish serves files as a new artifact.
func (a *Artifacts) Publish(files map[string]string) Artifact {
	a.tb.Helper()
	archive := archiveOf(a.tb, writeTarGz, files)
	sum := sha256.Sum256(archive)
	path := fmt.Sprintf("/artifacts/%x.tar.gz", sum)
	a.Put(path, archive)
	return Artifact{
		Path: path, URL: a.URL + path, Size: int64(len(archive)),
		Digest: fmt.Sprintf("sha256:%x", sum), Revision: fmt.Sprintf("main@sha1:%x", sum[:20]),
	}
}

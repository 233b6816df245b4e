package fetch

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/zeebo/blake3"
	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/internal/source"
)

// tarGz makes an archive of headers without content.
func tarGz(tb testing.TB, headers ...tar.Header) []byte {
	tb.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, header := range headers {
		must(tb, archive.WriteHeader(&header))
	}
	must(tb, zipped.Close())
	return out.Bytes()
}

func link(name, target string) tar.Header {
	return tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
}

// unpackAlone unpacks into a new folder, and checks that nothing lands beside it
// and that no link leads out of it.
func unpackAlone(t *testing.T, unpack func(io.Reader, string, string) error, archive []byte) error {
	t.Helper()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	dir := filepath.Join(parent, "source")
	result := unpack(bytes.NewReader(archive), "", dir)
	for name := range readFiles(t, parent) {
		if resolved, err := filepath.EvalSymlinks(filepath.Join(parent, name)); err == nil && !strings.HasPrefix(resolved+"/", dir+"/") {
			t.Fatalf("%s is at %s", name, resolved)
		}
	}
	return result
}

func TestUnpackRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		archive []byte
		words   string
	}{
		"a parent path":          {tarGz(t, tar.Header{Name: "a/../../x"}), "leaves the source"},
		"a link out":             {tarGz(t, link("a", "..")), "leaves the source"},
		"a write through a link": {tarGz(t, link("a", ".."), tar.Header{Name: "a/x"}), "leaves the source"},
		"a chain of links":       {tarGz(t, link("b", "d/a/.."), link("d/a", "..")), "leaves the source"},
		"a hard link out":        {tarGz(t, tar.Header{Name: "a", Linkname: "../x", Typeflag: tar.TypeLink}), "leads outside"},
		"a moved link":           {tarGz(t, link("d/a", ".."), tar.Header{Name: "b", Linkname: "d/a", Typeflag: tar.TypeLink}), "leaves the source"},
		"a pipe":                 {tarGz(t, tar.Header{Name: "a", Typeflag: tar.TypeFifo}), "device or pipe"},
		"too many bytes":         {tarGz(t, tar.Header{Name: "a", Size: MaxBytes + 1}), "1024 MiB"},
		"too many folders":       {tarGz(t, tar.Header{Name: strings.Repeat("a/", MaxFiles) + "a"}), "200000 files"},
		"a cut-off file":         {tarGz(t, tar.Header{Name: "a", Size: 1}), "damaged"},
		"a web page":             {[]byte("<html>canary</html>"), "another format"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, unpackAlone(t, Unpack, c.archive), source.InvalidSource, c.words) })
	}
	wantError(t, unpackAlone(t, unpackZip, zipOf(t, "../x")), source.InvalidSource, "leaves the source")
}

func zipOf(tb testing.TB, name string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	_, err := archive.Create(name)
	must(tb, errors.Join(err, archive.Close()))
	return out.Bytes()
}

func TestUnpackDigests(t *testing.T) {
	archive := tarGz(t, tar.Header{Name: "./main.tf"})
	for _, digest := range []string{
		fmt.Sprintf("sha256:%x", sha256.Sum256(archive)), fmt.Sprintf("sha384:%x", sha512.Sum384(archive)),
		fmt.Sprintf("sha512:%x", sha512.Sum512(archive)), fmt.Sprintf("blake3:%x", blake3.Sum256(archive)),
	} {
		must(t, Unpack(bytes.NewReader(archive), digest, t.TempDir()))
		wantError(t, Unpack(bytes.NewReader(tarGz(t)), digest, t.TempDir()), source.InvalidSource, "does not match its digest")
		broken := io.MultiReader(bytes.NewReader(archive[:20]), iotest.ErrReader(io.ErrUnexpectedEOF))
		wantError(t, Unpack(broken, digest, t.TempDir()), source.SourceUnavailable, "broke off")
	}
	wantError(t, Unpack(bytes.NewReader(archive), "md5:00", t.TempDir()), source.InvalidSource, "not supported")
}

func write(tb testing.TB, content files) string {
	tb.Helper()
	dir, plain := tb.TempDir(), map[string][]byte{}
	for name, text := range content {
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(tb, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			defer func() { must(tb, os.Symlink(target, filepath.Join(dir, name))) }()
		} else {
			plain[name] = []byte(text)
		}
	}
	must(tb, WriteFiles(dir, plain))
	return dir
}

func TestPackTakesWhatPathsReach(t *testing.T) {
	dir := write(t, files{
		"env/prod/run.sh": "#!/bin/sh", "env/prod/p.tf": "-> ../../common/p.tf", "common/p.tf": "p", "current": "-> env/prod",
		"env/prod/out": "-> ../../..", "env/prod/.terraform/x": "x", "env/prod/.git/x": "x", "common/other.tf": "x",
	})
	var archive bytes.Buffer
	must(t, Pack(&archive, dir, []string{"current", "env/prod/", "missing"}))
	out := t.TempDir()
	must(t, Unpack(&archive, "", out))
	wantFiles(t, out, files{"env/prod/run.sh": "#!/bin/sh", "env/prod/p.tf": "-> ../../common/p.tf", "common/p.tf": "p", "current": "-> env/prod"})
	if info, err := os.Stat(filepath.Join(out, "current/run.sh")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the script is not executable: %v, %v", info, err)
	}
	if _, err := os.Stat(filepath.Join(out, "env/prod/.git")); err == nil {
		t.Error(".git was packed")
	}
}

func TestWriteFilesRefuses(t *testing.T) {
	wantError(t, WriteFiles(t.TempDir(), map[string][]byte{"../a": nil}), source.InvalidSource, "leaves the source")
	wantError(t, WriteFiles(t.TempDir(), map[string][]byte{filepath.Join(t.TempDir(), "a"): nil}), source.InvalidSource, "leaves the source")
	wantError(t, WriteFiles(t.TempDir(), map[string][]byte{"a": nil, "a/b": nil}), source.InvalidSource, "clashes")
}

func TestWithin(t *testing.T) {
	dir := write(t, files{"env/prod/main.tf": "", "current": "-> env/prod", "out": "-> .."})
	for path, want := range map[string]string{"": ".", ".": ".", "./env//prod/": "env/prod", "current": "env/prod", "current/..": "env"} {
		if got, err := Within(dir, path); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("Within(%q) = %q, %v", path, got, err)
		}
	}
	for path, words := range map[string]string{"..": "leaves", "/env": "leaves", "out": "leaves", "env/../../x": "leaves", "Env": "has no"} {
		_, err := Within(dir, path)
		wantError(t, err, source.InvalidSource, words)
	}
}

func TestWithinAgreesWithTheKernel(t *testing.T) {
	paths := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"..", ".", "d", "e", "x", "y"}), 1, 4), func(parts []string) string {
		return strings.Join(parts, "/")
	})
	rapid.Check(t, func(rt *rapid.T) {
		dir, err := filepath.EvalSymlinks(write(t, files{"d/e/f": "", "x": "-> " + paths.Draw(rt, "x"), "d/y": "-> " + paths.Draw(rt, "y")}))
		must(t, err)
		path := paths.Draw(rt, "path")
		want, err := filepath.EvalSymlinks(dir + "/" + path)
		if err != nil {
			return
		}
		got, err := Within(dir, path)
		if inside := strings.HasPrefix(want+"/", dir+"/"); inside != (err == nil) || (inside && got != want) {
			rt.Fatalf("got %q, %v; the kernel finds %q", got, err, want)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	zipped, err := gzip.NewReader(bytes.NewReader(tarGz(f, link("d/a", ".."), tar.Header{Name: "d/a/x"})))
	must(f, err)
	seed, err := io.ReadAll(zipped)
	must(f, err)
	f.Add(seed)
	f.Add(zipOf(f, "a/b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		_, err := zipped.Write(data)
		must(t, errors.Join(err, zipped.Close()))
		for _, err := range []error{unpackAlone(t, Unpack, archive.Bytes()), unpackAlone(t, unpackZip, data)} {
			var e *source.Error
			if err != nil && !errors.As(err, &e) {
				t.Fatalf("untyped error %v", err)
			}
		}
	})
}

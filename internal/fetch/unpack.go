package fetch

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/driftsafe/driftsafe/internal/source"
)

// Unpack extracts a tar.gz archive into dir, within MaxBytes and MaxFiles. It
// verifies digest, in Flux's form algorithm:hex, unless that is empty. After an
// error, discard dir.
func Unpack(r io.Reader, digest, dir string) error {
	return readAndVerify(r, digest, func(r io.Reader) error {
		return extract(dir, func(x *extractor) error { return x.untar(r) })
	})
}

// download remembers the error that ended a stream, so that a broken connection is not reported as a broken archive.
// It also enforces MaxBytes.
type download struct {
	io.Reader
	size int64
	err  error
}

func (d *download) Read(p []byte) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.Reader.Read(p)
	d.size += int64(n)
	if d.size > MaxBytes {
		err = tooLargeError()
	}
	d.err = err
	return n, err
}

// readAndVerify passes r to consume and checks the digest of the whole stream.
func readAndVerify(r io.Reader, digest string, consume func(io.Reader) error) error {
	h, want, err := parseDigest(digest)
	if err != nil {
		return err
	}
	stream := &download{Reader: io.TeeReader(r, h)}
	consumeErr := consume(stream)
	var known *source.Error
	_, err = io.Copy(io.Discard, stream)
	switch {
	case errors.As(err, &known):
		return known
	case err != nil:
		return sourceError(source.SourceUnavailable, "the download of the source broke off or was corrupted; check its server and the network")
	case digest != "" && hex.EncodeToString(h.Sum(nil)) != want:
		return invalidSource("the source archive does not match its digest %s; publish it again, and check what lies between here and its server", digest)
	case consumeErr != nil && !errors.As(consumeErr, &known):
		return invalidSource("the source archive is damaged or of another format; publish it again as a tar.gz file or an OpenTofu module package")
	}
	return consumeErr
}

func parseDigest(digest string) (h hash.Hash, sum string, err error) {
	if digest == "" {
		return sha256.New(), "", nil
	}
	algorithm, sum, _ := strings.Cut(strings.ToLower(digest), ":")
	switch algorithm {
	case "sha256":
		h = sha256.New()
	case "sha384":
		h = sha512.New384()
	case "sha512":
		h = sha512.New()
	case "blake3":
		h = blake3.New()
	}
	if h == nil || len(sum) != 2*h.Size() {
		return nil, "", invalidSource("the digest %.150q is not supported; it must be a whole sha256, sha384, sha512 or blake3 digest", digest)
	}
	return h, sum, nil
}

func (x *extractor) untar(r io.Reader) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	// Tar headers do not count towards MaxBytes, so the whole stream needs a limit too.
	stream := io.LimitReader(unzipped, 2*MaxBytes)
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // Checks gzip's own checksum.
			return err
		} else if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
		case tar.TypeDir:
			err = x.dir(header.Name)
		case tar.TypeReg, tar.TypeGNUSparse:
			err = x.file(header.Name, header.FileInfo().Mode(), header.Size, archive)
		case tar.TypeSymlink:
			err = x.symlink(header.Name, header.Linkname)
		case tar.TypeLink:
			err = x.hardLink(header.Name, header.Linkname)
		default:
			err = invalidSource("%.200q in the source archive is a device or pipe; package only files, folders and links", header.Name)
		}
		if err != nil {
			return err
		}
	}
}

// unpackZip is Unpack for a zip file. A zip file has its index at the end, so it is first copied to disk.
func unpackZip(r io.Reader, digest, dir string) error {
	return readAndVerify(r, digest, func(r io.Reader) error {
		spool, err := os.CreateTemp("", "source-*.zip")
		if err != nil {
			return diskError(err)
		}
		defer spool.Close() //nolint:errcheck // It is only read back.
		if err := os.Remove(spool.Name()); err != nil {
			return diskError(err)
		}
		size, err := io.Copy(spool, r)
		if err != nil {
			return diskError(err)
		}
		archive, err := zip.NewReader(spool, size)
		if err != nil {
			return err
		}
		return extract(dir, func(x *extractor) error {
			for _, f := range archive.File {
				if err := x.unzipEntry(f); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (x *extractor) unzipEntry(f *zip.File) error {
	if f.Mode().IsDir() {
		return x.dir(f.Name)
	}
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close() //nolint:errcheck // It is only read.
	if f.Mode()&fs.ModeSymlink == 0 {
		return x.file(f.Name, f.Mode(), int64(f.UncompressedSize64), content)
	}
	target, err := io.ReadAll(io.LimitReader(content, maxLinkLength))
	if err != nil {
		return err
	}
	return x.symlink(f.Name, string(target))
}

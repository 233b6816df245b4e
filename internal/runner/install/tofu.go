package install

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	_ "embed" // For the key.
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/hashicorp/go-version"
)

// tofuKey signs OpenTofu's releases. Its fingerprint is
// E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80.
//
//go:embed opentofu.asc
var tofuKey string

const (
	tofuIndex    = "https://get.opentofu.org/tofu"
	tofuReleases = "https://github.com/opentofu/opentofu/releases/download"

	maxMetadataBytes = 16 << 20
	maxEngineBytes   = 1 << 30
)

// get copies at most limit bytes of a URL to out.
func (w *wantedEngine) get(ctx context.Context, url string, limit int64, out io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return w.unavailable(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return w.unavailable(err)
	}
	defer resp.Body.Close() //nolint:errcheck // It is only read.
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return w.notReleased()
	default:
		return retryableError("%s answered HTTP %d when asked for %s; check the mirror and the proxy", w.server(), resp.StatusCode, w.Name)
	}
	if _, err := io.Copy(out, io.LimitReader(resp.Body, limit)); err != nil {
		return w.unavailable(err)
	}
	return nil
}

func listTofu(ctx context.Context, w *wantedEngine) ([]*version.Version, error) {
	var body bytes.Buffer
	if err := w.get(ctx, cmp.Or(w.Mirror, tofuIndex)+"/api.json", maxMetadataBytes, &body); err != nil {
		return nil, err
	}
	var index struct {
		Versions []struct {
			ID string `json:"id"`
		} `json:"versions"`
	}
	if err := json.Unmarshal(body.Bytes(), &index); err != nil {
		return nil, permanentError("api.json at %s is no list of OpenTofu releases; repair it, or set an exact engine.version", w.server())
	}
	var versions []*version.Version
	for _, release := range index.Versions {
		if v, err := version.NewVersion(release.ID); err == nil {
			versions = append(versions, v)
		}
	}
	return versions, nil
}

func downloadTofu(ctx context.Context, w *wantedEngine, v *version.Version, dir string) error {
	base := fmt.Sprintf("%s/v%s/", cmp.Or(w.Mirror, tofuReleases), v)
	name := fmt.Sprintf("tofu_%s_%s.tar.gz", v, platform)
	sums, err := w.signedTofuSums(ctx, base, v)
	if err != nil {
		return err
	}
	want := checksumOf(sums, name)
	if want == "" {
		return w.notReleased()
	}
	archive, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return diskError(err)
	}
	defer archive.Close() //nolint:errcheck // It is only read back.
	if err := os.Remove(archive.Name()); err != nil {
		return diskError(err)
	}
	hash := sha256.New()
	if err := w.get(ctx, base+name, maxEngineBytes, io.MultiWriter(archive, hash)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != want {
		return w.badChecksum(v)
	}
	if err := extractFile(io.NewSectionReader(archive, 0, maxEngineBytes), w.command, dir); err != nil {
		return diskError(fmt.Errorf("unpacking %s from %s: %w", w.command, name, err))
	}
	return nil
}

func (w *wantedEngine) signedTofuSums(ctx context.Context, base string, v *version.Version) (string, error) {
	var sums, signature bytes.Buffer
	url := fmt.Sprintf("%stofu_%s_SHA256SUMS", base, v)
	if err := w.get(ctx, url, maxMetadataBytes, &sums); err != nil {
		return "", err
	}
	// Only an outage is reported here. A missing signature fails the check below.
	var outage *Error
	if err := w.get(ctx, url+".gpgsig", maxMetadataBytes, &signature); errors.As(err, &outage) && outage.Retryable {
		return "", err
	}
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(cmp.Or(w.Key, tofuKey)))
	if err == nil {
		_, err = openpgp.CheckDetachedSignature(keys, bytes.NewReader(sums.Bytes()), &signature, nil)
	}
	if err != nil {
		return "", w.badSignature(v)
	}
	return sums.String(), nil
}

func checksumOf(sums, name string) string {
	for line := range strings.Lines(sums) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == name {
			return fields[0]
		}
	}
	return ""
}

// extractFile copies one file from a tar.gz archive to dir.
func extractFile(r io.Reader, name, dir string) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if err != nil {
			return err
		}
		if path.Clean(header.Name) != name {
			continue
		}
		f, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		_, err = io.Copy(f, io.LimitReader(archive, maxEngineBytes))
		return errors.Join(err, f.Close())
	}
}

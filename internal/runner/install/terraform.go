package install

import (
	"context"
	"log"
	"net/http"
	"strings"

	"github.com/hashicorp/go-version"
	hcproduct "github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

func listTerraform(ctx context.Context, w *wantedEngine) ([]*version.Version, error) {
	query := releases.Versions{
		Product: hcproduct.Terraform, Constraints: w.constraints,
		ApiBaseURL: w.Mirror, HTTPClient: http.DefaultClient, ListTimeout: downloadTimeout,
	}
	sources, err := query.List(ctx)
	if err != nil {
		return nil, w.explainTerraform(err, nil)
	}
	var versions []*version.Version
	for _, s := range sources {
		if release, ok := s.(*releases.ExactVersion); ok {
			versions = append(versions, release.Version)
		}
	}
	return versions, nil
}

func downloadTerraform(ctx context.Context, w *wantedEngine, v *version.Version, dir string) error {
	release := releases.ExactVersion{
		Product: hcproduct.Terraform, Version: v, InstallDir: dir, Timeout: downloadTimeout,
		ApiBaseURL: w.Mirror, ArmoredPublicKey: w.Key, HTTPClient: http.DefaultClient,
	}
	// hc-install 0.10 unpacks nothing after a checksum mismatch, but its clean-up
	// overwrites that error. Only its log tells why the binary is missing.
	var progress strings.Builder
	release.SetLogger(log.New(&progress, "", 0))
	_, err := release.Install(ctx)
	switch {
	case strings.Contains(progress.String(), "checksum does not match"):
		return w.badChecksum(v)
	case err != nil:
		return w.explainTerraform(err, v)
	}
	return nil
}

// explainTerraform turns an error of hc-install into advice. It matches the error's text, since hc-install has no error
// types.
func (w *wantedEngine) explainTerraform(err error, v *version.Version) *Error {
	text := strings.ToLower(err.Error())
	switch {
	case strings.Contains(text, "content-type"), strings.Contains(text, "failed to unmarshal"):
		return permanentError("%s is no Terraform release mirror: it must serve index.json as application/json and archives as application/zip", w.server())
	case strings.Contains(text, "verify checksums signature"), strings.Contains(text, "no suitable sig"), strings.Contains(text, "failed to download signature") && strings.Contains(text, ": 404"):
		return w.badSignature(v)
	case strings.Contains(text, "no checksum found"):
		return w.badChecksum(v)
	case strings.Contains(text, ": 404"), strings.Contains(text, "no zip archive"), strings.Contains(text, "no builds"):
		return w.notReleased()
	default:
		return w.unavailable(err)
	}
}

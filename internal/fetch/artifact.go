package fetch

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/url"

	"github.com/driftsafe/driftsafe/internal/source"
)

func validateArtifact(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return invalidSource("the artifact URL %q is not allowed; it must start with http:// or https://", source.RedactURL(rawURL))
	}
	return refuseForbiddenIP(u.Hostname())
}

// openArtifact starts the download of a Flux artifact.
func openArtifact(ctx context.Context, url string) (io.ReadCloser, error) {
	if err := validateArtifact(url); err != nil {
		return nil, err
	}
	what := "the artifact " + source.RedactURL(url)
	transport, err := credentials{}.transport()
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, networkError(what, err)
	}
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return nil, networkError(what, err)
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, sourceError(source.SourceUnavailable, "%s is not served (HTTP %d); Flux may have replaced it, so check that the Flux source is Ready", what, resp.StatusCode)
	}
	return http.MaxBytesReader(nil, resp.Body, MaxBytes), nil
}

// CopyArtifact downloads a Flux artifact to w. After an error, such as a wrong digest, w's content must not be used.
func CopyArtifact(ctx context.Context, w io.Writer, url, digest string) error {
	hasher, want, err := parseDigest(digest)
	if err != nil {
		return err
	}
	body, err := openArtifact(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if _, err := io.Copy(io.MultiWriter(w, hasher), io.LimitReader(body, MaxBytes)); err != nil {
		return &source.Error{Reason: source.SourceUnavailable, Message: "the download of the artifact broke off", Retryable: true}
	}
	if hex.EncodeToString(hasher.Sum(nil)) != want {
		return invalidSource("the artifact does not have the digest %s that its Flux source states; reconcile that source", digest)
	}
	return nil
}

package source

import (
	"context"
	"io"
	"net/http"
	"net/url"
)

func validateArtifact(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return invalid("the artifact URL %q is not allowed; it must start with http:// or https://", Redact(rawURL))
	}
	return checkLiteral(u.Hostname())
}

// OpenArtifact starts the download of a Flux artifact. Unpack verifies it.
func OpenArtifact(ctx context.Context, url string) (io.ReadCloser, error) {
	if err := validateArtifact(url); err != nil {
		return nil, err
	}
	what := "the artifact " + Redact(url)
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
		return nil, fail(SourceUnavailable, "%s is not served (HTTP %d); Flux may have replaced it, so check that the Flux source is Ready", what, resp.StatusCode)
	}
	return http.MaxBytesReader(nil, resp.Body, MaxBytes), nil
}

package fetch

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/test/servers"
)

func TestOCI(t *testing.T) {
	registry := servers.NewRegistry(t, servers.TLS(), servers.BasicAuth("me", password))
	auth := base64.StdEncoding.EncodeToString([]byte("me:" + password))
	dockerConfig := with(with(nil, "ca.crt", string(registry.CA)), ".dockerconfigjson",
		fmt.Sprintf(`{"auths": {"https://%s/v1/": {"auth": "bm86bm8="}, "%[1]s/team": {"auth": %q}}}`, registry.Host, auth))
	flux, digest := registry.Push("team/flux", "v1", module)
	tofu, _ := registry.PushModule("team/tofu", "latest", module)

	r := source.Remote{Kind: source.OCI, URL: flux, Credentials: savedOnWindows(registry.Credentials())}
	rev, err := currentRevision(t.Context(), r)
	if err != nil || rev != (source.Revision{Name: "v1@" + digest, Pin: digest}) {
		t.Fatalf("got %v, %v", rev, err)
	}
	registry.Push("team/flux", "v1", files{"main.tf": "# moved"})
	dir := t.TempDir()
	must(t, Fetch(t.Context(), r, rev.Pin, dir))
	wantFiles(t, dir, module)

	wantFiles(t, checkout(t, source.Remote{Kind: source.OCI, URL: flux + "@" + digest, Credentials: dockerConfig}), module)
	wantFiles(t, checkout(t, source.Remote{Kind: source.OCI, URL: strings.TrimSuffix(tofu, ":latest"), Credentials: dockerConfig}), module)
	if !slices.Contains(Secrets(source.Remote{Credentials: dockerConfig}), password) {
		t.Error("the registry's password is not masked")
	}

	wantRefusal(t, source.Remote{Kind: source.OCI, URL: flux, Credentials: with(r.Credentials, "password", "canary")}, digest, source.SourceAuthFailed, "refused access")
	wantRefusal(t, source.Remote{Kind: source.OCI, URL: flux, Credentials: with(r.Credentials, "ca.crt", "")}, digest, source.SourceUnavailable, "ca.crt")
	wantRefusal(t, source.Remote{Kind: source.OCI, URL: flux, Credentials: with(nil, ".dockerconfigjson", "canary")}, digest, source.InvalidSource, "does not parse")
	wantRefusal(t, source.Remote{Kind: source.OCI, URL: tofu, Ref: "v9", Credentials: r.Credentials}, digest, source.RefNotFound, "does not exist")
	registry.SetDown(true)
	wantRefusal(t, r, digest, source.SourceUnavailable, "503")
}

func TestOCIPlainHTTPMustBeAskedFor(t *testing.T) {
	registry := servers.NewRegistry(t)
	image, digest := registry.Push("infra", "v1", module)
	wantRefusal(t, source.Remote{Kind: source.OCI, URL: image}, digest, source.SourceUnavailable, "insecure: true")
	if n := registry.Requests(""); n != 0 {
		t.Errorf("%d requests went over plain HTTP", n)
	}
	wantFiles(t, checkout(t, source.Remote{Kind: source.OCI, URL: image, Insecure: true}), module)
}

func TestOCIContainerImageIsNoModule(t *testing.T) {
	layer := tarGz(t, tar.Header{Name: "a"})
	image, digest := servers.NewRegistry(t).PushLayers("image", "v1", "application/vnd.oci.image.layer.v1.tar+gzip", layer, layer)
	wantError(t, Fetch(t.Context(), source.Remote{Kind: source.OCI, URL: image, Insecure: true}, digest, t.TempDir()), source.InvalidSource, "no module")
}

func TestOCIAlteredContent(t *testing.T) {
	registry := servers.NewRegistry(t)
	_, digest := registry.Push("infra", "v1", module)
	target, err := url.Parse(registry.URL)
	must(t, err)
	for _, original := range []string{"# one", "empty"} { // One is in the layer, one in the manifest.
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = func(resp *http.Response) error {
			body, err := io.ReadAll(resp.Body)
			resp.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(original), []byte("# two"))))
			return err
		}
		front := httptest.NewServer(proxy)
		t.Cleanup(front.Close)
		r := source.Remote{Kind: source.OCI, URL: "oci://" + front.Listener.Addr().String() + "/infra", Insecure: true}
		wantError(t, Fetch(t.Context(), r, digest, t.TempDir()), source.InvalidSource, "does not match its digest")
	}
}

func TestArtifact(t *testing.T) {
	server := servers.NewArtifacts(t)
	artifact := server.Publish(module)
	body, err := openArtifact(t.Context(), artifact.URL)
	must(t, err)
	dir := t.TempDir()
	must(t, Unpack(body, artifact.Digest, dir))
	must(t, body.Close())
	wantFiles(t, dir, module)

	server.Remove(artifact.Path)
	_, err = openArtifact(t.Context(), artifact.URL)
	wantError(t, err, source.SourceUnavailable, "404")
	server.SetDown(true)
	_, err = openArtifact(t.Context(), artifact.URL)
	wantError(t, err, source.SourceUnavailable, "503")
}

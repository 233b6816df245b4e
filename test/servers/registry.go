package servers

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Registry is an OCI registry.
type Registry struct {
	*Server
	handler http.Handler
}

// NewRegistry starts a registry. Without TLS, its clients must be insecure.
func NewRegistry(tb testing.TB, opts ...Option) *Registry {
	tb.Helper()
	r := &Registry{Server: newServer(tb, opts), handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	r.start(r.handler)
	return r
}

// Push stores files as flux push artifact does, and returns the tag's oci:// URL and digest.
func (r *Registry) Push(repository, tag string, files map[string]string) (url, digest string) {
	r.tb.Helper()
	return r.PushLayers(repository, tag, "application/vnd.cncf.flux.content.v1.tar+gzip", archiveOf(r.tb, writeTarGz, files))
}

// PushModule is Push for an OpenTofu module package.
func (r *Registry) PushModule(repository, tag string, files map[string]string) (url, digest string) {
	r.tb.Helper()
	return r.PushLayers(repository, tag, "archive/zip", archiveOf(r.tb, writeZip, files))
}

// PushLayers is Push for any content.
func (r *Registry) PushLayers(repository, tag, mediaType string, layers ...[]byte) (url, digest string) {
	r.tb.Helper()
	blob := func(mediaType string, content []byte) v1.Descriptor {
		hash, size, err := v1.SHA256(bytes.NewReader(content))
		check(r.tb, err)
		r.upload(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+hash.String(), content)
		return v1.Descriptor{MediaType: types.MediaType(mediaType), Digest: hash, Size: size}
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: blob("application/vnd.oci.empty.v1+json", []byte("{}"))}
	for _, layer := range layers {
		manifest.Layers = append(manifest.Layers, blob(mediaType, layer))
	}
	body, err := json.Marshal(manifest)
	check(r.tb, err)
	return "oci://" + r.Host + "/" + repository + ":" + tag, r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, body)
}

// upload goes past the network, so that it is not counted, and returns the digest.
func (r *Registry) upload(method, path string, body []byte) string {
	r.tb.Helper()
	req, resp := httptest.NewRequest(method, path, bytes.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", string(types.OCIManifestSchema1))
	r.handler.ServeHTTP(resp, req)
	if resp.Code != http.StatusCreated {
		r.tb.Fatalf("%s %s: %d %s", method, path, resp.Code, resp.Body)
	}
	return resp.Header().Get("Docker-Content-Digest")
}

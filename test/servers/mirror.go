package servers

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

// ProviderMirror is a provider network mirror for both public registries. That
// protocol has hashes and no signatures. It needs HTTPS, so give the engine
// CAFile in SSL_CERT_FILE.
type ProviderMirror struct {
	fileServer
	versions map[string]map[string]struct{}
}

// NewProviderMirror starts a mirror that has no providers yet.
func NewProviderMirror(tb testing.TB, opts ...Option) *ProviderMirror {
	tb.Helper()
	return &ProviderMirror{newFileServer(tb, append(opts, TLS())), map[string]map[string]struct{}{}}
}

// Downloads counts the requests for a provider's archive.
func (m *ProviderMirror) Downloads() int { return m.Requests(".zip") }

// Add publishes a real provider, such as "hashicorp/random" at "3.9.0", and returns its archive's zh: hash.
func (m *ProviderMirror) Add(provider, version string) string {
	m.tb.Helper()
	return m.AddAs(provider, version, version)
}

// AddAs publishes a real provider under another version, as a new release of it.
func (m *ProviderMirror) AddAs(provider, version, publishedVersion string) string {
	m.tb.Helper()
	dir := filepath.Join(testtool.Providers(m.tb), "registry.terraform.io", provider, version, platform)
	hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	check(m.tb, err)
	path := "/archives/" + provider + "_" + publishedVersion + ".zip"
	sum := sha256.New()
	m.create(path, func(w io.Writer) error { return writeZip(io.MultiWriter(w, sum), os.DirFS(dir)) })

	if m.versions[provider] == nil {
		m.versions[provider] = map[string]struct{}{}
	}
	m.versions[provider][publishedVersion] = struct{}{}
	type archive struct {
		URL    string   `json:"url"`
		Hashes []string `json:"hashes"`
	}
	for _, registry := range []string{"/registry.terraform.io/", "/registry.opentofu.org/"} {
		putJSON(m.fileServer, registry+provider+"/"+publishedVersion+".json", map[string]map[string]archive{"archives": {platform: {path, []string{hash}}}})
		putJSON(m.fileServer, registry+provider+"/index.json", map[string]map[string]struct{}{"versions": m.versions[provider]})
	}
	return fmt.Sprintf("zh:%x", sum.Sum(nil))
}

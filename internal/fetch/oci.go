package fetch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/driftsafe/driftsafe/internal/source"
)

const (
	fluxLayer = "application/vnd.cncf.flux.content.v1.tar+gzip"
	zipLayer  = "archive/zip"
)

func parseOCI(r source.Remote) (name.Reference, error) {
	const advice = "write it as oci://registry/repository:tag or oci://registry/repository@sha256:…"
	address := strings.TrimRight(strings.TrimSpace(r.URL), "/")
	if scheme, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
		if !strings.EqualFold(scheme, "oci") {
			return nil, invalidSource("%s:// URLs are not allowed as an OCI source; %s", source.RedactURL(scheme), advice)
		}
	}
	if rest, _ := source.CutDigest(address); strings.Contains(rest, "@") {
		return nil, invalidSource("an OCI URL takes no user or password, which belong in the source's Secret; %s", advice)
	}
	options := []name.Option{name.WithDefaultRegistry("")}
	if r.Insecure {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(address, options...)
	if want := strings.TrimSpace(r.Ref); err == nil && want != "" {
		separator := ":"
		if strings.Contains(want, ":") {
			separator = "@"
		}
		ref, err = name.ParseReference(ref.Context().Name()+separator+want, options...)
	}
	if err != nil || ref.Context().RegistryStr() == "" {
		return nil, invalidSource("the OCI URL %q or its tag is not valid; %s, in lower case", r, advice)
	}
	if err := credentialsOf(r).validate(); err != nil {
		return nil, err
	}
	return ref, nil
}

func (c credentials) registryLogins() (map[string]authn.AuthConfig, error) {
	if c.dockerConfig == "" {
		return nil, nil
	}
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	if err := json.Unmarshal([]byte(c.dockerConfig), &config); err != nil {
		return nil, invalidSource("the key .dockerconfigjson of the source's Secret does not parse; make it with kubectl create secret docker-registry")
	}
	return config.Auths, nil
}

// authenticator picks the Docker login whose key is the longest prefix of the
// repository, or else the Secret's plain keys.
func (c credentials) authenticator(repository name.Repository) (authn.Authenticator, error) {
	logins, err := c.registryLogins()
	if err != nil {
		return nil, err
	}
	config := authn.AuthConfig{Username: c.username, Password: c.password, RegistryToken: c.bearerToken}
	best := ""
	for key, login := range logins {
		scope := strings.Trim(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(key), "https://"), "http://"), "/")
		scope = strings.TrimSuffix(strings.TrimSuffix(scope, "/v1"), "/v2") + "/"
		if strings.HasPrefix(scope, "docker.io/") {
			scope = "index." + scope
		}
		if strings.HasPrefix(strings.ToLower(repository.Name())+"/", scope) && len(scope) > len(best) {
			config, best = login, scope
		}
	}
	if config == (authn.AuthConfig{}) {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(config), nil
}

// httpsOnly keeps the registry client from falling back to plain HTTP, which it
// does unasked for loopback and private addresses.
type httpsOnly struct{ http.RoundTripper }

func (t httpsOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" {
		return nil, errors.New("plain HTTP is not allowed")
	}
	return t.RoundTripper.RoundTrip(req)
}

// withRegistry calls use with a client for the Remote, and explains its error.
func withRegistry(r source.Remote, use func(*remote.Puller, name.Reference) error) error {
	ref, err := parseOCI(r)
	if err != nil {
		return err
	}
	creds := credentialsOf(r)
	auth, err := creds.authenticator(ref.Context())
	if err != nil {
		return err
	}
	guarded, err := creds.transport()
	if err != nil {
		return err
	}
	defer guarded.CloseIdleConnections()
	var roundTripper http.RoundTripper = guarded
	if !r.Insecure {
		roundTripper = httpsOnly{guarded}
	}
	// Callers retry on their own schedule.
	puller, err := remote.NewPuller(remote.WithAuth(auth), remote.WithTransport(roundTripper),
		remote.WithRetryStatusCodes(), remote.WithRetryPredicate(func(error) bool { return false }))
	if err == nil {
		err = use(puller, ref)
	}
	if err != nil {
		return registryError("oci://"+ref.Name(), err)
	}
	return nil
}

func registryError(what string, err error) *source.Error {
	var status *transport.Error
	switch {
	case errors.As(err, &status):
		switch status.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			return sourceError(source.SourceAuthFailed, "%s refused access; check the URL, and set secretRef to a Secret with .dockerconfigjson, or username and password", what)
		case http.StatusNotFound:
			return sourceError(source.RefNotFound, "%s does not exist; push it, or correct the URL", what)
		default:
			return sourceError(source.SourceUnavailable, "the registry of %s answered HTTP %d; check it, or wait for the next try", what, status.StatusCode)
		}
	case strings.Contains(err.Error(), "HTTP response to HTTPS client"), strings.Contains(err.Error(), "does not look like a TLS handshake"):
		return sourceError(source.SourceUnavailable, "the registry of %s speaks plain HTTP; serve it over HTTPS, or set insecure: true", what)
	case strings.Contains(err.Error(), "does not match requested digest"):
		return invalidSource("the manifest of %s does not match its digest; push it again, and check the registry", what)
	default:
		return networkError(what, err)
	}
}

func resolveOCI(ctx context.Context, r source.Remote) (source.Revision, error) {
	var rev source.Revision
	err := withRegistry(r, func(puller *remote.Puller, ref name.Reference) error {
		// HEAD requests do not count against registries' pull limits.
		descriptor, err := puller.Head(ctx, ref)
		if err != nil {
			return err
		}
		rev = source.Revision{Name: ref.Identifier() + "@" + descriptor.Digest.String(), Pin: descriptor.Digest.String()}
		return nil
	})
	return rev, err
}

func fetchOCI(ctx context.Context, r source.Remote, digest, dir string) error {
	if _, err := v1.NewHash(digest); err != nil {
		return invalidSource("%q is not a whole sha256 digest", digest)
	}
	r.Ref = digest
	return withRegistry(r, func(puller *remote.Puller, ref name.Reference) error {
		manifest, err := puller.Get(ctx, ref)
		if err != nil {
			return err
		}
		chosen, ok := moduleLayer(manifest.Manifest)
		if !ok {
			return invalidSource("%s is no module: it needs one tar.gz or zip layer; push it with flux push artifact, or as an OpenTofu module package", r)
		}
		layer, err := puller.Layer(ctx, ref.Context().Digest(chosen.Digest.String()))
		if err != nil {
			return err
		}
		content, err := layer.Compressed()
		if err != nil {
			return err
		}
		defer content.Close() //nolint:errcheck // It is only read.
		declared := &sizedLayer{io.LimitedReader{R: content, N: chosen.Size}}
		if chosen.MediaType == zipLayer {
			return unpackZip(declared, chosen.Digest.String(), dir)
		}
		return Unpack(declared, chosen.Digest.String(), dir)
	})
}

// sizedLayer returns io.EOF at the size that the manifest declares for a layer. At that point the registry client
// would report a wrong digest like a broken connection. Unpack checks the digest too, and gives a clearer error.
type sizedLayer struct{ io.LimitedReader }

func (l *sizedLayer) Read(p []byte) (int, error) {
	n, err := l.LimitedReader.Read(p)
	if l.N <= 0 {
		err = io.EOF
	}
	return n, err
}

// moduleLayer finds the layer that contains the module. It refuses a manifest with several plain tar.gz layers, such
// as a container image's, because choosing one would lose the files of the others.
func moduleLayer(rawManifest []byte) (v1.Descriptor, bool) {
	manifest, err := v1.ParseManifest(bytes.NewReader(rawManifest))
	if err != nil {
		return v1.Descriptor{}, false
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType == fluxLayer || layer.MediaType == zipLayer {
			return layer, true
		}
	}
	archives := slices.DeleteFunc(manifest.Layers, func(l v1.Descriptor) bool { return !strings.HasSuffix(string(l.MediaType), "gzip") })
	if len(archives) != 1 {
		return v1.Descriptor{}, false
	}
	return archives[0], true
}

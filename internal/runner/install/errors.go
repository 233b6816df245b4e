package install

import (
	"crypto/tls"
	"errors"
	"net/url"

	"github.com/hashicorp/go-version"
)

// server names where releases come from, without a mirror's password.
func (w *wantedEngine) server() string {
	if u, err := url.Parse(w.Mirror); err == nil && u.Host != "" {
		return "the mirror " + u.Host
	}
	return "the official release server"
}

func (w *wantedEngine) badSignature(v *version.Version) *Error {
	return permanentError("the signature on the checksums of %s %s from %s is not valid for the trusted key; check the mirror and the configured key", w.Name, v, w.server())
}

func (w *wantedEngine) badChecksum(v *version.Version) *Error {
	return permanentError("the checksum of %s %s from %s is not the signed one; the download was damaged or altered, so repair the mirror or proxy", w.Name, v, w.server())
}

func (w *wantedEngine) notReleased() *Error {
	return permanentError("%s has no %s %s for %s; correct engine.version, or add the release to the mirror", w.server(), w.Name, w.Version, platform)
}

// unavailable is the error for a failed download. It does not quote err, which may contain a response or a password.
func (w *wantedEngine) unavailable(err error) *Error {
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) {
		return retryableError("the TLS certificate of %s is not trusted; add its CA to the runner, for example with SSL_CERT_FILE", w.server())
	}
	return retryableError("cannot download %s from %s; check the runner's network and proxy, set a mirror, or use an image that has this version", w.Name, w.server())
}

func diskError(err error) *Error {
	return retryableError("cannot store the engine: %v; check the pod's free disk space", err)
}

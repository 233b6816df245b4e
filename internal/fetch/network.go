package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/driftsafe/driftsafe/internal/source"
)

// isForbiddenAddress reports whether a source may not be at this address. Link-local
// addresses serve the cloud credentials of the manager's node. It is a
// variable so that tests can forbid a server of their own instead.
var isForbiddenAddress = func(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() || addr.IsUnspecified()
}

func forbiddenError() *source.Error {
	return invalidSource("the source leads to a link-local or unspecified address, which is not allowed; use the server's routable address")
}

// refuseForbiddenIP returns an error if host is an IP address that is forbidden. It does not resolve names.
func refuseForbiddenIP(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil && isForbiddenAddress(addr) {
		return forbiddenError()
	}
	return nil
}

// dialChecked checks each address after name resolution, just before it connects.
func dialChecked(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 15 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return err
		}
		if host == "" {
			return forbiddenError()
		}
		return refuseForbiddenIP(host)
	}}
	return dialer.DialContext(ctx, network, address)
}

// resolveChecked resolves a host for a connection that another process will make. It fails if any of the host's
// addresses is forbidden.
func resolveChecked(ctx context.Context, host string) (netip.Addr, error) {
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, addr := range addrs {
		if isForbiddenAddress(addr) {
			return netip.Addr{}, forbiddenError()
		}
	}
	return addrs[0].Unmap(), nil
}

// proxyFor returns the Secret's proxy or else the environment's, or nil.
func (c credentials) proxyFor(req *http.Request) (*url.URL, error) {
	proxy, err := c.proxyURL()
	if proxy == nil && err == nil {
		proxy, err = httpproxy.FromEnvironment().ProxyFunc()(req.URL)
	}
	if proxy == nil {
		return nil, err
	}
	// Often only the proxy can resolve the name. So only a forbidden address is an error, and a failed lookup is not.
	var refusal *source.Error
	if _, err := resolveChecked(req.Context(), req.URL.Hostname()); errors.As(err, &refusal) {
		return nil, refusal
	}
	return proxy, nil
}

// transport returns an HTTP transport that reaches no forbidden address.
func (c credentials) transport() (*http.Transport, error) {
	config, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy:                 c.proxyFor,
		DialContext:           dialChecked,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		DisableCompression:    true,
	}, nil
}

// networkError explains a failed request without quoting the server.
func networkError(what string, err error) *source.Error {
	var (
		known       *source.Error
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)
	switch {
	case errors.As(err, &known):
		return known
	case errors.As(err, &dns):
		return unresolvedHostError(what)
	case errors.As(err, &certificate):
		return untrustedCertificateError(what)
	case errors.As(err, &network) && network.Timeout():
		return timeoutError(what)
	default:
		return unreachableError(what)
	}
}

func unresolvedHostError(what string) *source.Error {
	return sourceError(source.SourceUnavailable, "the host name of %s does not resolve; check the URL and the cluster's DNS", what)
}

func untrustedCertificateError(what string) *source.Error {
	return sourceError(source.SourceUnavailable, "the TLS certificate of %s is not trusted; check its names and dates, and put a private CA under ca.crt in the source's Secret", what)
}

func timeoutError(what string) *source.Error {
	return sourceError(source.SourceUnavailable, "%s did not answer in time; check the server, the proxy and any NetworkPolicy", what)
}

func unreachableError(what string) *source.Error {
	return sourceError(source.SourceUnavailable, "cannot reach %s; check the URL, the server, the proxy and any NetworkPolicy", what)
}

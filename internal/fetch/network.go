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

// forbidden reports whether a source may not be at this address. Link-local
// addresses serve the cloud credentials of the manager's node. It is a
// variable so that tests can forbid a server of their own instead.
var forbidden = func(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() || addr.IsUnspecified()
}

func forbiddenError() *source.Error {
	return invalid("the source leads to a link-local or unspecified address, which is not allowed; use the server's routable address")
}

// checkLiteral refuses a host that is itself a forbidden address.
func checkLiteral(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil && forbidden(addr) {
		return forbiddenError()
	}
	return nil
}

// dial checks each address after name resolution, just before it connects.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 15 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return err
		}
		if host == "" {
			return forbiddenError()
		}
		return checkLiteral(host)
	}}
	return dialer.DialContext(ctx, network, address)
}

// lookup resolves a host for a connection that another process makes.
func lookup(ctx context.Context, host string) (netip.Addr, error) {
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, addr := range addrs {
		if forbidden(addr) {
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
	// Behind a proxy, names often do not resolve here; that is no refusal.
	var refusal *source.Error
	if _, err := lookup(req.Context(), req.URL.Hostname()); errors.As(err, &refusal) {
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
		DialContext:           dial,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		DisableCompression:    true,
	}, nil
}

// networkError explains a failed request without quoting the server.
func networkError(what string, err error) *source.Error {
	var (
		known   *source.Error
		dns     *net.DNSError
		untrust *tls.CertificateVerificationError
		network net.Error
	)
	switch {
	case errors.As(err, &known):
		return known
	case errors.As(err, &dns):
		return unresolved(what)
	case errors.As(err, &untrust):
		return untrusted(what)
	case errors.As(err, &network) && network.Timeout():
		return timedOut(what)
	default:
		return unreachable(what)
	}
}

func unresolved(what string) *source.Error {
	return fail(source.SourceUnavailable, "the host name of %s does not resolve; check the URL and the cluster's DNS", what)
}

func untrusted(what string) *source.Error {
	return fail(source.SourceUnavailable, "the TLS certificate of %s is not trusted; check its names and dates, and put a private CA under ca.crt in the source's Secret", what)
}

func timedOut(what string) *source.Error {
	return fail(source.SourceUnavailable, "%s did not answer in time; check the server, the proxy and any NetworkPolicy", what)
}

func unreachable(what string) *source.Error {
	return fail(source.SourceUnavailable, "cannot reach %s; check the URL, the server, the proxy and any NetworkPolicy", what)
}

package fetch

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/driftsafe/driftsafe/internal/source"
)

// guardProxy is an HTTP proxy on loopback that lives as long as one gitClient. Git resolves names and follows
// redirects by itself. Sending it through this proxy lets us check the address of every connection that it makes.
type guardProxy struct {
	url       string
	server    *http.Server
	transport *http.Transport
	failure   atomic.Pointer[error]
}

func startGuardProxy(c credentials) (*guardProxy, error) {
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, sourceError(source.SourceUnavailable, "cannot listen on loopback: %v", err)
	}
	p := &guardProxy{url: "http://" + listener.Addr().String(), transport: transport}
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, ErrorHandler: p.refuse, ErrorLog: quiet}
	p.server = &http.Server{ReadHeaderTimeout: 10 * time.Second, ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodConnect {
			forward.ServeHTTP(w, req)
		} else if err := p.tunnel(w, req); err != nil {
			p.refuse(w, req, err)
		}
	})}
	go p.server.Serve(listener) //nolint:errcheck // It ends with close.
	return p, nil
}

func (p *guardProxy) close() {
	_ = p.server.Close()
	p.transport.CloseIdleConnections()
}

func (p *guardProxy) refuse(w http.ResponseWriter, req *http.Request, err error) {
	if req.Context().Err() == nil {
		p.failure.Store(&err)
	}
	w.WriteHeader(http.StatusBadGateway)
}

// takeFailure returns the reason why the last connection failed, and forgets it.
func (p *guardProxy) takeFailure() error {
	if err := p.failure.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// tunnel serves a CONNECT request until either side hangs up.
func (p *guardProxy) tunnel(w http.ResponseWriter, req *http.Request) error {
	req.URL.Scheme = "https"
	upstream, err := p.transport.Proxy(req)
	if err != nil {
		return err
	}
	var server net.Conn
	greeting := ""
	if upstream == nil {
		server, err = dialChecked(req.Context(), "tcp", req.URL.Host)
		greeting = "HTTP/1.1 200 OK\r\n\r\n"
	} else {
		server, err = p.connectThrough(upstream, req)
	}
	if err != nil {
		return err
	}
	defer server.Close() //nolint:errcheck // Git sees a failure by itself.
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.WriteString(client, greeting)
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	_, _ = io.Copy(server, client)
	return nil
}

// connectThrough passes a CONNECT request on to the user's proxy, whose answer
// then goes to git.
func (p *guardProxy) connectThrough(proxy *url.URL, req *http.Request) (net.Conn, error) {
	conn, err := dialChecked(req.Context(), "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxy.Scheme)))
	if err != nil {
		return nil, err
	}
	if proxy.Scheme == "https" {
		config := p.transport.TLSClientConfig.Clone()
		config.ServerName = proxy.Hostname()
		conn = tls.Client(conn, config)
	}
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: req.URL.Host}, Host: req.URL.Host, Header: http.Header{}}
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		connect.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	if err := conn.SetDeadline(time.Now().Add(10 * time.Minute)); err == nil {
		err = connect.Write(conn)
		if err == nil {
			return conn, nil
		}
	}
	_ = conn.Close()
	return nil, unreachableError("the proxy " + proxy.Host)
}

// Package servers runs, for tests, the real servers that driftsafe downloads
// from: git, an OCI registry, Flux artifacts, engine releases and a provider
// mirror. They listen on loopback unless told otherwise, and stop with the test.
package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Option configures a server.
type Option func(*options)

type options struct {
	address            string
	tls, clientCert    bool
	username, password string
	token              string
	oldGit             bool
}

// Listen sets the address, such as one that pods can reach. Port 0 picks a free one.
func Listen(address string) Option { return func(o *options) { o.address = address } }

// TLS serves HTTPS with a private CA.
func TLS() Option { return func(o *options) { o.tls = true } }

// ClientCert serves HTTPS and demands a client certificate.
func ClientCert() Option { return func(o *options) { o.tls, o.clientCert = true, true } }

// BasicAuth demands a user name and password.
func BasicAuth(username, password string) Option {
	return func(o *options) { o.username, o.password = username, password }
}

// BearerAuth demands a bearer token.
func BearerAuth(token string) Option { return func(o *options) { o.token = token } }

// Server is what all the servers have in common.
type Server struct {
	// URL is the scheme, host and port, and Host the last two.
	URL, Host string
	// CA is the private CA in PEM, and CAFile a file for SSL_CERT_FILE. Both are
	// empty without TLS.
	CA     []byte
	CAFile string

	tb       testing.TB
	options  options
	key      []byte
	down     atomic.Bool
	mu       sync.Mutex
	requests []string
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newServer(tb testing.TB, opts []Option) *Server {
	s := &Server{tb: tb, options: options{address: "127.0.0.1:0"}}
	for _, opt := range opts {
		opt(&s.options)
	}
	return s
}

func (s *Server) start(handler http.Handler) {
	s.tb.Helper()
	listener, err := net.Listen("tcp", s.options.address)
	check(s.tb, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s.guard(handler), ErrorLog: log.New(io.Discard, "", 0)}}
	s.Host = listener.Addr().String()
	if s.options.tls {
		server.TLS = s.issueCertificate()
		server.StartTLS()
	} else {
		server.Start()
	}
	s.URL = server.URL
	s.tb.Cleanup(server.Close)
}

// issueCertificate makes one self-signed certificate that is CA, server and client.
func (s *Server) issueCertificate() *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(s.tb, err)
	host, _, err := net.SplitHostPort(s.Host)
	check(s.tb, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "driftsafe test " + s.Host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(48 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(host)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(s.tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(s.tb, err)
	s.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	s.key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	s.CAFile = filepath.Join(s.tb.TempDir(), "ca.crt")
	check(s.tb, os.WriteFile(s.CAFile, s.CA, 0o644))

	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	if s.options.clientCert {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		config.ClientCAs.AppendCertsFromPEM(s.CA)
	}
	return config
}

// Canary is in the body of every refusal, so that a test can check that no
// message echoes a response.
const Canary = "canary-from-the-server"

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		o := s.options
		username, password, _ := req.BasicAuth()
		if username != o.username || password != o.password || (o.token != "" && req.Header.Get("Authorization") != "Bearer "+o.token) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, Canary, http.StatusUnauthorized)
			return
		}
		s.record(req.Method + " " + req.URL.Path)
		if s.down.Load() {
			http.Error(w, Canary, http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, req)
	})
}

func (s *Server) record(request string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
}

// Requests counts the authenticated requests whose "METHOD /path" contains part.
func (s *Server) Requests(part string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for _, request := range s.requests {
		if strings.Contains(request, part) {
			n++
		}
	}
	return n
}

// SetDown starts or ends an outage, during which HTTP requests get 503.
func (s *Server) SetDown(down bool) { s.down.Store(down) }

// Credentials returns the data of a Secret that gives access over HTTP(S).
func (s *Server) Credentials() map[string][]byte {
	data := map[string][]byte{}
	for key, value := range map[string]string{
		"username": s.options.username, "password": s.options.password, "bearerToken": s.options.token, "ca.crt": string(s.CA),
	} {
		if value != "" {
			data[key] = []byte(value)
		}
	}
	if s.options.clientCert {
		data["tls.crt"], data["tls.key"] = s.CA, s.key
	}
	return data
}

// fileServer serves a folder that its owner fills.
type fileServer struct {
	*Server
	dir string
}

func newFileServer(tb testing.TB, opts []Option) fileServer {
	tb.Helper()
	f := fileServer{Server: newServer(tb, opts), dir: tb.TempDir()}
	files := http.FileServer(http.Dir(f.dir))
	f.start(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.URL.Path, ".zip") {
			w.Header().Set("Content-Type", "application/zip")
		}
		files.ServeHTTP(w, req)
	}))
	return f
}

// Put serves content at a path, in place of what was there.
func (f fileServer) Put(path string, content []byte) {
	f.tb.Helper()
	f.create(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Remove stops serving a path.
func (f fileServer) Remove(path string) {
	f.tb.Helper()
	check(f.tb, os.Remove(filepath.Join(f.dir, path)))
}

func (f fileServer) create(path string, write func(io.Writer) error) {
	f.tb.Helper()
	path = filepath.Join(f.dir, path)
	check(f.tb, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path + ".new")
	check(f.tb, err)
	check(f.tb, write(file))
	check(f.tb, file.Close())
	check(f.tb, os.Rename(file.Name(), path))
}

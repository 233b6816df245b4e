// Package dashboard serves a web page for operating workspaces. It runs on the user's machine, with the user's
// rights, so only the page that it served may drive it.
package dashboard

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

//go:embed assets
var assets embed.FS

// contentPolicy is the Content Security Policy. The page may load only its own files, and no script may turn text
// into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Session says whose view of which cluster the page shows.
type Session struct {
	User    string `json:"user"`
	Context string `json:"context"`
	// Namespace is the only one shown, or empty for all.
	Namespace string `json:"namespace"`
}

// Server is a dashboard.
type Server struct {
	client   *operate.Client
	session  Session
	listener net.Listener
	token    string
}

// New returns a dashboard for a listener on loopback.
func New(client *operate.Client, session Session, listener net.Listener) *Server {
	return &Server{client: client, session: session, listener: listener, token: rand.Text()}
}

// URL is the address to open. The token is in its fragment, which a browser sends to no server.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/#token=" + s.token }

// Serve serves until the context ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/api/", s.authenticate(s.api()))
	mux.Handle("/assets/", http.FileServerFS(assets))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/index.html") })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		// Refuse other host names. Someone could point their own name at 127.0.0.1 (DNS rebinding), and the browser
		// would then let their page call this server.
		if host := (&url.URL{Host: r.Host}).Hostname(); !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, host) {
			http.Error(w, "The dashboard answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
			return
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
			http.Error(w, "The dashboard takes no request from another page.", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// authenticate requires the token in the Authorization header. A cookie is not used, because the browser would also
// send it to every other port of this host.
func (s *Server) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			http.Error(w, "Open the whole address that `kubectl driftsafe dashboard` printed.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

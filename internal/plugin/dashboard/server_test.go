package dashboard_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/driftsafe/driftsafe/internal/plugin/dashboard"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// serve runs a dashboard until the test ends, and returns its address.
func serve(tb testing.TB, config *rest.Config, session dashboard.Session) string {
	tb.Helper()
	client, err := operate.New(config)
	scenario.Must(tb, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	scenario.Must(tb, err)
	server := dashboard.New(client, session, listener)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- server.Serve(ctx) }()
	tb.Cleanup(func() {
		stop()
		scenario.Must(tb, <-stopped)
	})
	return server.URL()
}

func TestOnlyItsOwnPageReachesTheCluster(t *testing.T) {
	var calls atomic.Int32
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusTeapot)
	}))
	defer cluster.Close()
	base, token, _ := strings.Cut(serve(t, &rest.Config{Host: cluster.URL}, dashboard.Session{Namespace: "a"}), "/#token=")
	const suspend = "/api/workspaces/a/db/suspend"
	for _, c := range []struct {
		name, method, path, token, origin, host string
		status                                  int
	}{
		{"the page", "GET", "/", "", "", "", http.StatusOK},
		{"no token", "POST", suspend, "", base, "", http.StatusUnauthorized},
		{"another token", "GET", "/api/fleet", token + "A", "", "", http.StatusUnauthorized},
		{"another origin", "POST", suspend, token, "http://other.test", "", http.StatusForbidden},
		{"another port", "POST", suspend, token, "http://127.0.0.1:1", "", http.StatusForbidden},
		{"another host name", "POST", suspend, token, "http://other.test", "other.test", http.StatusForbidden},
		{"a link", "GET", suspend, token, "", "", http.StatusMethodNotAllowed},
		{"another namespace", "POST", "/api/workspaces/b/db/suspend", token, base, "", http.StatusConflict},
		{"its own page", "POST", suspend, token, base, "", http.StatusBadGateway},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, base+c.path, nil)
		scenario.Must(t, err)
		request.Host = c.host
		request.Header.Set("Authorization", "Bearer "+c.token)
		request.Header.Set("Origin", c.origin)
		response, err := http.DefaultClient.Do(request)
		scenario.Must(t, err)
		response.Body.Close()
		if reached := calls.Swap(0) > 0; response.StatusCode != c.status || reached != (c.status == http.StatusBadGateway) {
			t.Errorf("%s: status %d, want %d; reached the cluster: %t", c.name, response.StatusCode, c.status, reached)
		}
		if policy := response.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("%s: the policy is %q", c.name, policy)
		}
	}
}

package core_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/testtool"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const consulToken = "management-token"

// startConsul returns the address of an agent with ACLs.
func (f *fixture) startConsul() string {
	f.t.Helper()
	port := func() string {
		_, port, err := net.SplitHostPort(testenv.FreeAddress(f.t))
		f.Must(err)
		return port
	}
	api := port()
	agent := exec.Command(testtool.Path(f.t, "consul"), "agent", "-dev", "-bind", "127.0.0.1", "-hcl", fmt.Sprintf(`
disable_update_check = true
primary_datacenter = "dc1"
acl { enabled = true, default_policy = "deny", tokens { master = %q } }
ports { http = %s, server = %s, serf_lan = %s, serf_wan = -1, dns = -1, grpc = -1 }`, consulToken, api, port(), port()))
	agent.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	f.Must(agent.Start())
	f.t.Cleanup(func() {
		f.Must(agent.Process.Kill())
		_, err := agent.Process.Wait()
		f.Must(err)
	})
	address := "127.0.0.1:" + api
	f.Eventually("Consul serves policies", func() bool {
		resp, err := http.Get("http://" + address + "/v1/acl/policies?token=" + consulToken)
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return address
}

// laggingFollower denies, at its first read, that a new policy exists.
type laggingFollower struct {
	leader  http.Handler
	creates atomic.Int32
	denied  atomic.Pointer[string]
}

func (l *laggingFollower) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodPut && r.URL.Path == "/v1/acl/policy":
		l.creates.Add(1)
	case r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/v1/acl/policy/") && l.denied.CompareAndSwap(nil, new(path.Base(r.URL.Path))):
		http.Error(w, "ACL not found", http.StatusForbidden)
		return
	}
	l.leader.ServeHTTP(w, r)
}

func TestCaseConsulVanished(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		const address = "consul_acl_policy.read"
		follower := &laggingFollower{leader: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.startConsul()})}
		proxy := httptest.NewServer(follower)
		f.t.Cleanup(proxy.Close)
		w := f.Apply("app", engine, sc.NoApproval, sc.Env("CONSUL_HTTP_TOKEN", consulToken),
			sc.Files(f.loadCase("consul-vanished", "127.0.0.1:8601", proxy.Listener.Addr().String())))
		found := f.Finding(w.WaitStalled(string(diagnose.ResourceVanished)), diagnose.ResourceVanished, address)
		sc.Equal(f, "the cause", found.Cause, string(diagnose.ReadAfterWrite))

		_, block, _ := strings.Cut(found.Hint, "\nimport {")
		w.Update(sc.Files(files{"import.tf": "import {" + strings.Replace(block, "<id>", *follower.denied.Load(), 1)}))
		sc.Equal(f, "the resources", w.WaitReady().Status.State.Resources, 1)
		sc.Equal(f, "the creates", follower.creates.Load(), 1)
	})
}

package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/testtool"
)

const oneResource = `
resource "terraform_data" "a" { input = "canary-in-state" }
output "a" { value = "out" }
`

func TestLocalBackendAndWorkspaceAreManaged(t *testing.T) {
	t.Parallel()
	p := startPod(t, terraform)
	local := inline(`terraform {
  backend "local" { workspace_dir = "/proc/nowhere" }
}
output "workspace" { value = terraform.workspace }` + oneResource)
	local.BackendWorkspace = "blue"
	equal(t, "backend", p.plan(local).Setup.Backend, protocol.Backend{Type: protocol.Managed})
	applied := p.ok(p.take(protocol.StepApply))
	equal(t, "workspace", string(applied.Outputs["workspace"].Value), `"blue"`)

	none := inline(oneResource, "terraform.tfstate.d/blue/terraform.tfstate", `{"version": 4, "lineage": "committed", "serial": 9}`)
	none.BackendWorkspace = "blue"
	report := p.plan(none)
	equal(t, "state", report.State, applied.State)
	equal(t, "changes", len(report.Plan.Changes), 0)
	contains(t, report.Log, "terraform.tfstate.d/blue/terraform.tfstate is not used")
}

const encryption = `
variable "passphrase" { type = string }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}`

var passphrase = []protocol.Value{{Name: "passphrase", Text: "a long and secret passphrase", Secret: true}}

func TestEncryptedState(t *testing.T) {
	for _, release := range []string{"tofu-1.9.1", tofu} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			p := startPod(t, release)
			m := inline(encryption + oneResource)
			m.Variables = passphrase
			p.plan(m)
			p.ok(p.take(protocol.StepDescribe))
			applied := p.ok(p.take(protocol.StepApply))
			equal(t, "addresses", applied.State.Addresses, []string{"terraform_data.a"})
			if stored := p.stored(protocol.RouteState); !stored.Encrypted || stored.Serial != applied.State.Serial {
				t.Errorf("stored %+v, reported %+v", stored, applied.State)
			}
			equal(t, "state of the next run", p.plan(m).State, applied.State)
		})
	}
}

// BenchmarkLargeState is a warm run that changes one object of a 20 MB state.
func BenchmarkLargeState(b *testing.B) {
	p := startPod(b, terraform)
	run := func(n int) {
		p.plan(inline(fmt.Sprintf(`
resource "terraform_data" "large" {
  count = 20
  input = format("%%500000s", count.index)
}
resource "terraform_data" "changed" { input = %d }`, n)))
		p.ok(p.take(protocol.StepApply))
	}
	run(0)
	for b.Loop() {
		run(p.runs)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	must(b, err)
	var peak float64
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, err = fmt.Sscan(string(rest), &peak)
	must(b, err)
	b.ReportMetric(peak/1024, "runner-MiB")
}

// httpBackend is a server for the engines' http backend.
type httpBackend struct {
	mu          sync.Mutex
	state, lock []byte
	readOnly    bool
	// lockStatus, if it is set, answers every request for the lock.
	lockStatus int
}

func (b *httpBackend) with(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *httpBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch _, password, _ := r.BasicAuth(); {
	case password != "pass${word}":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodGet:
		_, _ = w.Write(b.state)
	case r.Method == "LOCK" && b.lockStatus != 0:
		w.WriteHeader(b.lockStatus)
	case r.Method == "LOCK" && b.lock != nil:
		w.WriteHeader(http.StatusLocked)
		_, _ = w.Write(b.lock)
	case r.Method == "LOCK":
		b.lock = body
	case b.readOnly:
		w.WriteHeader(http.StatusForbidden)
	case r.Method == "UNLOCK":
		b.lock = nil
	default:
		b.state = body
	}
}

func startBackend(t *testing.T) (*httpBackend, protocol.Module) {
	t.Helper()
	backend := &httpBackend{}
	server := httptest.NewServer(backend)
	t.Cleanup(server.Close)
	m := inline(fmt.Sprintf(`terraform {
  backend "http" {
    lock_address   = %[1]q
    unlock_address = %[1]q
    username       = "user"
  }
}`, server.URL) + oneResource)
	m.Backend = []protocol.Value{
		{Name: "address", JSON: json.RawMessage(`"` + server.URL + `"`)},
		{Name: "password", Text: "pass${word}\n", Secret: true},
	}
	return backend, m
}

func TestOwnBackendAndItsLock(t *testing.T) {
	t.Parallel()
	backend, m := startBackend(t)
	backend.with(func() { backend.lock = []byte(`{"ID": "abc-1", "Who": "ann@laptop"}`) })
	p := startPod(t, tofu)
	locked := p.assign(protocol.Assignment{Module: m})
	p.failed(locked, protocol.FailedLocked, "lock")
	if b := locked.Setup.Backend; b.Type != "http" || b.Digest == "" || locked.Failure.Lock == nil {
		t.Fatalf("got the backend %+v and the failure %+v", b, locked.Failure)
	}
	p.send(protocol.Step{Kind: protocol.StepPlan, Plan: protocol.PlanOptions{NoLock: true}})
	p.ok(p.report())
	p.send(protocol.Step{Kind: protocol.StepUnlock, LockID: "abc-1"})
	p.ok(p.report())
	applied := p.ok(p.take(protocol.StepApply))
	equal(t, "addresses", applied.State.Addresses, []string{"terraform_data.a"})
	check := p.ok(p.take(protocol.StepPlan))
	equal(t, "state in the plan file", check.State, applied.State)
	equal(t, "output", string(check.Outputs["a"].Value), `"out"`)
	p.with(func(h *held) { equal(t, "calls for managed state", h.calls[protocol.RouteState], 0) })
}

func TestALockIsNeverTakenForTheRunnersOwn(t *testing.T) {
	t.Parallel()
	for _, release := range releases {
		backend, m := startBackend(t)
		backend.with(func() { backend.lock = []byte(`{"ID": "abc-1", "Who": "ann@laptop"}`) })
		p := startPod(t, release)
		locked := p.assign(protocol.Assignment{Module: m})
		p.failed(locked, protocol.FailedLocked, "lock")
		if lock := locked.Failure.Lock; lock == nil || lock.ID != "abc-1" || lock.Who != "" && lock.Who != "ann@laptop" {
			t.Errorf("%s: got the lock %+v", release, lock)
		}
	}
}

func TestARefusedLockIsAMatterOfCredentials(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		backend, m := startBackend(t)
		backend.with(func() { backend.lockStatus = status })
		if f := startPod(t, terraform).assign(protocol.Assignment{Module: m}).Failure; f == nil || f.Kind != protocol.FailedEngine || !f.Credentials {
			t.Errorf("after status %d, got the failure %+v", status, f)
		}
	}
}

// leaveRescuedState runs an apply whose state the backend refuses, and stops the run before that state is pushed.
func leaveRescuedState(t *testing.T) (*pod, *httpBackend, protocol.Module) {
	t.Helper()
	backend, m := startBackend(t)
	p := startPod(t, tofu)
	p.plan(m)
	backend.with(func() { backend.readOnly = true })
	p.send(protocol.Step{Kind: protocol.StepApply})
	eventually(t, "the rescue", func() bool { return p.stored(protocol.RouteRescue).Resources == 1 })
	p.with(func(h *held) { h.stop = true })
	p.failed(p.report(), protocol.FailedRescue, "safe in the cluster")
	p.with(func(h *held) { h.stop = false })
	return p, backend, m
}

func TestARescuedStateIsNotGivenUpForSomeoneElsesLaterOne(t *testing.T) {
	t.Parallel()
	p, backend, m := leaveRescuedState(t)

	theirs := fmt.Sprintf(`{"version": 4, "terraform_version": "1.5.7", "serial": 99, "lineage": %q, "outputs": {"x": {"value": 1, "type": "number"}}, "resources": []}`,
		p.stored(protocol.RouteRescue).Lineage)
	backend.with(func() { backend.readOnly, backend.lock, backend.state = false, nil, []byte(theirs) })
	p.failed(p.assign(protocol.Assignment{Module: m, HasRescue: true}), protocol.FailedRescue, "someone else has written")
}

func TestRescueWithinTheRun(t *testing.T) {
	t.Parallel()
	backend, m := startBackend(t)
	p := startPod(t, terraform)
	p.plan(m)
	backend.with(func() { backend.readOnly = true })
	p.send(protocol.Step{Kind: protocol.StepApply})
	eventually(t, "the rescue", func() bool { return p.stored(protocol.RouteRescue).Resources == 1 })
	backend.with(func() { backend.readOnly = false })
	report := p.report()
	if len(report.Findings) != 1 || report.Findings[0].Class != diagnose.StateNotSaved || report.State.Resources != 1 {
		t.Errorf("got the findings %+v and the state %+v", report.Findings, report.State)
	}
	p.conceals(report, "canary-in-state")
}

func TestRescueOfAnEncryptedState(t *testing.T) {
	t.Parallel()
	backend, m := startBackend(t)
	m.Source.Files["encryption.tf"], m.Variables = []byte(encryption), passphrase
	p := startPod(t, tofu)
	p.plan(m)
	backend.with(func() { backend.readOnly = true })
	p.send(protocol.Step{Kind: protocol.StepApply})
	eventually(t, "the rescue", func() bool { return p.stored(protocol.RouteRescue).Encrypted })
	backend.with(func() { backend.readOnly = false })
	equal(t, "resources", p.report().State.Resources, 1)
	backend.with(func() { backend.lock = nil })
	equal(t, "pushed again", p.ok(p.assign(protocol.Assignment{Module: m, HasRescue: true})).Setup.RescuePushed, true)
	backend.with(func() { contains(t, string(backend.state), "encrypted_data") })
}

func TestRescueByTheNextRun(t *testing.T) {
	t.Parallel()
	p, backend, m := leaveRescuedState(t)

	next := protocol.Assignment{Module: m, HasRescue: true}
	p.failed(p.assign(next), protocol.FailedRescue, "safe in the cluster")
	backend.with(func() { backend.readOnly, backend.lock = false, nil })
	for range 2 { // The second push finds the state there already.
		if report := p.ok(p.assign(next)); !report.Setup.RescuePushed || len(report.Plan.Changes) > 0 {
			t.Errorf("got the setup %+v and the plan %+v", report.Setup, report.Plan)
		}
	}
}

func freePort(t *testing.T) int {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, l.Close()) }()
	return l.Addr().(*net.TCPAddr).Port
}

func TestBackendWorkspaceIsCreatedThenSelected(t *testing.T) {
	t.Parallel()
	port := freePort(t)
	consul := exec.Command(testtool.Path(t, "consul"), "agent", "-dev", "-hcl", fmt.Sprintf(
		"ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }", port, freePort(t), freePort(t)))
	must(t, consul.Start())
	t.Cleanup(func() { _, _ = consul.Process.Kill(), consul.Wait() })
	eventually(t, "Consul", func() bool {
		resp, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/v1/catalog/nodes", port))
		if err != nil {
			return false
		}
		body, _ := io.ReadAll(resp.Body)
		return resp.Body.Close() == nil && bytes.Contains(body, []byte("Address"))
	})
	m := inline(fmt.Sprintf(`terraform {
  backend "consul" {
    address = "127.0.0.1:%d"
    path    = "state"
  }
}
output "workspace" { value = terraform.workspace }`, port))
	m.BackendWorkspace = "blue"
	first := startPod(t, terraform)
	first.plan(m)
	first.ok(first.take(protocol.StepApply))
	equal(t, "workspace", string(startPod(t, terraform).plan(m).Outputs["workspace"].Value), `"blue"`)
}

package runner

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/internal/tfstate"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

const (
	patience  = 2 * time.Minute
	terraform = "terraform-1.15.5"
	tofu      = "tofu-1.11.5"
)

var releases = []string{"terraform-1.5.7", terraform, "tofu-1.9.1", tofu}

// TestMain makes the test binary a runner when it is started as one.
func TestMain(m *testing.M) {
	if os.Getenv(protocol.EnvGateway) != "" {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); !ok(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// held is what the scripted gateway keeps.
type held struct {
	// bodies has the last PUT to each route.
	bodies map[string][]byte
	// status overrides the answer of a route.
	status  map[string]int
	calls   map[string]int
	created []protocol.Created
	stop    bool
	output  bytes.Buffer
}

// pod is a runner process, and a gateway whose every decision the test makes.
type pod struct {
	t           testing.TB
	cmd         *exec.Cmd
	exited      chan struct{}
	assignments chan *protocol.Assignment
	reports     chan *protocol.Report
	steps       chan protocol.Step
	release     string
	runs, step  int

	mu   sync.Mutex
	held held
}

func (p *pod) with(f func(*held)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f(&p.held)
}

func (p *pod) await(what string, ok func(*held) bool) {
	p.t.Helper()
	eventually(p.t, what, func() (done bool) {
		p.with(func(h *held) { done = ok(h) })
		return done
	})
}

func (p *pod) Write(data []byte) (n int, err error) {
	p.with(func(h *held) { n, err = h.output.Write(data) })
	return n, err
}

func (p *pod) output() (text string) {
	p.with(func(h *held) { text = h.output.String() })
	return text
}

func (p *pod) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := "/" + filepath.Base(r.URL.Path)
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	var status int
	p.with(func(h *held) { status, h.calls[route] = h.status[route], h.calls[route]+1 })
	if (r.Header.Get("Authorization") == "Bearer projected") != (route == protocol.RouteClaim) {
		status = http.StatusUnauthorized
	}
	if status != 0 {
		http.Error(w, "scripted", status)
		return
	}
	switch route {
	case protocol.RouteClaim, protocol.RouteNext:
		answer(w, r, p.assignments)
	case protocol.RouteReport:
		var report protocol.Report
		_ = json.Unmarshal(body, &report)
		p.reports <- &report
		answer(w, r, p.steps)
	case protocol.RouteHeartbeat:
		var beat protocol.Heartbeat
		_ = json.Unmarshal(body, &beat)
		p.with(func(h *held) {
			h.created = append(h.created, beat.Created...)
			_ = json.NewEncoder(w).Encode(protocol.HeartbeatReply{Stop: h.stop})
		})
	default:
		p.with(func(h *held) {
			if r.Method == http.MethodPut {
				h.bodies[route] = body
			} else {
				_, _ = w.Write(h.bodies[route])
			}
		})
	}
}

func answer[T any](w http.ResponseWriter, r *http.Request, from chan T) {
	select {
	case v := <-from:
		_ = json.NewEncoder(w).Encode(v)
	case <-r.Context().Done():
	}
}

func startPod(t testing.TB, release string) *pod {
	t.Helper()
	p := &pod{
		t: t, release: release, exited: make(chan struct{}),
		assignments: make(chan *protocol.Assignment, 1), reports: make(chan *protocol.Report, 1), steps: make(chan protocol.Step, 1),
		held: held{bodies: map[string][]byte{}, status: map[string]int{}, calls: map[string]int{}},
	}
	server := httptest.NewTLSServer(p)
	t.Cleanup(server.Close)
	// A provider's socket lies under the work folder, and a path with the test's name in it is too long for one.
	dir, err := os.MkdirTemp("", "pod")
	must(t, err)
	t.Cleanup(func() { must(t, remove(dir)) })
	command, _, _ := strings.Cut(release, "-")
	must(t, os.Symlink(testtool.Engine(t, release), filepath.Join(dir, command)))
	must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("projected\n"), 0o600))
	self, err := os.Executable()
	must(t, err)

	p.cmd = exec.Command(self)
	p.cmd.Stdout, p.cmd.Stderr = p, p
	p.cmd.Env = []string{
		"PATH=" + dir + ":" + os.Getenv("PATH"), "TF_CLI_CONFIG_FILE=" + faketest.CLIConfig(t), "GORACE=atexit_sleep_ms=0",
		protocol.EnvGateway + "=" + server.URL, protocol.EnvNamespace + "=team", protocol.EnvState + "=app",
		protocol.EnvCA + "=" + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		protocol.EnvTokenFile + "=" + filepath.Join(dir, "token"), protocol.EnvWorkDir + "=" + filepath.Join(dir, "w"),
	}
	must(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.exited
		if t.Failed() {
			t.Log(p.output())
		}
	})
	return p
}

// inline returns a module of main.tf, and further pairs of name and content.
func inline(main string, more ...string) protocol.Module {
	files := map[string][]byte{"main.tf": []byte(main)}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = []byte(more[i+1])
	}
	return protocol.Module{Source: protocol.Source{Files: files}}
}

// assign starts a run, ending the one before it, and returns the report on its first plan.
func (p *pod) assign(a protocol.Assignment) *protocol.Report {
	p.t.Helper()
	if p.runs > 0 {
		p.send(protocol.Step{Kind: protocol.StepExit, KeepWarm: time.Hour})
	}
	p.runs, p.step = p.runs+1, 1
	a.Run, a.Step.Number, a.Step.Kind, a.DigestKey = fmt.Sprint("app-", p.runs), 1, protocol.StepPlan, []byte("key")
	a.Tools.Engine.Name = protocol.Terraform
	if strings.HasPrefix(p.release, "tofu") {
		a.Tools.Engine.Name = protocol.OpenTofu
	}
	p.with(func(h *held) { a.HasState = h.bodies[protocol.RouteState] != nil })
	p.assignments <- &a
	return p.report()
}

func (p *pod) plan(m protocol.Module) *protocol.Report {
	p.t.Helper()
	return p.ok(p.assign(protocol.Assignment{Module: m}))
}

func (p *pod) send(step protocol.Step) {
	p.step++
	step.Number = p.step
	p.steps <- step
}

func (p *pod) report() *protocol.Report {
	p.t.Helper()
	select {
	case report := <-p.reports:
		if report.Number != p.step {
			p.t.Fatalf("got a report on step %d, want %d", report.Number, p.step)
		}
		return report
	case <-p.exited:
		p.t.Fatal("the runner exited with no report")
	case <-time.After(patience):
		p.t.Fatal("no report came")
	}
	return nil
}

func (p *pod) take(kind protocol.StepKind) *protocol.Report {
	p.t.Helper()
	p.send(protocol.Step{Kind: kind})
	return p.report()
}

func (p *pod) ok(r *protocol.Report) *protocol.Report {
	p.t.Helper()
	if r.Failed() {
		p.t.Fatalf("step %d failed: %+v, findings %+v", r.Number, r.Failure, r.Findings)
	}
	return r
}

func (p *pod) failed(r *protocol.Report, kind protocol.FailureKind, text string) {
	p.t.Helper()
	if r.Failure == nil || r.Failure.Kind != kind || !strings.Contains(r.Failure.Message, text) {
		p.t.Fatalf("got failure %+v, want %s with %q", r.Failure, kind, text)
	}
}

func (p *pod) exitsCleanly() {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatal("the runner did not exit")
	}
	if code := p.cmd.ProcessState.ExitCode(); code != 0 {
		p.t.Fatalf("the runner exited with %d", code)
	}
}

// stored returns the state that was last PUT to a route, or an empty one.
func (p *pod) stored(route string) *tfstate.State {
	p.t.Helper()
	var body []byte
	p.with(func(h *held) { body = h.bodies[route] })
	if body == nil {
		return &tfstate.State{}
	}
	plain, err := gzip.NewReader(bytes.NewReader(body))
	must(p.t, err)
	state, err := tfstate.Read(plain)
	must(p.t, err)
	return state
}

// conceals fails the test if the runner has printed any of the secrets.
func (p *pod) conceals(r *protocol.Report, secrets ...string) {
	p.t.Helper()
	for _, secret := range secrets {
		if strings.Contains(p.output()+r.Log, secret) || r.Failure != nil && strings.Contains(r.Failure.Message, secret) {
			p.t.Errorf("the log or the failure holds %q", secret)
		}
	}
}

// equal compares by JSON, for which nil and empty are the same in the protocol's types.
func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	g, err := json.Marshal(got)
	must(t, err)
	w, err := json.Marshal(want)
	must(t, err)
	if !bytes.Equal(g, w) {
		t.Errorf("%s:\n got %s\nwant %s", what, g, w)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

package cli_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// user runs the plugin.
type user struct {
	t     *testing.T
	flags []string
	input io.Reader
}

// newUser returns a scenario, and an administrator in its namespace.
func newUser(t *testing.T) (*scenario.Scenario, user) {
	s := testenv.Parallel(t)
	return s, user{t: t, flags: []string{"--kubeconfig", testenv.Shared(t).Kubeconfig, "-n", s.Namespace}}
}

// offlineUser has no cluster.
func offlineUser(t *testing.T) user {
	return user{t: t, flags: []string{"--kubeconfig", filepath.Join(t.TempDir(), "missing")}}
}

func (u user) typing(text string) user {
	u.input = strings.NewReader(text)
	return u
}

// session is one use of the plugin, which may still be running.
type session struct {
	t        *testing.T
	args     []string
	out, err buffer
	code     chan int
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func (u user) start(args ...string) *session {
	s := &session{t: u.t, args: args, code: make(chan int, 1)}
	streams := genericiooptions.IOStreams{In: u.input, Out: &s.out, ErrOut: &s.err}
	if u.input == nil {
		streams.In = strings.NewReader("")
	}
	go func() { s.code <- cli.Run(u.t.Context(), slices.Concat(args[:1], u.flags, args[1:]), streams) }()
	return s
}

func (s *session) text() string { return s.out.String() + s.err.String() }

func (s *session) exits(want int) *session {
	s.t.Helper()
	select {
	case code := <-s.code:
		if code != want {
			s.t.Fatalf("%q exited with %d, want %d:\n%s", s.args, code, want, s.text())
		}
	case <-time.After(3 * time.Minute):
		s.t.Fatalf("%q does not end:\n%s", s.args, s.text())
	}
	s.t.Logf("$ %s\n%.3000s%s", strings.Join(s.args, " "), s.out.String(), s.err.String())
	return s
}

func (u user) run(args ...string) *session {
	u.t.Helper()
	return u.start(args...).exits(cli.ExitOK)
}

func (u user) fails(args ...string) *session {
	u.t.Helper()
	return u.start(args...).exits(cli.ExitError)
}

func (s *session) says(parts ...string) *session {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(s.text(), part) {
			s.t.Errorf("%q does not say %q", s.args, part)
		}
	}
	return s
}

func (s *session) hides(parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if strings.Contains(s.text(), part) {
			s.t.Errorf("%q says %q", s.args, part)
		}
	}
}

func (s *session) prints(want string) {
	s.t.Helper()
	if got := s.out.String(); got != want {
		s.t.Errorf("%q printed %q, want %q", s.args, got, want)
	}
}

func decode[T any](s *session) (value T) {
	s.t.Helper()
	scenario.Must(s.t, json.Unmarshal([]byte(s.out.String()), &value))
	return value
}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		scenario.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		scenario.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

package fakecloud_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
)

// workspace is a directory in which a real engine works on a cloud of its own.
type workspace struct {
	*testing.T
	cloud               *fakecloud.Client
	engine, dir, config string
}

func eachEngine(t *testing.T, test func(w *workspace)) {
	t.Parallel()
	for _, name := range []string{"terraform", "tofu"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := &workspace{T: t, cloud: faketest.Start(t), engine: testtool.Path(t, name), dir: t.TempDir(), config: faketest.CLIConfig(t)}
			w.write("")
			w.check(w.command("init").Run())
			test(w)
		})
	}
}

func (w *workspace) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *workspace) write(module string) {
	w.Helper()
	w.check(os.WriteFile(filepath.Join(w.dir, "main.tf"), []byte(faketest.Header(w.cloud)+module), 0o600))
}

func (w *workspace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), w.engine, args...)
	cmd.Dir, cmd.Stderr = w.dir, w.Output()
	cmd.Env = append(os.Environ(), "TF_CLI_CONFIG_FILE="+w.config, "TF_DISABLE_PLUGIN_TLS=1")
	return cmd
}

// outcome is what one command reported.
type outcome struct {
	// changes has the planned action, or the reason "tainted", of each address.
	changes map[string]string
	errors  []diagnose.Diagnostic
}

func (w *workspace) run(args ...string) outcome {
	w.Helper()
	output, err := w.command(args...).Output()
	out := outcome{changes: map[string]string{}}
	for line := range bytes.Lines(output) {
		var event struct {
			Type       string
			Diagnostic diagnose.Diagnostic
			Change     struct {
				Resource       struct{ Addr string }
				Action, Reason string
			}
		}
		w.check(json.Unmarshal(line, &event))
		switch {
		case event.Type == "diagnostic" && event.Diagnostic.IsError():
			out.errors = append(out.errors, event.Diagnostic)
		case event.Type == "planned_change" && event.Change.Reason == "tainted":
			out.changes[event.Change.Resource.Addr] = "tainted"
		case event.Type == "planned_change":
			out.changes[event.Change.Resource.Addr] = event.Change.Action
		}
	}
	if exit := new(exec.ExitError); !errors.As(err, &exit) || len(out.errors) == 0 {
		w.check(err)
	}
	return out
}

func (w *workspace) plan() outcome  { return w.run("plan", "-json", "-out=plan") }
func (w *workspace) apply() outcome { return w.run("apply", "-json", "-parallelism=30", "plan") }

func (w *workspace) converge() {
	w.Helper()
	if errs := slices.Concat(w.plan().errors, w.apply().errors); len(errs) > 0 {
		w.Fatalf("plan and apply failed: %+v", errs)
	}
}

func (w *workspace) wantCounts(name string, want fakecloud.Counts) {
	w.Helper()
	got, err := w.cloud.Counts(w.Context(), name)
	w.check(err)
	if got != want {
		w.Errorf("%s: counts are %+v, want %+v", name, got, want)
	}
}

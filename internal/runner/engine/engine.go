// Package engine runs Terraform and OpenTofu, and reads their events and plan files.
//
// The engine gets the environment of this process, since terraform-exec has no other way to pass TF_VAR_*. When a
// command's context ends, the engine gets one SIGINT. An apply is never killed.
package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/driftsafe/driftsafe/internal/diagnose"
)

const (
	// killDelay is how long an interrupted command that changes no object has to exit.
	killDelay = 20 * time.Second
	// maxStderrBytes bounds what is kept of a command's standard error.
	maxStderrBytes = 256 << 10
)

// Engine runs one binary in one root module. Only Show may be called concurrently.
type Engine struct {
	// Log gets each line of progress.
	Log func(line string)
	// DebugPath is the file that gets what TF_LOG asks for, or empty if it asks for nothing.
	DebugPath string

	tf *tfexec.Terraform
}

// New returns the engine at path for the module in dir.
func New(path, dir string) (*Engine, error) {
	tf, err := tfexec.NewTerraform(dir, path)
	if err != nil {
		return nil, err
	}
	return &Engine{tf: tf}, nil
}

// Result is how a command ended. Its texts can contain secrets.
type Result struct {
	// Err is nil if the command succeeded.
	Err         error
	Diagnostics []diagnose.Diagnostic
	// Stderr is the standard error of a command that crashed, or that failed with no diagnostic.
	Stderr string
	// Killed says that the engine or a provider died with no chance to finish.
	Killed bool
}

// limitedBuffer keeps the start of what is written to it.
type limitedBuffer struct{ kept bytes.Buffer }

func (h *limitedBuffer) Write(p []byte) (int, error) {
	h.kept.Write(p[:min(len(p), maxStderrBytes-h.kept.Len())])
	return len(p), nil
}

// complete completes the result from the command's error and standard error.
func (r *Result) complete(ctx context.Context, started time.Time, err error, stderr string) {
	if err == nil {
		return
	}
	r.Err = err
	// The error of terraform-exec contains all of standard error, so only the exit status is kept.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		r.Err = exit
		r.Killed = ctx.Err() == nil && exit.ExitCode() != 1 || signalOf(exit) == syscall.SIGKILL
	}
	crashed := strings.Contains(stderr, " CRASH !!!") || strings.Contains(stderr, "Stack trace from the ")
	if !crashed {
		r.Diagnostics = append(r.Diagnostics, diagnose.Parse(stderr)...)
	}
	if crashed || !slices.ContainsFunc(r.Diagnostics, diagnose.Diagnostic.IsError) {
		r.Stderr = stderr
	}
	host, _ := os.Hostname() // the engine, too, goes on without one
	diagnose.DropCallersLock(r.Diagnostics, host, started)
	r.Killed = r.Killed || crashed || slices.ContainsFunc(r.Diagnostics, lostProvider)
}

func signalOf(exit *exec.ExitError) syscall.Signal {
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return status.Signal()
	}
	return 0
}

// lostProvider says whether a call to a provider got no answer.
func lostProvider(d diagnose.Diagnostic) bool {
	return d.IsError() && (d.Summary == "Plugin did not respond" ||
		d.Summary == "Request cancelled" && strings.Contains(d.Detail, "ApplyResourceChange"))
}

// run runs a command through terraform-exec. stdout may be nil. An interrupted command is killed after waitDelay, or
// never if that is 0.
func (e *Engine) run(ctx context.Context, result *Result, stdout io.Writer, waitDelay time.Duration, command func() error) {
	var stderr limitedBuffer
	started := time.Now()
	e.tf.SetStdout(stdout)
	e.tf.SetStderr(&stderr)
	err := errors.Join(e.tf.SetWaitDelay(waitDelay), e.setDebug())
	if err == nil {
		err = command()
	}
	result.complete(ctx, started, err, stderr.kept.String())
}

func (e *Engine) setDebug() error {
	if e.DebugPath == "" {
		return e.tf.SetLogPath("")
	}
	return errors.Join(e.tf.SetLog(os.Getenv("TF_LOG")), e.tf.SetLogCore(os.Getenv("TF_LOG_CORE")),
		e.tf.SetLogProvider(os.Getenv("TF_LOG_PROVIDER")), e.tf.SetLogPath(e.DebugPath))
}

// runDirectly runs a command without terraform-exec, where that would be too slow or too large. Before init,
// terraform-exec starts the engine once more to ask for its version. For show, it keeps several copies of the output in
// memory.
func (e *Engine) runDirectly(ctx context.Context, stdout io.Writer, env []string, args ...string) *Result {
	var (
		result Result
		stderr limitedBuffer
	)
	cmd := exec.CommandContext(ctx, e.tf.ExecPath(), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = e.tf.WorkingDir(), stdout, &stderr
	cmd.Env = slices.Concat(os.Environ(), env, []string{"TF_IN_AUTOMATION=1", "TF_LOG_PATH=" + e.DebugPath})
	cmd.SysProcAttr = processAttributes()
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = killDelay
	started := time.Now()
	err := cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // It succeeded, and left a child such as an ssh master.
	}
	result.complete(ctx, started, err, stderr.kept.String())
	return &result
}

// initProgress matches the lines of init's output that go to the log. The other lines are advice for a person at a
// terminal.
var initProgress = regexp.MustCompile(`^(Initializing |Downloading |- |\S+ has been successfully initialized)`)

// Init installs modules and providers and sets up the backend. It never upgrades or migrates. A workspace is needed
// only by the backends that have no default one.
func (e *Engine) Init(ctx context.Context, workspace string, args []string) *Result {
	stdout := &LineWriter{Each: func(line []byte) {
		if initProgress.Match(line) {
			e.Log(string(line))
		}
	}}
	return e.runDirectly(ctx, stdout, []string{"TF_WORKSPACE=" + workspace}, append([]string{"init", "-no-color", "-input=false"}, args...)...)
}

// Show writes a saved plan to w, as JSON or as text.
func (e *Engine) Show(ctx context.Context, w io.Writer, planFile string, asJSON bool) *Result {
	if asJSON {
		return e.runDirectly(ctx, w, nil, "show", "-no-color", "-json", planFile)
	}
	return e.runDirectly(ctx, w, nil, "show", "-no-color", planFile)
}

// Decrypt writes to w the state of another module, in dir, in the clear.
func (e *Engine) Decrypt(ctx context.Context, w io.Writer, dir string) *Result {
	return e.runDirectly(ctx, w, nil, "-chdir="+dir, "state", "pull")
}

// SetCommonArgs sets the arguments that are passed through the environment. Call it before any command. If varFile is
// not empty, every command but plan and apply gets it here. OpenTofu needs the variables to load a module, and so does
// Terraform if a variable is const.
func SetCommonArgs(varFile string) error {
	args := "-no-color"
	if varFile != "" {
		args += fmt.Sprintf(" '-var-file=%s'", varFile)
	}
	// PlanJSON and ApplyJSON would first start the engine once more, to ask for its version.
	errs := []error{os.Setenv("TF_CLI_ARGS_plan", "-json"), os.Setenv("TF_CLI_ARGS_apply", "-json")}
	for _, command := range []string{"init", "show", "untaint", "force_unlock", "state_pull", "state_push", "workspace_select", "workspace_new"} {
		errs = append(errs, os.Setenv("TF_CLI_ARGS_"+command, args))
	}
	return errors.Join(errs...)
}

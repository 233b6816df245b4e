package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/install"
	"github.com/driftsafe/driftsafe/internal/runner/module"
)

func isOwnSetting(entry string) bool { return strings.HasPrefix(entry, "DRIFTSAFE_") }

// setEnv sets entries of the form NAME=value.
func setEnv(entries ...string) error {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if os.Setenv(name, value) != nil {
			return specFailure("The environment variable %q cannot be set. Remove any NUL byte from it.", name)
		}
	}
	return nil
}

// maskInputs masks the assignment's secrets from now on.
func (r *run) maskInputs() {
	m := r.Module
	for _, v := range slices.Concat(m.Variables, m.Fallback, m.Backend, m.Env) {
		switch {
		case !v.Secret:
		case v.JSON != nil:
			r.masker.AddJSON(v.JSON)
		case !module.IsVarFile(v.Name): // Of a var file only the values are masked, after it is parsed.
			r.masker.Add(v.Text)
		}
	}
	if m.Source.Remote != nil {
		r.masker.Add(fetch.Secrets(*m.Source.Remote)...)
	}
}

// setRunEnv replaces the process's environment with the run's. So it applies to fetching the source as well as to the
// engine.
func (r *run) setRunEnv() error {
	os.Clearenv()
	entries := append(slices.Clone(r.environ), "HOME="+r.dirs.home(), "TMPDIR="+r.dirs.tmp(), "CHECKPOINT_DISABLE=1")
	for _, v := range r.Module.Env {
		value := v.Text
		if line := strings.TrimRight(value, "\r\n"); line != value && !strings.Contains(line, "\n") {
			r.log.printf("The environment variable %s ends in a newline, which is removed.", v.Name)
			value = line
		}
		entries = append(entries, v.Name+"="+value)
	}
	if err := setEnv(slices.DeleteFunc(entries, isOwnSetting)...); err != nil {
		return err
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TF_TOKEN_") {
			r.masker.Add(value)
		}
	}
	if name := os.Getenv("TF_WORKSPACE"); name != "" && name != r.workspace() {
		return specFailure("TF_WORKSPACE names another workspace than spec.backendWorkspace, which is %q. Remove it, and use that field.", r.workspace())
	}
	var err error
	if r.args, err = extractCLIArgs(); err != nil {
		return err
	}
	// The data folder stays where the engine puts it by default, since modules store paths that lead through it.
	return errors.Join(os.Unsetenv("TF_WORKSPACE"), os.Unsetenv("TF_DATA_DIR"), r.configureCLI())
}

func (r *run) workspace() string { return cmp.Or(r.Module.BackendWorkspace, module.DefaultWorkspace) }

func (r *run) configureCLI() error {
	config, err := install.CLIConfig(os.Getenv("TF_CLI_CONFIG_FILE"), r.Tools.CLIConfig, r.Tools.ProviderMirror)
	if err != nil || config == nil {
		return err
	}
	file, err := r.dirs.writePrivate("cli.tfrc", config)
	if err != nil {
		return err
	}
	return os.Setenv("TF_CLI_CONFIG_FILE", file)
}

// debugPath returns where the output that TF_LOG asks for goes: to the user's file, or through a pipe to the log.
func (r *runner) debugPath() (string, error) {
	if os.Getenv("TF_LOG")+os.Getenv("TF_LOG_CORE")+os.Getenv("TF_LOG_PROVIDER") == "" {
		return "", nil
	}
	if path := os.Getenv("TF_LOG_PATH"); path != "" && !strings.HasPrefix(path, "/dev/std") {
		return path, nil
	}
	if r.debugPipe != "" {
		return r.debugPipe, nil
	}
	path := r.dirs.debugPipe()
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return "", fmt.Errorf("making a pipe for TF_LOG: %w", err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0) // The pipe is open for writing too, so that it stays open between commands.
	if err != nil {
		return "", err
	}
	go func() { _, _ = io.Copy(&engine.LineWriter{Each: func(line []byte) { r.log.line(string(line)) }}, pipe) }()
	r.debugPipe = path
	return path, nil
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/install"
	"github.com/driftsafe/driftsafe/internal/runner/module"
)

// initResult describes a successful init.
type initResult struct {
	dataDir string
	// inputs is a digest of everything that init read. It is empty if another init could give another result from the
	// same inputs.
	inputs string
	// downloaded lists the files of the modules that it downloaded, before any plan wrote among them.
	downloaded fetch.FileList
}

// setAsideDataDir moves the last init's data folder out of the source, which is about to be replaced.
func (r *runner) setAsideDataDir() error {
	dir := r.lastInit.dataDir
	r.lastInit.dataDir = ""
	if dir == "" {
		return nil
	}
	if err := remove(r.dirs.savedDataDir()); err != nil {
		return err
	}
	return ignoreMissing(os.Rename(dir, r.dirs.savedDataDir()))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// initialize runs init. It skips init if the last run's data folder was made from the same inputs, and uses that folder
// instead.
func (r *run) initialize(ctx context.Context, binary install.Binary) (err error) {
	if err := r.openEngine(binary); err != nil {
		return err
	}
	if r.lock, err = r.module.Lock(r.Locked); err != nil {
		return err
	}
	dataDir := filepath.Join(r.module.Dir, module.DataDir)
	if err := remove(dataDir); err != nil { // A committed one was made for another machine and backend.
		return err
	}
	before := r.lastInit
	r.lastInit = initResult{}
	if before.inputs != "" && before.inputs == r.initInputs(binary) && os.Rename(r.dirs.savedDataDir(), dataDir) == nil {
		r.log.line("Already initialized.")
		r.lastInit = initResult{dataDir, before.inputs, before.downloaded}
		return nil
	}
	if err := r.init(ctx, dataDir); err != nil {
		return err
	}
	downloaded, err := r.module.ListDownloaded()
	if err != nil {
		return err
	}
	r.lastInit = initResult{dataDir, r.initInputs(binary), downloaded}
	return nil
}

func (r *run) openEngine(binary install.Binary) (err error) {
	if r.engine, err = engine.New(binary.Path, r.module.Dir); err != nil {
		return err
	}
	r.engine.Log = r.log.line
	r.engine.DebugPath, err = r.debugPath()
	return err
}

// initInputs returns a digest of everything that init reads. It returns "" if the result of init does not follow from
// that alone.
func (r *run) initInputs(binary install.Binary) string {
	parts, known := r.module.Requirements()
	locked, err := r.lock.Locked()
	if !known || err != nil {
		return ""
	}
	if r.module.Backend != nil {
		parts = append(parts, string(r.module.Backend.File()))
	}
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TF_VAR_") })
	slices.Sort(environ)
	return plan.Digest(r.DigestKey, slices.Concat(parts, environ, r.args.init, []string{
		binary.Path, binary.Version, r.module.Dir, r.workspace(), locked.File, r.Tools.CLIConfig, r.Tools.ProviderMirror,
	})...)
}

func (r *run) init(ctx context.Context, dataDir string) error {
	if err := os.Mkdir(dataDir, 0o755); err != nil {
		return err
	}
	// Only the providers of an earlier run's data folder are used again. Init checks them against the lock file.
	if err := ignoreMissing(os.Rename(filepath.Join(r.dirs.savedDataDir(), "providers"), filepath.Join(dataDir, "providers"))); err != nil {
		return err
	}
	cache := install.ProviderCache(r.cacheDir)
	if err := cache.Prepare(r.lock.Path, dataDir); err != nil {
		r.log.printf("The provider cache could not be read: %v", err)
	}
	args, err := r.initArgs()
	if err != nil {
		return err
	}
	workspace := ""
	if b := r.module.Backend; b != nil && (b.Type == "cloud" || b.Type == "remote") && r.workspace() != module.DefaultWorkspace {
		workspace = r.workspace()
	}
	result := r.engine.Init(ctx, workspace, args)
	if released, err := r.unlockMismatchedProviders(result); err != nil {
		return err
	} else if released {
		result = r.engine.Init(ctx, workspace, args)
	}
	if err := r.checkResult(ctx, result); err != nil {
		return err
	}
	r.background.Go(func() {
		if err := cache.Publish(r.lock.Path, dataDir); err != nil {
			r.log.printf("The provider cache could not be written: %v", err)
		}
	})
	return r.selectWorkspace(ctx, dataDir)
}

func (r *run) initArgs() ([]string, error) {
	args := slices.Clone(r.args.init)
	if r.module.Backend == nil {
		return args, nil
	}
	settings := r.module.Backend.File()
	if len(settings) == 0 {
		return args, nil
	}
	file, err := r.dirs.writePrivate("backend.tfbackend", settings)
	return append(args, "-backend-config="+file), err
}

var versionMismatch = regexp.MustCompile(`locked provider (\S+) \S+ does not match configured version constraint`)

// unlockMismatchedProviders unlocks the providers that an earlier run chose and the module's constraints no longer allow.
func (r *run) unlockMismatchedProviders(result *engine.Result) (bool, error) {
	var providers []string
	for _, d := range result.Diagnostics {
		if match := versionMismatch.FindStringSubmatch(strings.Join(strings.Fields(d.Detail), " ")); match != nil {
			providers = append(providers, match[1])
		}
	}
	released, err := r.lock.RemoveProviders(providers)
	if released {
		r.log.printf("The version constraints have changed, so a version is chosen anew for %s.", strings.Join(providers, ", "))
	}
	return released, err
}

func (r *run) selectWorkspace(ctx context.Context, dataDir string) error {
	switch {
	case r.workspace() == module.DefaultWorkspace:
		return nil
	case r.module.Managed(): // A local workspace does not have to be created. This file selects it.
		return os.WriteFile(filepath.Join(dataDir, "environment"), []byte(r.workspace()), 0o600)
	}
	if err := r.checkResult(ctx, r.engine.SelectWorkspace(ctx, r.workspace())); err != nil {
		return fmt.Errorf("selecting the backend's workspace: %w", err)
	}
	return nil
}

package runner

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/install"
	"github.com/driftsafe/driftsafe/internal/runner/module"
	"github.com/driftsafe/driftsafe/internal/source"
)

// setUp gets the source, the engine and the state, and initializes the module. Work that only has to end before the
// first report is started on beforeReport.
func (r *run) setUp(ctx context.Context, beforeReport *errgroup.Group) error {
	started := time.Now()
	r.maskInputs()
	if err := errors.Join(r.setAsideDataDir(), r.dirs.reset()); err != nil {
		return err
	}
	if err := r.setRunEnv(); err != nil {
		return err
	}
	var (
		binary install.Binary
		stored *snapshot
	)
	getting, getCtx := errgroup.WithContext(ctx)
	getting.Go(func() error { return r.fetch(getCtx) })
	getting.Go(func() (err error) {
		binary, err = r.findEngine(getCtx)
		return err
	})
	if r.HasState {
		getting.Go(func() (err error) {
			stored, err = r.downloadState(getCtx, protocol.RouteState)
			return err
		})
	}
	if err := getting.Wait(); err != nil {
		return err
	}
	if err := r.readModule(); err != nil {
		return err
	}
	r.log.printf("%s %s", r.Tools.Engine.Name, binary.Version)
	if r.KeepSource {
		r.uploadSource(ctx, beforeReport)
	}
	if err := r.writeStateFile(stored); err != nil {
		return err
	}
	if err := r.listSource(); err != nil {
		return err
	}
	var initializing errgroup.Group
	initializing.Go(func() error { return r.sourceFiles.ComputeIDs(r.dirs.source()) })
	initializing.Go(func() error { return r.initialize(ctx, binary) })
	if err := initializing.Wait(); err != nil {
		return err
	}
	locked, err := r.lock.Locked()
	if err != nil {
		return err
	}
	r.setup = &protocol.Setup{
		Took: time.Since(started), EngineVersion: binary.Version, Backend: r.backend(), Locked: locked,
		EphemeralVariables: r.module.EphemeralVariables(),
	}
	if r.isCheckout() {
		beforeReport.Go(func() error { return r.addUsedPaths(ctx) })
	}
	return nil
}

// findEngine returns the engine for this run. A warm runner uses the last run's engine again if it fits the request.
func (r *run) findEngine(ctx context.Context) (install.Binary, error) {
	request := r.Tools.Engine
	if request.Version == r.binary.Version && request.Name == r.binaryRequest.Name || request == r.binaryRequest {
		if _, err := os.Stat(r.binary.Path); err == nil {
			return r.binary, nil
		}
	}
	binary, err := install.Engine(ctx, request, r.cacheDir, r.dirs.engines())
	r.binary, r.binaryRequest = binary, request
	return binary, err
}

func (r *run) fetch(ctx context.Context) error {
	from, dir := r.Module.Source, r.dirs.source()
	switch {
	case from.Archive:
		return r.fetchArchive(ctx)
	case from.Remote != nil:
		r.log.printf("Fetching %s at %s", from.Remote, from.Pin)
		return fetch.Fetch(ctx, *from.Remote, from.Pin, dir)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return fetch.WriteFiles(dir, from.Files)
}

func (r *run) fetchArchive(ctx context.Context) error {
	path := r.dirs.private("source.tar.gz")
	_, err := r.gateway.download(ctx, r.Run, protocol.RouteSource, path)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		switch refused.status {
		case http.StatusNotFound:
			return &source.Error{Reason: source.SourceUnavailable, Message: refused.reason, Retryable: true}
		case http.StatusUnprocessableEntity:
			return &source.Error{Reason: source.InvalidSource, Message: refused.reason}
		}
	}
	if err != nil {
		return err
	}
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(fetch.Unpack(archive, r.Module.Source.Pin, r.dirs.source()), archive.Close(), os.Remove(path))
}

func (r *run) isTofu() bool { return r.Tools.Engine.Name == protocol.OpenTofu }

func (r *run) varFiles() []string { return slices.Concat(r.args.varFiles, r.Module.VarFiles) }

// readModule reads the module, and prepares its backend settings and variables.
func (r *run) readModule() (err error) {
	if r.module, err = module.Load(r.dirs.source(), r.Module.Path, r.isTofu()); err != nil {
		return err
	}
	if err := r.module.Configure(r.args.backend, r.Module.Backend); err != nil {
		return err
	}
	if r.inputs, err = r.module.Inputs(os.Environ(), r.varFiles(), slices.Concat(r.args.variables, r.Module.Variables)); err != nil {
		return err
	}
	if err := r.writeVariables(r.inputs); err != nil {
		return err
	}
	for _, note := range r.inputs.Notes {
		r.log.line(note)
	}
	if err := engine.SetCommonArgs(r.commonVarFile()); err != nil {
		return err
	}
	if r.Module.Source.Remote == nil {
		return nil
	}
	gitEnv, err := fetch.GitEnv(*r.Module.Source.Remote, r.dirs.private(""))
	if err != nil {
		return err
	}
	return setEnv(gitEnv...)
}

// commonVarFile returns the var file if the engine may need variables just to load the module. Otherwise it returns "".
func (r *run) commonVarFile() string {
	for _, v := range r.module.Variables {
		if r.isTofu() || v.Const {
			return r.dirs.varFile()
		}
	}
	return ""
}

// writeVariables masks the inputs' secrets, and writes the var file.
func (r *run) writeVariables(inputs *module.Inputs) error {
	for _, secret := range inputs.Secrets {
		r.masker.AddJSON(secret)
	}
	data, err := inputs.File()
	if err != nil {
		return err
	}
	return os.WriteFile(r.dirs.varFile(), data, 0o600)
}

func (r *run) backend() protocol.Backend {
	if r.module.Managed() {
		return protocol.Backend{Type: protocol.Managed}
	}
	return protocol.Backend{Type: r.module.Backend.Type, Digest: plan.Digest(r.DigestKey, append(r.module.Backend.Location(), r.workspace())...)}
}

// usedPaths lists every path of the source that the module reads, or nothing if that is not known.
func (r *run) usedPaths() []string {
	watched := r.Module.Source.WatchPaths
	inputs, err := r.inputs.With(r.Module.Fallback)
	if len(watched) == 0 && (err != nil || !inputs.ReadsOnlyKnownPaths()) {
		return nil
	}
	backendFiles := slices.DeleteFunc(slices.Clone(r.args.backend), func(arg string) bool { return strings.Contains(arg, "=") })
	// source.path is listed as it was given too. It may be a link, and a commit can change where it points.
	paths := slices.Concat(r.module.Paths(append(backendFiles, r.varFiles()...)), watched, []string{filepath.Clean(r.Module.Path)})
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (r *run) addUsedPaths(ctx context.Context) error {
	uses := r.usedPaths()
	if uses == nil {
		return nil
	}
	content, err := fetch.Content(ctx, r.dirs.source(), r.Module.Source.Pin, uses)
	if err != nil {
		r.log.printf("Every new commit will start a run, since the paths in use could not be read: %v", err)
		return nil
	}
	r.setup.Uses, r.setup.Content = uses, content
	return nil
}

var errSourceTooLarge = errors.New("its archive is over 50 MiB")

// cappedBuffer is a buffer that refuses to grow past protocol.MaxSourceBytes.
type cappedBuffer struct{ data bytes.Buffer }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > protocol.MaxSourceBytes {
		return 0, errSourceTooLarge
	}
	return b.data.Write(p)
}

// uploadSource packs the source before the run writes to it, and starts the upload on beforeReport. A later destroy
// uses that copy.
func (r *run) uploadSource(ctx context.Context, beforeReport *errgroup.Group) {
	var (
		archive cappedBuffer
		paths   []string
	)
	// Only pack the used paths if they are certain. What a downloaded module reads is known only after init, and
	// watchPaths may be incomplete.
	if !r.module.Downloads() && len(r.Module.Source.WatchPaths) == 0 {
		paths = r.usedPaths()
	}
	err := fetch.Pack(&archive, r.dirs.source(), paths)
	if errors.Is(err, errSourceTooLarge) && paths == nil && len(r.Module.Source.WatchPaths) > 0 {
		archive = cappedBuffer{}
		err = fetch.Pack(&archive, r.dirs.source(), r.usedPaths())
	}
	beforeReport.Go(func() error {
		if err == nil {
			err = r.gateway.putSource(ctx, r.Run, archive.data.Bytes())
		}
		if err != nil {
			r.log.printf("No copy of the source is kept for a later destroy: %v", err)
		}
		return nil
	})
}

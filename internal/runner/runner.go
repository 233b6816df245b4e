// Package runner does the steps of a run and reports their facts. It decides nothing: the gateway names each step.
//
// A runner owns its process, whose environment it sets for each run and whose orphans it adopts.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/install"
)

const (
	// claimTimeout is how long a runner with no run waits for the gateway.
	claimTimeout = 10 * time.Minute
	// softMemoryLimit makes the collector work harder near it, which leaves the pod's memory to the engine.
	softMemoryLimit = 100 << 20
	// gcPercent lets a small run end with hardly a collection.
	gcPercent = 400
)

// runner is what lasts from one run to the next.
type runner struct {
	gateway  *gateway
	log      *log
	dirs     folders
	cacheDir string
	// environ is the pod's environment, without the runner's own settings.
	environ []string

	// binary is the engine that was found for binaryFor.
	binary    install.Binary
	binaryFor protocol.EngineRequest
	// debugPipe leads to the log, once a run has asked for TF_LOG.
	debugPipe string
	// initialized says what the engine's data folder was made for, if it was.
	initialized initialized
}

// Main runs as the pod's environment says, until there is nothing left to do. It returns the exit code.
func Main() int {
	debug.SetMemoryLimit(softMemoryLimit)
	debug.SetGCPercent(gcPercent)
	// The signals stay caught for good, so that a second one cannot end the runner, and the engine with it.
	life, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A reader of the log that goes away must not end an apply either.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	r, err := newRunner(os.Stdout)
	if err == nil {
		err = r.serve(life)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		fmt.Printf("The runner stops, since %v\n", refused)
		return 0
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "The runner cannot go on: %v\n", err)
		return 1
	}
	return 0
}

func newRunner(stdout io.Writer) (*runner, error) {
	for _, name := range []string{protocol.EnvGateway, protocol.EnvNamespace, protocol.EnvState, protocol.EnvTokenFile, protocol.EnvWorkDir} {
		if os.Getenv(name) == "" {
			return nil, fmt.Errorf("%s is not set; the runner is started by the manager, in a Job", name)
		}
	}
	if err := guardProcess(); err != nil {
		return nil, err
	}
	work, err := filepath.Abs(os.Getenv(protocol.EnvWorkDir))
	if err != nil {
		return nil, err
	}
	log := newLog(stdout)
	base := strings.TrimRight(os.Getenv(protocol.EnvGateway), "/") + protocol.Base(os.Getenv(protocol.EnvNamespace), os.Getenv(protocol.EnvState))
	gateway, err := newGateway(base, os.Getenv(protocol.EnvCA), os.Getenv(protocol.EnvTokenFile), log)
	if err != nil {
		return nil, err
	}
	return &runner{
		gateway: gateway, log: log, dirs: folders{work}, cacheDir: os.Getenv(protocol.EnvCacheDir),
		environ: slices.DeleteFunc(os.Environ(), isOwnSetting),
	}, nil
}

// serve does the pod's first run, and further ones while it is kept warm. life ends when the pod is told to stop.
func (r *runner) serve(life context.Context) error {
	ctx, cancel := context.WithTimeout(life, claimTimeout)
	defer cancel()
	assignment, err := r.gateway.claim(ctx)
	for err == nil {
		var keepWarm time.Duration
		if keepWarm, err = r.newRun(assignment).do(life); err != nil || keepWarm == 0 || life.Err() != nil {
			return err
		}
		if assignment, err = r.stayWarm(life, keepWarm); disowned(err) || errors.Is(err, errCold) {
			fmt.Println("No longer kept warm.")
			return nil
		}
	}
	if life.Err() != nil {
		return nil
	}
	return err
}

var errCold = errors.New("no run came in time")

// stayWarm waits for the next run. The gateway ends the wait; without one, as after an uninstall, the runner does.
func (r *runner) stayWarm(life context.Context, keep time.Duration) (*protocol.Assignment, error) {
	endOrphans()
	debug.FreeOSMemory()
	ctx, cancel := context.WithTimeoutCause(life, keep+min(keep, claimTimeout), errCold)
	defer cancel()
	assignment, err := r.gateway.next(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return assignment, nil
}

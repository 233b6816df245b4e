// Package runner does the steps of a run and reports their facts. It decides nothing: the gateway names each step.
//
// A runner needs a process of its own. It replaces the environment for each run, and it becomes the parent of any
// process that the engine leaves behind.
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
	// softMemoryLimit makes the garbage collector work harder when the runner's heap comes near it. That leaves the
	// pod's memory to the engine.
	softMemoryLimit = 100 << 20
	// gcPercent is high, so that a small run ends with almost no garbage collection.
	gcPercent = 400
)

// runner has everything that is kept from one run to the next.
type runner struct {
	gateway  *gateway
	log      *log
	dirs     folders
	cacheDir string
	// environ is the pod's environment, without the runner's own settings.
	environ []string

	// binary is the engine that was found for binaryRequest.
	binary        install.Binary
	binaryRequest protocol.EngineRequest
	// debugPipe is a named pipe whose content goes to the log. It is empty until a run sets TF_LOG.
	debugPipe string
	// lastInit describes the last successful init. It is zero if there was none.
	lastInit initResult
}

// Main runs as the pod's environment says, until there is nothing left to do. It returns the exit code.
func Main() int {
	debug.SetMemoryLimit(softMemoryLimit)
	debug.SetGCPercent(gcPercent)
	// The signals stay caught until the process ends. Otherwise a second signal would end the runner, and the engine
	// with it.
	podCtx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// An apply must also go on when the process that reads the log has gone.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	r, err := newRunner(os.Stdout)
	if err == nil {
		err = r.serve(podCtx)
	}
	if refused, ok := errors.AsType[*refusedError](err); ok {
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
	if err := protectProcess(); err != nil {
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

// serve does the pod's first run, and more runs while the pod is kept warm. podCtx ends when the pod is told to stop.
func (r *runner) serve(podCtx context.Context) error {
	ctx, cancel := context.WithTimeout(podCtx, claimTimeout)
	defer cancel()
	assignment, err := r.gateway.claim(ctx)
	for err == nil {
		var keepWarm time.Duration
		if keepWarm, err = r.newRun(assignment).runSteps(podCtx); err != nil || keepWarm == 0 || podCtx.Err() != nil {
			return err
		}
		if assignment, err = r.stayWarm(podCtx, keepWarm); runIsLost(err) || errors.Is(err, errNoNextRun) {
			fmt.Println("No longer kept warm.")
			return nil
		}
	}
	if podCtx.Err() != nil {
		return nil
	}
	return err
}

var errNoNextRun = errors.New("no run came in time")

// stayWarm waits for the next run. Normally the gateway says when to stop waiting. If there is no gateway, as after an
// uninstall, the runner stops after a timeout of its own.
func (r *runner) stayWarm(podCtx context.Context, keep time.Duration) (*protocol.Assignment, error) {
	killOrphans()
	debug.FreeOSMemory()
	ctx, cancel := context.WithTimeoutCause(podCtx, keep+min(keep, claimTimeout), errNoNextRun)
	defer cancel()
	assignment, err := r.gateway.next(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return assignment, nil
}

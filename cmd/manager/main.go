// Command manager runs driftsafe's controllers and its gateway.
package main

import (
	"flag"
	"os"
	"runtime/debug"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/driftsafe/driftsafe/internal/manager"
	"github.com/driftsafe/driftsafe/internal/version"
)

// gcPercent trades a little CPU for memory: the heap is mostly caches, which never become garbage.
const gcPercent = 40

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	options, logging := manager.DefaultOptions(), zap.Options{}
	options.Bind(flag.CommandLine)
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	logger := zap.New(zap.UseFlagOptions(&logging))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	logger.Info("Starting", "version", version.Version)
	if err := manager.Run(signals.SetupSignalHandler(), config.GetConfigOrDie(), options); err != nil {
		logger.Error(err, "The manager stopped")
		os.Exit(1)
	}
}

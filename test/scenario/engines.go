package scenario

import (
	"testing"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// Engines names both engines.
var Engines = []string{v1alpha1.EngineTerraform, v1alpha1.EngineOpenTofu}

// EachEngine runs a subtest for each engine, on a fixture of its own from start.
func EachEngine[F any](t *testing.T, start func(*testing.T) F, test func(f F, engine Edit)) {
	t.Helper()
	for _, engine := range Engines {
		t.Run(engine, func(t *testing.T) { test(start(t), Engine(engine)) })
	}
}

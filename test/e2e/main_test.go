//go:build cluster

// Package e2e_test tests real pods, through the chart, on the cluster of `make dev-up`. A test that disturbs the whole
// cluster does not call t.Parallel, and so has it alone.
package e2e_test

import (
	"flag"
	"log"
	"testing"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

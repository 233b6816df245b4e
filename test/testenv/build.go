package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// Build returns the path of one of the programs under cmd. It lies in Go's build cache, so that test processes share
// it, and the go command leaves it alone while it is up to date.
func Build(tb testing.TB, program string) string {
	tb.Helper()
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	scenario.Must(tb, err)
	checkout := sha256.Sum256([]byte(testtool.Root()))
	dir := filepath.Join(strings.TrimSpace(string(cache)), fmt.Sprintf("driftsafe-bin-%x", checkout[:6]))
	scenario.Must(tb, os.MkdirAll(dir, 0o755))
	path := filepath.Join(dir, program)
	lock, err := os.Create(path + ".lock")
	scenario.Must(tb, err)
	defer func() { scenario.Must(tb, lock.Close()) }()
	scenario.Must(tb, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/"+program)
	cmd.Dir = testtool.Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("building %s: %v\n%s", program, err, out)
	}
	return path
}

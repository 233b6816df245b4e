// Package faketest sets up the fake cloud and its provider for a test. Package
// fakecloud documents both.
package faketest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/fakecloud"
)

// The provider's address and version.
const (
	Source  = "driftsafe.test/test/fake"
	Version = "1.0.0"
)

// Start runs a cloud on loopback until the test ends.
func Start(tb testing.TB) *fakecloud.Client {
	tb.Helper()
	server := httptest.NewServer(fakecloud.NewServer())
	tb.Cleanup(func() {
		// Close alone would wait for calls that a gate holds.
		server.CloseClientConnections()
		server.Close()
	})
	return fakecloud.NewClient(server.URL, "test")
}

// Header returns the start of a module whose provider talks to cloud.
func Header(cloud *fakecloud.Client) string {
	return fmt.Sprintf(`terraform {
  required_providers {
    fake = { source = %q, version = %q }
  }
}

provider "fake" {
  endpoint = %q
}
`, Source, Version, cloud.Endpoint)
}

// Import returns the block that imports the object of an id as fake_object.name.
func Import(name, id string) string {
	return fmt.Sprintf("import {\n  to = fake_object.%s\n  id = %q\n}\n", name, id)
}

// CLIConfig returns a file for TF_CLI_CONFIG_FILE that installs the fake
// provider and those of testtool.Providers, and nothing else.
func CLIConfig(tb testing.TB) string {
	tb.Helper()
	config := fmt.Sprintf(`disable_checkpoint = true
provider_installation {
  filesystem_mirror {
    path = %q
  }
  filesystem_mirror {
    path = %q
  }
}
`, Mirror(tb), testtool.Providers(tb))
	path := filepath.Join(tb.TempDir(), "terraformrc")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// Mirror returns an unpacked filesystem mirror with the provider, which is
// statically linked and built once for all test processes.
func Mirror(tb testing.TB) string {
	tb.Helper()
	mirror, err := buildOnce()
	if err != nil {
		tb.Fatalf("building the fake provider: %v", err)
	}
	return mirror
}

var buildOnce = sync.OnceValues(build)

// build keeps the mirror in Go's build cache, which is writable wherever tests
// run. The go command leaves a binary that is up to date alone.
func build() (mirror string, err error) {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		return "", err
	}
	checkout := sha256.Sum256([]byte(testtool.Root()))
	mirror = filepath.Join(string(bytes.TrimSpace(cache)), fmt.Sprintf("driftsafe-fake-%x", checkout[:6]))
	lock, err := os.Create(mirror + ".lock")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	binary := filepath.Join(mirror, Source, Version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-fake_v"+Version)
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./test/fakecloud/cmd/terraform-provider-fake")
	cmd.Dir = testtool.Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return mirror, nil
}

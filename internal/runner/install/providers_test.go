package install

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/runner/lockfile"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/servers"
)

// run is one Job's working folder.
type run struct {
	t                 *testing.T
	engine, dir       string
	lockFile, dataDir string
	env               []string
}

func newRun(t *testing.T, release, caFile string, config, lock []byte) run {
	dir := t.TempDir()
	r := run{t: t, engine: testtool.Engine(t, release), dir: dir, lockFile: filepath.Join(dir, ".terraform.lock.hcl"), dataDir: filepath.Join(dir, ".terraform")}
	r.env = []string{"HOME=" + dir, "CHECKPOINT_DISABLE=1", "SSL_CERT_FILE=" + caFile, "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "cli.tfrc")}
	must(t, os.WriteFile(filepath.Join(dir, "cli.tfrc"), config, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`resource "random_id" "a" { byte_length = 4 }`), 0o600))
	if lock != nil {
		must(t, os.WriteFile(r.lockFile, lock, 0o600))
	}
	return r
}

func (r run) command(name string) {
	r.t.Helper()
	cmd := exec.Command(r.engine, name, "-no-color")
	cmd.Dir, cmd.Env = r.dir, r.env
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(out), "CLI configuration") {
		r.t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// init does what the runner does, and returns the lock file.
func (r run) init(cache Providers) []byte {
	r.t.Helper()
	must(r.t, cache.Prepare(r.lockFile, r.dataDir))
	r.command("init")
	must(r.t, cache.Publish(r.lockFile, r.dataDir))
	lock, err := os.ReadFile(r.lockFile)
	must(r.t, err)
	return lock
}

func newMirror(t *testing.T) (*servers.ProviderMirror, []byte) {
	mirror := servers.NewProviderMirror(t)
	mirror.Add("hashicorp/random", "3.9.0")
	config, err := CLIConfig("", "", mirror.URL)
	must(t, err)
	return mirror, config
}

func TestSecondRunDownloadsNoProvider(t *testing.T) {
	mirror, config := newMirror(t)
	for _, release := range []string{"terraform-1.5.7", "terraform-1.15.5", "tofu-1.9.1", "tofu-1.11.5"} {
		t.Run(release, func(t *testing.T) {
			cache, before := ProviderCache(t.TempDir()), mirror.Downloads()
			lock := newRun(t, release, mirror.CAFile, config, nil).init(cache)
			second := newRun(t, release, mirror.CAFile, config, lock)
			second.init(cache)
			second.command("validate")
			if n := mirror.Downloads() - before; n != 1 {
				t.Errorf("two runs made %d downloads", n)
			}
		})
	}
}

func TestProviderCacheTrustsOnlyTheLockFile(t *testing.T) {
	mirror, config := newMirror(t)
	cache := ProviderCache(t.TempDir())
	start := func(lock []byte) run { return newRun(t, "terraform-1.15.5", mirror.CAFile, config, lock) }
	damage := func(r run) {
		binaries, err := filepath.Glob(filepath.Join(r.dataDir, "providers/*/*/*/*/*/terraform-provider-*"))
		must(t, err)
		must(t, os.WriteFile(binaries[0], []byte("altered"), 0o755))
	}
	first := start(nil)
	lock := first.init(cache)

	damage(first)
	if err := ProviderCache(t.TempDir()).Publish(first.lockFile, first.dataDir); !errors.Is(err, errHashNotInLockFile) {
		t.Errorf("publishing an altered provider: %v", err)
	}

	warm := start(lock)
	warm.init(cache)
	damage(warm) // Through the link, in the cache itself.
	warm.init(cache)
	start(lock).init(cache)
	if mirror.Downloads() != 2 {
		t.Errorf("%d downloads; the damaged entry should be replaced once", mirror.Downloads())
	}

	mirror.AddAs("hashicorp/random", "3.9.0", "3.10.0")
	if lock := start(nil).init(cache); !strings.Contains(string(lock), `"3.10.0"`) {
		t.Errorf("a first run did not take the newest version:\n%s", lock)
	}
}

func TestCLIConfig(t *testing.T) {
	mirror, _ := newMirror(t)
	for name, base := range map[string]string{
		"HCL":  "\ufeff# Ours.\r\ncredentials \"a.example.com\" { token = \"mine\" }\r\nprovider_installation {\r\n direct {}\r\n}\r\n",
		"JSON": `{"credentials": {"a.example.com": {"token": "mine"}}, "provider_installation": {"direct": {}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			baseFile := filepath.Join(t.TempDir(), "rc")
			must(t, os.WriteFile(baseFile, []byte(base), 0o600))
			operator := `disable_checkpoint = true
provider_installation {
  direct { include = ["private.example.com/*/*"] } // Not mirrored.
  dev_overrides { "example.com/a/b" = "` + t.TempDir() + `" }
}`
			config, err := CLIConfig(baseFile, operator, mirror.URL+"\n")
			must(t, err)
			for words, want := range map[string]int{"direct": 1, "private.example.com": 1, `"mine"`: 1, "disable_checkpoint": 1, "provider_installation": 1} {
				if got := strings.Count(string(config), words); got != want {
					t.Fatalf("%q appears %d times in\n%s", words, got, config)
				}
			}
			newRun(t, "terraform-1.5.7", mirror.CAFile, config, nil).command("init")
		})
	}

	if config, err := CLIConfig(testtool.CLIConfig(t), "", ""); config != nil || err != nil {
		t.Errorf("with nothing to add: %q, %v", config, err)
	}
	_, err := CLIConfig("", "a = 1\ntoken = canary canary", "")
	wantError(t, err, false, "line 2")
	_, err = CLIConfig("", "", "http://mirror.example.com")
	wantError(t, err, false, "https://")
}

func FuzzParseLock(f *testing.F) {
	f.Add([]byte("provider \"registry.terraform.io/hashicorp/random\" {\n version = \"3.9.0\"\n hashes = [\"h1:AAAA\"]\n}"))
	f.Add([]byte("provider \"../../x\" {\n version = \"1\"\n}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		locked, _ := lockfile.Parse(text)
		for _, l := range locked {
			if !filepath.IsLocal(filepath.Join(l.Address, l.Version)) || strings.Contains(providerPrefix(l), "/") {
				t.Fatalf("%+v leaves its folder", l)
			}
		}
	})
}

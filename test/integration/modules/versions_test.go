package modules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const cacheClaim = "cache"

const randomModule = counter + `resource "random_id" "name" { byte_length = 4 }`

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	sc.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// useMirror restarts the manager with a provider mirror. The edit makes a workspace trust it, and hides the
// providers of the runner's image.
func useMirror(t *testing.T, more testenv.Option) (*servers.ProviderMirror, sc.Edit) {
	t.Helper()
	mirror := servers.NewProviderMirror(t)
	testenv.Shared(t).Manager.Restart(t, func(o *manager.Options) { o.ProviderMirror, o.CacheClaim = mirror.URL, cacheClaim }, more)
	return mirror, sc.All(sc.Env("SSL_CERT_FILE", mirror.CAFile), sc.Env("TF_CLI_CONFIG_FILE", tempFile(t, "disable_checkpoint = true")))
}

func (f *fixture) createCache() {
	f.t.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: cacheClaim}}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	f.Create(claim)
}

func TestDownloadsAreCachedAndPinnedUntilAnUpgrade(t *testing.T) {
	releases := servers.NewReleases(t)
	key := tempFile(t, releases.Key)
	mirror, trust := useMirror(t, func(o *manager.Options) {
		o.TerraformMirror, o.OpenTofuMirror, o.TerraformKeyFile, o.OpenTofuKeyFile = releases.URL, releases.URL, key, key
	})
	f := alone(t)
	f.createCache()
	downloads := func() int { return releases.Downloads() + mirror.Downloads() }
	var all []*sc.Workspace
	want := func(terraform, tofu, provider string) {
		t.Helper()
		for i, version := range []string{terraform, tofu} {
			w := all[i]
			w.Wait("it is in sync on "+version, func(ws *api.TerraformWorkspace) bool {
				return sc.Ready(ws).Reason == api.ReasonInSync && ws.Status.Engine == sc.Engines[i]+" "+version
			})
			sc.Equal(f, "the run's engine", w.LastRun().Status.Engine, sc.Engines[i]+" "+version)
			f.Contains("the kept lock file", w.Ledger().Pins.Providers.File, `"`+provider+`"`)
		}
	}

	releases.Add("terraform-1.5.7")
	releases.Add("tofu-1.9.1")
	mirror.AddAs("hashicorp/random", "3.9.0", "3.8.0")
	noEngines := sc.Env("PATH", t.TempDir())
	for _, engine := range sc.Engines {
		all = append(all, f.Apply(strings.ToLower(engine), sc.Module(randomModule), trust, noEngines,
			sc.Spec(func(s *api.WorkspaceSpec) { s.Engine = api.Engine{Name: engine, Version: "~> 1.5"} })))
	}
	want("1.5.7", "1.9.1", "3.8.0")
	sc.Equal(f, "the downloads of the first runs", downloads(), 4)

	releases.Add("terraform-1.15.5")
	releases.Add("tofu-1.11.5")
	mirror.Add("hashicorp/random", "3.9.0")
	for _, w := range all {
		w.Update(sc.Var("n", 1))
	}
	want("1.5.7", "1.9.1", "3.8.0")
	sc.Equal(f, "the downloads after the second runs", downloads(), 4)

	for _, w := range all {
		w.Annotate(api.UpgradeAnnotation, "now")
	}
	want("1.15.5", "1.11.5", "3.9.0")

	before := releases.Downloads()
	alone(t).Apply("app", sc.Module(counter), noEngines).WaitReady()
	sc.Equal(f, "the downloads of another namespace", releases.Downloads()-before, 1)
}

func TestALockFileFromAMacIsHonoured(t *testing.T) {
	mirror, trust := useMirror(t, func(*manager.Options) {})
	zipHash := mirror.AddAs("hashicorp/random", "3.9.0", "3.8.0")
	mirror.Add("hashicorp/random", "3.9.0")
	// Such a file has the h1: hash of its own platform, and the zh: hashes of all.
	lockFile := func(zipHash string) sc.Edit {
		var text strings.Builder
		for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
			fmt.Fprintf(&text, "provider \"%s/hashicorp/random\" {\n  version = \"3.8.0\"\n  hashes = [\"h1:%s=\", %q]\n}\n", registry, strings.Repeat("A", 43), zipHash)
		}
		return sc.Files(files{".terraform.lock.hcl": text.String()})
	}
	sc.EachEngine(t, start, func(f *fixture, engine sc.Edit) {
		w := f.Apply("app", sc.Module(randomModule), engine, trust, lockFile("zh:"+strings.Repeat("0", 64)))
		f.wantStalled(w, api.ReasonPlanFailed, "checksum")
		w.Update(lockFile(zipHash))
		w.WaitReady()
		sc.Equal(f, "the downloads of a newer version", mirror.Requests("3.9.0.zip"), 0)
	})
}

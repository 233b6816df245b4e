package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/servers"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, retryable bool, words string) {
	t.Helper()
	var e *Error
	if !errors.As(err, &e) || e.Retryable != retryable || !strings.Contains(e.Message, words) || strings.Contains(e.Message, "canary") {
		t.Fatalf("got %#v, want %q and retryable = %t", err, words, retryable)
	}
}

// emptyImage gives the test a PATH without engines.
func emptyImage(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	return dir
}

func TestRealEnginesAreDownloadedOnce(t *testing.T) {
	emptyImage(t)
	for _, c := range []struct{ name, command, version string }{{protocol.Terraform, "terraform", "1.5.7"}, {protocol.OpenTofu, "tofu", "1.9.1"}} {
		t.Run(c.name, func(t *testing.T) {
			releases, cache := servers.NewReleases(t), t.TempDir()
			releases.Add(c.command + "-" + c.version)
			r := protocol.EngineRequest{Name: c.name, Version: "v" + c.version + "\n", Mirror: releases.URL + "/", Key: strings.ReplaceAll(releases.Key, "\n", "\r\n")}
			_, err := Engine(t.Context(), r, cache, t.TempDir())
			must(t, err)
			requests := releases.Requests("")

			_, err = Engine(t.Context(), r, cache, t.TempDir())
			must(t, err)
			if releases.Requests("") != requests {
				t.Errorf("%d requests by the second run", releases.Requests("")-requests)
			}
			// A constraint lists the releases, in case there is a newer one.
			r.Version = "~> " + c.version
			binary, err := Engine(t.Context(), r, cache, t.TempDir())
			must(t, err)
			if releases.Downloads() != 1 {
				t.Errorf("%d downloads", releases.Downloads())
			}
			if v, err := askVersion(t.Context(), binary.Path); err != nil || v.String() != c.version || binary.Version != c.version {
				t.Errorf("%+v says it is %v, %v", binary, v, err)
			}
		})
	}
}

// announce is a release small enough to publish many of: it only says its version.
func announce(version string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\necho '{\"terraform_version\": %q}'\n", version)
}

// eachEngine runs a test with a request for 1.2.3 and a way to publish releases.
func eachEngine(t *testing.T, test func(t *testing.T, r protocol.EngineRequest, releases *servers.Releases, add func(version string) servers.Release)) {
	emptyImage(t)
	for name, p := range products {
		t.Run(name, func(t *testing.T) {
			releases := servers.NewReleases(t, servers.BasicAuth("me", "canary"))
			r := protocol.EngineRequest{Name: name, Version: "1.2.3", Mirror: "http://me:canary@" + releases.Host, Key: releases.Key}
			test(t, r, releases, func(version string) servers.Release {
				return releases.AddBinary(p.command+"-"+version, announce(version))
			})
		})
	}
}

func TestConstraintsPickTheNewestRelease(t *testing.T) {
	eachEngine(t, func(t *testing.T, r protocol.EngineRequest, _ *servers.Releases, add func(string) servers.Release) {
		for _, version := range []string{"1.9.0", "1.10.0", "1.2.3", "2.0.0", "2.1.0-rc1"} {
			add(version)
		}
		for constraint, want := range map[string]string{"~> 1.2": "1.10.0", ">= 1.0, < 1.10": "1.9.0", "": "2.0.0", "2.1.0-rc1": "2.1.0-rc1"} {
			r.Version = constraint
			if got, err := Engine(t.Context(), r, "", t.TempDir()); err != nil || got.Version != want {
				t.Errorf("%q: got %v, %v; want %s", constraint, got, err, want)
			}
		}
	})
}

func TestBadReleasesAreRefused(t *testing.T) {
	eachEngine(t, func(t *testing.T, r protocol.EngineRequest, releases *servers.Releases, add func(string) servers.Release) {
		refused := func(r protocol.EngineRequest, retryable bool, words string) {
			t.Helper()
			cache, scratch := t.TempDir(), t.TempDir()
			_, err := Engine(t.Context(), r, cache, scratch)
			wantError(t, err, retryable, words)
			if left := append(cacheFolder(cache).names(), cacheFolder(scratch).names()...); len(left) > 0 {
				t.Errorf("%q was left behind", left)
			}
		}
		refused(r, false, "has no "+r.Name+" 1.2.3")
		releases.Put(add("1.2.3").Archive, []byte("canary"))
		refused(r, false, "the checksum of")
		releases.Put(add("1.2.3").Checksums, []byte("canary"))
		refused(r, false, "signature")
		releases.Remove(add("1.2.3").Signature)
		refused(r, false, "signature")
		releases.AddBinary(products[r.Name].command+"-1.2.3", announce("1.0.0"))
		refused(r, false, "when asked for 1.2.3")

		add("1.2.3")
		refused(protocol.EngineRequest{Name: r.Name, Version: r.Version, Mirror: r.Mirror, Key: ""}, false, "signature")
		refused(protocol.EngineRequest{Name: r.Name, Version: r.Version, Mirror: r.Mirror, Key: "canary"}, false, "does not parse")
		refused(protocol.EngineRequest{Name: r.Name, Version: "> 3", Mirror: r.Mirror, Key: r.Key}, false, "no release")
		refused(protocol.EngineRequest{Name: r.Name, Version: "latest", Mirror: r.Mirror, Key: r.Key}, false, "engine.version")
		refused(protocol.EngineRequest{Name: r.Name, Version: r.Version, Mirror: "file:///srv", Key: r.Key}, false, "https://")
		releases.SetDown(true)
		refused(r, true, "mirror")
	})
}

func TestEngineCache(t *testing.T) {
	eachEngine(t, func(t *testing.T, r protocol.EngineRequest, releases *servers.Releases, add func(string) servers.Release) {
		add("1.2.3")
		cache := t.TempDir()
		get := func(cache string) Binary {
			binary, err := Engine(t.Context(), r, cache, t.TempDir())
			if text, _ := os.ReadFile(binary.Path); err != nil || string(text) != string(announce("1.2.3")) {
				t.Errorf("got %q, %v", text, err)
			}
			return binary
		}
		get(cache)
		must(t, os.WriteFile(get(cache).Path, []byte("damaged"), 0o755))
		get(cache)
		if cached := get(cache); !strings.HasPrefix(cached.Path, cache) || releases.Downloads() != 2 {
			t.Errorf("got %s after %d downloads; the damaged entry should be replaced once", cached.Path, releases.Downloads())
		}
		get(filepath.Join(os.DevNull, "unusable"))

		r.Key = servers.NewReleases(t).Key
		_, err := Engine(t.Context(), r, cache, t.TempDir())
		wantError(t, err, false, "signature")
	})
}

func TestTheCachePicksAVersionOnlyInAnOutage(t *testing.T) {
	eachEngine(t, func(t *testing.T, r protocol.EngineRequest, releases *servers.Releases, add func(string) servers.Release) {
		cache := t.TempDir()
		r.Version = "~> 1.2"
		want := func(version string) {
			t.Helper()
			if got, err := Engine(t.Context(), r, cache, t.TempDir()); err != nil || got.Version != version {
				t.Errorf("got %v, %v; want %s", got, err, version)
			}
		}
		for _, version := range []string{"1.2.3", "1.3.0"} {
			add(version)
			want(version)
		}
		r.Mirror += "/gone"
		want("1.3.0")
		if releases.Downloads() != 2 {
			t.Errorf("got %d downloads, want 2", releases.Downloads())
		}
	})
}

func TestStoreUnderConcurrentRuns(t *testing.T) {
	from, s := t.TempDir(), newCacheFolder(t.TempDir(), "engines")
	must(t, os.WriteFile(filepath.Join(from, "binary"), make([]byte, 1<<20), 0o755))
	var runs sync.WaitGroup
	for range 16 {
		runs.Go(func() {
			if err := s.publish("a_", from, func(string) bool { return true }); err != nil {
				t.Error(err)
			}
			for _, name := range s.names() {
				if strings.HasPrefix(name, tempPrefix) {
					continue
				}
				if _, ok := s.verifiedDir(name); !ok {
					t.Errorf("%s is visible but not whole", name)
				}
			}
		})
	}
	runs.Wait()
	names := s.names()
	if len(names) != 1 {
		t.Fatalf("the store holds %q", names)
	}

	longAgo := time.Now().Add(-keepUnusedFor - time.Hour)
	must(t, os.Chtimes(filepath.Join(string(s), names[0]), longAgo, longAgo))
	must(t, s.publish("b_", from, func(string) bool { return true }))
	if names := s.names(); len(names) != 1 || !strings.HasPrefix(names[0], "b_") {
		t.Errorf("after pruning, the store holds %q", names)
	}
}

func TestEngineFromTheImage(t *testing.T) {
	path := filepath.Join(emptyImage(t), "terraform")
	must(t, os.Symlink(testtool.Engine(t, "terraform-1.15.5"), path))
	t.Setenv("TF_CLI_ARGS", "-no-such-flag")
	releases := servers.NewReleases(t)
	want := func(constraint, version string) {
		t.Helper()
		got, err := Engine(t.Context(), protocol.EngineRequest{Name: protocol.Terraform, Version: constraint, Mirror: releases.URL}, "", t.TempDir())
		if err != nil || got != (Binary{path, version}) {
			t.Errorf("%q: got %v, %v; want %s", constraint, got, err, version)
		}
	}
	want("", "1.15.5")
	_, err := Engine(t.Context(), protocol.EngineRequest{Name: protocol.Terraform, Version: "1.5.7", Mirror: releases.URL}, "", t.TempDir())
	wantError(t, err, false, "has no Terraform 1.5.7")

	info, err := os.Stat(path)
	must(t, err)
	must(t, os.WriteFile(path+".version", fmt.Appendln(nil, "1.15.99", info.Size()), 0o644))
	want("~> 1.15", "1.15.99")
	must(t, os.WriteFile(path+".version", fmt.Appendln(nil, "1.15.99", info.Size()+1), 0o644))
	want("~> 1.15", "1.15.5")
}

func TestEmbeddedKeyIsOpenTofus(t *testing.T) {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(tofuKey))
	must(t, err)
	if got := fmt.Sprintf("%X", keys[0].PrimaryKey.Fingerprint); len(keys) != 1 || got != "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80" {
		t.Errorf("%d keys, the first being %s", len(keys), got)
	}
	if _, ok := keys[0].SigningKey(time.Now()); !ok {
		t.Error("the key has expired or cannot sign")
	}
}

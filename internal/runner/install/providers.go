package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/driftsafe/driftsafe/internal/runner/lockfile"
)

// Providers is the providers' part of a cache volume. Its methods take the path
// of .terraform.lock.hcl and of the engine's data folder, usually .terraform.
// Their errors are worth a line in the log, but need not fail a run.
//
// The engine never writes to the volume, and never chooses a version from it. It only finds that some of the providers
// in the lock file are already installed.
type Providers struct{ cacheFolder cacheFolder }

// ProviderCache returns the providers in cacheDir. If that is empty, the methods
// do nothing.
func ProviderCache(cacheDir string) Providers {
	return Providers{newCacheFolder(cacheDir, "providers")}
}

// Prepare links the cached providers that match the lock file into dataDir, so
// that init does not download them. Call it when the lock file is in place;
// without one it does nothing.
func (p Providers) Prepare(lockFile, dataDir string) error {
	return p.each(lockFile, dataDir, func(l lockfile.Provider, installed string) error {
		if info, err := os.Lstat(installed); err == nil {
			target, _ := os.Readlink(installed) // It is empty if this is not a link.
			if info.IsDir() || filepath.Dir(target) != string(p.cacheFolder) {
				return nil
			}
			// An earlier run made this link. If the lock file has changed, init would write through it into the cache.
			if err := os.Remove(installed); err != nil {
				return err
			}
		}
		for _, hash := range l.Hashes {
			if hashName(hash) == "" {
				continue
			}
			if dir, ok := p.cacheFolder.verifiedDir(providerPrefix(l) + hashName(hash)); ok {
				return errors.Join(os.MkdirAll(filepath.Dir(installed), 0o755), os.Symlink(dir, installed))
			}
		}
		return nil
	})
}

// Publish adds the providers that init downloaded to the cache, if they match
// the lock file. It may run while the engine plans.
func (p Providers) Publish(lockFile, dataDir string) error {
	return p.each(lockFile, dataDir, func(l lockfile.Provider, installed string) error {
		if info, _ := os.Lstat(installed); info == nil || !info.IsDir() {
			return nil // A link leads to the cache or to the image: nothing was downloaded.
		}
		cached := p.cacheFolder.names()
		if slices.ContainsFunc(l.Hashes, func(hash string) bool { return slices.Contains(cached, providerPrefix(l)+hashName(hash)) }) {
			return nil
		}
		return p.cacheFolder.publish(providerPrefix(l), installed, func(hash string) bool { return slices.Contains(l.Hashes, hash) })
	})
}

func (p Providers) each(lockFile, dataDir string, do func(l lockfile.Provider, installed string) error) error {
	if p.cacheFolder == "" {
		return nil
	}
	text, err := os.ReadFile(lockFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	locked, err := lockfile.Parse(text)
	if err != nil {
		return err
	}
	var errs []error
	for _, l := range locked {
		if err := do(l, filepath.Join(dataDir, "providers", l.Address, l.Version, platform)); err != nil {
			errs = append(errs, fmt.Errorf("caching the provider %s %s: %w", l.Address, l.Version, err))
		}
	}
	return errors.Join(errs...)
}

// providerPrefix starts the name of a provider's entry in the cache. It only helps people who look at the volume: the
// hash that follows it identifies the entry.
func providerPrefix(l lockfile.Provider) string {
	return filepath.Base(l.Address) + "_" + l.Version + "_" + platform + "_"
}

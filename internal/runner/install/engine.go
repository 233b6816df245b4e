// Package install provides the runner with an engine and with providers: from
// the image, from a cache volume that concurrent runs share, or by a verified
// download.
package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/hashicorp/go-version"

	"github.com/driftsafe/driftsafe/internal/protocol"
)

const (
	platform        = runtime.GOOS + "_" + runtime.GOARCH
	downloadTimeout = 15 * time.Minute
)

// Binary is an engine that is ready to run.
type Binary struct {
	Path    string `json:"path"`
	Version string `json:"version"`
}

// Error is a failure whose message can be shown in a status condition.
type Error struct {
	Message string `json:"message"`
	// Retryable is true if the failure can end by itself.
	Retryable bool `json:"retryable,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func permanentError(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...)}
}

func retryableError(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...), Retryable: true}
}

// product is what differs between the engines.
type product struct {
	command  string
	list     func(context.Context, *wantedEngine) ([]*version.Version, error)
	download func(ctx context.Context, w *wantedEngine, v *version.Version, dir string) error
}

var products = map[string]product{
	protocol.Terraform: {"terraform", listTerraform, downloadTerraform},
	protocol.OpenTofu:  {"tofu", listTofu, downloadTofu},
}

// wantedEngine is a protocol.EngineRequest that was parsed and validated.
type wantedEngine struct {
	protocol.EngineRequest
	product
	// constraints is empty if any version will do. exact is set if only one version will do.
	constraints version.Constraints
	exact       *version.Version
}

func parseRequest(r protocol.EngineRequest) (*wantedEngine, error) {
	r.Version = strings.TrimSpace(r.Version)
	r.Mirror = strings.TrimRight(strings.TrimSpace(r.Mirror), "/")
	r.Key = strings.TrimSpace(cleanText(r.Key))
	p, ok := products[r.Name]
	if !ok {
		return nil, permanentError("unknown engine %q; set engine.name to Terraform or OpenTofu", r.Name)
	}
	w := &wantedEngine{EngineRequest: r, product: p}
	if r.Version != "" {
		var err error
		if w.constraints, err = version.NewConstraint(r.Version); err != nil {
			return nil, permanentError("engine.version %q is not valid; write a version such as 1.9.1, or a constraint such as ~> 1.9", r.Version)
		}
		w.exact, _ = version.NewVersion(r.Version) // It stays nil for a constraint.
	}
	return w, nil
}

func cleanText(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

func (w *wantedEngine) allows(v *version.Version) bool {
	if w.constraints == nil {
		return v.Prerelease() == ""
	}
	return w.constraints.Check(v)
}

// Engine returns an engine that fits r. It prefers the one on PATH. Otherwise it takes the newest release that fits,
// from the cache or by a verified download to scratchDir. Only if the releases cannot be listed does it take the newest
// one in the cache. An empty cacheDir means no cache, and errors of the cache are ignored. Errors are of type *Error.
func Engine(ctx context.Context, r protocol.EngineRequest, cacheDir, scratchDir string) (Binary, error) {
	w, err := parseRequest(r)
	if err != nil {
		return Binary{}, err
	}
	if binary, ok := w.fromImage(ctx); ok {
		return binary, nil
	}
	cache := newCacheFolder(cacheDir, "engines")
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	chosen, err := w.choose(ctx)
	fits := w.allows
	if err == nil {
		fits = chosen.Equal
	}
	if binary, ok := w.fromCache(cache, fits); ok {
		return binary, nil
	}
	if err != nil {
		return Binary{}, err
	}
	binary, err := w.fromRelease(ctx, chosen, scratchDir)
	if err != nil {
		return Binary{}, err
	}
	// If the cache is full or read-only, the next run downloads the engine again. This run can go on.
	_ = cache.publish(w.cachePrefix()+binary.Version+"_", filepath.Dir(binary.Path), func(string) bool { return true })
	return binary, nil
}

// cachePrefix includes the key, so that a run never uses what another key signed.
func (w *wantedEngine) cachePrefix() string {
	key := sha256.Sum256([]byte(w.Key))
	return fmt.Sprintf("%s_%s_%x_", w.command, platform, key[:8])
}

func (w *wantedEngine) fromCache(cache cacheFolder, fits func(*version.Version) bool) (Binary, bool) {
	type entry struct {
		name    string
		version *version.Version
	}
	var entries []entry
	for _, name := range cache.names() {
		rest, ours := strings.CutPrefix(name, w.cachePrefix())
		number, _, _ := strings.Cut(rest, "_")
		if v, err := version.NewVersion(number); ours && err == nil && fits(v) {
			entries = append(entries, entry{name, v})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return b.version.Compare(a.version) })
	for _, e := range entries {
		if dir, ok := cache.verifiedDir(e.name); ok {
			return Binary{Path: filepath.Join(dir, w.command), Version: e.version.String()}, true
		}
	}
	return Binary{}, false
}

func (w *wantedEngine) fromRelease(ctx context.Context, v *version.Version, scratchDir string) (Binary, error) {
	dir, err := filepath.Abs(filepath.Join(scratchDir, w.command+"-"+v.String()))
	if err == nil {
		err = errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755))
	}
	if err != nil {
		return Binary{}, diskError(err)
	}
	binary := Binary{Path: filepath.Join(dir, w.command), Version: v.String()}
	if err = w.download(ctx, w, v, dir); err == nil {
		err = w.checkRuns(ctx, binary.Path, v)
	}
	if err != nil {
		_ = os.RemoveAll(dir) // Nothing refers to it.
		return Binary{}, err
	}
	return binary, nil
}

func (w *wantedEngine) checkDownloadSettings() error {
	if w.Mirror != "" && !strings.HasPrefix(w.Mirror, "https://") && !strings.HasPrefix(w.Mirror, "http://") {
		return permanentError("the %s mirror must be a URL that starts with https:// or http://", w.Name)
	}
	if w.Key != "" {
		if _, err := openpgp.ReadArmoredKeyRing(strings.NewReader(w.Key)); err != nil {
			return permanentError("the signing key for %s does not parse; use the output of gpg --armor --export", w.Name)
		}
	}
	return nil
}

func (w *wantedEngine) choose(ctx context.Context) (*version.Version, error) {
	if err := w.checkDownloadSettings(); err != nil {
		return nil, err
	}
	if w.exact != nil {
		return w.exact, nil
	}
	released, err := w.list(ctx, w)
	if err != nil {
		return nil, err
	}
	released = slices.DeleteFunc(released, func(v *version.Version) bool { return !w.allows(v) })
	if len(released) == 0 {
		return nil, permanentError("no release of %s at %s fits %q; correct engine.version", w.Name, w.server(), w.Version)
	}
	return slices.MaxFunc(released, (*version.Version).Compare), nil
}

// checkRuns starts a downloaded engine and checks its version. That finds a binary that was only partly unpacked, and a
// mirror that serves one signed release under the name of another.
func (w *wantedEngine) checkRuns(ctx context.Context, path string, want *version.Version) error {
	if err := os.Chmod(path, 0o755); err != nil {
		return diskError(err)
	}
	got, err := askVersion(ctx, path)
	if err != nil {
		return retryableError("the downloaded %s %s does not run (%v); check the pod's free disk space, and that its volumes allow execution", w.Name, want, err)
	}
	if !got.Equal(want) {
		return permanentError("%s served %s %s when asked for %s; repair the mirror", w.server(), w.Name, got, want)
	}
	return nil
}

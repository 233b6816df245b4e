package install

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/dirhash"
)

const (
	// keepUnusedFor is how long an entry stays in the cache after its last use.
	keepUnusedFor = 30 * 24 * time.Hour
	// abandonedAfter is the age at which a temporary folder is removed. The run that made it must have ended by then.
	abandonedAfter = 24 * time.Hour
	tempPrefix     = ".tmp-"
)

// cacheFolder is a folder on the cache volume, or "" if there is none. Each entry is a
// folder whose name ends in the hash of its content. Entries appear and vanish
// by rename and never change, so concurrent runs need no lock.
type cacheFolder string

func newCacheFolder(cacheDir, name string) cacheFolder {
	dir, err := filepath.Abs(filepath.Join(cacheDir, name))
	if cacheDir == "" || err != nil {
		return ""
	}
	return cacheFolder(dir)
}

// hashName turns a lock file's h1 hash into a file name, or "" for another kind.
func hashName(hash string) string {
	encoded, ok := strings.CutPrefix(hash, "h1:")
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return ""
	}
	return hex.EncodeToString(sum)
}

func (s cacheFolder) names() []string {
	entries, _ := os.ReadDir(string(s)) // A cache that cannot be read is empty.
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// verifiedDir returns an entry's folder if its content still matches its hash. It removes a damaged entry.
func (s cacheFolder) verifiedDir(name string) (string, bool) {
	if s == "" {
		return "", false
	}
	dir := filepath.Join(string(s), name)
	hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	if err != nil {
		return "", false
	}
	if !strings.HasSuffix(name, "_"+hashName(hash)) {
		s.remove(name)
		return "", false
	}
	now := time.Now()
	_ = os.Chtimes(dir, now, now) // At worst it is pruned early, and downloaded again.
	return dir, true
}

// remove removes an entry if it can. Another run may be doing the same.
func (s cacheFolder) remove(name string) {
	trash, err := os.MkdirTemp(string(s), tempPrefix)
	if err != nil {
		return
	}
	_ = os.Rename(filepath.Join(string(s), name), filepath.Join(trash, "entry"))
	_ = os.RemoveAll(trash)
}

var errHashNotInLockFile = errors.New("its files match no h1 hash in the lock file")

// publish adds a copy of the folder from, if trusted accepts the copy's h1 hash.
// The prefix ends in an underscore.
func (s cacheFolder) publish(prefix, from string, trusted func(hash string) bool) error {
	if s == "" {
		return nil
	}
	if err := os.MkdirAll(string(s), 0o775); err != nil {
		return err
	}
	// Runs with another user and the same fsGroup must be able to write here too. This fails for all but the folder's
	// owner.
	_ = os.Chmod(string(s), 0o775|fs.ModeSetgid)
	s.prune()

	temp, err := os.MkdirTemp(string(s), tempPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp) //nolint:errcheck // A later prune removes what is left.
	if err := errors.Join(os.CopyFS(temp, os.DirFS(from)), os.Chmod(temp, 0o775)); err != nil {
		return err
	}
	hash, err := dirhash.HashDir(temp, "", dirhash.Hash1)
	if err != nil {
		return err
	}
	if !trusted(hash) {
		return errHashNotInLockFile
	}
	if err := os.Rename(temp, filepath.Join(string(s), prefix+hashName(hash))); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // Another run published the same content first.
}

func (s cacheFolder) prune() {
	for _, name := range s.names() {
		keep := keepUnusedFor
		if strings.HasPrefix(name, tempPrefix) {
			keep = abandonedAfter
		}
		if info, err := os.Lstat(filepath.Join(string(s), name)); err == nil && time.Since(info.ModTime()) > keep {
			s.remove(name)
		}
	}
}

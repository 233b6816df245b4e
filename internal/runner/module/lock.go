package module

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/lockfile"
)

// Lock is a root module's dependency lock file.
type Lock struct {
	Path string

	committed []byte
}

// Lock prepares the lock file. It writes the file that an earlier run kept, unless the source's own lock file has
// changed since that run.
func (m *Module) Lock(kept protocol.Locked) (*Lock, error) {
	l := &Lock{Path: filepath.Join(m.Dir, lockfile.Name)}
	var err error
	if l.committed, err = l.read(); err != nil {
		return nil, err
	}
	if kept.File != "" && kept.Committed == l.committedDigest() {
		return l, l.Write(kept.File)
	}
	return l, nil
}

func (l *Lock) read() ([]byte, error) {
	data, err := os.ReadFile(l.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return normalizeText(data), err
}

// Write replaces the file. If it was a link, the link's target stays as it is.
func (l *Lock) Write(content string) error {
	if err := os.RemoveAll(l.Path); err != nil {
		return err
	}
	return os.WriteFile(l.Path, []byte(content), 0o600)
}

func (l *Lock) committedDigest() string {
	if len(l.committed) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(l.committed))
}

// Locked returns the file as it is now.
func (l *Lock) Locked() (protocol.Locked, error) {
	data, err := l.read()
	return protocol.Locked{File: string(data), Committed: l.committedDigest()}, err
}

// RemoveProviders removes providers from the lock file, so that init chooses their versions again. It keeps those that
// the source's own lock file names. It returns whether it removed any.
func (l *Lock) RemoveProviders(providers []string) (bool, error) {
	data, err := l.read()
	if err != nil {
		return false, err
	}
	// A broken file has no providers here. Init reports what is wrong with it.
	committed, _ := lockfile.Parse(l.committed)
	locked, _ := lockfile.Parse(data)
	released := false
	for _, p := range slices.Backward(locked) {
		isCommitted := slices.ContainsFunc(committed, func(other lockfile.Provider) bool { return other.Address == p.Address })
		if slices.Contains(providers, p.Address) && !isCommitted {
			data, released = slices.Delete(data, p.Start, p.End), true
		}
	}
	if !released {
		return false, nil
	}
	return true, l.Write(string(data))
}

// Versions lists each provider with its version, sorted.
func (l *Lock) Versions() ([]string, error) {
	data, err := l.read()
	if err != nil {
		return nil, err
	}
	locked, err := lockfile.Parse(data)
	var versions []string
	for _, p := range locked {
		versions = append(versions, p.Address+" "+p.Version)
	}
	slices.Sort(versions)
	return versions, err
}

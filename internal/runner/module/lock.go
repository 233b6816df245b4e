package module

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/driftsafe/driftsafe/internal/protocol"
)

// Lock is a root module's dependency lock file.
type Lock struct {
	Path string

	committed []byte
}

// Lock puts the lock file in place: the one that an earlier run kept, unless the source's own has changed since.
func (m *Module) Lock(kept protocol.Locked) (*Lock, error) {
	l := &Lock{Path: filepath.Join(m.Dir, ".terraform.lock.hcl")}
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
	return clean(data), err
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

// Release lets init choose the version of each provider anew, unless the source's own lock file names it. It says
// whether it released any.
func (l *Lock) Release(providers []string) (bool, error) {
	data, err := l.read()
	if err != nil {
		return false, err
	}
	committed, released := lockedProviders(l.committed), false
	for _, b := range slices.Backward(lockedProviders(data)) {
		same := func(other *hclsyntax.Block) bool { return other.Labels[0] == b.Labels[0] }
		if slices.Contains(providers, b.Labels[0]) && !slices.ContainsFunc(committed, same) {
			data, released = slices.Delete(data, b.Range().Start.Byte, b.Range().End.Byte), true
		}
	}
	if !released {
		return false, nil
	}
	return true, l.Write(string(data))
}

// Versions lists each provider with its version, in order.
func (l *Lock) Versions() ([]string, error) {
	data, err := l.read()
	var versions []string
	for _, b := range lockedProviders(data) {
		version := text(attributes(b.Body, "version")["version"])
		versions = append(versions, b.Labels[0]+" "+version)
	}
	slices.Sort(versions)
	return versions, err
}

// lockedProviders returns the provider blocks of a lock file, or none of a broken one, which init reports.
func lockedProviders(data []byte) []*hclsyntax.Block {
	file, diags := hclsyntax.ParseConfig(data, "", hcl.InitialPos)
	body, ok := file.Body.(*hclsyntax.Body)
	if !ok || diags.HasErrors() {
		return nil
	}
	return slices.DeleteFunc(body.Blocks, func(b *hclsyntax.Block) bool { return b.Type != "provider" || len(b.Labels) != 1 })
}

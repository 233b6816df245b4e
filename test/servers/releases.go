package servers

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/driftsafe/driftsafe/internal/testtool"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// Releases is a mirror of both engines, signed with a key of its own. Its URL
// is the mirror's base.
type Releases struct {
	fileServer
	// Key is the armored public key.
	Key string

	signer    *openpgp.Entity
	terraform map[string]terraformRelease
	tofu      []tofuRelease
}

// Release holds the paths of a release's files, for Put and Remove.
type Release struct{ Archive, Checksums, Signature string }

type terraformRelease struct {
	Name      string           `json:"name"`
	Version   string           `json:"version"`
	Checksums string           `json:"shasums"`
	Signature string           `json:"shasums_signature"`
	Builds    []terraformBuild `json:"builds"`
}

type terraformBuild struct {
	OS       string `json:"os"`
	Arch     string `json:"arch"`
	Filename string `json:"filename"`
	URL      string `json:"url"`
}

type tofuRelease struct {
	ID string `json:"id"`
}

// NewReleases starts a release server that has no releases yet.
func NewReleases(tb testing.TB, opts ...Option) *Releases {
	tb.Helper()
	signer, err := openpgp.NewEntity("Test releases", "", "test@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(tb, err)
	var key strings.Builder
	armored, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	check(tb, err)
	check(tb, signer.Serialize(armored))
	check(tb, armored.Close())
	return &Releases{fileServer: newFileServer(tb, opts), Key: key.String(), signer: signer, terraform: map[string]terraformRelease{}}
}

// Downloads counts the requests for an engine's archive.
func (r *Releases) Downloads() int { return r.Requests(platform) }

// Add publishes a real engine, such as "terraform-1.5.7" or "tofu-1.9.1".
func (r *Releases) Add(release string) Release {
	r.tb.Helper()
	binary, err := os.ReadFile(testtool.Engine(r.tb, release))
	check(r.tb, err)
	return r.AddBinary(release, binary)
}

// AddBinary publishes any content under a release's name.
func (r *Releases) AddBinary(release string, binary []byte) Release {
	r.tb.Helper()
	command, version, _ := strings.Cut(release, "-")
	files := fstest.MapFS{command: {Data: binary, Mode: 0o755}}
	stem := command + "_" + version + "_"
	archive, sums := stem+platform, stem+"SHA256SUMS"
	if command == "tofu" {
		paths := r.sign("/v"+version+"/", Release{archive + ".tar.gz", sums, sums + ".gpgsig"}, writeTarGz, files)
		r.tofu = append(r.tofu, tofuRelease{version})
		putJSON(r.fileServer, "/api.json", map[string][]tofuRelease{"versions": r.tofu})
		return paths
	}
	dir := "/terraform/" + version + "/"
	paths := r.sign(dir, Release{archive + ".zip", sums, sums + ".sig"}, writeZip, files)
	r.terraform[version] = terraformRelease{command, version, sums, sums + ".sig",
		[]terraformBuild{{runtime.GOOS, runtime.GOARCH, archive + ".zip", r.URL + paths.Archive}}}
	putJSON(r.fileServer, dir+"index.json", r.terraform[version])
	putJSON(r.fileServer, "/terraform/index.json", map[string]map[string]terraformRelease{"versions": r.terraform})
	return paths
}

func (r *Releases) sign(dir string, names Release, write func(io.Writer, fs.FS) error, files fs.FS) Release {
	r.tb.Helper()
	hash := sha256.New()
	r.create(dir+names.Archive, func(w io.Writer) error { return write(io.MultiWriter(w, hash), files) })
	sums := fmt.Appendf(nil, "%x  %s\n", hash.Sum(nil), names.Archive)
	r.Put(dir+names.Checksums, sums)
	r.create(dir+names.Signature, func(w io.Writer) error { return openpgp.DetachSign(w, r.signer, bytes.NewReader(sums), nil) })
	return Release{dir + names.Archive, dir + names.Checksums, dir + names.Signature}
}

func putJSON[T any](f fileServer, path string, value T) {
	f.tb.Helper()
	f.create(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

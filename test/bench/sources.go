//go:build cluster

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// modulePath is where a tree has tenIDs.
const modulePath = "env/prod"

// tree returns tenIDs among other teams' files of 25 kB each, which compress to half their size.
func tree(megabytes int) fs.FS {
	files := fstest.MapFS{modulePath + "/ids.tf": {Data: []byte(tenIDs["ids.tf"]), Mode: 0o644}}
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 12_500)
	for i := range megabytes * 40 {
		_, _ = random.Read(noise) // It never fails.
		files[fmt.Sprintf("apps/%d/%d.txt", i/200, i)] = &fstest.MapFile{Data: hex.AppendEncode(nil, noise), Mode: 0o644}
	}
	return files
}

// serveGit serves a packed repository, and counts how often it is listed or fetched.
func (b *bench) serveGit(files fs.FS, sessions *atomic.Int64) (url string) {
	dir, err := os.MkdirTemp("", "driftsafe-bench")
	b.must(err)
	b.T.Cleanup(func() { b.must(os.RemoveAll(dir)) })
	b.must(os.CopyFS(dir, files))
	commit := exec.CommandContext(b.Ctx, "sh", "-ec", `
git init
git config uploadpack.allowFilter true
git -c core.compression=1 add .
git -c user.name=bench -c user.email=bench@example.test -c gc.auto=0 commit --quiet --message Add
git -c core.compression=1 repack -ad --window=0
sync`)
	commit.Dir, commit.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	b.must(commit.Run())
	git, err := exec.LookPath("git")
	b.must(err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
	url, _ = dev.Serve(b.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/info/refs") {
			sessions.Add(1)
		}
		backend.ServeHTTP(w, r)
	}))
	return url + "/.git"
}

func clone(url string) string {
	return "git clone --quiet --depth 1 " + url + " clone\ncd clone/" + modulePath + "\n"
}

func fromGit(url string) sc.Edit { return sc.All(sc.Git(url, "", ""), sc.Path(modulePath)) }

func sharedRepository(b *bench) {
	var floor, all samples
	var sessions atomic.Int64
	var own int64
	n, url, job := b.scaled(200), b.serveGit(tree(0), &sessions), b.bare(tenIDs)
	for round := range b.fleetRounds() {
		floor.add(job.fleet(n, clone(url)+everything))
		sessions.Store(0)
		all.add(b.createAll(named("app", round), n, fromGit(url)))
		own = sessions.Load()
	}
	compare(fmt.Sprintf("%d workspaces on one git repository", n), all, floor, target{factor: 1.1})
	note("  sessions with the git server", "%d, of which %d are the runners' fetches", own, n)
}

func monorepo(b *bench) {
	job := b.bare(tenIDs)
	narrow := sc.Spec(func(spec *api.WorkspaceSpec) { spec.Source.Git.SparseCheckout = []api.RelativePath{"modules"} })
	for _, size := range []int{0, b.scaled(50), b.scaled(500)} {
		var floor, whole, sparse samples
		url := b.serveGit(tree(size), new(atomic.Int64))
		for i := range b.rounds() {
			floor.add(job.sample(clone(url) + everything))
			whole.add(b.create(named(named("whole", size), i), fromGit(url)))
			sparse.add(b.create(named(named("sparse", size), i), fromGit(url), narrow))
		}
		compare(fmt.Sprintf("Create from git, beside %d MB (floor: a shallow clone)", size), whole, floor, target{})
		compare("  with sparseCheckout", sparse, floor, target{})
	}
}

// serveOCI serves an artifact as Flux would push it.
func (b *bench) serveOCI(files fs.FS) (url string) {
	var layer bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&layer, gzip.BestSpeed)
	b.must(err)
	archive := tar.NewWriter(zipped)
	b.must(errors.Join(archive.AddFS(files), archive.Close(), zipped.Close()))
	image, err := mutate.AppendLayers(empty.Image, static.NewLayer(layer.Bytes(), "application/vnd.cncf.flux.content.v1.tar+gzip"))
	b.must(err)
	forPods, local := dev.Serve(b.T, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	tag, err := name.NewTag(strings.TrimPrefix(local, "http://") + "/infra:v1")
	b.must(err)
	b.must(remote.Write(tag, image))
	return "oci://" + strings.TrimPrefix(forPods, "http://") + "/infra:v1"
}

func oci(b *bench) {
	job := b.bare(tenIDs)
	for _, size := range []int{0, b.scaled(10), b.scaled(100)} {
		var floor, create samples
		url := b.serveOCI(tree(size))
		for i := range b.rounds() {
			floor.add(job.sample(everything))
			create.add(b.create(named(named("app", size), i), sc.Path(modulePath), sc.Spec(func(spec *api.WorkspaceSpec) {
				spec.Source.OCI = &api.OCISource{URL: url, Insecure: true}
			})))
		}
		compare(fmt.Sprintf("Create from OCI, beside %d MB (floor: no download)", size), create, floor, target{})
	}
}

package modules_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/testtool"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

// s3Backend asks nothing of AWS itself.
const s3Backend = `terraform {
  backend "s3" {
    bucket                      = "states"
    region                      = "us-east-1"
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}
`

// startS3 runs MinIO. It returns its bucket's folder, and an edit that completes s3Backend but for its key.
func (f *fixture) startS3() (bucket string, use sc.Edit) {
	f.t.Helper()
	dir, address := f.t.TempDir(), testenv.FreeAddress(f.t)
	bucket = filepath.Join(dir, "data", "states")
	f.Must(os.MkdirAll(bucket, 0o700))
	minio := exec.Command(testtool.Path(f.t, "minio"), "server", "--quiet", "--address", address, filepath.Dir(bucket))
	minio.Env = []string{"HOME=" + dir, "MINIO_ROOT_USER=driftsafe", "MINIO_ROOT_PASSWORD=long-enough", "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=1"}
	minio.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	f.Must(minio.Start())
	f.t.Cleanup(func() { _, _ = minio.Process.Kill(), minio.Wait() })
	f.Eventually("MinIO answers", func() bool {
		resp, err := http.Get("http://" + address + "/minio/health/cluster")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	f.Secret("s3", map[string]string{"access_key": "driftsafe\n", "secret_key": "long-enough\r\n"})
	return bucket, sc.All(sc.Backend("endpoints", map[string]string{"s3": "http://" + address}), sc.Env("AWS_EC2_METADATA_DISABLED", "true"),
		sc.Spec(func(s *api.WorkspaceSpec) {
			s.BackendConfigFrom = []api.KeysSource{{SecretRef: &api.LocalReference{Name: "s3"}}}
		}))
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// largeModule calls 20 local modules that use two real providers. Its script fails unless the state is locked.
func largeModule(lockFile string) files {
	var root strings.Builder
	fmt.Fprintf(&root, "resource \"terraform_data\" \"locked\" {\n  provisioner \"local-exec\" { command = %q }\n}\n", "test -e "+lockFile)
	tree := files{"live/backend.tf": s3Backend}
	for i := range 20 {
		name := "part" + strconv.Itoa(i)
		fmt.Fprintf(&root, "module %q { source = \"../modules/%[1]s\" }\n", name)
		tree["modules/"+name+"/main.tf"] = "resource \"random_id\" \"name\" { byte_length = 4 }\nresource \"time_static\" \"made\" {}\n"
	}
	tree["live/main.tf"] = root.String()
	return tree
}

func TestALargeModuleOnS3RunsUnchangedFromGit(t *testing.T) {
	t.Parallel()
	sc.EachEngine(t, start, func(f *fixture, engine sc.Edit) {
		bucket, s3 := f.startS3()
		state := filepath.Join(bucket, "env:", "blue", "prod.tfstate")
		repo := servers.NewGit(f.t).Repo("infra")
		repo.Commit(largeModule(state + ".tflock"))
		w := f.Apply("app", sc.Git(repo.URL, "", ""), sc.Path("live"), engine, s3, sc.NoApproval, sc.Backend("key", "prod.tfstate"),
			sc.Spec(func(s *api.WorkspaceSpec) { s.BackendWorkspace = "blue" }))
		summary := w.WaitReady().Status.State
		sc.Equal(f, "the state", *summary, api.StateSummary{Backend: "s3", Serial: summary.Serial, Resources: 41})
		sc.Equal(f, "the bucket has the state", exists(state), true)
		sc.Equal(f, "the lock is left", exists(state+".tflock"), false)

		w.Update(sc.Backend("key", "mistyped.tfstate"))
		f.wantStalled(w, api.ReasonBackendChanged, "41 resources", "-migrate-state")
	})
}

func TestAddingTheKubernetesBackendStallsUntilTheStateIsMigrated(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.Module(counter), sc.NoApproval)
	w.WaitReady()
	id := w.Outputs()["id"]
	backend := fmt.Sprintf("terraform {\n  backend \"kubernetes\" {\n    secret_suffix = \"app\"\n    namespace = %q\n    config_path = %q\n  }\n}\n", f.Namespace, f.env.Kubeconfig)
	w.Update(sc.Files(files{"backend.tf": backend}))
	f.wantStalled(w, api.ReasonBackendChanged, "state pull", "state push")

	laptop := f.t.TempDir()
	f.Must(os.WriteFile(filepath.Join(laptop, "backend.tf"), []byte(backend), 0o600))
	for _, args := range [][]string{{"init"}, {"state", "push", tempFile(t, w.State())}} {
		terraform := exec.Command(testtool.Path(t, "terraform"), args...)
		terraform.Dir, terraform.Env = laptop, []string{"HOME=" + laptop, "CHECKPOINT_DISABLE=1"}
		if out, err := terraform.CombinedOutput(); err != nil {
			t.Fatalf("terraform %v: %v\n%s", args, err, out)
		}
	}
	w.Update(sc.Var("n", 1))
	sc.Equal(f, "the backend", w.WaitReady().Status.State.Backend, "kubernetes")
	sc.Equal(f, "the resource's id", w.Outputs()["id"], id)
	sc.Equal(f, "the backend's Secret exists", f.Read("tfstate-default-app", &corev1.Secret{}), true)
}

package cli_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const counted = `resource "terraform_data" "a" { for_each = toset(["x", "y \"z\""]) }` + "\n"

// shell runs a script in a folder, with the tools, the plugin and an administrator's kubeconfig.
func shell(t *testing.T, s *scenario.Scenario, dir, script string) string {
	t.Helper()
	kubeconfig, bin := testenv.Shared(t).Kubeconfig, t.TempDir()
	scenario.Must(t, os.Symlink(testenv.Build(t, "kubectl-driftsafe"), filepath.Join(bin, "kubectl-driftsafe")))
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + bin + ":" + filepath.Dir(testtool.Path(t, "kubectl")) + ":" + os.Getenv("PATH"), "HOME=" + bin, "CHECKPOINT_DISABLE=1",
		"KUBECONFIG=" + kubeconfig, "KUBE_CONFIG_PATH=" + kubeconfig, "NAMESPACE=" + s.Namespace, "NAME=app", "STATE=app",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// recipe returns the first shell block under a heading of docs/state.md.
func recipe(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testtool.Root(), "docs", "state.md"))
	scenario.Must(t, err)
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	script, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatalf("docs/state.md has no script under %q", heading)
	}
	return script
}

func kubernetesBackend(s *scenario.Scenario) string {
	return fmt.Sprintf("terraform {\n backend \"kubernetes\" {\n secret_suffix = \"app\"\n namespace = %q\n}\n}\n", s.Namespace)
}

func TestEditingState(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(counted), scenario.StateName("kept"), scenario.RequireApproval(v1alpha1.ApprovalNever))
	w.WaitReady()
	first := u.run("state", "pull", "app").out.String()
	const odd = `terraform_data.a["y \"z\""]`
	u.run("state", "list", "app").prints(`terraform_data.a["x"]` + "\n" + odd + "\n")

	u.fails("state", "rm", "app", odd, "terraform_data.missing").says("nothing at terraform_data.missing")
	u.run("state", "rm", "app", odd).says("Removed " + odd)
	if plan := w.WaitPlan(); plan.Add != 1 || plan.Destroy+plan.Replace != 0 {
		t.Errorf("got the plan %+v", plan)
	}
	u.typing(first).fails("state", "push", "app", "-").says("older")
	u.typing(`{"version":4,"serial":99,"lineage":"other"}`).fails("state", "push", "app", "-").says("another state")
	u.run("state", "pull", "app", "--version", "1").prints(first)
	u.fails("state", "pull", "app", "--rescued").says("no rescued state")
	u.fails("state", "restore", "app", "9").says("not kept")

	if run := w.WaitFinished(w.RunAfter(func() { u.run("state", "restore", "app", "1") }).Name); run.Status.Outcome != v1alpha1.OutcomeNoChanges {
		t.Errorf("after the restore, got %+v", run.Status)
	}
	versions := decode[[]struct{ Version, Serial, Resources int }](u.run("state", "versions", "app", "-o", "json"))
	if len(versions) != 3 || versions[0].Serial <= versions[1].Serial || versions[0].Resources != 2 || versions[1].Resources != 1 {
		t.Errorf("got the versions %+v", versions)
	}
	last := w.State()
	w.Delete()
	w.WaitGone()
	u.run("state", "pull", "kept").prints(last)
}

func TestPushAgainstARunningApply(t *testing.T) {
	s, u := newUser(t)
	w, gate := holdApply(t, s)
	s.Eventually("a mirrored state", func() bool { return w.Ledger().Current() != nil })
	partial := u.run("state", "pull", "app").out.String()
	u.typing(partial).fails("state", "push", "app", "-", "--force").says("is using the state")

	push := u.typing(partial).start("state", "push", "app", "-", "--wait")
	s.Eventually("the push to wait", func() bool { return strings.Contains(push.text(), "Waiting for run") })
	scenario.Must(t, gate.Release(s.Ctx))
	push.exits(cli.ExitError).says("older")
	u.run("state", "list", "app").prints("fake_object.a\nfake_object.b\n")
}

func TestGettingStateOutWithKubectlAlone(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(counted), scenario.Suspend(true))
	noise := make([]byte, 2<<20)
	_, _ = rand.Read(noise)
	state := fmt.Sprintf(`{"version":4,"serial":1,"lineage":"l","outputs":{"o":{"type":"string","value":%q}}}`, base64.StdEncoding.EncodeToString(noise))
	u.typing(state).run("state", "push", "app", "-")
	if chunks := w.Ledger().Current().Blob.Chunks; chunks < 2 {
		t.Fatalf("the state has only %d chunks", chunks)
	}
	if got := shell(t, s, t.TempDir(), recipe(t, "Get it out with kubectl alone")+"cat terraform.tfstate"); got != state {
		t.Errorf("got another state: %.200s", got)
	}
}

func TestMovingInFromTofuController(t *testing.T) {
	s, _ := newUser(t)
	dir := folderOf(t, map[string]string{"main.tf": counted, "backend.tf": kubernetesBackend(s)})
	shell(t, s, dir, "tofu init && tofu apply -auto-approve")
	w := s.Apply("app", scenario.Module(counted), scenario.Engine(v1alpha1.EngineOpenTofu), scenario.Suspend(true))
	shell(t, s, dir, recipe(t, "From tofu-controller"))
	if runs := w.Runs(); len(runs) != 1 || runs[0].Status.Outcome != v1alpha1.OutcomeNoChanges || w.Get().Status.State.Resources != 2 {
		t.Errorf("got the runs %+v", runs)
	}
}

func TestMovingToABackendThatGivesTheStateANewLineage(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(counted))
	w.WaitReady()
	lineage := w.Ledger().State.Lineage
	moved := counted + fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n  }\n}\n", servers.NewBackend(t).URL)
	w.Update(scenario.Module(moved))
	w.WaitStalled(v1alpha1.ReasonBackendChanged)
	shell(t, s, folderOf(t, map[string]string{"main.tf": moved}),
		`terraform init && kubectl driftsafe state pull app -n "$NAMESPACE" > old.tfstate && terraform state push old.tfstate`)
	u.run("retry", "app", "--wait")
	if state := w.Ledger().State; state.Lineage == lineage || state.Resources != 2 || w.LastRun().Status.Outcome != v1alpha1.OutcomeNoChanges {
		t.Errorf("got %+v after %+v", state, w.LastRun().Status)
	}
}

func TestAStateThatLacksALaterChunkIsLostAtOnce(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(counted), scenario.Suspend(true))
	noise := make([]byte, 2<<20)
	_, _ = rand.Read(noise)
	u.typing(fmt.Sprintf(`{"version":4,"serial":1,"lineage":"l","outputs":{"o":{"type":"string","value":%q}}}`,
		base64.StdEncoding.EncodeToString(noise))).run("state", "push", "app", "-")
	chunk := w.Ledger().Current().Blob.Name + "-1"
	testenv.Shared(t).Kubectl(t, "patch", "secret", "-n", s.Namespace, chunk, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	testenv.Shared(t).Kubectl(t, "delete", "secret", "-n", s.Namespace, chunk)
	u.start("resume", "app", "--wait").exits(cli.ExitStopped).says("StateLost")
}

func TestChangingTheBackendAndBack(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(counted), testenv.Shared(t).KubeAccess())
	w.WaitReady()
	dir := folderOf(t, map[string]string{"main.tf": counted + kubernetesBackend(s)})

	w.Update(scenario.Module(counted + kubernetesBackend(s)))
	w.WaitStalled(v1alpha1.ReasonBackendChanged)
	u.fails("state", "rm", "app", "terraform_data.a").says(`"kubernetes" backend`, "terraform state")
	u.run("state", "pull", "app").says("left behind")
	shell(t, s, dir, `terraform init && kubectl driftsafe state pull app -n "$NAMESPACE" > old.tfstate && terraform state push old.tfstate`)
	u.run("retry", "app", "--wait")

	w.Update(scenario.Module(counted + kubernetesBackend(s) + `resource "terraform_data" "b" {}`))
	w.WaitReady()
	w.Update(scenario.Module(counted + `resource "terraform_data" "b" {}`))
	w.WaitStalled(v1alpha1.ReasonBackendChanged)
	shell(t, s, dir, `terraform state pull | kubectl driftsafe state push app - -n "$NAMESPACE"`)
	if state := w.WaitReady().Status.State; state.Backend != "managed" || state.Resources != 3 || w.LastRun().Status.Outcome != v1alpha1.OutcomeNoChanges {
		t.Errorf("got %+v after %+v", state, w.LastRun().Status)
	}
}

func TestUnlockAndAccept(t *testing.T) {
	s, u := newUser(t)
	w := s.Apply("app", scenario.Module(counted+kubernetesBackend(s)), testenv.Shared(t).KubeAccess())
	u.run("approve", "app", w.WaitPlan().ID, "--yes", "--wait")
	lease := &coordinationv1.Lease{}
	s.Read("lock-tfstate-default-app", lease)
	lease.Spec.HolderIdentity = new("lock-1")
	lease.Annotations = map[string]string{"app.terraform.io/lock-info": `{"ID":"lock-1","Who":"user@laptop","Created":"2026-01-01T00:00:00Z"}`}
	scenario.Must(t, s.Client.Update(s.Ctx, lease))
	w.Update(scenario.Module(counted + kubernetesBackend(s) + `resource "terraform_data" "b" {}`))
	w.WaitReason(v1alpha1.ReasonStateLocked)
	u.fails("unlock", "app", "lock-2").says("user@laptop")
	u.run("status", "app").says("unlock app -n " + s.Namespace + " lock-1")
	u.run("unlock", "app", "lock-1", "--wait")
	u.fails("state", "pull", "app").says(`"kubernetes" backend`)

	testenv.Shared(t).Kubectl(t, "delete", "secret", "-n", s.Namespace, "tfstate-default-app")
	u.start("reconcile", "app", "--wait").exits(cli.ExitStopped).says("StateLost", "state accept app")
	u.start("state", "accept", "app", "--yes", "--wait").exits(cli.ExitPending).says("3 to add")
}

package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const greeting = `
variable "word" { default = "hello" }
resource "terraform_data" "a" { input = var.word }
output "word" { value = var.word }
output "password" {
  value     = "hunter2-canary"
  sensitive = true
}
`

func TestFromCreateToOutputs(t *testing.T) {
	s, u := newUser(t)
	u.fails("status", "app").says("not found", s.Namespace)
	u.start("create", "app", folderOf(t, map[string]string{"main.tf": greeting}), "--var", "word=```hi", "--require-approval", "always", "--wait").
		exits(cli.ExitPending).says("approve app -n " + s.Namespace)
	w := s.Workspace("app")
	id := w.WaitPlan().ID

	u.run("list").says("app", "Approval", "+1 ~0 -0")
	u.run("__complete", "status", "a").says("app\n")
	status := u.start("status", "tfws/app", "--exit-code").exits(cli.ExitPending).says(id, "1 to add")
	if !strings.HasSuffix(status.out.String(), "kubectl driftsafe approve app -n "+s.Namespace+"\n") {
		t.Error("status does not end with the next command")
	}
	u.run("plan", "app").says("terraform_data.a will be created", id).hides("hunter2")
	u.run("plan", "app", "-o", "markdown").says("````diff\n", "\n+     resource")
	u.typing("n\n").fails("approve", "app")
	u.fails("approve", "app").says("--yes")
	u.fails("approve", "app", "another", "--yes").says(id)
	if approved := w.Get().Annotations[v1alpha1.ApproveAnnotation]; approved != "" {
		t.Fatalf("%s was approved", approved)
	}
	u.typing("Y\r\n").run("approve", "app", "--wait").says("will be created", "InSync")

	runs := decode[[]v1alpha1.WorkspaceRun](u.run("history", "app", "-o", "json"))
	if len(runs) != 2 || runs[0].Status.Approval == nil || runs[0].Status.Approval.User == "" {
		t.Fatalf("got the runs %+v", runs)
	}
	u.run("history", "app", "-o", "wide").says(runs[0].Status.Approval.User, "Applied")
	u.run("logs", "app").says("Apply complete!").hides("hunter2", `"@level"`)
	u.run("logs", "app", "--run", "1").hides("Apply complete!")
	u.run("plan", "app").says("No plan waits", "terraform_data.a")
	u.run("outputs", "app").prints("password = <sensitive>\nword = \"```hi\"\n")
	u.run("outputs", "app", "-o", "yaml").hides("hunter2")
	u.fails("outputs", "app", "password").hides("hunter2")
	u.run("outputs", "app", "password", "--show-sensitive").prints("hunter2-canary\n")

	u.run("upgrade", "app", "--wait")
	u.run("suspend", "--all", "--wait")
	u.start("reconcile", "app", "--wait").exits(cli.ExitStopped).says("resume app")
	u.run("resume", "app", "--wait")
	u.fails("cancel", "app").says("no open run")
	u.fails("release", "app", "--yes").says("not being deleted")
	u.fails("state", "accept", "app", "--yes").says("nothing to accept")
}

func TestWithoutTheRightToReadSecrets(t *testing.T) {
	s, u := newUser(t)
	id := s.Apply("app", scenario.Module(greeting), scenario.RequireApproval(v1alpha1.ApprovalAlways)).WaitPlan().ID
	testenv.Shared(t).Kubectl(t, "create", "rolebinding", "lee", "-n", s.Namespace, "--clusterrole", "driftsafe-approve", "--user", "lee")
	u.flags = append(u.flags, "--as", "lee")
	s.Eventually("the binding to take effect", func() bool { return <-u.start("list").code == cli.ExitOK })

	u.run("status", "app").says(id)
	u.fails("plan", "app").says("kept in Secrets")
	u.fails("approve", "app", "--yes").says("give its id")
	u.run("doctor").says("You are lee", "You cannot read plans")
	u.run("approve", "app", id, "--yes", "--wait")
	u.run("history", "app").says("lee")
}

func TestDoctorNamesWhatIsMissing(t *testing.T) {
	_, u := newUser(t)
	results := map[string]operate.CheckResult{}
	for _, check := range decode[[]operate.Check](u.fails("doctor", "--manager-namespace", "elsewhere", "-o", "json")) {
		if results[check.Name] = check.Result; (check.Fix == "") != (check.Result == operate.Passed) {
			t.Errorf("got %+v", check)
		}
	}
	for name, want := range map[string]operate.CheckResult{
		"CRDs": operate.Passed, "Admission policy": operate.Passed, "Your rights": operate.Passed,
		"Manager": operate.Failed, "Leader": operate.Failed, "Gateway": operate.Failed,
	} {
		if results[name] != want {
			t.Errorf("%s is %q, want %q", name, results[name], want)
		}
	}
}

func TestPreviewChangesNothing(t *testing.T) {
	s, u := newUser(t)
	repo := servers.NewGit(t).Repo("infra")
	repo.Commit(map[string]string{"main.tf": greeting})
	name := strings.Repeat("long", 15)
	u.run("create", name, repo.URL, "--ref", repo.Commit(map[string]string{"README": ""}), "--wait")
	w := s.Workspace(name)
	before, state := w.Get(), w.State()

	repo.Commit(map[string]string{"more.tf": `resource "terraform_data" "b" {}`})
	repo.Tag("proposal")
	u.start("plan", name, "--ref", "proposal", "-o", "markdown", "--exit-code").exits(cli.ExitPending).
		says("at `proposal`", "1 to add", "terraform_data.b").hides("approvedPlan")
	u.start("plan", name, "--ref", "missing").exits(cli.ExitStopped).says("missing")
	if w.Get().ResourceVersion != before.ResourceVersion || w.State() != state {
		t.Errorf("the preview changed the workspace or its state: %+v", w.Get().Status)
	}
}

const twoObjects = `
resource "fake_object" "a" { name = "a" }
resource "fake_object" "b" {
  name  = "b"
  value = fake_object.a.id
}
`

// holdApply starts an apply of twoObjects, and returns once it is held at the second.
func holdApply(t *testing.T, s *scenario.Scenario, edits ...scenario.Edit) (*scenario.Workspace, fakecloud.Gate) {
	t.Helper()
	cloud := faketest.Start(t)
	gate, err := cloud.Block(s.Ctx, fakecloud.Create, "b", fakecloud.Before)
	scenario.Must(t, err)
	w := s.Apply("app", append(edits, scenario.Module(faketest.Header(cloud)+twoObjects))...)
	w.WaitRun("one finished resource", func(run *v1alpha1.WorkspaceRun) bool {
		return run.Status.Progress != nil && run.Status.Progress.Done == 1
	})
	return w, gate
}

func TestFollowingAnApplyInAWarmPod(t *testing.T) {
	s, u := newUser(t)
	_, gate := holdApply(t, s, scenario.KeepWarm(time.Hour))
	logs, wait := u.start("logs", "app", "-f"), u.start("resume", "app", "--wait")
	s.Eventually("the live log and progress", func() bool {
		return strings.Contains(logs.text(), "fake_object.a: Creation complete") && strings.Contains(wait.text(), "1 of 2 resources")
	})
	u.start("resume", "app", "--wait", "--timeout", "200ms").exits(cli.ExitTimeout)
	scenario.Must(t, gate.Release(s.Ctx))
	wait.exits(cli.ExitOK)
	logs.exits(cli.ExitOK).says("Apply complete!")

	u.run("reconcile", "app", "--wait")
	u.run("logs", "app").hides("Apply complete!")
	u.run("logs", "app", "--run", "1").prints(logs.out.String())
}

func TestCancelRetryAndOneTimeRuns(t *testing.T) {
	s, u := newUser(t)
	w, _ := holdApply(t, s)
	u.run("cancel", "app", "--wait")
	w.WaitStalled(v1alpha1.ReasonCancelled)
	u.run("retry", "app", "--wait")

	u.fails("reconcile", "app", "--target", "fake_object").says("is no address")
	u.start("reconcile", "app", "--replace", "fake_object.typo", "--wait").exits(cli.ExitStopped).says("no resource to replace at fake_object.typo")
	u.start("reconcile", "app", "--replace", "fake_object.b", "--wait").exits(cli.ExitPending)
	if spec := w.LastRun().Spec; spec.Trigger != v1alpha1.TriggerOnce || spec.Scope.Replace[0] != "fake_object.b" {
		t.Errorf("got the run %+v", spec)
	}
	u.run("approve", "app", "--yes", "--wait").says("1 to replace")
}

func TestImportsAndRelease(t *testing.T) {
	s, u := newUser(t)
	cloud := faketest.Start(t)
	scenario.Must(t, cloud.Inject(s.Ctx, fakecloud.Fault{Kind: fakecloud.Vanish, Name: "a", Times: 1}))
	module := faketest.Header(cloud) + `resource "fake_object" "a" { name = "a" }` + "\n"
	w := s.Apply("app", scenario.Module(module), scenario.DeletionPolicy(v1alpha1.DeletionDestroy))
	w.WaitStalled("ResourceVanished")
	u.run("status", "app").says("Findings", "kubectl driftsafe imports app")

	objects, err := cloud.Objects(s.Ctx, "a")
	scenario.Must(t, err)
	blocks := u.run("imports", "app").says("to = fake_object.a").out.String()
	w.Update(scenario.Module(module + strings.Replace(blocks, `""`, `"`+objects[0].ID+`"`, 1)))
	w.WaitReady()
	u.run("imports", "app").prints("")

	scenario.Must(t, cloud.Inject(s.Ctx, fakecloud.Fault{Kind: fakecloud.Deny, Name: "a"}))
	w.Delete()
	u.typing("yes\n").run("release", "app", "--wait").says("is gone")
	if counts, err := cloud.Counts(s.Ctx, "a"); err != nil || counts.Creates != 1 || counts.Deletes != 0 {
		t.Errorf("got %+v, %v", counts, err)
	}
}

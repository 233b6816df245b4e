package core_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const randomIDs = `
variable "n" { type = number }
resource "random_id" "id" {
  count       = var.n
  byte_length = 4
}
output "ids" { value = random_id.id[*].hex }
`

func TestCreateAndChangeTakeOneJobAndOneInit(t *testing.T) {
	eachEngine(t, func(f *fixture, engine sc.Edit) {
		w := f.Apply("ids", engine, sc.Module(randomIDs), sc.Var("n", 10))
		w.WaitReady()
		w.Update(sc.Var("n", 12))
		ws := w.WaitReady()
		w.LastRun()

		runs := w.Runs()
		if len(runs) != 2 || len(w.Jobs()) != 2 {
			f.t.Fatalf("there are %d runs and %d Jobs, want 2 of each", len(runs), len(w.Jobs()))
		}
		for i, added := range []int32{10, 2} {
			sc.Equal(f, "the steps", strings.Join(sc.Steps(runs[i]), " "), "Init Plan Apply")
			sc.Equal(f, "the trigger", runs[i].Spec.Trigger, api.TriggerChange)
			sc.Equal(f, "the outcome", runs[i].Status.Outcome, api.OutcomeApplied)
			sc.Equal(f, "the additions", runs[i].Status.Plan.Add, added)
			sc.Equal(f, "backoffLimit", *w.Jobs()[i].Spec.BackoffLimit, 0)
		}
		sc.Equal(f, "the generation after one edit", ws.Generation, 2)
		sc.Equal(f, "the revision", ws.Status.LastAppliedRevision, runs[1].Status.Revision)
		sc.Equal(f, "the resources", ws.Status.State.Resources, 12)
		sc.Equal(f, "the ids in the output", strings.Count(w.Outputs()["ids"], ","), 11)
		f.Contains("the engine", ws.Status.Engine, ws.Spec.Engine.Name)
		f.Contains("the log", f.Transcript(runs[1].Name).Log, "random_id.id[11]")
		f.Until("there is an Event", &corev1.EventList{}, func() bool { return len(w.Events()) > 0 })
	})
}

func TestReadyDoesNotWaitForTheJob(t *testing.T) {
	f := start(t)
	w := f.readyApp(sc.KeepWarm(time.Hour))
	sc.Equal(f, "the Job's completion", w.Jobs()[0].Status.CompletionTime, nil)
}

func TestDestructivePlanWaitsByDefault(t *testing.T) {
	f := start(t)
	w := f.readyApp()
	w.Update(sc.Var("zone", "b"))
	plan := w.WaitPlan()
	f.wantReady(w.Get(), api.ReasonAwaitingApproval, plan.ID)
	sc.Equal(f, "the replacements", plan.Replace, 1)
	f.Until("every Job has ended", &batchv1.JobList{}, func() bool {
		return !slices.ContainsFunc(w.Jobs(), func(job batchv1.Job) bool { return job.Status.CompletionTime == nil })
	})
	f.wantCounts("", counts{Creates: 1})

	w.Approve(plan.ID)
	sc.Equal(f, "the waiting plan", w.WaitReady().Status.Plan, nil)
	f.wantCounts("", counts{Creates: 2, Deletes: 1})
	run := w.LastRun()
	sc.Equal(f, "the trigger", run.Spec.Trigger, api.TriggerApproval)
	sc.Equal(f, "the approval", *run.Status.Approval, api.Approval{Plan: plan.ID, Via: "Annotation"})
}

func TestVariablesOfEveryTypeAndSource(t *testing.T) {
	f := start(t)
	const secret = "s3cret-of-the-database"
	f.Secret("vars", files{"password": secret, "layer": "secret"})
	f.ConfigMap("vars", files{"ports": "[80, 443]", "layer": "configmap", "winner": "configmap"})
	w := f.Apply("app", sc.Files(files{"prod.tfvars": "region = \"eu\"\r\nlayer = \"file\"\r\n", "main.tf": `
variable "region" {}
variable "layer" {}
variable "winner" {}
variable "password" {}
variable "text" {}
variable "ports" { type = list(number) }
variable "shape" { type = object({ on = bool, size = number, tags = map(string), none = string }) }
resource "terraform_data" "db" { input = var.password }
output "plain" { value = "${var.region} ${var.layer} ${var.winner} ${var.text}" }
output "ports" { value = var.ports }
output "shape" { value = var.shape }
output "password" {
  value     = var.password
  sensitive = true
}`}),
		sc.VarsFromConfigMap("vars"), sc.VarsFromSecret("vars"), sc.Var("winner", "spec"), sc.Var("text", `${no} "template"`),
		sc.Var("shape", map[string]any{"on": true, "size": 1.5, "tags": files{"team": "a"}, "none": nil}),
		sc.Spec(func(s *api.WorkspaceSpec) { s.VarFiles, s.Outputs.SecretName = []string{"prod.tfvars"}, "results" }))
	w.WaitReady()
	sc.Equal(f, "the outputs", f.JSON(w.Outputs()), f.JSON(files{
		"plain": `eu secret spec ${no} "template"`, "ports": "[80,443]", "password": secret,
		"shape": `{"none":null,"on":true,"size":1.5,"tags":{"team":"a"}}`,
	}))
	f.Lacks("what is public", f.public(w), secret)
	f.Lacks("the record", f.JSON(f.Transcript(w.LastRun().Name)), secret)

	w.RunAfter(func() { f.Secret("vars", files{"password": "rotated"}) })
	sc.Equal(f, "the output after a change to the Secret", w.Outputs()["password"], "rotated")
	w.RunAfter(func() { f.ConfigMap("vars", files{"ports": "[8080]"}) })
	sc.Equal(f, "the output after a change to the ConfigMap", w.Outputs()["ports"], "[8080]")
}

func TestTheOutputsSecretFollowsTheOutputs(t *testing.T) {
	f := start(t)
	f.Secret("taken", files{"mine": "kept"})
	named := func(name string) sc.Edit { return sc.Spec(func(s *api.WorkspaceSpec) { s.Outputs.SecretName = name }) }
	w := f.Apply("app", named("taken"), sc.Module("output \"a\" { value = 1 }\noutput \"b\" { value = 2 }"))
	f.wantReady(w.WaitStalled(api.ReasonOutputsFailed), api.ReasonOutputsFailed, "taken")
	sc.Equal(f, "someone else's Secret", f.JSON(w.Outputs()), `{"mine":"kept"}`)

	w.Update(named("first"), sc.Module(`output "a" { value = 1 }`))
	w.WaitReady()
	sc.Equal(f, "the outputs", f.JSON(w.Outputs()), `{"a":"1"}`)
	f.Remove("first", &corev1.Secret{})
	f.Until("the Secret is back", &corev1.SecretList{}, func() bool { return w.Outputs()["a"] == "1" })
}

func TestRunnerSettingsReachThePodAndTheEngine(t *testing.T) {
	f := start(t)
	f.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "deployer"}})
	f.Secret("cloud", files{"TF_VAR_zone": "from-secret"})
	w := f.readyApp(sc.Env("TF_VAR_value", "from-env"),
		sc.PodTemplate(`{"metadata": {"labels": {"team": "a"}}, "spec": {"containers": [{"name": "runner", "resources": {"limits": {"memory": "3Gi"}}}]}}`),
		sc.Spec(func(s *api.WorkspaceSpec) {
			s.Runner.ServiceAccountName, s.Runner.Image = "deployer", testenv.RunnerImage+"-custom"
		}), sc.EnvFromSecret("cloud"))
	sc.Equal(f, "the value", f.object("app").Value, "from-env")
	sc.Equal(f, "the zone", f.object("app").Zone, "from-secret")
	pod := w.Pods()[0]
	sc.Equal(f, "the account", pod.Spec.ServiceAccountName, "deployer")
	sc.Equal(f, "the image", pod.Spec.Containers[0].Image, testenv.RunnerImage+"-custom")
	sc.Equal(f, "the label", pod.Labels["team"], "a")
	sc.Equal(f, "the limit", pod.Spec.Containers[0].Resources.Limits.Memory().String(), "3Gi")
}

func TestStateIsMirroredKeptAndFoundAgain(t *testing.T) {
	f := start(t)
	module := f.module(appModule + `
resource "fake_object" "slow" {
  name       = "slow"
  depends_on = [fake_object.app]
}`)
	slow := f.block(fakecloud.Create, "slow")
	w := f.Apply("app", module)
	slow.WaitReached()
	f.Until("the state has the first object", &corev1.SecretList{}, func() bool { return strings.Contains(w.State(), f.object("app").ID) })
	slow.Release()
	w.WaitReady()

	pull := exec.Command(testenv.Build(t, "kubectl-driftsafe"), "state", "pull", "app", "--namespace", f.Namespace)
	pull.Env, pull.Stderr = []string{"KUBECONFIG=" + f.env.Kubeconfig, "HOME=" + t.TempDir()}, os.Stderr
	pulled, err := pull.Output()
	f.Must(err)
	sc.Equal(f, "the pulled state", string(pulled), w.State())

	w.Delete()
	w.WaitGone()
	f.Contains("the state of a deleted workspace", w.State(), f.object("slow").ID)
	w = f.Apply("app", module)
	w.WaitReady()
	sc.Equal(f, "the output", w.Outputs()["value"], "one")
	f.wantCounts("", counts{Creates: 2})
}

func TestAChangeDuringAnApplyGetsItsOwnRun(t *testing.T) {
	f := start(t)
	create := f.block(fakecloud.Create, "app")
	w := f.app()
	create.WaitReached()
	w.Update(sc.Var("value", "two"))
	w.WaitReason(api.ReasonApplying)
	sc.Equal(f, "the Jobs during the apply", len(w.Jobs()), 1)
	create.Release()
	w.WaitReady()
	sc.Equal(f, "the output", w.Outputs()["value"], "two")
	f.wantCounts("", counts{Creates: 1, Updates: 1})
}

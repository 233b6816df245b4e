//go:build cluster

package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// warmName is the name of the one workspace whose pod stays.
const warmName = "warm"

// ids returns a module with a number of random_id, which the variable n changes.
func ids(count, bytes int) map[string]string {
	return map[string]string{"ids.tf": fmt.Sprintf(`
variable "n" { default = %d }
resource "random_id" "id" {
  count       = var.n
  byte_length = %d
}
`, count, bytes)}
}

// tenIDs is the module of most rows.
var tenIDs = ids(10, 8)

func named(prefix string, i int) string { return fmt.Sprintf("%s-%d", prefix, i) }

func (b *bench) withState(name string) *bare {
	return b.bare(map[string]string{"ids.tf": tenIDs["ids.tf"], "terraform.tfstate": b.Workspace(name).State()})
}

func cold(b *bench) {
	var floor, checkFloor, create, change, check samples
	job := b.bare(tenIDs)
	for i := range b.rounds() {
		name := named("app", i)
		floor.add(job.sample(everything))
		create.add(b.create(name, sc.Files(tenIDs)))
		checkFloor.add(b.withState(name).sample(initialize + plan))
		check.add(b.check(name))
		change.add(b.sample(name, inSync, b.grow(name, 11)))
	}
	compare("Create, cold Job", create, floor, target{factor: 1.2})
	compare("Change, cold Job", change, floor, target{factor: 1.2})
	compare("Clean check, cold (floor: init and plan)", check, checkFloor, target{factor: 1.15})
}

func warm(b *bench) {
	var floor, planFloor, change, check samples
	b.create(warmName, sc.Files(tenIDs), sc.KeepWarm(time.Hour))
	job, applied := b.bare(tenIDs), b.withState(warmName)
	for range b.rounds() {
		planFloor.add(applied.sample(initialize + start + plan))
		check.add(b.check(warmName))
	}
	for i := range b.rounds() {
		floor.add(job.sample(everything))
		change.add(b.sample(warmName, inSync, b.grow(warmName, 11+i)))
	}
	compare("Change, warm runner (floor: a cold Job)", change, floor, target{factor: 0.6})
	compare("Clean check, warm runner (floor: plan alone)", check, planFloor, target{factor: 1, plus: 0.1})
}

func heal(b *bench) {
	var floor, healed, retryFloor, retry samples
	files := dev.Case(b.T, "file-rewritten")
	maps.Copy(files, tenIDs)
	job, failing := b.bare(tenIDs), b.bare(files)
	for i := range b.rounds() {
		w := b.Workspace(named("app", i))
		floor.add(job.sample(everything))
		healed.add(b.create(w.Name, sc.Files(files)))
		if sc.Condition(w.Get(), api.ConditionInconsistent).Reason != api.ReasonRecovered {
			b.T.Fatalf("%s met no inconsistency", w.Name)
		}
		run := w.LastRun().Status
		failed := run.Steps[slices.IndexFunc(run.Steps, func(step api.RunStep) bool { return step.Failed })]
		retry.add(run.CompletionTime.Sub(failed.StartTime.Add(failed.Duration.Duration)))
		retryFloor.add(failing.sample(initialize + plan + "! " + apply + start + plan + apply))
	}
	compare("One convergent error to Ready", healed, floor, target{factor: 1.7})
	compare("  from the error on (floor: plan and apply alone)", retry, retryFloor, target{factor: 1, plus: 0.2})
}

func approve(b *bench) {
	var floor, destroyFloor, approved, destroyed samples
	job := b.bare(tenIDs)
	for i := range b.rounds() {
		w := b.Apply(named("app", i), sc.Files(tenIDs), sc.RequireApproval(api.ApprovalAlways))
		id := w.WaitPlan().ID
		floor.add(job.sample(everything))
		approved.add(b.sample(w.Name, inSync, b.patch(w.Name, `{"spec": {"approvedPlan": %q}}`, id)))
		destroyFloor.add(b.withState(w.Name).sample(initialize + "terraform plan -destroy -input=false -out=plan\n" + show + apply))
		destroyed.add(b.sample(w.Name, inSync, b.patch(w.Name, `{"spec": {"mode": "Destroy", "requireApproval": "Never"}}`)))
	}
	compare("Approval to Ready", approved, floor, target{})
	compare("Destroy", destroyed, destroyFloor, target{})
}

func probe(b *bench) {
	var floor, paused samples
	files, access := dev.Case(b.T, "helm-generated-ca"), dev.AllowHelm(b.Scenario)
	job := b.bare(files)
	job.pod.ServiceAccountName, job.pod.AutomountServiceAccountToken = dev.Deployer, new(true)
	for i := range b.rounds() {
		name := named("app", i)
		floor.add(job.sample(initialize + plan + show + plan + show))
		paused.add(b.sample(name, reason(string(diagnose.NondeterministicManifest)), func() { b.Apply(name, sc.Files(files), access) }))
	}
	compare("Helm probe, create to pause (floor: two plans)", paused, floor, target{})
}

func chain(b *bench) {
	var single, all samples
	n := b.scaled(10)
	for i := range b.rounds() {
		single.add(b.create(named("single", i), sc.Files(tenIDs)))
	}
	for round := range b.fleetRounds() {
		b.quiet()
		all.add(b.timed(n, inSync, func() {
			var previous sc.Edit
			for i := range n {
				previous = sc.DependsOn(b.Apply(named(named("link", round), i), sc.Files(tenIDs), previous))
			}
		}))
	}
	compare(fmt.Sprintf("A chain of %d (floor: one create)", n), all, single, target{factor: float64(n), plus: 1})
}

// large times the create of one heavy module. The pod stays, so that its runner's peak memory can be read.
func (b *bench) large(title string, files map[string]string, image string) {
	var floor, create samples
	var peak float64
	job := b.bare(files)
	job.pod.Containers[0].Image = image
	for i := range b.rounds() {
		floor.add(job.sample(everything))
		w, pod := b.Workspace(named("app", i)), &corev1.Pod{}
		create.add(b.create(w.Name, sc.Files(files), sc.KeepWarm(time.Hour), sc.Spec(func(spec *api.WorkspaceSpec) { spec.Runner.Image = image })))
		b.Read(w.LastRun().Status.PodName, pod)
		peak = max(peak, b.memory(pod, "VmHWM"))
		w.Update(sc.KeepWarm(0))
	}
	compare(title, create, floor, target{factor: 1.1})
	atMost("  the runner's own peak memory", peak, 150, "MiB")
}

func manyResources(b *bench) {
	n := b.scaled(2000)
	b.large(fmt.Sprintf("%d resources in one workspace", n), ids(n, 8), b.image("runner-image"))
}

func largeState(b *bench) {
	// A random_id stores its bytes in five encodings, which take 8.4 times their size.
	b.large(fmt.Sprintf("A state of %g MB", 20*b.scale), ids(20, b.scaled(120_000)), b.image("runner-image"))
}

func aws(b *bench) {
	b.large("A module on the AWS provider", map[string]string{"main.tf": `
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "offline"
  secret_key                  = "offline"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
data "aws_iam_policy_document" "read" {
  statement {
    actions   = ["s3:GetObject"]
    resources = ["*"]
  }
}
resource "terraform_data" "policy" { input = data.aws_iam_policy_document.read.json }
`}, b.image("bench-image"))
}

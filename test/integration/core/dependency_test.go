package core_test

import (
	"strconv"
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func TestOutputsFlowWithTheirTypesAndSensitivity(t *testing.T) {
	f := start(t)
	const secret = "s3cret-of-the-network"
	network := f.Workspace("network")
	w := f.Apply("app", always, sc.VarsFromWorkspace(network, files{"subnets": "zones", "password": "key"}), sc.Module(`
variable "subnets" {}
variable "password" {}
resource "terraform_data" "db" { input = var.password }
output "next" { value = var.subnets.a[0] + 1 }`))
	f.wantReady(w.WaitReason(api.ReasonWaitingForDependency), api.ReasonWaitingForDependency, "network")
	f.Apply("network", sc.Var("first", 1), sc.Module(`
variable "first" { type = number }
output "zones" { value = { a = [var.first] } }
output "key" {
  value     = "`+secret+`"
  sensitive = true
}`))
	id := w.WaitPlan().ID
	f.Lacks("the record and what is public", f.JSON(f.Transcript(w.LastRun().Name))+f.public(w), secret)
	w.Update(sc.ApprovedPlan(id), sc.NoApproval)
	w.WaitReady()
	sc.Equal(f, "the output", w.Outputs()["next"], "2")
	f.Contains("the state", w.State(), secret)

	w.RunAfter(func() { network.Update(sc.Var("first", 5)) })
	sc.Equal(f, "the output after the dependency changed", w.Outputs()["next"], "6")
	w.Update(sc.VarsFromWorkspace(network, files{"subnets": "typo"}))
	w.WaitMessage("typo")
}

func TestOutputsCrossNamespacesOnlyIfShared(t *testing.T) {
	f := start(t)
	network := alone(t).Apply("network", sc.Module(`output "value" { value = "shared" }`))
	network.WaitReady()
	w := f.app(sc.VarsFromWorkspace(network, nil))
	w.WaitMessage("shareWith")
	sc.Equal(f, "the Jobs", len(w.Jobs()), 0)
	network.Update(sc.Spec(func(s *api.WorkspaceSpec) { s.Outputs.ShareWith = []string{f.Namespace} }))
	w.WaitReady()
	sc.Equal(f, "the value", f.object("app").Value, "shared")
}

func TestADependantWaitsForASharedCommit(t *testing.T) {
	f := start(t)
	commit := func(value string) files {
		return files{
			"network/terraform.tfvars": "name = \"network\"\nvalue = \"" + value + "\"", "network/main.tf": f.hcl(appModule),
			"app/terraform.tfvars": `value = "` + value + `"`, "app/main.tf": f.hcl(appModule),
		}
	}
	repo := f.repo(commit("one"))
	network := f.Apply("network", sc.Git(repo.URL, "", ""), sc.Path("network"))
	w := f.Apply("app", sc.Git(repo.URL, "", ""), sc.Path("app"), sc.DependsOn(network))
	w.WaitReady()

	update := f.block(fakecloud.Update, "network")
	second := repo.Commit(commit("two"))
	update.WaitReached()
	w.WaitReason(api.ReasonWaitingForDependency)
	sc.Equal(f, "the dependant's runs", len(w.Runs()), 1)
	update.Release()
	f.waitApplied(w, second)

	// An apply of the dependency alone, which changes no input of the dependant, has it planned again.
	sc.Equal(f, "the outcome", w.RunAfter(func() { network.Update(sc.Var("value", "three")) }).Status.Outcome, api.OutcomeNoChanges)
}

func TestACycleStallsWithItsMembers(t *testing.T) {
	f := start(t)
	module := sc.Module(`output "a" { value = 1 }`)
	red := f.Apply("red", module, sc.DependsOn(f.Workspace("green")))
	green := f.Apply("green", module, sc.VarsFromWorkspace(f.Workspace("blue"), nil))
	blue := f.Apply("blue", module, sc.DependsOn(red))
	for _, w := range []*sc.Workspace{red, green, blue} {
		f.wantReady(w.WaitStalled(api.ReasonDependencyCycle), api.ReasonDependencyCycle, "red", "green", "blue")
	}
	blue.Update(sc.Spec(func(s *api.WorkspaceSpec) { s.DependsOn = nil }))
	red.WaitReady()
}

func TestAChainTakesOneRunEach(t *testing.T) {
	f := start(t)
	module := sc.Module("variable \"n\" { default = 0 }\noutput \"n\" { value = var.n + 1 }")
	chain := []*sc.Workspace{f.Apply("w0", module)}
	for i := 1; i < 10; i++ {
		chain = append(chain, f.Apply("w"+strconv.Itoa(i), module, sc.VarsFromWorkspace(chain[i-1], nil)))
	}
	for _, w := range chain {
		w.WaitReady()
	}
	sc.Equal(f, "the last output", chain[9].Outputs()["n"], "10")
	for _, w := range chain {
		sc.Equal(f, "the runs of "+w.Name, len(w.Runs()), 1)
	}
}

func TestDependantsAreDestroyedFirst(t *testing.T) {
	f := start(t)
	network := f.Apply("network", f.module(appModule), sc.Var("name", "network"), sc.NoApproval, destroyOnDelete)
	w := f.readyApp(sc.NoApproval, destroyOnDelete, sc.VarsFromWorkspace(network, nil))
	network.Delete()
	f.wantReady(network.WaitReason(api.ReasonWaitingForDependants), api.ReasonWaitingForDependants, "app")
	deletion := f.block(fakecloud.Delete, "app")
	w.Delete()
	deletion.WaitReached()
	sc.Equal(f, "the dependency's runs", len(network.Runs()), 1)
	deletion.Release()
	w.WaitGone()
	network.WaitGone()
	f.wantCounts("", counts{Creates: 2, Deletes: 2})
}

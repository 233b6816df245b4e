package faults_test

import (
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
)

func TestSomeoneElsesLockIsWaitedForAtNoCost(t *testing.T) {
	f := start(t).withBackend()
	lock := servers.Lock{ID: "5d1c3a6e-0000-4000-8000-000000000001", Who: "ada@laptop", Created: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	f.backend.Edit(func(d *servers.BackendData) { d.Lock = new(lock) })
	w := f.chain()
	ws := w.WaitReason(api.ReasonStateLocked)
	sc.Equal(f, "the lock", f.JSON(ws.Status.Lock), f.JSON(api.Lock{ID: lock.ID, Holder: lock.Who, Since: &metav1.Time{Time: lock.Created}}))
	for waits := range policy.MaxRetries + 1 {
		f.Eventually("the lock was tried again", func() bool { return w.Ledger().Retries.LockWaits > waits })
	}
	sc.Equal(f, "the retries", w.Get().Status.Retries, 0)
	sc.Equal(f, "the tries to release it", f.backend.Requests("UNLOCK"), 0)

	f.backend.Edit(func(d *servers.BackendData) { d.Lock = nil })
	f.wantWhole(w)
	sc.Equal(f, "the lock in the status", w.Get().Status.Lock, nil)
}

// limitSecrets returns once the namespace takes no more than so many Secrets.
func (f *fixture) limitSecrets(count int64) (lift func()) {
	f.t.Helper()
	quota := f.Quota("secrets", corev1.ResourceSecrets, count)
	return func() { f.Remove(quota.Name, quota) }
}

func TestNoApplyStartsWhoseStateCouldNotBeStored(t *testing.T) {
	f := start(t)
	lift := f.limitSecrets(1) // the ledger
	w := f.chain()
	f.Contains("the message", sc.Ready(w.WaitStalled(stateNotSaved)).Message, "quota")
	f.wantMade(0)
	lift()
	w.Check()
	f.wantWhole(w)
}

func TestAQuotaThatFillsDuringAnApplyLosesNoState(t *testing.T) {
	f := start(t)
	a := f.midApply(fakecloud.Before)
	lift := f.limitSecrets(0)
	// A graceful stop leaves an object that is being made tainted, so the third is kept from starting.
	f.cloud.Hold(fakecloud.Create, "third", fakecloud.Before)
	a.release()
	f.Contains("the message", sc.Ready(a.WaitStalled(stateNotSaved)).Message, a.pod.Name)

	run := a.Ledger().Run.Name
	lift()
	sc.Equal(f, "the run's reason", a.WaitFinished(run).Status.Reason, stateNotSaved)
	for _, object := range f.cloud.Named("") {
		f.Contains("the state", a.State(), object.ID)
	}
	a.Check()
	f.wantWhole(a.Workspace)
}

func TestAStateThatTheBackendRefusesIsRescued(t *testing.T) {
	f := start(t).withBackend()
	a := f.midApply(fakecloud.Before)
	f.backend.Edit(func(d *servers.BackendData) { d.ReadOnly = true })
	a.release()
	f.Eventually("the state is safe in the cluster", func() bool { return a.Ledger().Rescued != nil })
	a.WaitStalled(stateNotSaved)
	run := a.Ledger().Run.Name
	f.signLock(a.pod)
	f.Remove(a.pod.Name, &corev1.Pod{})
	f.Lacks("the log", f.Transcript(run).Log+a.runner.Output(), "canary")

	f.backend.Edit(func(d *servers.BackendData) { d.ReadOnly = false })
	a.WaitStalled(stateNotSaved)
	a.Check()
	f.wantWhole(a.Workspace)
	sc.Equal(f, "the rescued state", a.Ledger().Rescued, nil)
}

func TestALostStateStallsUntilItIsRestoredOrGivenUp(t *testing.T) {
	f := start(t).withBackend()
	w := f.chain(sc.DriftPolicy(api.DriftCorrect))
	w.WaitReady()
	good := f.backend.Data().State
	put := func(state string) { f.backend.Edit(func(d *servers.BackendData) { d.State = state }) }

	put(regexp.MustCompile(`"lineage": ?"[^"]+"`).ReplaceAllString(good, `"lineage": "another"`))
	w.Check()
	f.Contains("the message", sc.Ready(w.WaitStalled(stateLost)).Message, "lineage")
	put(good)
	w.Check()
	w.WaitReady()

	put("")
	w.Update(sc.Var("value", "two"))
	f.Contains("the message", sc.Ready(w.WaitStalled(stateLost)).Message, "empty")
	f.wantMade(3)
	w.Annotate(api.AcceptStateAnnotation, "deliberate")
	w.WaitReady()
	f.wantMade(6)
}

// purge deletes the store's Secrets of one kind.
func (f *fixture) purge(kind store.Kind) {
	f.t.Helper()
	var secrets corev1.SecretList
	f.List(&secrets, client.MatchingLabels{store.HoldsLabel: string(kind)})
	for _, secret := range secrets.Items {
		f.forceRemove(&secret)
	}
}

func TestSecretsDeletedByForceNeverReadAsAnEmptyState(t *testing.T) {
	for _, kind := range []store.Kind{store.KindLedger, store.KindState} {
		t.Run(string(kind), func(t *testing.T) {
			f := alone(t)
			w := f.chain()
			w.WaitReady()
			f.env.Manager.Stop(t) // or it would retain them
			f.purge(kind)
			f.env.Manager.Start(t)
			w.Update(sc.Var("value", "two"))
			w.WaitStalled(stateLost)
			f.wantMade(3)
			w.Annotate(api.AcceptStateAnnotation, "deliberate")
			w.WaitReady()
			f.wantMade(6)
		})
	}
}

// bulky has 30,000 hashes, which no compression gets into one Secret.
const bulky = `
variable "shown" { default = true }
resource "terraform_data" "bulk" {
  triggers_replace = join("", [for i in range(1000) : join("", [for j in range(30) : base64sha512("${i} ${j}")])])
}
output "bulk" { value = var.shown ? terraform_data.bulk.triggers_replace : "" }
`

func TestAStateLargerThanASecretIsKeptWhateverItsOutputs(t *testing.T) {
	f := start(t)
	w := f.Apply("app", sc.Module(bulky), sc.OpenTofu)
	f.Contains("the message", sc.Ready(w.WaitStalled(api.ReasonOutputsFailed)).Message, "MiB")
	sc.Equal(f, "the state has several chunks", w.Ledger().Current().Blob.Chunks > 1, true)
	w.Update(sc.Var("shown", false))
	w.WaitReady()
	sc.Equal(f, "the next plan", *w.LastRun().Status.Plan, api.PlanSummary{Outputs: 1})
}

const encryption = `terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase that is long enough"
      iterations = 200000
    }
    method "aes_gcm" "aes" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.aes }
  }
}
`

func TestAnEncryptedStateOutlastsAKill(t *testing.T) {
	f := start(t)
	w := f.chain(sc.OpenTofu, sc.Files(map[string]string{"encryption.tf": encryption}))
	w.WaitReady()
	f.hold(fakecloud.Update, fakecloud.After, func() { w.Update(sc.Var("value", "two")) })
	f.kill(w)
	sc.Equal(f, "the resources", w.WaitReady().Status.State.Resources, 3)
	f.wantMade(3)
	f.Lacks("the stored state", w.State(), "canary")
}

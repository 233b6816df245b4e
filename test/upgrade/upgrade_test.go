//go:build cluster

// Package upgrade_test upgrades release 0.1.0 to the work tree with helm, on the cluster of `make dev-up`, while
// workspaces are in each situation that the release can store. Run it with `make test-upgrade`.
//
// It sees only what a user sees: API objects, the plugin and the cloud. Of a ledger it reads nothing but the format.
package upgrade_test

import (
	"sync"
	"testing"

	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
)

// The ledger's format before and after the upgrade.
const (
	oldFormat = 1
	newFormat = 2
)

// situation brings a workspace to some point under the old release, calls f.upgrade, and checks what became of it.
type situation struct {
	// name is that of the subtest and of its workspace.
	name string
	run  func(f *fixture)
}

var situations = []situation{
	{"settled", settled},
	{"dependant", dependant},
	{"drift-reported", driftReported},
	{"drift-unseen", driftUnseen},
	{"suspended", suspended},
	{"destroy-on-deletion", destroyOnDeletion},
	{"warm", warm},

	{"awaiting-approval", awaitingApproval},
	{"awaiting-window", awaitingWindow},
	{"cancelled", cancelled},
	{"cancelled-after-approval", cancelledAfterApproval},
	{"apply-failed", applyFailed},
	{"plan-denied", planDenied},
	{"interrupted", interrupted},
	{"backing-off", backingOff},

	{"planning", planning},
	{"applying-first-object", applyingFirstObject},
	{"applying-second-object", applyingSecondObject},
	{"applying-as-new-manager-starts", applyingAsNewManagerStarts},
	{"applying-as-managers-change", applyingAsManagersChange},
}

// All the situations share one upgrade, so they run side by side. Each has a namespace and a cloud of its own.
func TestUpgradeFromTheOldRelease(t *testing.T) {
	r := newRollout(t)
	r.installOldRelease()
	cloudForPods, cloudForTest := dev.Serve(t, fakecloud.NewServer())

	var subtests sync.WaitGroup
	defer subtests.Wait()
	defer r.abort()
	for _, s := range situations {
		progress := r.join()
		// t.Parallel would keep the subtests from starting until this function returns.
		subtests.Go(func() {
			defer progress.leave()
			t.Run(s.name, func(t *testing.T) {
				f := newFixture(t, s.name, r, progress)
				f.useCloud(cloudForPods, cloudForTest)
				defer f.wantStateNeverInDoubt()
				s.run(f)
				f.wantFormat(newFormat)
			})
		})
	}
	r.upgrade()
}

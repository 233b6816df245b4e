//go:build cluster

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/store"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// createAll returns the time until n new workspaces are all Ready.
func (b *bench) createAll(prefix string, n int, edit sc.Edit) time.Duration {
	b.vacate()
	return b.timed(n, func(ws *workspace) bool { return strings.HasPrefix(ws.Name, prefix+"-") && inSync(ws) }, func() {
		b.each(n, 8, func(i int) error { return b.Client.Create(b.Ctx, b.Build(named(prefix, i), edit)) })
	})
}

func atOnce(count int) func(*bench) {
	return func(b *bench) {
		var floor, all samples
		n, job := b.scaled(count), b.bare(tenIDs)
		for round := range b.fleetRounds() {
			floor.add(job.fleet(n, everything))
			all.add(b.createAll(named("app", round), n, sc.Files(tenIDs)))
		}
		compare(fmt.Sprintf("%d workspaces at once", n), all, floor, target{factor: 1.1})
	}
}

// templateName is the one workspace of a settled fleet that has really been applied.
const templateName = "template"

// settle makes a fleet of n settled workspaces, with no runners: it copies the ledger and run of one while the manager is stopped.
func (b *bench) settle(n int) {
	b.create(templateName, sc.Files(tenIDs))
	template := b.Workspace(templateName)
	template.LastRun()
	b.quiet()
	b.stopManager()
	ledgers, settled := store.New(b.Client), template.Ledger()
	b.each(n-1, 8, func(i int) error {
		ws := b.Build(named("app", i), sc.Files(tenIDs))
		entry, run := store.NewEntry(store.KeyOf(ws)), *settled.Run
		run.Name, run.Workspace = ws.Name+"-1-copy", ws.Name
		*entry.Ledger = *settled
		entry.Run, entry.LastRun = &run, run.Name
		record := &api.WorkspaceRun{Spec: policy.RunSpec(&run, ws.Name), ObjectMeta: metav1.ObjectMeta{
			Namespace: b.Namespace, Name: run.Name, Labels: map[string]string{api.WorkspaceLabel: ws.Name},
		}}
		// The manager fills in the status of both.
		return errors.Join(ledgers.Commit(b.Ctx, entry), b.Client.Create(b.Ctx, record), b.Client.Create(b.Ctx, ws))
	})
	b.timed(n-1, func(ws *workspace) bool { return ws.Name != templateName && inSync(ws) }, b.startManager)
}

// cpu returns the share of a core, in percent, that the manager uses over some seconds.
func (b *bench) cpu(seconds int) float64 {
	// The kernel counts hundredths of a second.
	return b.number(b.manager(), fmt.Sprintf(
		`ticks() { awk '{print $14 + $15}' /proc/1/stat; }; before=$(ticks); sleep %d; echo $(($(ticks) - before))`, seconds)) / float64(seconds)
}

// awaitCalm waits until the manager has worked off its queues.
func (b *bench) awaitCalm() {
	b.Eventually("the manager is calm", func() bool { return b.cpu(2) < 10 })
}

func settled(b *bench) {
	n := max(2, b.scaled(5000))
	b.settle(n)
	b.awaitCalm()
	atMost(fmt.Sprintf("%d settled workspaces: the manager's CPU", n), b.cpu(max(2, b.scaled(30))), 2, "%")
	atMost("  its memory", b.memory(b.manager(), "VmRSS"), 250, "MiB")

	var starts samples
	template := b.Workspace(templateName)
	for i := range max(3, b.rounds()) {
		last := template.Get().Status.LastRun
		starts.add(b.sample(templateName, func(ws *workspace) bool { return ws.Status.LastRun != last }, b.grow(templateName, 11+i)))
		template.WaitReady()
	}
	within("  a change to its run", starts, 0.2)

	b.quiet()
	b.stopManager()
	var jobs batchv1.JobList
	writes := b.apiWrites()
	b.startManager()
	b.check(templateName) // proves that the new manager leads
	b.awaitCalm()
	b.List(&jobs)
	started := slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return job.Labels[api.WorkspaceLabel] == templateName })
	atMost("  Jobs of the fleet, after a restart too", float64(len(started)), 0, "Jobs")
	note("  status writes of a restart and one check", "%d", b.apiWrites()["terraformworkspaces"]-writes["terraformworkspaces"]-1)
	note("  the manager's peak memory in that restart", "%.1f MiB", b.memory(b.manager(), "VmHWM"))
}

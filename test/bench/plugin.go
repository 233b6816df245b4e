//go:build cluster

package main

import (
	"fmt"
	"strings"
	"time"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// command times a command line in the row's namespace, and returns its last output.
func (b *bench) command(program, line string) (took samples, out string) {
	for range max(3, b.rounds()) {
		began := time.Now()
		out = dev.Do(b.Scenario, program, append(strings.Fields(line), "--namespace", b.Namespace)...)
		took.add(time.Since(began))
	}
	return took, out
}

// plugin times the plugin's commands on a workspace whose waiting plan replaces all its resources.
func plugin(count int) func(*bench) {
	return func(b *bench) {
		n, w := b.scaled(count), b.Workspace("app")
		b.create(w.Name, sc.Files(ids(n, 8)), sc.Module(`output "ids" { value = random_id.id[*].hex }`))
		w.Update(sc.Files(ids(n, 9)))
		w.WaitPlan()
		b.quiet()
		floor, _ := b.command(dev.Kubectl, "get tfws app")
		note(fmt.Sprintf("The plugin, on %d resources", n), "floor: kubectl get")
		for _, line := range []string{
			"list", "status app", "plan app", "plan app -o markdown", "logs app", "history app", "outputs app", "imports app",
			"state pull app", "state list app", "state versions app", "doctor", "suspend app", "retry app", "reconcile app",
		} {
			if line == "retry app" {
				w.Update(sc.Suspend(false))
			}
			took, _ := b.command(dev.Plugin, line)
			compare("  "+line, took, floor, target{})
		}
	}
}

func list(b *bench) {
	n := max(2, b.scaled(2000))
	b.settle(n)
	b.awaitCalm()
	took, out := b.command(dev.Plugin, "list")
	if rows := strings.Count(out, api.ReasonInSync); rows != n {
		b.T.Fatalf("list shows %d workspaces in sync, want %d:\n%.1000s", rows, n, out)
	}
	within(fmt.Sprintf("The plugin's list of %d workspaces", n), took, 1)
}

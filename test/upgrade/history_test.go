//go:build cluster

package upgrade_test

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// recorder keeps every version of a namespace's workspaces. An upgrade that changes the CRD ends all watches, and they
// cannot be resumed. That ends a scenario's own History, so this one watches again from the present.
type recorder struct {
	mu   sync.Mutex
	seen []*api.TerraformWorkspace
}

func record(s *sc.Scenario) *recorder {
	r := &recorder{}
	go wait.UntilWithContext(s.Ctx, func(ctx context.Context) {
		watcher, err := s.Client.Watch(ctx, &api.TerraformWorkspaceList{}, client.InNamespace(s.Namespace))
		if err != nil {
			return // If this lasts, fixture.history fails the test.
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if ws, ok := event.Object.(*api.TerraformWorkspace); ok {
				r.mu.Lock()
				r.seen = append(r.seen, ws)
				r.mu.Unlock()
			}
		}
	}, 10*time.Millisecond)
	return r
}

func (r *recorder) of(name string) []*api.TerraformWorkspace {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.seen), func(ws *api.TerraformWorkspace) bool { return ws.Name != name })
}

// history returns the versions of a workspace up to now, oldest first.
func (f *fixture) history(w *sc.Workspace) (history []*api.TerraformWorkspace) {
	f.t.Helper()
	f.Eventually("the history of "+w.Name+" is complete", func() bool {
		history = f.recorder.of(w.Name)
		var now api.TerraformWorkspace
		exists := f.Read(w.Name, &now)
		return len(history) > 0 && (!exists || history[len(history)-1].ResourceVersion == now.ResourceVersion)
	})
	return history
}

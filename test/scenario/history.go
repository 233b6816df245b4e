package scenario

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// recorder keeps every version of a namespace's workspaces.
type recorder struct {
	mu   sync.Mutex
	seen []*v1alpha1.TerraformWorkspace
}

func record(s *Scenario) *recorder {
	s.T.Helper()
	var list v1alpha1.TerraformWorkspaceList
	s.List(&list)
	watcher, err := watchtools.NewRetryWatcherWithContext(s.Ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return s.Client.Watch(ctx, &v1alpha1.TerraformWorkspaceList{}, &client.ListOptions{Namespace: s.Namespace, Raw: &opts})
		},
	})
	Must(s.T, err)
	r := &recorder{}
	go func() {
		for event := range watcher.ResultChan() {
			if ws, ok := event.Object.(*v1alpha1.TerraformWorkspace); ok {
				r.mu.Lock()
				r.seen = append(r.seen, ws)
				r.mu.Unlock()
			}
		}
	}()
	return r
}

func (r *recorder) of(name string) []*v1alpha1.TerraformWorkspace {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.seen), func(ws *v1alpha1.TerraformWorkspace) bool { return ws.Name != name })
}

// History returns every version of the workspace up to now, oldest first. An outage of the API server can end the
// recording.
func (w *Workspace) History() []*v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	now, err := w.get()
	Must(w.s.T, client.IgnoreNotFound(err))
	if err == nil {
		w.s.Eventually("the history of "+w.Name+" is complete", func() bool {
			return slices.ContainsFunc(w.s.history.of(w.Name), func(ws *v1alpha1.TerraformWorkspace) bool {
				return ws.ResourceVersion == now.ResourceVersion
			})
		})
	}
	return w.s.history.of(w.Name)
}

// Reasons returns the reasons of the Ready condition in a history, in order and without repeats in a row.
func Reasons(history []*v1alpha1.TerraformWorkspace) []string {
	var reasons []string
	for _, ws := range history {
		if reason := Ready(ws).Reason; reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return slices.Compact(reasons)
}

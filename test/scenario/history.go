package scenario

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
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
		r.drain(watcher)
		// An outage of the API server, or a change of the CRD, ends a watch for good. Go on from the present.
		wait.UntilWithContext(s.Ctx, func(ctx context.Context) {
			if watcher, err := s.Client.Watch(ctx, &v1alpha1.TerraformWorkspaceList{}, client.InNamespace(s.Namespace)); err == nil {
				r.drain(watcher)
			}
		}, pause)
	}()
	return r
}

func (r *recorder) drain(watcher watch.Interface) {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if ws, ok := event.Object.(*v1alpha1.TerraformWorkspace); ok {
			r.mu.Lock()
			r.seen = append(r.seen, ws)
			r.mu.Unlock()
		}
	}
}

func (r *recorder) of(name string) []*v1alpha1.TerraformWorkspace {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.seen), func(ws *v1alpha1.TerraformWorkspace) bool { return ws.Name != name })
}

// History returns every version of the workspace up to now, oldest first. An outage of the API server can leave a
// gap in it.
func (w *Workspace) History() []*v1alpha1.TerraformWorkspace {
	w.s.T.Helper()
	w.s.Eventually("the history of "+w.Name+" is complete", func() bool {
		now, err := w.get()
		return apierrors.IsNotFound(err) || err == nil && slices.ContainsFunc(w.s.history.of(w.Name), func(ws *v1alpha1.TerraformWorkspace) bool {
			return ws.ResourceVersion == now.ResourceVersion
		})
	})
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

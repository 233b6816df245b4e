//go:build cluster

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

type workspace = api.TerraformWorkspace

// bench is one row's namespace and settings.
type bench struct {
	*sc.Scenario
	marks

	repeats int
	scale   float64
	long    bool
}

func (b *bench) must(err error) { sc.Must(b.T, err) }

// rounds returns how many samples to take of a figure.
func (b *bench) rounds() int {
	if b.long {
		return b.fleetRounds()
	}
	return cmp.Or(b.repeats, 3)
}

// fleetRounds is rounds for a figure that takes many Jobs.
func (b *bench) fleetRounds() int { return cmp.Or(b.repeats, 1) }

func (b *bench) scaled(n int) int { return int(math.Ceil(float64(n) * b.scale)) }

func reason(want string) func(*workspace) bool {
	return func(ws *workspace) bool { return sc.Ready(ws).Reason == want }
}

var inSync = reason(api.ReasonInSync)

// timed returns the time from the start of write until a watch has shown n workspaces of which holds is true.
func (b *bench) timed(n int, holds func(*workspace) bool, write func()) time.Duration {
	ctx, cancel := context.WithTimeout(b.Ctx, b.Timeout)
	defer cancel()
	var list api.TerraformWorkspaceList
	b.List(&list, client.Limit(1))
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return b.Client.Watch(ctx, &api.TerraformWorkspaceList{}, &client.ListOptions{Namespace: b.Namespace, Raw: &opts})
		},
	})
	b.must(err)
	defer watcher.Stop()
	began, done := time.Now(), map[string]bool{}
	write()
	for event := range watcher.ResultChan() {
		ws, ok := event.Object.(*workspace)
		if !ok || ws.Status.ObservedGeneration != ws.Generation {
			continue
		}
		if holds(ws) {
			done[ws.Name] = true
		} else if sc.Is(ws, api.ConditionStalled) {
			b.T.Fatalf("%s stalled: %s", ws.Name, sc.Ready(ws).Message)
		}
		if len(done) == n {
			return time.Since(began)
		}
	}
	b.T.Fatalf("only %d of %d workspaces got there in %s", len(done), n, b.Timeout)
	return 0
}

// quiet waits until all pods but the warm ones have ended, so that one sample does not pay for the last.
func (b *bench) quiet() {
	var pods corev1.PodList
	b.Eventually("the pods have ended", func() bool {
		b.List(&pods, client.MatchingFields{"status.phase": string(corev1.PodRunning)})
		return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Labels[api.WorkspaceLabel] != warmName })
	})
}

// vacate removes the namespace's Jobs and pods. A finished pod still costs the kubelet time, which the next fleet would pay.
func (b *bench) vacate() {
	b.quiet()
	here := client.InNamespace(b.Namespace)
	b.must(b.Client.DeleteAllOf(b.Ctx, &batchv1.Job{}, here, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	b.must(b.Client.DeleteAllOf(b.Ctx, &corev1.Pod{}, here))
	var pods corev1.PodList
	b.Eventually("the pods are gone", func() bool {
		b.List(&pods, client.Limit(1))
		return len(pods.Items) == 0
	})
}

// sample is timed for one workspace, once the namespace is quiet.
func (b *bench) sample(name string, holds func(*workspace) bool, write func()) time.Duration {
	b.quiet()
	return b.timed(1, func(ws *workspace) bool { return ws.Name == name && holds(ws) }, write)
}

func (b *bench) create(name string, edits ...sc.Edit) time.Duration {
	return b.sample(name, inSync, func() { b.Apply(name, edits...) })
}

// patch returns a function that makes one write, with no read before it.
func (b *bench) patch(name, format string, args ...any) func() {
	return func() {
		b.must(b.Client.Patch(b.Ctx, b.Build(name), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
	}
}

// grow sets how many resources a workspace of ids has.
func (b *bench) grow(name string, count int) func() {
	return b.patch(name, `{"spec": {"vars": {"n": %d}}}`, count)
}

func (b *bench) check(name string) time.Duration {
	request := rand.Text()
	return b.sample(name, func(ws *workspace) bool { return ws.Status.LastHandledReconcileAt == request && inSync(ws) },
		b.patch(name, `{"metadata": {"annotations": {%q: %q}}}`, api.ReconcileAnnotation, request))
}

// each does work for n indexes, some at a time.
func (b *bench) each(n, atOnce int, work func(i int) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	b.must(group.Wait())
}

func (b *bench) manager() (pod *corev1.Pod) {
	b.Eventually("a manager is ready", func() bool {
		var err error
		pod, err = dev.Manager(b.Ctx, b.Client)
		return err == nil
	})
	return pod
}

// number runs a script in a pod, and returns the number that it prints.
func (b *bench) number(pod *corev1.Pod, script string) float64 {
	out, err := dev.Exec(b.Ctx, pod, script)
	b.must(err)
	n, err := strconv.ParseFloat(strings.TrimSpace(out), 64)
	b.must(err)
	return n
}

// memory returns a figure of a pod's first process, in MiB: VmRSS for now, or VmHWM for its peak.
func (b *bench) memory(pod *corev1.Pod, field string) float64 {
	return b.number(pod, `awk '/^`+field+`/ {print $2}' /proc/1/status`) / 1024
}

// awaitNamespaceGone keeps the removal of a large row's objects out of the next row's times.
func (b *bench) awaitNamespaceGone() {
	if b.Scenario == nil || !b.long {
		return
	}
	b.must(wait.PollUntilContextTimeout(context.Background(), time.Second, b.Timeout, true, func(ctx context.Context) (bool, error) {
		return apierrors.IsNotFound(b.Client.Get(ctx, client.ObjectKey{Name: b.Namespace}, &corev1.Namespace{})), nil
	}))
}

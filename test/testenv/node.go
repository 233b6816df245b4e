package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/testtool"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	"github.com/driftsafe/driftsafe/test/scenario"
)

const (
	// NodeName names the one node. It has no labels, so a pod with a nodeSelector is unschedulable.
	NodeName = "stand-in"
	// RunnerImage is the only image that the node has, under any tag. No other can be pulled.
	RunnerImage = runnerRepository + ":test"

	runnerRepository = "driftsafe.test/runner"
)

// Node stands in for the scheduler and a kubelet. It runs the first container of each pod as a process of the real
// runner, keeps the pod's status true, ends the process when the pod is deleted, and serves its log.
type Node struct {
	client client.Client
	dir    string
	// runner and imageEnv stand in for the image.
	runner   string
	imageEnv []string

	mu      sync.Mutex
	pods    map[types.UID]*Process
	stopped bool
	running sync.WaitGroup
}

func (e *Env) startNode(tb testing.TB) *Node {
	tb.Helper()
	n := &Node{client: e.Client, dir: e.dir, pods: map[types.UID]*Process{}}
	n.unpackImage(tb)
	kubelet := httptest.NewTLSServer(n.logHandler())
	ctx, cancel := context.WithCancel(context.Background())
	e.onStop(func() error {
		n.mu.Lock()
		n.stopped = true
		n.mu.Unlock()
		cancel()
		n.running.Wait()
		kubelet.Close()
		return nil
	})
	scenario.Must(tb, n.register(ctx, kubelet.Listener.Addr().(*net.TCPAddr)))

	pods, err := cache.New(e.Config, cache.Options{Scheme: e.Client.Scheme()})
	scenario.Must(tb, err)
	informer, err := pods.GetInformer(ctx, &corev1.Pod{})
	scenario.Must(tb, err)
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { n.observe(ctx, pod, false) },
		UpdateFunc: func(_, pod any) { n.observe(ctx, pod, false) },
		DeleteFunc: func(pod any) { n.observe(ctx, pod, true) },
	})
	scenario.Must(tb, err)
	n.running.Go(func() { note("watching pods", pods.Start(ctx)) })
	return n
}

// unpackImage gives the node its own copy of the runner, which another test process may build anew meanwhile.
func (n *Node) unpackImage(tb testing.TB) {
	tb.Helper()
	bin := filepath.Join(n.dir, "bin")
	scenario.Must(tb, os.Mkdir(bin, 0o700))
	n.runner = filepath.Join(bin, "runner")
	copyFile(tb, Build(tb, "runner"), n.runner)
	for name, version := range map[string]string{"terraform": TerraformVersion, "tofu": OpenTofuVersion} {
		engine := testtool.Engine(tb, name+"-"+version)
		info, err := os.Stat(engine)
		scenario.Must(tb, err)
		scenario.Must(tb, os.Symlink(engine, filepath.Join(bin, name)))
		scenario.Must(tb, os.WriteFile(filepath.Join(bin, name+".version"), fmt.Appendln(nil, version, info.Size()), 0o600))
	}
	config := filepath.Join(n.dir, "terraformrc")
	copyFile(tb, faketest.CLIConfig(tb), config)
	n.imageEnv = []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "TF_CLI_CONFIG_FILE=" + config, lazyCollector}
}

func copyFile(tb testing.TB, from, to string) {
	tb.Helper()
	content, err := os.ReadFile(from)
	scenario.Must(tb, err)
	scenario.Must(tb, os.WriteFile(to, content, 0o700))
}

// register creates the Node and keeps its Lease fresh.
func (n *Node) register(ctx context.Context, kubelet *net.TCPAddr) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: NodeName}, Status: corev1.NodeStatus{
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: kubelet.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubelet.Port)}},
	}}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: NodeName},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(NodeName), LeaseDurationSeconds: new(int32(40))},
	}
	if err := errors.Join(n.client.Create(ctx, node), n.client.Create(ctx, lease)); err != nil {
		return err
	}
	n.running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			before := lease.DeepCopy()
			lease.Spec.RenewTime = new(metav1.NowMicro())
			note("renewing the lease", n.client.Patch(ctx, lease, client.MergeFrom(before)))
		}, 2*time.Second)
	})
	return nil
}

func (n *Node) observe(ctx context.Context, object any, gone bool) {
	if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	pod := object.(*corev1.Pod)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopped {
		return
	}
	p := n.pods[pod.UID]
	if p == nil {
		p = newProcess(n, pod.DeepCopy(), filepath.Join(n.dir, strconv.Itoa(len(n.pods))))
		n.pods[pod.UID] = p
		n.running.Go(func() { note("pod "+pod.Namespace+"/"+pod.Name, p.live(ctx)) })
	}
	switch {
	case gone:
		p.deleted(0)
	case pod.DeletionGracePeriodSeconds != nil:
		p.deleted(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
	}
}

// Process returns the runner of a pod, also once the pod is gone.
func (n *Node) Process(tb testing.TB, pod *corev1.Pod) *Process {
	tb.Helper()
	p := n.find(client.ObjectKeyFromObject(pod))
	if p == nil {
		tb.Fatalf("the node has not seen pod %s", pod.Name)
	}
	return p
}

func (n *Node) find(key client.ObjectKey) *Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.pods {
		if p.key == key {
			return p
		}
	}
	return nil
}

// note logs an error of the node, which a failed test then shows.
func note(what string, err error) {
	if client.IgnoreNotFound(err) != nil && !errors.Is(err, context.Canceled) {
		logs.add("node: " + what + ": " + err.Error())
	}
}

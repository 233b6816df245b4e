// Package manager wires the controllers, the gateway and their caches into one process.
package manager

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrl "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/controllers"
	"github.com/driftsafe/driftsafe/internal/manager/certs"
	"github.com/driftsafe/driftsafe/internal/manager/gateway"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/manager/job"
	"github.com/driftsafe/driftsafe/internal/manager/metrics"
	"github.com/driftsafe/driftsafe/internal/manager/notify"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/manager/poll"
	"github.com/driftsafe/driftsafe/internal/manager/queue"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Run runs a manager until ctx ends, or until it loses the leadership.
func Run(ctx context.Context, restConfig *rest.Config, o Options) error {
	if err := o.validate(); err != nil {
		return err
	}
	mgr, err := newManager(restConfig, o)
	if err != nil {
		return err
	}
	cluster, keeper, err := newCluster(ctx, mgr, o)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.GatewayAddress)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	g, err := newGateway(ctx, cluster, o)
	if err != nil {
		return err
	}
	// The replica reads as ready meanwhile, so that a rolling update goes on and removes the replicas that it waits for.
	mayWrite := make(chan struct{})
	err = mgr.Add(everyReplica(func(ctx context.Context) error {
		if err := awaitFormat1Replicas(ctx, cluster.API, o.Namespace); err != nil {
			return err
		}
		close(mayWrite)
		return g.Serve(ctx, listener, keeper.TLSConfig())
	}))
	if err := errors.Join(err, addControllers(mgr, mayWrite, cluster, o)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(restConfig *rest.Config, o Options) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		v1alpha1.AddToScheme, corev1.AddToScheme, batchv1.AddToScheme, policyv1.AddToScheme, coordinationv1.AddToScheme, authenticationv1.AddToScheme,
	)
	caches, err := cacheOptions(o.WatchNamespaces)
	if err := errors.Join(err, kinds.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	restConfig = rest.CopyConfig(restConfig)
	// The API server's priority and fairness is the limit on requests. The large answers are chunks of gzipped data.
	restConfig.QPS, restConfig.DisableCompression = -1, true
	mgr, err := ctrl.New(restConfig, ctrl.Options{
		Scheme: scheme, Cache: caches,
		Controller:             config.Controller{SkipNameValidation: new(true)},
		HealthProbeBindAddress: o.HealthAddress,
		Metrics: metricsserver.Options{
			BindAddress: cmp.Or(o.MetricsAddress, "0"), SecureServing: true, FilterProvider: filters.WithAuthenticationAndAuthorization,
		},
		LeaderElection: o.LeaderElect, LeaderElectionID: "driftsafe", LeaderElectionNamespace: o.Namespace, LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return nil, err
	}
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", func(r *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(r.Context()) {
			return errors.New("the caches are not filled yet")
		}
		return nil
	}))
}

func newCluster(ctx context.Context, mgr ctrl.Manager, o Options) (*controllers.Cluster, *certs.Keeper, error) {
	api, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, nil, err
	}
	ledgerOptions, err := ledgerCacheOptions(o.WatchNamespaces)
	if err != nil {
		return nil, nil, err
	}
	ledgerOptions.HTTPClient, ledgerOptions.Scheme, ledgerOptions.Mapper = mgr.GetHTTPClient(), mgr.GetScheme(), mgr.GetRESTMapper()
	ledgers, err := cache.New(mgr.GetConfig(), ledgerOptions)
	if err != nil {
		return nil, nil, err
	}
	gatewayURL, err := url.Parse(o.GatewayURL)
	if err != nil {
		return nil, nil, err
	}
	keeper, err := certs.New(ctx, api, o.Namespace, gatewayURL.Hostname())
	if err != nil {
		return nil, nil, err
	}
	cluster := &controllers.Cluster{
		API: api, Cache: mgr.GetCache(), Ledgers: ledgers, Store: store.New(api), Retention: store.New(api).Retention(o.Namespace), GatewayCA: keeper.Bundle,
		Job: job.Config{
			Image: o.RunnerImage, PullPolicy: corev1.PullPolicy(o.RunnerPullPolicy), Resources: o.RunnerResources,
			GatewayURL: strings.TrimRight(o.GatewayURL, "/"), CacheClaim: o.CacheClaim, TTL: o.JobTTL,
		},
	}
	return cluster, keeper, errors.Join(cluster.Index(ctx), mgr.Add(cacheRunnable{ledgers}), mgr.Add(keeper))
}

func newGateway(ctx context.Context, cluster *controllers.Cluster, o Options) (*gateway.Gateway, error) {
	defaults, err := o.defaults()
	if err != nil {
		return nil, err
	}
	g := &gateway.Gateway{
		API: cluster.API, Ledgers: cluster.Ledgers, Store: cluster.Store, Defaults: defaults, RetryBase: o.RetryBase,
		Retention: cluster.Retention, UnclaimedStates: cluster.UnclaimedStates,
		Resolver: &inputs.Resolver{API: cluster.API, Workspaces: cluster.API, Ledgers: cluster.API, Store: cluster.Store, Namespaces: o.WatchNamespaces},
	}
	informer, err := cluster.Ledgers.GetInformer(ctx, &corev1.Secret{})
	if err != nil {
		return nil, err
	}
	changed := func(object any) {
		if secret, is := object.(*corev1.Secret); is {
			g.Changed(store.KeyOfObject(secret))
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: changed})
	return g, err
}

// addControllers adds the leader's work. The controllers start once mayWrite is closed.
func addControllers(mgr ctrl.Manager, mayWrite <-chan struct{}, cluster *controllers.Cluster, o Options) error {
	workspaces := &controllers.WorkspaceReconciler{
		Cluster:  cluster,
		Resolver: &inputs.Resolver{API: cluster.API, Workspaces: cluster.Cache, Ledgers: cluster.Ledgers, Store: cluster.Store, Namespaces: o.WatchNamespaces},
		Notifier: notify.New(mgr.GetEventRecorder("driftsafe"), o.FluxEventsURL),
	}
	workspaces.Poller = poll.New(o.PollInterval, os.TempDir(), workspaces.SourceChanged)
	runs := &controllers.RunReconciler{Cluster: cluster, History: o.RunHistory, Limits: policy.Limits{Silence: o.Silence, RetryBase: o.RetryBase}}
	runs.Queue = queue.New(o.MaxRuns, o.MaxRunsPerNamespace, runs.Wake)
	delayed := delayingManager{mgr, mayWrite}
	errs := []error{
		workspaces.SetupWithManager(delayed), runs.SetupWithManager(delayed), (&controllers.RetentionReconciler{Cluster: cluster}).SetupWithManager(delayed),
		mgr.Add(workspaces.Poller), mgr.Add(workspaces.Notifier), mgr.Add(&metrics.Fleet{Cache: cluster.Cache, Queue: runs.Queue}),
	}
	if o.WebhookAddress != "" {
		errs = append(errs, mgr.Add(&ctrl.Server{Name: "webhook", Server: &http.Server{
			Addr: o.WebhookAddress, Handler: workspaces.Poller.Webhook(), ReadTimeout: 30 * time.Second,
		}}))
	}
	return errors.Join(errs...)
}

// delayingManager starts what is added to it on the leader, once start is closed. Adding a controller to a running
// manager would not do: it would reconcile before all its watches are set.
type delayingManager struct {
	ctrl.Manager

	start <-chan struct{}
}

func (m delayingManager) Add(work ctrl.Runnable) error {
	return m.Manager.Add(ctrl.RunnableFunc(func(ctx context.Context) error {
		select {
		case <-m.start:
			return work.Start(ctx)
		case <-ctx.Done():
			return nil
		}
	}))
}

// everyReplica is work that needs no leadership.
type everyReplica func(context.Context) error

func (f everyReplica) Start(ctx context.Context) error { return f(ctx) }
func (everyReplica) NeedLeaderElection() bool          { return false }

// cacheRunnable makes the manager fill a cache before it starts anything else.
type cacheRunnable struct{ cache.Cache }

func (c cacheRunnable) GetCache() cache.Cache { return c.Cache }

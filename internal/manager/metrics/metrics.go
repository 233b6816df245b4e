// Package metrics exports what the leader knows to Prometheus. Series of a workspace are computed at each scrape, so
// none is left after a delete.
package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/manager/queue"
)

var (
	registered = promauto.With(ctrlmetrics.Registry)
	buckets    = []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600}

	runs       = registered.NewCounterVec(prometheus.CounterOpts{Name: "driftsafe_runs_total", Help: "Runs that ended."}, []string{"trigger", "outcome"})
	findings   = registered.NewCounterVec(prometheus.CounterOpts{Name: "driftsafe_findings_total", Help: "Inconsistencies that runs met."}, []string{"class"})
	recoveries = registered.NewCounterVec(prometheus.CounterOpts{Name: "driftsafe_recoveries_total", Help: "Inconsistencies healed by the run that met them."}, []string{"class"})
	queueTime  = registered.NewHistogram(prometheus.HistogramOpts{Name: "driftsafe_queue_seconds", Help: "Time that runs waited for a Job.", Buckets: buckets})
	stepTime   = registered.NewHistogramVec(prometheus.HistogramOpts{Name: "driftsafe_step_seconds", Help: "Time that steps took.", Buckets: buckets}, []string{"step"})

	ready     = perWorkspace("ready", "1 if Ready is True.")
	stalled   = perWorkspace("stalled", "1 if the workspace is paused.")
	drifted   = perWorkspace("drifted", "1 if Drifted is True.")
	awaiting  = perWorkspace("awaiting_approval", "1 if a plan waits for approval.")
	open      = perWorkspace("findings", "Open findings.", "class")
	lastCheck = perWorkspace("last_good_check_timestamp_seconds", "When a plan last succeeded.")
	queued    = prometheus.NewDesc("driftsafe_runs_queued", "Runs that wait for a slot.", nil, nil)
	active    = prometheus.NewDesc("driftsafe_runs_active", "Slots in use, by runs and warm runners.", nil, nil)
)

func perWorkspace(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("driftsafe_workspace_"+name, help, append([]string{"namespace", "workspace"}, labels...), nil)
}

// ObserveRun counts a run that has ended.
func ObserveRun(run *ledger.Run) {
	runs.WithLabelValues(string(run.Trigger), string(run.Result.Outcome)).Inc()
	if !run.Launched.IsZero() {
		queueTime.Observe(run.Launched.Sub(run.Opened).Seconds())
	}
	for _, step := range run.Timings {
		if step.Took != nil {
			stepTime.WithLabelValues(step.Name).Observe(step.Took.Seconds())
		}
	}
	for _, finding := range run.Findings {
		findings.WithLabelValues(finding.Class).Inc()
		if finding.Resolved {
			recoveries.WithLabelValues(finding.Class).Inc()
		}
	}
}

// Fleet exports the workspaces and the queue while its replica leads.
type Fleet struct {
	Cache client.Reader
	Queue *queue.Queue
}

// Start registers the Fleet until ctx ends.
func (f *Fleet) Start(ctx context.Context) error {
	// A counter that appears only with its first event hides that event from increase().
	for _, class := range policy.Classes {
		findings.WithLabelValues(string(class))
		recoveries.WithLabelValues(string(class))
	}
	if ctrlmetrics.Registry.Register(f) == nil { // this fails only for a second manager in one process, as in tests
		defer ctrlmetrics.Registry.Unregister(f)
	}
	<-ctx.Done()
	return nil
}

// Describe makes the Fleet a prometheus.Collector.
func (*Fleet) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{ready, stalled, drifted, awaiting, open, lastCheck, queued, active} {
		out <- desc
	}
}

// Collect makes the Fleet a prometheus.Collector.
func (f *Fleet) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	waiting, taken := f.Queue.Counts()
	gauge(queued, float64(waiting))
	gauge(active, float64(taken))

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var list v1alpha1.TerraformWorkspaceList
	if err := f.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(ready, err)
	}
	for i := range list.Items {
		ws := &list.Items[i]
		status := ws.Status
		flag := func(desc *prometheus.Desc, set bool) {
			var value float64
			if set {
				value = 1
			}
			gauge(desc, value, ws.Namespace, ws.Name)
		}
		condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		flag(ready, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady))
		flag(stalled, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled))
		flag(drifted, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDrifted))
		flag(awaiting, condition != nil && condition.Reason == v1alpha1.ReasonAwaitingApproval)
		if status.LastGoodCheckTime != nil {
			gauge(lastCheck, float64(status.LastGoodCheckTime.Unix()), ws.Namespace, ws.Name)
		}
		byClass := map[string]float64{}
		for _, finding := range status.Findings {
			if !finding.Resolved {
				byClass[finding.Class]++
			}
		}
		for class, count := range byClass {
			gauge(open, count, ws.Namespace, ws.Name, class)
		}
	}
}

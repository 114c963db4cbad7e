package worker

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/watcher"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/workflows"
)

type metrics struct {
	registry                               *prometheus.Registry
	passes, drifts, awsCalls, awsThrottles *prometheus.CounterVec
	deliveries                             *prometheus.CounterVec
	repairs                                prometheus.Histogram
}

func newMetrics(client *starter.Client) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), &phases{
		client:   client,
		phase:    prometheus.NewDesc("slipway_cluster_phase", "1 for each cluster's phase. Every worker reports every cluster.", []string{"cluster", "phase"}, nil),
		paused:   prometheus.NewDesc("slipway_cluster_paused", "1 for a cluster that is paused, and 0 for any other.", []string{"cluster"}, nil),
		imageAge: prometheus.NewDesc("slipway_node_image_age_seconds", "The age of the image that some nodes have.", []string{"cluster", "nodes", "release"}, nil),
		rollout:  prometheus.NewDesc("slipway_rollout_phase", "1 for the phase of each rollout that has not ended.", []string{"rollout", "phase"}, nil),
	})
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		registry:     registry,
		passes:       counter("slipway_passes_total", "Passes that have ended, by kind, and by OK or the type of their failure.", "cluster", "kind", "result"),
		drifts:       counter("slipway_drift_total", "Changes to Kubernetes objects that a watcher has found.", "cluster", "addon", "repaired"),
		deliveries:   counter("slipway_notifications_total", "Attempts at a webhook, by whether it took the notification.", "target", "delivered"),
		awsCalls:     counter("slipway_aws_calls_total", "Attempts at AWS calls.", "service", "operation"),
		awsThrottles: counter("slipway_aws_throttles_total", "Attempts that AWS has throttled.", "service", "operation"),
		repairs: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name: "slipway_repair_seconds", Help: "From the watch event to the end of the repair.", Buckets: prometheus.DefBuckets,
		}),
	}
}

func (m *metrics) countWatchers(count func() int) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: "slipway_watchers", Help: "The watchers that this worker runs."}, func() float64 { return float64(count()) })
}

func (m *metrics) pass(cluster string, work workflows.Work, failure api.ErrorType) {
	m.passes.WithLabelValues(cluster, work.String(), cmp.Or(string(failure), "OK")).Inc()
}

func (m *metrics) drift(cluster string, seen watcher.Observation) {
	m.drifts.WithLabelValues(cluster, seen.Addon, strconv.FormatBool(seen.Repaired)).Inc()
	if seen.Repaired {
		m.repairs.Observe(seen.Latency.Seconds())
	}
}

func (m *metrics) delivery(target string, err error) {
	m.deliveries.WithLabelValues(target, strconv.FormatBool(err == nil)).Inc()
}

func (m *metrics) awsCall(service, operation string, throttled bool) {
	m.awsCalls.WithLabelValues(service, operation).Inc()
	if throttled {
		m.awsThrottles.WithLabelValues(service, operation).Inc()
	}
}

// phases asks Temporal, since a gauge kept by whichever worker ran a cluster last would go stale on the others.
type phases struct {
	client                           *starter.Client
	phase, paused, imageAge, rollout *prometheus.Desc

	mu       sync.Mutex
	listed   time.Time
	clusters []api.Listing
	rollouts []api.RolloutSummary
}

func (p *phases) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- p.phase
	descriptions <- p.paused
	descriptions <- p.imageAge
	descriptions <- p.rollout
}

// Collect reports no cluster while Temporal does not answer, and lets the other metrics through.
func (p *phases) Collect(metrics chan<- prometheus.Metric) {
	const freshFor, timeout = 10 * time.Second, 3 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.listed) > freshFor {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		p.clusters, _ = p.client.Listings(ctx, starter.Filter{})
		p.rollouts, _ = p.client.Rollouts(ctx)
		p.listed = time.Now()
	}
	for _, cluster := range p.clusters {
		metrics <- prometheus.MustNewConstMetric(p.phase, prometheus.GaugeValue, 1, cluster.Name, string(cluster.Phase))
		var paused float64
		if cluster.Paused {
			paused = 1
		}
		metrics <- prometheus.MustNewConstMetric(p.paused, prometheus.GaugeValue, paused, cluster.Name)
		for _, image := range cluster.NodeImages {
			metrics <- prometheus.MustNewConstMetric(p.imageAge, prometheus.GaugeValue, time.Since(image.Date).Seconds(), cluster.Name, string(image.Nodes), image.Release)
		}
	}
	for _, rollout := range p.rollouts {
		if !rollout.Phase.Ended() {
			metrics <- prometheus.MustNewConstMetric(p.rollout, prometheus.GaugeValue, 1, rollout.Name, string(rollout.Phase))
		}
	}
}

package worker

import (
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
)

// TemporalMetrics gathers the Temporal SDK's metrics, which a client takes only as it is made.
// Set it as the MetricsHandler in the client's options, and give it to [RunWithMetrics].
type TemporalMetrics struct {
	client.MetricsHandler
	registry *prometheus.Registry
}

// NewTemporalMetrics logs a metric that it cannot record.
func NewTemporalMetrics(logger *slog.Logger) (*TemporalMetrics, error) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, fmt.Errorf("exporting the Temporal SDK's metrics: %w", err)
	}
	// The default buckets are for milliseconds. These are few, since each activity has its own series.
	seconds := metric.NewView(metric.Instrument{Kind: metric.InstrumentKindHistogram},
		metric.Stream{Aggregation: metric.AggregationExplicitBucketHistogram{Boundaries: []float64{0.01, 0.1, 1, 10, 60, 600}}})
	return &TemporalMetrics{registry: registry, MetricsHandler: opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter:                metric.NewMeterProvider(metric.WithReader(reader), metric.WithView(seconds)).Meter("temporal-sdk-go"),
		UseMonotonicCounters: true,
		OnError:              func(err error) { logger.Warn("a metric of the Temporal SDK is lost", "cause", err) },
	})}, nil
}

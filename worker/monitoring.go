package worker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"
)

const defaultListen = "127.0.0.1:9464"

// monitor serves /healthz, /readyz and /metrics.
type monitor struct {
	address string
	// ready is true while the worker takes work.
	ready  atomic.Bool
	server *http.Server
}

func serveMonitoring(ctx context.Context, address string, temporal client.Client, metrics *metrics, sdk *TemporalMetrics) (*monitor, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(address, defaultListen))
	if err != nil && address == "" {
		// Most likely a second worker on this machine.
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("listening for health checks and metrics: %w", err)
	}
	routes := http.NewServeMux()
	m := &monitor{address: listener.Addr().String(), server: &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}}
	gatherers := prometheus.Gatherers{metrics.registry}
	if sdk != nil {
		gatherers = append(gatherers, sdk.registry)
	}
	routes.Handle("GET /metrics", promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{}))
	// It does not depend on Temporal: restarting the worker during an outage would only stop the watchers.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), 2*time.Second)
		defer cancel()
		if !m.ready.Load() {
			http.Error(w, "the worker is starting or stopping", http.StatusServiceUnavailable)
		} else if _, err := temporal.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
			http.Error(w, "Temporal does not answer", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	go func() { _ = m.server.Serve(listener) }() // It ends only when it is closed.
	return m, nil
}

func (m *monitor) close() { _ = m.server.Close() }

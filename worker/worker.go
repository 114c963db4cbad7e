// Package worker builds and runs a Slipway worker. Any number of them can share one Temporal namespace.
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/controller/suite"
	"github.com/slipway-eks/slipway/internal/trail"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/workflows"
)

const (
	stopTimeout = 10 * time.Second
	// Each watcher begins with a look at AWS and at all its objects, so a restarted fleet starts them gradually.
	watcherStartsPerSecond = 20
)

// Run works for the client's namespace until ctx ends, and then hands its steps over to other workers.
func Run(ctx context.Context, temporal client.Client, namespace string, config Config, logger *slog.Logger) error {
	return RunWithMetrics(ctx, temporal, namespace, config, logger, nil)
}

// RunWithMetrics is [Run], and also serves the metrics of the client that was made with sdk.
func RunWithMetrics(ctx context.Context, temporal client.Client, namespace string, config Config, logger *slog.Logger, sdk *TemporalMetrics) error {
	if err := config.Validate(); err != nil {
		return fmt.Errorf("the worker's configuration: %w", err)
	}
	gate, err := config.gate(logger)
	if err != nil {
		return err
	}
	deployer, aws := gate.Deployer, gate.Connections.AWS
	lacking, err := ensureSearchAttributes(ctx, temporal, namespace, logger)
	if err != nil {
		return err
	}

	metrics := newMetrics(starter.New(temporal))
	monitor, err := serveMonitoring(ctx, config.Listen, temporal, metrics, sdk)
	if err != nil {
		return err
	}
	defer monitor.close()

	aws.Observe = metrics.awsCall

	fatal := make(chan error, 2)
	resetGuard := activities.NewResetGuard(temporal)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching := &activities.Watchers{
		Temporal: temporal, Deployer: deployer, LeaseDuration: time.Duration(config.Timeouts.Lease), Logger: logger, Observe: metrics.drift,
		Controllers: suite.Suite{Connect: durably(temporal, gate.Connections.Cloud), Allowed: config.Controllers, CheckInterval: time.Duration(config.CheckInterval)}.Run,
		Limit:       config.maxWatchers(), LookInterval: time.Duration(config.Timeouts.Heartbeat) * 4 / 5,
		Events: trail.New(ctx, aws, activities.Audience{Temporal: temporal}, time.Duration(config.CheckInterval), logger),
	}
	metrics.countWatchers(watching.Hosted.Len)
	roll, watcherTimeout := joinRollCall(ctx, watching, namespace, config)
	// A pool's worker takes nothing else, since it may reach no other cluster.
	queue := api.TaskQueue
	if config.Pool != "" {
		queue = api.PoolTaskQueue(config.Pool)
	}
	steps := worker.New(temporal, queue, worker.Options{
		DisableWorkflowWorker: config.Pool != "",
		Interceptors:          []interceptor.WorkerInterceptor{&activities.Boundary{AWS: aws}, resetGuard, &workflows.SignalOrder{}},
		// An activity hears of a newer spec or a pause only in the reply to a heartbeat.
		MaxHeartbeatThrottleInterval: 3 * time.Second,
		WorkerStopTimeout:            stopTimeout,
		// A graph starts many steps at once.
		MaxConcurrentActivityTaskPollers: 8,
		MaxConcurrentWorkflowTaskPollers: 8,
		// A new worker replays every cluster's history. If all shared the processor, each would time out and start again.
		MaxConcurrentWorkflowTaskExecutionSize: 8 * max(2, runtime.GOMAXPROCS(0)),
		// The default of a second takes a busy machine for a deadlock.
		DeadlockDetectionTimeout: 8 * time.Second,
		OnFatalError:             func(err error) { fatal <- err },
	})
	if config.Pool == "" {
		(&workflows.Workflows{
			HeartbeatTimeout: time.Duration(config.Timeouts.Heartbeat), WatcherTimeout: watcherTimeout, LongestRetryPause: time.Duration(config.Timeouts.Retry),
			CheckInterval: time.Duration(config.CheckInterval), Catalog: gate.Catalog, PassEnded: metrics.pass, Webhooks: config.Notifications,
			HasPausedAttribute: !slices.Contains(lacking, api.AttributePaused), HasLabelsAttribute: !slices.Contains(lacking, api.AttributeLabels),
		}).Register(steps)
	}
	activities.Register(steps, &activities.Activities{Temporal: temporal, Deployer: deployer, Gate: gate, Webhooks: config.Notifications, Delivered: metrics.delivery, CheckInterval: time.Duration(config.CheckInterval)})

	// A watcher holds its slot for life, so watchers have a queue of their own.
	watchers := worker.New(temporal, api.PoolWatchTaskQueue(config.Pool), worker.Options{
		DisableWorkflowWorker: true, WorkerStopTimeout: stopTimeout, WorkerActivitiesPerSecond: watcherStartsPerSecond,
		MaxConcurrentActivityExecutionSize: config.maxWatchers(), Identity: roll.Identity,
		Interceptors: []interceptor.WorkerInterceptor{resetGuard},
		OnFatalError: func(err error) { fatal <- err },
	})
	activities.RegisterWatchers(watchers, watching)

	var stopping sync.WaitGroup
	defer stopping.Wait()
	defer stop()
	stopping.Go(func() { roll.Run(ctx) })
	stopping.Go(func() { <-ctx.Done(); watching.Events.Wait() })
	for _, running := range []worker.Worker{steps, watchers} {
		if err := running.Start(); err != nil {
			return fmt.Errorf("starting the worker: %w", err)
		}
		defer stopping.Go(running.Stop)
	}
	monitor.ready.Store(true)
	defer monitor.ready.Store(false)
	logger.Info("the worker is ready", "namespace", namespace, "taskQueue", queue, "listen", monitor.address)
	if config.Pool != "" {
		if err := wakePool(ctx, starter.New(temporal), config.Pool); err != nil && ctx.Err() == nil {
			logger.Warn("the pool's clusters could not be told of this worker, and may take minutes to carry on", "error", err)
		}
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return fmt.Errorf("the worker has stopped: %w", err)
	}
}

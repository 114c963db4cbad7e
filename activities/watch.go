package activities

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/controller"
	"github.com/slipway-eks/slipway/internal/deploy"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// SignalDigest carries a [Digest] from a watcher to ReconcileCluster. It is Slipway's own.
const SignalDigest = "digest"

// Digest is a watcher's news.
type Digest = lifecycle.Digest

// SignalControllers carries a [Roster] from a watcher to ReconcileCluster. It is Slipway's own.
const SignalControllers = "controllers"

// Roster is what a watcher's controllers say of themselves.
type Roster = lifecycle.Roster

// Watched is what one watcher looks after.
type Watched = lifecycle.Watched

// Watchers holds the one activity of the watch queue. It runs without [Boundary],
// since the SDK's own heartbeats would end it when Temporal is down.
type Watchers struct {
	Temporal      client.Client
	Deployer      deploy.Deployer
	LeaseDuration time.Duration
	Logger        *slog.Logger
	Observe       func(cluster string, seen controller.Observation)
	// Controllers runs a cluster's controllers until ctx ends.
	Controllers func(ctx context.Context, site controller.Site)
}

var errDisowned = errors.New("the attempt is no longer Temporal's")

// Watch repairs a cluster's objects, and runs its controllers, until a later watcher takes over.
func (w *Watchers) Watch(attempt context.Context, in Input[Watched]) error {
	ctx, stop := context.WithCancelCause(attempt)
	defer stop(nil)
	name := in.Cluster.Spec.Name
	logger := w.Logger.With("cluster", name)
	go w.heartbeat(ctx, stop, logger)

	err := w.watch(ctx, in, logger)
	switch cause := context.Cause(ctx); {
	case temporal.IsCanceledError(cause):
		return cause
	case cause != nil:
		return temporal.NewApplicationErrorWithOptions(cause.Error(), "Handover", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	case errors.Is(err, controller.ErrUnreachable):
		// The cluster's workflow says so, backs off, and starts another watcher when it is back.
		return Failure(api.Errorf(api.Unavailable, "%v", err))
	}
	if failure, ok := errors.AsType[*api.Error](awscloud.Classify(err)); ok {
		return Failure(failure)
	}
	return err
}

func (w *Watchers) watch(ctx context.Context, in Input[Watched], logger *slog.Logger) error {
	name, info := in.Cluster.Spec.Name, activity.GetInfo(ctx)
	watcher, err := w.Deployer.Job(in.Cluster, in.Infrastructure, info.WorkflowExecution.RunID).Watcher(ctx, in.Params.Addons, in.Params.Behind)
	if err != nil {
		return err
	}
	watcher.Epoch, watcher.LeaseDuration, watcher.Logger = in.Params.Epoch, w.LeaseDuration, logger
	watcher.Unhealthy = in.Params.Unhealthy
	watcher.Observe = func(seen controller.Observation) { w.Observe(name, seen) }
	watcher.Report = func(ctx context.Context, digest controller.Digest) error {
		return tell(ctx, w.Temporal, name, SignalDigest, Digest{Digest: digest, ClusterID: in.Cluster.ID, Epoch: in.Params.Epoch})
	}
	watcher.Controllers = func(ctx context.Context, say func(api.ControllerStatus)) {
		w.Controllers(ctx, controller.Site{Record: in.Cluster, Infrastructure: in.Infrastructure, Client: watcher.Client, Logger: logger, Report: say})
	}
	watcher.ReportControllers = func(ctx context.Context, statuses []api.ControllerStatus) error {
		return tell(ctx, w.Temporal, name, SignalControllers, Roster{ClusterID: in.Cluster.ID, Epoch: in.Params.Epoch, Controllers: statuses})
	}
	return watcher.Run(ctx)
}

func tell[News any](ctx context.Context, temporal client.Client, cluster, signal string, news News) error {
	err := temporal.SignalWorkflow(ctx, api.ClusterWorkflowID(cluster), "", signal, news)
	if isNotFound(err) {
		return nil // Nobody is left to tell.
	}
	return err
}

// heartbeat stops the watcher when Temporal says so or the worker stops, but not because Temporal is silent.
func (w *Watchers) heartbeat(ctx context.Context, stop context.CancelCauseFunc, logger *slog.Logger) {
	info := activity.GetInfo(ctx)
	// Each one is billed by Temporal Cloud, so they are as rare as is safe.
	interval := info.HeartbeatTimeout * 4 / 5
	for pause, silent := interval, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-activity.GetWorkerStopChannel(ctx):
			stop(errWorkerStopping)
			return
		case <-time.After(pause):
		}
		bounded, cancel := context.WithTimeout(ctx, interval/4)
		err := w.Temporal.RecordActivityHeartbeat(bounded, info.TaskToken)
		cancel()
		switch {
		case temporal.IsCanceledError(err):
			stop(err)
		case isNotFound(err):
			stop(errDisowned)
		case err != nil && !silent && ctx.Err() == nil:
			logger.Warn("Temporal does not answer; the watcher carries on", "error", err)
		}
		if pause, silent = interval, err != nil; silent {
			pause = min(interval, time.Second)
		}
	}
}

package activities

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/watcher"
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
	Deployer      incluster.Deployer
	LeaseDuration time.Duration
	Logger        *slog.Logger
	Observe       func(cluster string, seen watcher.Observation)
	// Controllers runs a cluster's controllers until ctx ends.
	Controllers func(ctx context.Context, site watcher.Site)
	// Limit is how many the worker runs at once.
	Limit int

	running atomic.Int64
}

var errDisowned = errors.New("the attempt is no longer Temporal's")

// Watch repairs a cluster's objects, and runs its controllers, until a later watcher takes over or its owner is gone.
func (w *Watchers) Watch(parent context.Context, in Input[Watched]) error {
	defer w.running.Add(-1)
	if w.running.Add(1) == int64(w.Limit) {
		w.Logger.Warn("this worker runs as many watchers as it may, so a further cluster waits for another: start one, or raise maxWatchers", "maxWatchers", w.Limit)
	}
	logger := w.Logger.With("cluster", in.Cluster.Spec.Name)
	ctx, stop := contain.Scope(parent, logger)
	defer stop(nil)
	// Each heartbeat is billed by Temporal Cloud, so they are as rare as is safe.
	interval := activity.GetInfo(ctx).HeartbeatTimeout * 4 / 5
	current := newAttempt(interval, func(context.Context) error { return w.heartbeat(ctx, stop, interval/4) })
	go contain.Func(ctx, func() { keepWatching(ctx, stop, current, interval, logger) })()
	w.followOwner(ctx, stop, interval)

	err := w.watch(fence.With(ctx, current.mayWrite), stop, in, logger)
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errOrphaned):
		logger.Info("the watcher ends", "cause", cause)
		return nil
	case temporal.IsCanceledError(cause):
		return cause
	case cause != nil:
		return temporal.NewApplicationErrorWithOptions(cause.Error(), "Handover", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	case errors.Is(err, watcher.ErrUnreachable):
		// The cluster's workflow says so, backs off, and starts another watcher when it is back.
		return Failure(api.Errorf(api.Unavailable, "%v", err))
	}
	if failure, ok := errors.AsType[*api.Error](awscloud.Classify(err)); ok {
		return Failure(failure)
	}
	return err
}

func (w *Watchers) watch(ctx context.Context, stop context.CancelCauseFunc, in Input[Watched], logger *slog.Logger) error {
	name, info := in.Cluster.Spec.Name, activity.GetInfo(ctx)
	keeper, err := incluster.Watch(w.Deployer.Job(in.Cluster, in.Infrastructure, info.WorkflowExecution.RunID)).Watcher(ctx, in.Params.Addons, in.Params.Behind)
	if err != nil {
		return err
	}
	keeper.Epoch, keeper.LeaseDuration, keeper.Logger = in.Params.Epoch, w.LeaseDuration, logger
	keeper.Unhealthy = in.Params.Unhealthy
	keeper.Observe = func(seen watcher.Observation) { w.Observe(name, seen) }
	tell := func(ctx context.Context, signal string, news any) error {
		err := w.Temporal.SignalWorkflow(ctx, api.ClusterWorkflowID(name), "", signal, news)
		if isNotFound(err) {
			stop(errOrphaned)
			return nil
		}
		return err
	}
	keeper.Report = func(ctx context.Context, digest watcher.Digest) error {
		return tell(ctx, SignalDigest, Digest{Digest: digest, ClusterID: in.Cluster.ID, Epoch: in.Params.Epoch})
	}
	keeper.Controllers = func(ctx context.Context, say func(api.ControllerStatus)) {
		w.Controllers(ctx, watcher.Site{Record: in.Cluster, Infrastructure: in.Infrastructure, Client: keeper.Client, Logger: logger, Report: say})
	}
	keeper.ReportControllers = func(ctx context.Context, statuses []api.ControllerStatus) error {
		return tell(ctx, SignalControllers, Roster{ClusterID: in.Cluster.ID, Epoch: in.Params.Epoch, Controllers: statuses})
	}
	return keeper.Run(ctx)
}

// followOwner stops the watcher once its owner is gone. It returns after the first look, so that an orphan takes no Lease.
func (w *Watchers) followOwner(ctx context.Context, stop context.CancelCauseFunc, interval time.Duration) {
	started := owner{temporal: w.Temporal}
	look := func() {
		bounded, cancel := context.WithTimeout(ctx, heartbeatPatience)
		defer cancel()
		if started.isGone(bounded) {
			stop(errOrphaned)
		}
	}
	look()
	go contain.Func(ctx, func() {
		for kube.Sleep(ctx, interval) == nil {
			look()
		}
	})()
}

// heartbeat stops the watcher when Temporal says so, but not because Temporal is silent.
func (w *Watchers) heartbeat(ctx context.Context, stop context.CancelCauseFunc, patience time.Duration) error {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := w.Temporal.RecordActivityHeartbeat(bounded, activity.GetInfo(ctx).TaskToken)
	switch {
	case temporal.IsCanceledError(err):
		stop(err)
	case isNotFound(err):
		stop(errDisowned)
	}
	return err
}

// keepWatching heartbeats, and hands the watcher over at once when the worker stops.
func keepWatching(ctx context.Context, stop context.CancelCauseFunc, current *attempt, interval time.Duration, logger *slog.Logger) {
	for pause, silent := interval, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-activity.GetWorkerStopChannel(ctx):
			stop(errWorkerStopping)
			return
		case <-time.After(pause):
		}
		err := current.confirm(ctx, interval)
		if err != nil && !silent && ctx.Err() == nil {
			logger.Warn("Temporal does not answer; the watcher carries on", "error", err)
		}
		if pause, silent = interval-current.age(), err != nil; silent {
			pause = min(interval, time.Second)
		}
	}
}

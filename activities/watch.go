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
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/rollcall"
	"github.com/slipway-eks/slipway/internal/trail"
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
	Events      *trail.Listeners
	// Limit is how many the worker runs at once.
	Limit int
	// LookInterval is how often a watcher asks whether it is still wanted.
	LookInterval time.Duration
	Hosted       rollcall.Hosted
}

var errDisowned = errors.New("the attempt is no longer Temporal's")

// Watch repairs a cluster's objects, and runs its controllers, until a later watcher takes over or its owner is gone.
func (w *Watchers) Watch(parent context.Context, in Input[Watched]) error {
	logger := w.Logger.With("cluster", in.Cluster.Spec.Name)
	ctx, stop := contain.Scope(parent, logger)
	defer stop(nil)
	info := activity.GetInfo(ctx)
	hosted := rollcall.Attempt{RunID: info.WorkflowExecution.RunID, Number: info.Attempt}
	if err := w.Hosted.Add(hosted, stop); err != nil {
		return rollcall.Handover(err)
	}
	defer w.Hosted.Remove(hosted)
	if w.Hosted.Len() == w.Limit {
		w.Logger.Warn("this worker runs as many watchers as it may, so a further cluster waits for another: start one, or raise maxWatchers", "maxWatchers", w.Limit)
	}
	// Temporal Cloud bills each heartbeat, so they are as rare as is safe.
	interval := info.HeartbeatTimeout * 4 / 5
	current := newAttempt(min(interval, w.LookInterval), func(context.Context) error { return w.heartbeat(ctx, stop, min(interval, w.LookInterval)/4) })
	go contain.Func(ctx, func() { keepWatching(ctx, stop, current, interval, logger) })()
	w.follow(ctx, stop, current)

	err := w.watch(fence.With(ctx, current.mayWrite), stop, in, logger)
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errOrphaned):
		logger.Info("the watcher ends", "cause", cause)
		return nil
	case temporal.IsCanceledError(cause):
		return cause
	case cause != nil:
		return rollcall.Handover(cause)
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
	doubts := make(chan struct{}, 1)
	keeper.Doubts = doubts
	keeper.Controllers = func(ctx context.Context, say func(api.ControllerStatus)) {
		if in.Cluster.Spec.Drift.Events {
			go contain.Func(ctx, func() {
				w.Events.Listen(ctx, in.Cluster, func(silence string) error {
					return tell(ctx, SignalHearing, lifecycle.Hearing{Epoch: in.Params.Epoch, Silence: silence})
				})
			})()
		}
		w.Controllers(ctx, watcher.Site{Record: in.Cluster, Infrastructure: in.Infrastructure, Client: keeper.Client, Logger: logger, Report: say, Doubts: doubts})
	}
	keeper.ReportControllers = func(ctx context.Context, statuses []api.ControllerStatus) error {
		return tell(ctx, SignalControllers, Roster{ClusterID: in.Cluster.ID, Epoch: in.Params.Epoch, Controllers: statuses})
	}
	return keeper.Run(ctx)
}

// follow stops the watcher once it is no longer wanted. It returns after the first look, so that an orphan takes no Lease.
func (w *Watchers) follow(ctx context.Context, stop context.CancelCauseFunc, current *attempt) {
	look := func() {
		bounded, cancel := context.WithTimeout(ctx, heartbeatPatience)
		defer cancel()
		switch standingOf(bounded, w.Temporal) {
		case orphaned:
			stop(errOrphaned)
		case doubtful:
			_ = current.confirm(ctx, 0) // The reply stops it, with the right cause.
		}
	}
	look()
	go contain.Func(ctx, func() {
		for kube.Sleep(ctx, w.LookInterval) == nil {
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
		var err error
		if current.age() >= interval {
			err = current.confirm(ctx, interval)
		}
		if err != nil && !silent && ctx.Err() == nil {
			logger.Warn("Temporal does not answer; the watcher carries on", "error", err)
		}
		if pause, silent = interval-current.age(), err != nil; silent {
			pause = min(interval, time.Second)
		}
	}
}

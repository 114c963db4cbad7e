package worker

import (
	"context"
	"time"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/rollcall"
)

// joinRollCall also returns the heartbeat timeout for the watchers, which is long only if the roll call works.
func joinRollCall(ctx context.Context, watchers *activities.Watchers, namespace string, config Config) (*rollcall.Caller, time.Duration) {
	const heartbeatsSaved = 60
	roll := rollcall.New(rollcall.Options{
		Temporal: watchers.Temporal, Namespace: namespace, Queue: api.PoolWatchTaskQueue(config.Pool), Hosted: &watchers.Hosted, Limit: watchers.Limit, Logger: watchers.Logger,
		// So another worker is waiting for a dead one's Leases when they expire.
		Silence: watchers.LeaseDuration * 2 / 3,
	})
	if err := roll.Call(ctx); err != nil {
		watchers.Logger.Warn("the workers cannot see each other, so each watcher sends its own heartbeats: "+
			"use Temporal 1.31 or later, with frontend.WorkerHeartbeatsEnabled", "error", err)
		return roll, time.Duration(config.Timeouts.Heartbeat)
	}
	return roll, heartbeatsSaved * time.Duration(config.Timeouts.Heartbeat)
}

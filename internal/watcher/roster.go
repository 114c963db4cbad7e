package watcher

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/kube"
)

// gatherTime lets controllers that start together be reported together.
const gatherTime = 250 * time.Millisecond

// Site is a cluster, as its controllers get it.
type Site struct {
	Record         cluster.Record
	Infrastructure cluster.Infrastructure
	Client         *kube.Client
	Logger         *slog.Logger
	// Report may be called from several goroutines.
	Report func(api.ControllerStatus)
	// Doubts says that the hosted zones may have been changed.
	Doubts <-chan struct{}
}

// roster keeps each controller's latest status, and delivers them all when one changes.
// It has a pace of its own, so that it never holds back the first digest of drift.
type roster struct {
	changed chan struct{}

	mu       sync.Mutex
	statuses []api.ControllerStatus
}

func (r *roster) set(status api.ControllerStatus) {
	status.Reason = shorten(status.Reason)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.statuses, status) {
		r.statuses = slices.DeleteFunc(slices.Clone(r.statuses), func(other api.ControllerStatus) bool { return other.Name == status.Name })
		r.statuses = append(r.statuses, status)
		signal(r.changed)
	}
}

// deliver slows down for as long as the changes keep coming, since each report is history.
func (r *roster) deliver(ctx context.Context, report func(context.Context, []api.ControllerStatus) error, logger *slog.Logger) {
	var sentAt time.Time
	for streak := 0; ; streak++ {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		}
		if time.Since(sentAt) > digestInterval {
			streak = 0
		}
		if kube.Sleep(ctx, max(gatherTime, time.Until(sentAt.Add(doubled(gatherTime, streak, digestInterval))))) != nil {
			return
		}
		r.mu.Lock()
		statuses := r.statuses
		select {
		case <-r.changed:
		default:
		}
		r.mu.Unlock()
		sending, cancel := context.WithTimeout(ctx, reportTimeout)
		if err := report(sending, statuses); err != nil && ctx.Err() == nil {
			logger.WarnContext(ctx, "the controllers' status was not delivered", "error", err)
			signal(r.changed)
		}
		cancel()
		sentAt = time.Now()
	}
}

// host runs the cluster's controllers until ctx ends.
func (w *Watcher) host(ctx context.Context, logger *slog.Logger) (wait func()) {
	var running sync.WaitGroup
	if w.Controllers != nil {
		statuses := &roster{changed: make(chan struct{}, 1)}
		running.Go(contain.Func(ctx, func() { statuses.deliver(ctx, w.ReportControllers, logger) }))
		running.Go(contain.Func(ctx, func() { w.Controllers(ctx, statuses.set) }))
	}
	return running.Wait
}

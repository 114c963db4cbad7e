// Package trail receives CloudTrail's events from their queues, and passes them on as hints to the clusters that they concern.
//
// A worker listens to the queues of the clusters that it watches. Workers compete for the messages, so each serves every cluster.
package trail

import (
	"context"
	"log/slog"
	"sync"
	"time"

	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/contain"
)

// Listeners are one worker's, one for each account and region.
type Listeners struct {
	lifetime context.Context
	aws      *awscloud.Pool
	router   *router
	pace     pace
	logger   *slog.Logger

	mu    sync.Mutex
	feeds map[place]*feed
}

type place struct{ account, region string }

// pace follows the interval of the checks that events stand in for.
type pace struct {
	// first is how long the first event may take, probe the time between two proofs, and stale how long one holds.
	first, probe, stale time.Duration
}

// New starts nothing. All that is started later ends with ctx.
func New(ctx context.Context, aws *awscloud.Pool, audience Audience, checkInterval time.Duration, logger *slog.Logger) *Listeners {
	return &Listeners{
		lifetime: ctx, aws: aws, router: newRouter(audience, logger), logger: logger, feeds: map[place]*feed{},
		pace: pace{first: checkInterval / 5, probe: 2 * checkInterval, stale: 6 * checkInterval},
	}
}

// Wait returns once the hints in hand have gone out, after the end of the context that [New] was given.
func (l *Listeners) Wait() { l.router.wait() }

// subscriber is one cluster's watcher.
type subscriber struct {
	target  awscloud.Target
	changed chan struct{}
}

// Listen keeps a cluster's queues read until ctx ends. It reports each time that events begin or cease to arrive, with the reason for a silence.
func (l *Listeners) Listen(ctx context.Context, record cluster.Record, report func(silence string) error) {
	who := &subscriber{target: awscloud.TargetOf(record.Spec), changed: make(chan struct{}, 1)}
	var feeds []*feed
	for _, region := range record.EventRegions() {
		at := place{record.Spec.AWS.AccountID, region}
		feeds = append(feeds, l.join(at, who))
		defer l.leave(at, who)
	}
	for told := (verdict{}); ; {
		var retry <-chan time.Time
		if now := jointVerdict(feeds); now.known && now != told {
			if report(now.silence) == nil {
				told = now
			} else {
				retry = time.After(5 * time.Second)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-who.changed:
		case <-retry:
		}
	}
}

// verdict says whether a queue's events arrive.
type verdict struct {
	known   bool
	silence string
}

func jointVerdict(feeds []*feed) verdict {
	joint := verdict{known: true}
	for _, each := range feeds {
		said := each.currentVerdict()
		if said.silence != "" {
			return said
		}
		joint.known = joint.known && said.known
	}
	return joint
}

func (l *Listeners) join(at place, who *subscriber) *feed {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.feeds[at]
	if f != nil {
		f.add(who)
		return f
	}
	// It has a scope of its own, since it outlives the watcher that starts it, and must not have its fence.
	logger := l.logger.With("account", at.account, "region", at.region)
	ctx, stop := contain.Scope(l.lifetime, logger)
	f = &feed{Listeners: l, place: at, stop: stop, subscribers: map[*subscriber]bool{who: true}}
	l.feeds[at] = f
	go f.run(ctx)
	return f
}

func (l *Listeners) leave(at place, who *subscriber) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.feeds[at]; f.remove(who) == 0 {
		f.stop(nil)
		delete(l.feeds, at)
	}
}

package trail

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	// indexLifetime bounds the listings of the clusters in a busy account.
	indexLifetime = 30 * time.Second
	// An event may concern a resource that is newer than the index, so some that match nothing are tried again for a while.
	mostUnmatched     = 1000
	unmatchedPatience = 2 * time.Minute
	// A cluster's first hint waits only for the calls that belong to it. Those of a storm wait ever longer, since each is history.
	firstGathering   = 250 * time.Millisecond
	longestGathering = time.Minute
	callPatience     = 10 * time.Second
)

// Audience is the clusters, wherever they are watched.
type Audience interface {
	// Interests lists them by name.
	Interests(context.Context) (map[string]cluster.Interest, error)
	Tell(ctx context.Context, name string, hint cluster.Hint) error
}

// router finds the clusters that events concern, and merges each cluster's hints.
type router struct {
	audience Audience
	logger   *slog.Logger

	matching  sync.Mutex
	index     map[key][]interested
	indexed   time.Time
	unmatched []event

	telling sync.Mutex
	// pending has an entry for each cluster whose hints are being gathered.
	pending    map[string]cluster.Hint
	delivering sync.WaitGroup
}

type key struct {
	account string
	mark    cluster.Mark
}

type interested struct{ name, region string }

func newRouter(audience Audience, logger *slog.Logger) *router {
	return &router{audience: audience, logger: logger, pending: map[string]cluster.Hint{}}
}

// route is also to be called without events, now and then. The hints are gathered for as long as ctx lasts.
func (r *router) route(ctx context.Context, events []event) error {
	r.matching.Lock()
	defer r.matching.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if len(events)+len(r.unmatched) > 0 && time.Since(r.indexed) > indexLifetime {
		if err := r.renew(ctx); err != nil {
			return err
		}
		events, r.unmatched = append(r.unmatched, events...), nil
	}
	for _, each := range events {
		if !r.match(ctx, each) && time.Since(each.received) < unmatchedPatience && len(r.unmatched) < mostUnmatched {
			r.unmatched = append(r.unmatched, each)
		}
	}
	return nil
}

func (r *router) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	interests, err := r.audience.Interests(ctx)
	if err != nil {
		return err
	}
	r.index, r.indexed = map[key][]interested{}, time.Now()
	for name, interest := range interests {
		for _, mark := range interest.Marks {
			r.index[key{interest.Account, mark}] = append(r.index[key{interest.Account, mark}], interested{name, interest.Region})
		}
	}
	return nil
}

func (r *router) match(ctx context.Context, e event) (matched bool) {
	for _, mark := range e.marks {
		for _, who := range r.index[key{e.account, mark}] {
			if e.global || who.region == e.region {
				matched = true
				r.add(ctx, who.name, cluster.Hint{{Mark: mark, By: e.by}})
			}
		}
	}
	return matched
}

func (r *router) add(ctx context.Context, name string, hint cluster.Hint) {
	r.telling.Lock()
	defer r.telling.Unlock()
	earlier, gathering := r.pending[name]
	if r.pending[name] = earlier.With(hint); !gathering {
		r.delivering.Go(func() { r.deliver(ctx, name) })
	}
}

// deliver ends after a pause in which nothing has come. What it holds when ctx ends goes at once, since its messages are deleted.
func (r *router) deliver(ctx context.Context, name string) {
	for pause := firstGathering; ; pause = min(4*pause, longestGathering) {
		ending := kube.Sleep(ctx, pause) != nil
		hint := r.take(name)
		if len(hint) == 0 {
			return
		}
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), callPatience)
		if err := r.audience.Tell(bounded, name, hint); err != nil && !ending {
			r.logger.WarnContext(ctx, "a hint of drift in AWS was not delivered, and is tried again", "cluster", name, "error", err)
			r.add(ctx, name, hint)
		}
		cancel()
	}
}

// wait is for after the end of route's context.
func (r *router) wait() {
	r.matching.Lock()
	defer r.matching.Unlock()
	r.delivering.Wait()
}

func (r *router) take(name string) cluster.Hint {
	r.telling.Lock()
	defer r.telling.Unlock()
	hint := r.pending[name]
	if r.pending[name] = nil; len(hint) == 0 {
		delete(r.pending, name)
	}
	return hint
}

package host

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/contain"
)

const (
	firstRetry   = 10 * time.Millisecond
	longestRetry = 5 * time.Minute
	// firstCostlyRetry is for a sync that takes many calls to the cloud.
	firstCostlyRetry = 500 * time.Millisecond
	// A refusal needs a person, so it is tried again at a person's pace.
	firstRefusedRetry = 10 * time.Second
)

// Queue hands each key to one worker at a time. A key whose sync fails comes again, ever more slowly.
type Queue[Key comparable] struct {
	workqueue.TypedDelayingInterface[Key]
	cluster           *Cluster
	name              api.Controller
	failures, refusal workqueue.TypedRateLimiter[Key]
}

// NewQueue makes a queue that ends with ctx.
func NewQueue[Key comparable](ctx context.Context, c *Cluster, name api.Controller) *Queue[Key] {
	q := &Queue[Key]{
		TypedDelayingInterface: workqueue.NewTypedDelayingQueue[Key](), cluster: c, name: name,
		failures: workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, longestRetry),
		refusal:  workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRefusedRetry, longestRetry),
	}
	context.AfterFunc(ctx, q.ShutDown)
	return q
}

// NewCostlyQueue makes one whose first retries are not in a rush.
func NewCostlyQueue[Key comparable](ctx context.Context, c *Cluster, name api.Controller) *Queue[Key] {
	q := NewQueue[Key](ctx, c, name)
	q.failures = workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstCostlyRetry, longestRetry)
	return q
}

// Run returns once the queue has ended and its workers are idle. A worker exists only while it has a key, since most clusters have none.
func (q *Queue[Key]) Run(ctx context.Context, workers int, syncKey func(context.Context, Key) error) {
	var working sync.WaitGroup
	defer working.Wait()
	for busy := make(chan struct{}, workers); ; {
		// A key that waits in the queue takes in its repeats.
		busy <- struct{}{}
		key, ended := q.Get()
		if ended {
			return
		}
		working.Go(func() {
			defer func() { q.Done(key); <-busy }()
			if ctx.Err() == nil {
				q.conclude(ctx, key, contain.Call(ctx, func() error { return syncKey(ctx, key) }))
			}
		})
	}
}

func (q *Queue[Key]) conclude(ctx context.Context, key Key, err error) {
	switch {
	case ctx.Err() != nil:
	case err == nil:
		q.failures.Forget(key)
		q.refusal.Forget(key)
	case NeedsPerson(err):
		q.cluster.Logger.WarnContext(ctx, "a controller cannot do its work", "controller", q.name, "key", key, "error", err)
		q.AddAfter(key, q.refusal.When(key))
	default:
		q.cluster.Logger.DebugContext(ctx, "a sync failed, and is tried again", "controller", q.name, "key", key, "error", err)
		q.AddAfter(key, q.failures.When(key))
	}
}

// NeedsPerson reports whether a failure will last until someone acts, so that a quick retry is of no use.
// Expired credentials count, although a cluster's workflow takes them for a transient failure.
func NeedsPerson(err error) bool {
	kind := api.TypeOf(err)
	return kind != "" && kind != api.Unavailable
}

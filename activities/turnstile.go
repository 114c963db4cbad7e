package activities

import (
	"context"
	"sync"

	"github.com/slipway-eks/slipway/internal/lifecycle"
)

const (
	// Temporal lets a workflow have ten Updates in flight, which this leaves some of to other senders.
	submissionsAtOnce = 4
	// Each submission that waits holds one of the worker's thousand slots, and the admission that it waits for needs another.
	submissionsInLine = 100
)

// turnstile lets a few submissions at a time through to each cluster. The zero value is ready for use.
type turnstile struct {
	mu    sync.Mutex
	lines map[string]*line
	// waiting counts those of all clusters that are not at the head of their line.
	waiting int
}

type line struct {
	turns chan struct{}
	size  int
}

// enter waits for a turn, or fails at once if too many wait.
func (t *turnstile) enter(ctx context.Context, cluster string) (leave func(), err error) {
	joined := t.join(cluster)
	if joined == nil {
		return nil, lifecycle.Busy("many requests wait for this worker")
	}
	select {
	case joined.turns <- struct{}{}:
		return func() { <-joined.turns; t.quit(cluster) }, nil
	case <-ctx.Done():
		t.quit(cluster)
		return nil, ctx.Err()
	}
}

func (t *turnstile) join(cluster string) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	if t.lines[cluster] == nil {
		t.lines[cluster] = &line{turns: make(chan struct{}, submissionsAtOnce)}
	}
	joined := t.lines[cluster]
	if joined.size >= submissionsAtOnce {
		if t.waiting == submissionsInLine {
			return nil
		}
		t.waiting++
	}
	joined.size++
	return joined
}

func (t *turnstile) quit(cluster string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := t.lines[cluster]
	if left.size--; left.size >= submissionsAtOnce {
		t.waiting--
	}
	if left.size == 0 {
		delete(t.lines, cluster)
	}
}

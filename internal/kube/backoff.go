package kube

import (
	"context"
	"time"
)

const firstPause = 25 * time.Millisecond

// backoff pauses twice as long each time, up to a limit.
type backoff struct {
	limit time.Duration
	last  time.Duration
}

func (b *backoff) wait(ctx context.Context) error {
	b.last = min(max(2*b.last, firstPause), b.limit)
	return Sleep(ctx, b.last)
}

// Sleep ends early, with an error, if ctx does.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}

package aws

import (
	"context"
	"errors"
	"time"
)

// ErrTimeout says that [Poll] ran out of time.
var ErrTimeout = errors.New("timed out")

// Poll calls check until it reports done or fails.
func Poll(ctx context.Context, timeout time.Duration, check func() (done bool, err error)) error {
	start := time.Now()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		waited := time.Since(start)
		if waited >= timeout {
			return ErrTimeout
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pauseAfter(waited)):
		}
	}
}

// pauseAfter weighs lateness against AWS's rate limits. A wait of over half a minute
// ends at most a sixtieth late, and after the first five seconds makes at most two calls a second.
func pauseAfter(waited time.Duration) time.Duration {
	early := min(max(waited/10, 250*time.Millisecond), 500*time.Millisecond)
	return min(max(early, waited/60), 10*time.Second)
}

// MaxLag bounds the wait for one part of AWS to see what another has done.
const MaxLag = 2 * time.Minute

// RetryWhileLagging repeats call while lagging says that its failure comes from such a delay, for
// at most [MaxLag]. It returns the last result.
func RetryWhileLagging[T any](ctx context.Context, lagging func(error) bool, call func() (T, error)) (T, error) {
	var result T
	var last error
	err := Poll(ctx, MaxLag, func() (bool, error) {
		result, last = call()
		return last == nil || !lagging(last), nil
	})
	if err != nil && !errors.Is(err, ErrTimeout) {
		return result, err
	}
	return result, last
}

// Pager is any of the SDK's paginators.
type Pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// All reads every page. A failed page fails the whole listing: a part must never pass for the whole.
func All[Page, Options, Item any](ctx context.Context, pager Pager[Page, Options], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pager.HasMorePages() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

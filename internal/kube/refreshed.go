package kube

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// refreshed holds a value that is replaced whole, so that a reader who can use it never waits.
type refreshed[T any] struct {
	atomic.Pointer[T]
	fetch    func(context.Context) (*T, error)
	fetching *semaphore.Weighted
}

func newRefreshed[T any](fetch func(context.Context) (*T, error)) *refreshed[T] {
	return &refreshed[T]{fetch: fetch, fetching: semaphore.NewWeighted(1)}
}

// get fetches a new value unless the present one is usable. Callers who queue behind one fetch share the next.
func (r *refreshed[T]) get(ctx context.Context, usable func(*T) bool) (*T, error) {
	if value := r.Load(); value != nil && usable(value) {
		return value, nil
	}
	if err := r.fetching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.fetching.Release(1)
	if value := r.Load(); value != nil && usable(value) {
		return value, nil
	}
	value, err := r.fetch(ctx)
	if err == nil {
		r.Store(value)
	}
	return value, err
}

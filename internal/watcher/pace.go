package watcher

import "time"

// doubled is first, doubled some times, up to a limit.
func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && first < limit; times-- {
		first *= 2
	}
	return min(first, limit)
}

// signal wakes the reader of a channel with a buffer of one, without waiting for it.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

package rollcall

import (
	"errors"
	"sync"
	"time"
)

// ErrCrowded ends a watcher so that Temporal gives it to another worker.
var ErrCrowded = errors.New("another worker has fewer watchers")

// Attempt is one attempt at the activity of a WatchCluster.
type Attempt struct {
	RunID  string
	Number int32
}

// Hosted is the watchers that run on this worker. Its zero value is ready for use.
type Hosted struct {
	mu          sync.Mutex
	stops       map[Attempt]func(cause error)
	closedUntil time.Time
}

// Add fails with [ErrCrowded] while the worker is giving watchers away.
func (h *Hosted) Add(attempt Attempt, stop func(cause error)) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Now().Before(h.closedUntil) {
		return ErrCrowded
	}
	if h.stops == nil {
		h.stops = map[Attempt]func(error){}
	}
	h.stops[attempt] = stop
	return nil
}

// Remove is for a watcher that has ended.
func (h *Hosted) Remove(attempt Attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.stops, attempt)
}

// Len is their number.
func (h *Hosted) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.stops)
}

func (h *Hosted) has(attempt Attempt) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stops[attempt] != nil
}

func (h *Hosted) shed(count int, closedUntil time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closedUntil = closedUntil
	for _, stop := range h.stops {
		if count--; count >= 0 {
			stop(ErrCrowded)
		}
	}
}

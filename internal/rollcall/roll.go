// Package rollcall has the workers prove to each other that they live, so that no watcher has to prove it for itself.
// It frees the watchers of one that has died, and spreads them over those that are there.
//
// It only makes things quick. A cluster's Lease keeps its watchers apart, and Temporal's timeout frees one in the end.
package rollcall

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// pollLifetime is how long Temporal may still hand tasks to a worker that has died without closing its connections.
	pollLifetime = 70 * time.Second
	// largestMove keeps the clusters that are between two workers to those that one starts in two seconds.
	largestMove = 40
	// memory is how long a silent worker is known, after which it would be given the benefit of the doubt again.
	memory = 10 * time.Minute
)

// answer is what a worker says of itself.
type answer struct {
	worker, queue string
	load, limit   int
	// count tells one answer from the next, so that no two clocks are compared.
	count int64
}

// peer is a worker as this one has heard it.
type peer struct {
	answer
	heard time.Time
	// listed says that it was in the last list, and mourned that its silence has been acted on.
	listed, mourned bool
	// offeredAt is its load when it was last offered watchers.
	offeredAt *int
}

// roll judges the answers. It does no I/O.
type roll struct {
	me string
	// silence is how long a worker may go unheard.
	silence time.Duration

	mu    sync.Mutex
	peers map[string]*peer
	// noted is the time of the last list. Nobody is taken for dead before trusted.
	noted, trusted time.Time
	// unsettled is the last sign of lost watchers, and cutOff the last time that this worker had missed lists.
	unsettled, cutOff, swept time.Time
	nextMove                 time.Time
}

func newRoll(me string, silence time.Duration) *roll {
	return &roll{me: me, silence: silence, peers: map[string]*peer{}}
}

// note takes a list that has this worker's own answer.
func (r *roll) note(now time.Time, answers []answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.noted.IsZero():
		r.unsettled = now
	case now.Sub(r.noted) > r.silence/2:
		// If Temporal was down, the others may take longer to get through again.
		r.trusted, r.cutOff = now.Add(2*r.silence), now
	}
	r.noted = now
	for _, known := range r.peers {
		known.listed = false
	}
	for _, said := range answers {
		known := r.meet(now, said.worker)
		if known.count != said.count {
			known.heard, known.mourned = now, false
		}
		known.answer, known.listed = said, true
	}
	for name, known := range r.peers {
		if r.isDead(known) && !known.mourned {
			known.mourned, r.unsettled = true, now
		}
		if !known.listed && now.Sub(known.heard) > memory {
			delete(r.peers, name)
		}
	}
}

func (r *roll) meet(now time.Time, worker string) *peer {
	if r.peers[worker] == nil {
		r.peers[worker] = &peer{heard: now}
	}
	return r.peers[worker]
}

// isDead goes by the last list and not by the present, since a worker that gets no lists knows nothing.
func (r *roll) isDead(known *peer) bool {
	return r.noted.Sub(known.heard) > r.silence && !r.noted.Before(r.trusted)
}

// leads picks one worker to act, since a second would free watchers that have just been taken over.
func (r *roll) leads() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(r.peers)), func(name string) bool {
		return name < r.me && r.peers[name].listed && !r.isDead(r.peers[name])
	})
}

// mayFree reports whether this worker is to free another's watchers. One that it has never heard is listened for first.
func (r *roll) mayFree(now time.Time, holder string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.isDead(r.meet(now, holder)) && r.leads()
}

// sweepIsDue is true ever more rarely after each sign of lost watchers. It takes the sweep for begun.
func (r *roll) sweepIsDue(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	sign := r.cutOff
	if r.leads() && r.unsettled.After(sign) {
		sign = r.unsettled
	}
	since := r.swept.Sub(sign)
	if sign.IsZero() || since > max(pollLifetime, 3*r.silence) || now.Sub(r.swept) < min(since, 2*r.silence) {
		return false
	}
	r.swept = now
	return true
}

// unsettle says that a sweep has found lost watchers, or could not look.
func (r *roll) unsettle(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsettled = now
}

// excess is how many watchers this worker is to give up now, and until when it takes none.
func (r *roll) excess(now time.Time) (count int, until time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.peers[r.me]
	if own == nil || now.Before(r.nextMove) {
		return 0, now
	}
	var others []*peer
	total := own.load
	for _, known := range r.peers {
		if known != own && known.queue == own.queue && known.listed && now.Sub(known.heard) < r.silence/2 && known.load < known.limit {
			others, total = append(others, known), total+known.load
		}
	}
	share, room := (total+len(others))/(len(others)+1), 0
	for _, known := range others {
		switch {
		case own.load <= share+share/20:
			known.offeredAt = nil
		// One that has kept none of the last offer cannot reach the clusters.
		case known.load < share && (known.offeredAt == nil || known.load > *known.offeredAt):
			known.offeredAt, room = new(known.load), room+min(share, known.limit)-known.load
		}
	}
	if count = min(own.load-share, room, largestMove); count <= 0 {
		return 0, now
	}
	r.nextMove = now.Add(r.silence)
	return count, r.nextMove
}

package watcher

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/contain"
)

const (
	digestInterval = time.Minute
	// urgentInterval is for a digest that asks for a pass or changes the picture of health.
	urgentInterval = 5 * time.Second
	reportTimeout  = 30 * time.Second
	flushTimeout   = 3 * time.Second
	maxEvents      = 20
	maxTextBytes   = 1000
)

// reporter gathers what happens into digests, and paces them.
type reporter struct {
	report func(context.Context, Digest) error
	logger *slog.Logger
	wake   chan struct{}

	mu sync.Mutex
	// events has one entry for each object, reason and author, however long a storm lasts.
	events []tally
	// passes holds why each release needs Helm, and unhealthy the reason for each addon.
	passes, unhealthy standing
}

// tally is the latest of some events, and their number.
type tally struct {
	api.Event
	count int
	// varied says that their messages were not all the same.
	varied bool
}

// standing is a state, and what the receiver knows of it.
type standing struct{ now, sent map[string]string }

func newReporter(report func(context.Context, Digest) error, logger *slog.Logger) *reporter {
	if report == nil {
		report = func(context.Context, Digest) error { return nil }
	}
	return &reporter{
		report: report, logger: logger, wake: make(chan struct{}, 1),
		passes: standing{now: map[string]string{}, sent: map[string]string{}},
	}
}

func (r *reporter) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	signal(r.wake)
}

func (r *reporter) add(event api.Event) {
	r.update(func() { r.events = fold(r.events, tally{Event: event, count: 1}) })
}

func (r *reporter) askForPass(release, why string) { r.update(func() { r.passes.now[release] = why }) }

func (r *reporter) withdrawPass(release string) {
	r.update(func() {
		delete(r.passes.now, release)
		delete(r.passes.sent, release)
	})
}

func (r *reporter) setUnhealthy(picture map[string]string) {
	r.update(func() { r.unhealthy.now = picture })
}

// inherit starts from the picture of health that an earlier watcher delivered.
func (r *reporter) inherit(picture map[string]string) {
	r.update(func() { r.unhealthy = standing{now: picture, sent: picture} })
}

// delivered returns the picture of health that the receiver has.
func (r *reporter) delivered() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unhealthy.sent
}

func fold(events []tally, later tally) []tally {
	i := slices.IndexFunc(events, func(earlier tally) bool {
		return earlier.Object == later.Object && earlier.Reason == later.Reason && earlier.By == later.By
	})
	if i >= 0 {
		later.count += events[i].count
		later.varied = later.varied || events[i].varied || later.Message != events[i].Message
		events = slices.Delete(events, i, i+1)
	}
	return append(events, later)
}

// start sends digests until stop is called, which sends what is left, even after ctx has ended.
func (r *reporter) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopping := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(contain.Func(ctx, func() { r.run(ctx, stopping) }))
	return func() {
		defer cancel()
		defer time.AfterFunc(flushTimeout, cancel).Stop()
		close(stopping)
		sending.Wait()
	}
}

func (r *reporter) run(ctx context.Context, stopping <-chan struct{}) {
	// Nothing goes before retryAt, and the intervals count from sentAt.
	var sentAt, retryAt time.Time
	failures := 0
	for {
		var due <-chan time.Time
		if interval, pending := r.pending(); pending {
			due = time.After(max(time.Until(sentAt.Add(interval)), time.Until(retryAt)))
		}
		select {
		case <-r.wake:
		case <-due:
			if r.send(ctx) {
				sentAt, failures = time.Now(), 0
			} else {
				retryAt = time.Now().Add(doubled(urgentInterval, failures, digestInterval))
				failures++
			}
		case <-stopping:
			r.send(ctx)
			return
		}
	}
}

// pending says whether there is something to send, and how long after the last digest it may go.
func (r *reporter) pending() (interval time.Duration, pending bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !maps.Equal(r.passes.now, r.passes.sent) || !maps.Equal(r.unhealthy.now, r.unhealthy.sent) {
		return urgentInterval, true
	}
	return digestInterval, len(r.events) > 0
}

// send reports false if the digest was not delivered, and then keeps its content.
func (r *reporter) send(ctx context.Context) bool {
	if _, pending := r.pending(); !pending {
		return true
	}
	r.mu.Lock()
	events, picture := r.events, r.unhealthy.now
	var reasons, asked []string
	for _, release := range slices.Sorted(maps.Keys(r.passes.now)) {
		if why := r.passes.now[release]; why != r.passes.sent[release] {
			reasons, asked = append(reasons, release+": "+why), append(asked, release)
		}
	}
	r.events, r.passes.sent = nil, maps.Clone(r.passes.now)
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	err := r.report(ctx, Digest{Events: summarize(events), NeedsPass: shorten(strings.Join(reasons, "; ")), Unhealthy: maps.Clone(picture)})

	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.unhealthy.sent = picture
		return true
	}
	r.logger.WarnContext(ctx, "a digest of drift was not delivered", "error", err)
	for _, later := range r.events {
		events = fold(events, later)
	}
	r.events = events
	for _, release := range asked {
		delete(r.passes.sent, release)
	}
	return false
}

// summarize returns at most maxEvents. Repairs are the first to be only counted, since they need nobody's attention.
func summarize(tallies []tally) []api.Event {
	var events []api.Event
	var rest tally
	excess := 0
	if len(tallies) > maxEvents {
		excess = len(tallies) - maxEvents + 1
	}
	counted := map[int]bool{}
	for _, onlyRepairs := range []bool{true, false} {
		for i, entry := range slices.Backward(tallies) {
			if len(counted) < excess && !counted[i] && (!onlyRepairs || entry.Reason == api.EventDriftRepaired) {
				counted[i], rest.Reason, rest.count = true, entry.Reason, rest.count+entry.count
			}
		}
	}
	for i, entry := range tallies {
		if counted[i] {
			continue
		}
		if entry.Message = shorten(entry.Message); entry.varied {
			entry.Message += fmt.Sprintf(" (the last of %d)", entry.count)
		} else if entry.count > 1 {
			entry.Message += fmt.Sprintf(" (%d times)", entry.count)
		}
		events = append(events, entry.Event)
	}
	if excess > 0 {
		events = append(events, api.Event{Time: tallies[len(tallies)-1].Time, Reason: rest.Reason, Message: fmt.Sprintf("and %d more events", rest.count)})
	}
	return events
}

func shorten(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes], "") + "..."
}

package watcher

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	workers      = 4
	checkTimeout = 30 * time.Second
	longestRetry = 30 * time.Second
)

// These ask for a subject to be checked again, although nothing has failed.
var (
	errNotYet    = errors.New("it has to wait")
	errUnwatched = errors.New("no watch shows it")
)

// subject is one thing that is watched and checked: an object, a namespace, a release or aws-auth.
type subject struct {
	addon string
	// title names it in events.
	title string
	feed  feed
	// name is its name in the feed. Empty stands for all the feed's objects.
	name string
	// manifested identifies an object of a release's manifest.
	manifested kube.ID
	check      func(ctx context.Context, s *subject) error

	// woken is the time of the first event that no check has taken yet.
	woken   atomic.Pointer[time.Time]
	retired atomic.Bool
	failing atomic.Bool
	// gone is the watch's last word on it, until a check takes that. dropPreview ends a dry run that this makes pointless.
	gone        atomic.Bool
	dropPreview atomic.Pointer[context.CancelFunc]

	// The queue gives a subject to one worker at a time, and the rest is that worker's.

	// noticed is when the drift in hand was first seen.
	noticed  time.Time
	failures int
	// reported identifies the drift that was last reported and left.
	reported string
	contest  contest
}

// patrol is the work of a watcher while it holds the Lease.
type patrol struct {
	*Watcher
	logger  *slog.Logger
	reports *reporter
	health  *health
	queue   workqueue.TypedDelayingInterface[*subject]

	feeding   context.Context
	stopFeeds context.CancelFunc
	running   sync.WaitGroup

	mu       sync.Mutex
	watching map[feed]*audience
}

// audience is the subjects of one feed.
type audience struct {
	subjects map[*subject]bool
	stop     context.CancelFunc
}

func newPatrol(w *Watcher, reports *reporter, logger *slog.Logger) *patrol {
	return &patrol{
		Watcher: w, logger: logger, reports: reports, health: newHealth(w.Client, w.LeaseDuration, reports),
		queue: workqueue.NewTypedDelayingQueue[*subject](), watching: map[feed]*audience{},
	}
}

// start must be followed by stop, even if it fails.
func (p *patrol) start(ctx context.Context) error {
	p.feeding, p.stopFeeds = context.WithCancel(ctx)
	subjects := p.awsAuthSubjects()
	namespaces := map[string]bool{"": true}
	for _, addon := range p.Addons {
		if !namespaces[addon.Namespace] {
			namespaces[addon.Namespace] = true
			subjects = append(subjects, p.namespaceSubject(addon))
		}
		for _, name := range addon.Releases {
			subjects = append(subjects, p.releaseSubject(addon, name))
		}
		for _, wanted := range addon.Objects {
			plain, err := p.objectSubject(addon, wanted, fromSpec, nil)
			if err != nil {
				return err
			}
			subjects = append(subjects, plain)
		}
	}
	p.replace(nil, subjects)
	p.spawn(func() {
		if kube.Sleep(p.feeding, p.LeaseDuration) == nil {
			p.health.dropInherited()
		}
	})
	for range workers {
		p.spawn(func() { p.work(ctx) })
	}
	return nil
}

func (p *patrol) spawn(work func()) { p.running.Go(contain.Func(p.feeding, work)) }

// stop lets the checks in flight end, and starts no other.
func (p *patrol) stop() {
	p.stopFeeds()
	p.queue.ShutDown()
	p.running.Wait()
}

// replace exchanges subjects, has the new ones checked, and keeps only the feeds that are needed.
func (p *patrol) replace(old, fresh []*subject) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range old {
		s.retired.Store(true)
		delete(p.watching[s.feed].subjects, s)
	}
	running := maps.Clone(p.watching)
	for _, s := range fresh {
		if p.watching[s.feed] == nil {
			p.watching[s.feed] = p.open(s.feed)
		}
		p.watching[s.feed].subjects[s] = true
		// A new feed wakes its subjects itself, once it can miss nothing.
		if running[s.feed] != nil {
			p.wake(s)
		}
	}
	for key, listeners := range p.watching {
		if len(listeners.subjects) == 0 {
			listeners.stop()
			delete(p.watching, key)
		}
	}
}

func (p *patrol) open(source feed) *audience {
	ctx, stop := context.WithCancel(p.feeding)
	listeners := &audience{subjects: map[*subject]bool{}, stop: stop}
	p.spawn(func() {
		source.follow(ctx, p.Client, p.logger, func(changed change) {
			p.mu.Lock()
			defer p.mu.Unlock()
			for s := range listeners.subjects {
				if changed.name == "" || s.name == "" || s.name == changed.name {
					s.gone.Store(changed.gone)
					if drop := s.dropPreview.Load(); changed.gone && drop != nil {
						(*drop)()
					}
					p.wake(s)
				}
			}
		})
	})
	return listeners
}

func (p *patrol) wake(s *subject) {
	s.woken.CompareAndSwap(nil, new(time.Now()))
	p.queue.Add(s)
}

func (p *patrol) subjects() []*subject {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []*subject
	for _, listeners := range p.watching {
		all = slices.AppendSeq(all, maps.Keys(listeners.subjects))
	}
	return all
}

// retryFailing is for when a namespace or a CRD is back, which other objects may have been waiting for.
func (p *patrol) retryFailing() {
	for _, s := range p.subjects() {
		if s.failing.Load() {
			p.wake(s)
		}
	}
}

func (p *patrol) work(ctx context.Context) {
	for {
		s, shutDown := p.queue.Get()
		if shutDown {
			return
		}
		if p.feeding.Err() == nil && !s.retired.Load() {
			p.examine(ctx, s)
		}
		p.queue.Done(s)
	}
}

// examine checks a subject once, and schedules another check if one is needed.
func (p *patrol) examine(ctx context.Context, s *subject) {
	woken := s.woken.Swap(nil)
	if s.noticed.IsZero() {
		s.noticed = time.Now()
		if woken != nil {
			s.noticed = *woken
		}
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	// An object that makes its check panic must not keep the others from being repaired.
	err := contain.Call(ctx, func() error { return s.check(checking, s) })
	s.failing.Store(err != nil)
	switch {
	case err == nil:
		s.noticed, s.failures = time.Time{}, 0
	case ctx.Err() != nil:
	case errors.Is(err, errHeldBack):
		p.queue.AddAfter(s, time.Until(s.contest.until))
	case errors.Is(err, errUnwatched):
		s.noticed, s.failures = time.Time{}, 0
		p.queue.AddAfter(s, p.LeaseDuration)
	default:
		p.queue.AddAfter(s, doubled(firstRetry, s.failures, longestRetry))
		s.failures++
		if errors.Is(err, errNotYet) {
			return
		}
		p.logger.DebugContext(ctx, "a check failed, and is tried again", "object", s.title, "error", err)
		// If the whole cluster were unreachable, the Lease would have been lost by now.
		if time.Since(s.noticed) > p.LeaseDuration && s.failures > 1 {
			p.leave(ctx, s, finding{identity: "failing", message: "it cannot be checked or repaired: " + err.Error()})
		}
	}
}

package watcher

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	// graceInLeases is how many Lease durations a workload may be unready.
	graceInLeases = 5
	// longestDiagnosisInGraces bounds the time between two looks for the cause.
	longestDiagnosisInGraces = 15
)

// health knows which workloads are not ready, and since when.
type health struct {
	client  *kube.Client
	grace   time.Duration
	reports *reporter

	mu      sync.Mutex
	unready map[workload]ailment
	// inherited is an earlier watcher's picture. It stands until this one has had time to see for itself.
	inherited map[string]string
}

// workload outlasts the revisions of its release.
type workload struct{ addon, title string }

type ailment struct {
	since time.Time
	// due is when to look for the cause. That is done ever more rarely, since
	// the words for one fault keep changing, and each change is a digest.
	due time.Time
	// reason is empty during the grace.
	reason string
}

func newHealth(client *kube.Client, leaseDuration time.Duration, reports *reporter) *health {
	return &health{client: client, grace: graceInLeases * leaseDuration, reports: reports, unready: map[workload]ailment{}, inherited: reports.delivered()}
}

// observe takes a workload's state, which is nil if it is missing. It returns when to look again, or zero.
func (h *health) observe(ctx context.Context, s *subject, live *unstructured.Unstructured) time.Duration {
	if live != nil && kube.IsReady(live) {
		h.forget(s)
		return 0
	}
	key, now := workload{s.addon, s.title}, time.Now()
	h.mu.Lock()
	state, known := h.unready[key]
	switch {
	case known:
	case h.inherited[s.addon] != "":
		state = ailment{since: now.Add(-h.grace), due: now}
	default:
		state = ailment{since: now, due: now.Add(h.grace)}
	}
	h.mu.Unlock()
	if !now.Before(state.due) {
		state.due = now.Add(min(now.Sub(state.since), longestDiagnosisInGraces*h.grace))
		state.reason = s.title + " is not ready: it does not exist"
		if live != nil {
			state.reason = h.client.WhyNotReady(ctx, live)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !s.retired.Load() && ctx.Err() == nil {
		h.unready[key] = state
		h.publish()
	}
	return state.due.Sub(now)
}

func (h *health) forget(s *subject) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.unready, workload{s.addon, s.title})
	h.publish()
}

func (h *health) dropInherited() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inherited = nil
	h.publish()
}

func (h *health) publish() {
	reasons := map[string][]string{}
	for key, state := range h.unready {
		if state.reason != "" {
			reasons[key.addon] = append(reasons[key.addon], state.reason)
		}
	}
	picture := map[string]string{}
	maps.Copy(picture, h.inherited)
	for addon, list := range reasons {
		slices.Sort(list)
		picture[addon] = shorten(strings.Join(list, "; "))
	}
	h.reports.setUnhealthy(picture)
}

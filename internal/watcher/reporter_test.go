package watcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

// inbox receives digests on synctest's clock.
type inbox struct {
	began    time.Time
	refusing atomic.Bool
	lines    []string
}

func (in *inbox) receive(_ context.Context, digest Digest) error {
	if in.refusing.Load() {
		return errors.New("not now")
	}
	var messages []string
	for _, event := range digest.Events {
		messages = append(messages, event.Message)
	}
	in.lines = append(in.lines, fmt.Sprintf("%s %v %q %v", time.Since(in.began), messages, digest.NeedsPass, digest.Unhealthy))
	return nil
}

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func repairOf(object string) api.Event {
	return api.Event{Reason: api.EventDriftRepaired, Object: object, Message: object}
}

func TestPaceOfDigests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &inbox{began: time.Now()}
		r := newReporter(in.receive, slog.New(slog.DiscardHandler))
		stop := r.start(t.Context())
		r.setUnhealthy(map[string]string{})
		pass(time.Hour)
		for range 4 {
			r.add(repairOf("a"))
			pass(time.Second)
		}
		pass(57 * time.Second)
		r.askForPass("app", "gone")
		pass(5 * time.Second)
		r.askForPass("app", "gone")
		r.setUnhealthy(map[string]string{"web": "down"})
		pass(time.Minute)
		r.setUnhealthy(map[string]string{})
		pass(time.Second)
		r.add(repairOf("b"))
		r.add(api.Event{Reason: api.EventDriftRepaired, Object: "b", Message: "c"})
		r.add(api.Event{Reason: api.EventDriftRepaired, Object: "b", Message: "d", By: "editor"})
		stop()
		require.Equal(t, []string{
			`1h0m0s [a] "" map[]`,
			`1h1m0s [a (3 times)] "" map[]`,
			`1h1m5s [] "app: gone" map[]`,
			`1h1m10s [] "" map[web:down]`,
			`1h2m6s [] "" map[]`,
			`1h2m7s [c (the last of 2) d] "" map[]`,
		}, in.lines)
	})
}

func TestUndeliveredDigestLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &inbox{began: time.Now()}
		in.refusing.Store(true)
		r := newReporter(in.receive, slog.New(slog.DiscardHandler))
		stop := r.start(t.Context())
		r.add(repairOf("a"))
		r.askForPass("app", "gone")
		r.setUnhealthy(map[string]string{"web": "down"})
		pass(6 * time.Second)
		r.add(repairOf("a"))
		in.refusing.Store(false)
		pass(time.Hour)
		stop()
		require.Equal(t, []string{`15s [a (2 times)] "app: gone" map[web:down]`}, in.lines)
	})
}

func TestDigestIsBounded(t *testing.T) {
	var tallies []tally
	for i := range 30 {
		tallies = append(tallies, tally{Event: repairOf(fmt.Sprint(i)), count: 2})
	}
	require.Len(t, summarize(tallies[:maxEvents]), maxEvents)
	require.Equal(t, "19 (2 times)", summarize(tallies[:maxEvents])[maxEvents-1].Message)

	events := summarize(append(tallies, tally{Event: api.Event{Reason: api.EventDriftContested, Message: strings.Repeat("é", 5000)}, count: 1}))
	require.Len(t, events, maxEvents)
	require.Equal(t, api.EventDriftContested, events[18].Reason)
	require.Len(t, events[18].Message, maxTextBytes+len("..."))
	require.Equal(t, "and 24 more events", events[19].Message)
}

func TestContest(t *testing.T) {
	now := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	edit := finding{kind: "changed /data/a", by: "rival"}
	var c contest
	var pauses []time.Duration
	for range 16 {
		require.False(t, c.holdsBack(edit, now))
		pause := c.repaired(edit, c.lastRepair, now)
		require.Equal(t, pause > 0, c.holdsBack(edit, now))
		require.False(t, c.holdsBack(deletion(), now))
		pauses, now = append(pauses, pause/time.Second), now.Add(pause)
	}
	require.Equal(t, []time.Duration{0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300}, pauses)
	require.Zero(t, c.repaired(edit, now, now), "the last repair stood for minutes")

	c = contest{}
	for range repairsAllowed {
		require.Zero(t, c.repaired(deletion(), now, now))
	}
	require.Equal(t, firstPause, c.repaired(deletion(), now, now))
	require.True(t, c.holdsBack(deletion(), now))
}

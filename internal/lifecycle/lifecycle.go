// Package lifecycle decides what happens to a cluster. [Next] takes its state and one event, and returns
// the new state and what is to be done. It has no clock and does no I/O.
//
// Running workflows replay their histories through Next, so a change to the effects that it returns, or to
// their order, needs a version that the workflow reads with GetVersion.
package lifecycle

import (
	"time"

	"github.com/slipway-eks/slipway/internal/schedule"
)

// Next does not change the state that it is given.
func Next(state State, now time.Time, event Event) (State, []Effect) {
	m := &machine{State: state.clone(), now: now}
	event.happen(m)
	m.advance()
	return m.State, m.effects
}

// machine is one call of Next.
type machine struct {
	State
	now     time.Time
	effects []Effect
	// timed says that only the timer has asked for work.
	timed bool
}

func (m *machine) do(effect Effect) { m.effects = append(m.effects, effect) }

// advance starts whatever the state calls for. Events only change the state, so the order in which they come cannot leave work unstarted.
func (m *machine) advance() {
	if m.Run.Recalling {
		return
	}
	m.followClock()
	m.judgeNext()
	for m.Run.Pass == nil && m.beginPass() {
		m.proceed()
	}
	m.glance()
	m.setTimer()
	m.StampConditions(m.now)
	m.announceChanges()
	m.tellWaiters()
}

func (m *machine) setTimer() {
	var at time.Time
	switch {
	case !m.Desired.Exists():
		at = m.Run.FirstSpecBy
	case m.Run.Pass == nil && m.mayWork() && !m.Gone && !m.Run.holdsPassesBack():
		at = schedule.Earliest(m.ScheduledAt, m.alarm())
	}
	if !at.Equal(m.Run.Timer) {
		m.Run.Timer = at
		m.do(SetTimer{At: at, For: m.Scheduled, Alarm: at.Equal(m.alarm())})
	}
}

func (e TimerFired) happen(m *machine) {
	if !e.At.Equal(m.Run.Timer) {
		return // It fired just as it was replaced.
	}
	m.Run.Timer, m.Run.FirstSpecBy = time.Time{}, time.Time{}
	if !m.ScheduledAt.After(e.At) {
		m.timed = m.Wanted == WorkNone
		m.want(m.Scheduled)
		m.Scheduled, m.ScheduledAt = WorkNone, time.Time{}
	}
}

package lifecycle

import (
	"cmp"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const (
	firstRetryDelay = 2 * time.Second
	maxRetryDelay   = 5 * time.Minute
	// A deletion that has failed for good is tried again too, since what it leaves is billed.
	firstDeletionDelay = time.Minute
)

// conclude records how a pass ended, schedules the next, and answers the waiters.
func (m *machine) conclude(pass *Pass) {
	pass.Failure = cmp.Or(pass.Failure, pass.Unwoken)
	m.noteImages(nil)
	m.noteEnd(pass)
	var kind api.ErrorType
	if pass.Failure != nil {
		kind = pass.Failure.Type
	}
	m.do(CountPass{Work: pass.Work, Failure: kind})
	switch {
	case m.Gone:
	case kind.Transient():
		m.retryLater(pass.Work, firstRetryDelay)
	case m.Deletion != nil:
		m.retryLater(WorkRepair, firstDeletionDelay)
	case pass.Delayed:
		// Beside what has failed for good, an addon met something that may go away.
		m.retryLater(WorkRepair, firstRetryDelay)
	default:
		if m.Retries = 0; !m.specRefused() && m.Scheduled == WorkNone && m.Rest != cluster.Asleep {
			m.scheduleCheck(pass.Pause)
		}
	}
	m.StampConditions(m.now)
	m.answerWaiters(pass.Work)
}

func (m *machine) noteEnd(pass *Pass) {
	previous := m.Failure
	switch {
	case pass.Work > WorkCheck || m.CaughtUp():
		m.Unmended = nil
	case m.Unmended == nil && lasting(previous):
		// A check does none of the work that has failed, so it cannot say that the failure is over.
		m.Unmended = previous
	}
	m.Failure = cmp.Or(pass.Failure, m.Unmended)
	if m.Upgrade != nil && m.Upgrade.Failure == nil && lasting(m.Failure) {
		m.Upgrade.Failure = m.Failure
	}
	switch {
	case m.Failure != nil:
		if previous == nil || previous.Type != m.Failure.Type {
			m.log(string(m.Failure.Type), "%s", m.Failure.Message)
		}
	case m.Deletion != nil:
		m.Gone, m.Watching = true, false
		m.log(string(m.phase()), "%d removed, %d kept", len(m.Deletion.Removed), len(m.Deletion.Kept))
	case pass.Work > WorkCheck || m.CaughtUp():
		if pass.Work > WorkCheck {
			m.logEvents(m.NoteRepaired()...)
		}
		if m.ObservedGeneration != m.Desired.Generation || previous != nil && !pass.Sleeps {
			m.log(api.EventReady, "generation %d", m.Desired.Generation)
		}
		m.ObservedGeneration = m.Desired.Generation
	}
}

// answerWaiters says nothing if another pass will have the last word.
func (m *machine) answerWaiters(work Work) {
	switch {
	case m.Gone:
		m.notify(Outcome{Deleted: m.Deletion})
	case work < WorkFull:
	case m.done():
		m.notify(Outcome{Status: new(m.Status())})
	case m.Failure == nil && m.CaughtUp():
		m.notify(Outcome{Failure: m.fault()})
	// Whoever has asked again meanwhile may have mended the cause.
	case lasting(m.Failure) && m.Wanted < WorkFull:
		m.notify(Outcome{Failure: m.Failure})
	}
}

func (m *machine) retryLater(work Work, first time.Duration) {
	m.schedule(work, m.now.Add(backoff(first, m.Retries)))
	m.Retries++
}

func backoff(first time.Duration, tries int) time.Duration {
	return min(first<<min(tries, 10), maxRetryDelay)
}

// scheduleCheck takes the pause that the pass has drawn, if it was a check.
func (m *machine) scheduleCheck(pause time.Duration) {
	if pause == 0 {
		m.do(DrawCheck{})
	} else {
		m.schedule(WorkCheck, m.now.Add(pause))
	}
}

func (e CheckDrawn) happen(m *machine) {
	if m.Scheduled == WorkNone && m.Run.Pass == nil {
		m.schedule(WorkCheck, m.now.Add(e.After))
	}
}

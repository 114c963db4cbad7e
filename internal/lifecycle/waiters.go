package lifecycle

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Execution is one run of a workflow.
type Execution struct {
	WorkflowID string `json:"workflowId"`
	RunID      string `json:"runId"`
}

// Outcome is how a request ended. One of the first three fields is set.
type Outcome struct {
	Status  *api.Status       `json:"status,omitempty"`
	Deleted *api.DeleteResult `json:"deleted,omitempty"`
	Failure *api.Error        `json:"failure,omitempty"`
	// From is the run that sent it.
	From Execution `json:"from"`
}

// Notice is an outcome, and who is to hear of it.
type Notice struct {
	Outcome Outcome     `json:"outcome"`
	Waiters []Execution `json:"waiters"`
}

// Headline is what the page of a waiting request says of its cluster.
type Headline struct {
	Paused bool   `json:"paused,omitempty"`
	Step   string `json:"step,omitempty"`
}

// Owes reports whether a waiter has yet to be sent its outcome.
func (s *State) Owes(waiter Execution) bool {
	return slices.Contains(s.Waiters, waiter) || slices.ContainsFunc(s.Outbox, func(notice Notice) bool { return slices.Contains(notice.Waiters, waiter) })
}

func (s *State) hasRoomFor(waiter *Execution) bool {
	if waiter == nil {
		return true
	}
	bytes := len(waiter.WorkflowID) + len(waiter.RunID)
	for _, other := range s.Waiters {
		bytes += len(other.WorkflowID) + len(other.RunID)
	}
	return len(s.Waiters) < MaxWaiters && bytes <= maxWaiterBytes
}

func (m *machine) addWaiter(waiter *Execution) {
	if waiter == nil || slices.Contains(m.Waiters, *waiter) {
		return
	}
	if len(m.Waiters) == 0 {
		// The answer to its request has said whether the cluster is paused.
		m.Briefed.Paused = !m.mayWork()
	}
	if m.Waiters = append(m.Waiters, *waiter); len(m.Waiters) <= maxFollowers {
		m.Briefed.Step = ""
	}
}

// notify moves all the waiters to the outbox.
func (m *machine) notify(outcome Outcome) {
	if len(m.Waiters) > 0 {
		m.Outbox, m.Waiters = append(m.Outbox, Notice{Outcome: outcome, Waiters: m.Waiters}), nil
	}
}

// tellWaiters has one notice and one headline on their way at most, so each kind arrives in order.
func (m *machine) tellWaiters() {
	if len(m.Outbox) > 0 && !m.Run.Telling {
		m.Run.Telling = true
		m.do(Tell{Notice: m.Outbox[0]})
	}
	headline, hearers := m.headline(), m.Waiters[:min(len(m.Waiters), maxFollowers)]
	if len(hearers) == 0 || m.Run.Briefing || headline == m.Briefed {
		return
	}
	if headline.Paused != m.Briefed.Paused {
		// All hear of a pause. The step is left out, since most would never hear of the next.
		headline.Step, hearers = "", m.Waiters
	}
	m.Run.Briefing, m.Briefed = true, headline
	m.do(Brief{Headline: headline, Waiters: hearers})
}

// headline names the step that has been running longest, which is the one that a person waits for.
func (m *machine) headline() Headline {
	if !m.mayWork() {
		return Headline{Paused: true}
	}
	if m.Run.Pass == nil && m.Failure != nil {
		return Headline{Step: "Waiting to try again: " + cluster.Abridge(m.Failure.Message, maxEventBytes)}
	}
	running := without(m.Steps, func(step api.Step) bool { return step.State != api.StepRunning })
	if len(running) == 0 {
		// The moment between two steps is not worth a message.
		return Headline{Step: m.Briefed.Step}
	}
	return Headline{Step: slices.MinFunc(running, func(a, b api.Step) int { return a.StartedAt.Compare(b.StartedAt) }).Name}
}

func (Told) happen(m *machine) { m.Outbox, m.Run.Telling = m.Outbox[1:], false }

func (Briefed) happen(m *machine) { m.Run.Briefing = false }

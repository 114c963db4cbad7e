package lifecycle

import (
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Deletion is a delete request that admission has passed.
type Deletion struct {
	// DeleteResult is the outline of the report, which for a dry run is all of it.
	api.DeleteResult
	// AWS replaces the spec's, if the request names a role.
	AWS *api.AWS `json:"aws,omitempty"`
	// Recovered is what was found of a cluster that the workflow did not know.
	Recovered *cluster.Stored `json:"recovered,omitempty"`
	Said      api.Attribution `json:"said,omitzero"`
}

// Busy is the refusal of a request that was not taken, and is to be sent again.
func Busy(why string) *api.Error {
	return api.Errorf(api.Busy, "%s; send the request again in a moment", why)
}

// Turnaway is nil unless the run takes no more requests, because they would keep it from ending.
func (s *State) Turnaway() *api.Error {
	if s.Run.Cut == cutNow || s.Gone {
		return Busy("this run of the cluster's workflow is ending")
	}
	return nil
}

func (e Requested) happen(m *machine) { m.Run.Queue = append(m.Run.Queue, e) }

func (e Requested) digest() string { return cluster.Digest(e.Update, string(e.Body)) }

// judgeNext takes one request at a time, since each is judged against what the one before it stored.
// It waits for the outbox to empty, which keeps that short.
func (m *machine) judgeNext() {
	for len(m.Run.Queue) > 0 && !m.Run.Judging && len(m.Outbox) == 0 {
		request := m.Run.Queue[0]
		seen := slices.IndexFunc(m.Recent, func(recent AcceptedRequest) bool { return recent.UpdateID == request.ID })
		switch refusal := m.refusalOf(request); {
		case seen >= 0:
			m.answer(m.Recent[seen].Answer, nil)
		case refusal != nil:
			m.answer(api.Accepted{}, refusal)
		case request.digest() == m.Run.Repeatable:
			// A crowd that sends one request costs one look at AWS.
			Judged{Change: &Change{}}.happen(m)
		default:
			m.Run.Judging, m.Run.Outdated = true, false
			m.do(Judge{Request: request})
		}
	}
}

// refusalOf gives the reasons that need no admission.
func (m *machine) refusalOf(request Requested) *api.Error {
	deletes := request.Update == api.UpdateDelete
	switch {
	case m.Run.Lost != nil:
		return m.Run.Lost
	case m.Gone && deletes:
		return api.Errorf(api.NotFound, "%s has been deleted meanwhile", m.Run.Name)
	case m.Gone:
		return Busy(m.Run.Name + " has just been deleted")
	case m.Deletion != nil && !deletes:
		return api.Errorf(api.Refused, "%s is being deleted, and takes no more changes. To use another role for that, repeat `slipway %s` with --role-arn",
			m.Run.Name, m.Deletion.Action)
	default:
		return nil
	}
}

// answer ends the queue's first request.
func (m *machine) answer(accepted api.Accepted, refusal *api.Error) {
	if request := m.Run.Queue[0]; !request.Own {
		m.do(Answer{ID: request.ID, Accepted: accepted, Refusal: refusal})
	} else if refusal != nil {
		m.logAsked(string(refusal.Type), api.Attribution{By: bySchedule}, "the node images stay until the next window: "+refusal.Message)
	}
	m.Run.Queue, m.Run.FirstSpecBy = m.Run.Queue[1:], time.Time{}
}

func (e Judged) happen(m *machine) {
	request := m.Run.Queue[0]
	m.Run.Judging = false
	takesOver := e.Change != nil && e.Change.Desired != nil || e.Deletion != nil && (m.Deletion == nil || m.Deletion.Action != e.Deletion.Action)
	switch {
	case e.Refusal != nil:
		m.answer(api.Accepted{}, e.Refusal)
	case m.Gone, e.Change != nil && takesOver && m.Run.Outdated:
		// What the verdict rests on has changed, so the request stays in the queue and is judged again.
	case e.Deletion != nil && e.Deletion.DryRun:
		preview := m.accepted(false)
		preview.DryRun = &e.Deletion.DeleteResult
		m.answer(preview, nil)
	case !takesOver && !m.hasRoomFor(request.Waiter):
		m.answer(api.Accepted{}, api.Errorf(api.Refused, "%d requests already wait for %s, which is as many as it takes. "+
			"They are answered when its work ends, and a paused cluster does none: `slipway status %[2]s` shows which it is", len(m.Waiters), m.Run.Name))
	default:
		m.Run.Repeatable = ""
		if e.Deletion != nil {
			m.acceptDeletion(*e.Deletion, takesOver)
		} else if m.acceptChange(*e.Change); e.Change.empty() {
			m.Run.Repeatable = request.digest()
		}
		m.take(request, m.accepted(takesOver))
	}
}

func (m *machine) accepted(changed bool) api.Accepted {
	return api.Accepted{Name: m.Run.Name, ID: m.Desired.Record.ID, Generation: m.Desired.Generation, Changed: changed, Paused: !m.mayWork()}
}

func (m *machine) take(request Requested, accepted api.Accepted) {
	m.Recent = lastOf(append(m.Recent, AcceptedRequest{UpdateID: request.ID, Answer: accepted}), maxRecentRequests)
	m.answer(accepted, nil)
	// If nothing new was asked, a pipeline need not wait for a pause to end, and does not wake the cluster.
	if !m.mayWork() && m.done() || m.sleeps() {
		outcome := Outcome{Status: new(m.Status())}
		if lasting(m.Failure) {
			outcome = Outcome{Failure: m.Failure}
		}
		m.addWaiter(request.Waiter)
		m.notify(outcome)
		return
	}
	if m.addWaiter(request.Waiter); !request.Own || accepted.Changed {
		m.want(WorkFull)
	}
}

func (m *machine) acceptDeletion(deletion Deletion, takesOver bool) {
	m.Doubted = false
	if deletion.Recovered != nil {
		m.Desired, m.Infrastructure, m.Rest = deletion.Recovered.Desired, deletion.Recovered.Infrastructure, deletion.Recovered.Rest
	}
	if deletion.AWS != nil {
		m.Desired.Record.Spec.AWS, m.Retries = *deletion.AWS, 0
	}
	if takesOver {
		m.Deletion = &deletion.DeleteResult
		m.logAsked(api.EventDeleteAccepted, deletion.Said, string(deletion.Action))
		m.takeOver(api.Errorf(api.Superseded, "a request to %s the cluster took over", deletion.Action))
	}
}

// takeOver ends the work for earlier requests, and tells whoever waits for them.
func (m *machine) takeOver(why *api.Error) {
	m.Failure, m.Unmended, m.Retries, m.Drift, m.Upgrading = nil, nil, 0, nil, false
	m.interrupt()
	m.notify(Outcome{Failure: why})
}

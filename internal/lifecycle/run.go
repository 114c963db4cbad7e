package lifecycle

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// A workflow that was started and never given a spec ends after this long.
const firstSpecPatience = time.Minute

// cut says how soon a run must hand over to the next.
type cut int

const (
	notCut cut = iota
	// cutBetweenPasses waits for a quiet moment.
	cutBetweenPasses
	// cutSoon starts no pass.
	cutSoon
	// cutNow interrupts the pass, and turns requests away.
	cutNow
)

// Memory is a state that was taken back from an earlier run.
type Memory struct {
	State State `json:"state"`
	// Paused is the last pause or resume that was sent, if the histories have one. The state may be from before it.
	Paused *bool `json:"paused,omitempty"`
	// Doubt says why the state may not be the latest, or the cluster not ours. The cluster is then paused.
	Doubt string `json:"doubt,omitempty"`
}

func (e Started) happen(m *machine) {
	m.Run = Run{Name: e.Name, Recalling: e.Recall}
	if e.Inherited {
		m.Run.Cut = cutSoon
	}
	if e.Recall {
		m.do(Recall{})
		return
	}
	m.carryOn()
}

func (m *machine) carryOn() {
	if !m.Desired.Exists() {
		m.Run.FirstSpecBy = m.now.Add(firstSpecPatience)
	}
	if m.Watching && m.Run.Cut == notCut {
		m.ensureWatcher()
	}
}

func (e Recalled) happen(m *machine) {
	run := m.Run
	m.State = e.Memory.State.clone()
	m.Run, m.Run.Recalling, m.Run.Lost = run, false, e.Failure
	if e.Failure != nil || m.Gone {
		return
	}
	if m.Desired.Exists() {
		m.log(api.EventRecovered, "the workflow was reset or terminated, and carries on at generation %d", m.Desired.Generation)
		m.want(WorkCheck)
	}
	if run.Sleep != nil {
		m.setSleep(*run.Sleep, api.Attribution{})
	}
	if run.Reconcile {
		Reconciled{}.happen(m)
	}
	switch paused := cmp.Or(run.Paused, e.Memory.Paused); {
	case e.Memory.Doubt != "":
		// Not even the watcher is stopped, nor a deletion carried on: the cluster may be someone else's by now.
		m.Paused, m.Halted, m.Watching, m.Upgrading, m.Doubted = true, true, false, false, true
		held := "its spec, which `slipway get " + run.Name + "` shows"
		if m.Deletion != nil {
			held = "the request to " + string(m.Deletion.Action) + " it"
		}
		m.log(api.EventPaused, "%s. Forget the cluster, or resume it to carry on with %s", cluster.Abridge(e.Memory.Doubt, maxEventBytes/2), held)
	case paused != nil && *paused:
		Paused{}.happen(m)
	case paused != nil:
		Resumed{}.happen(m)
	}
	m.carryOn()
}

func (e HistoryLong) happen(m *machine) {
	m.Run.Cut = max(m.Run.Cut, cutBetweenPasses)
	if e.Full {
		m.Run.Cut = cutNow
		m.interrupt()
	}
}

// Temporal delivers only one cancellation to a run, so a new run is started to hear of the next.
func (Cancelled) happen(m *machine) {
	m.log(api.EventCancelIgnored, `a cancellation does not end a cluster. To delete it, start %s with {"name": %q, "action": "destroy"}, `+
		`or "detach" or "forget"; to stop the work, send the signal %s`, api.WorkflowDeleteCluster, m.Run.Name, api.SignalPause)
	HistoryLong{}.happen(m)
}

// holdsPassesBack lets passes go on while a crowd of requests leaves no quiet moment for the cut.
func (r Run) holdsPassesBack() bool {
	return r.Cut > cutBetweenPasses || r.Cut == cutBetweenPasses && len(r.Queue) < 2
}

// Ending is how a run ends.
type Ending int

// The endings.
const (
	NotEnding Ending = iota
	// Continues hands [State.CarryOver] to a new run.
	Continues
	// Completes follows a deletion.
	Completes
	// Fails ends a run that never had a spec.
	Fails
)

// Ending is NotEnding for as long as anything is in flight that the end would lose.
func (s *State) Ending() Ending {
	run := s.Run
	switch {
	case run.Recalling || run.Pass != nil || len(run.Queue) > 0 || len(s.Outbox) > 0 || run.Briefing || run.ReadingClock:
		return NotEnding
	case s.Gone:
		return Completes
	case !s.Desired.Exists() && run.FirstSpecBy.IsZero():
		return Fails
	case run.Cut != notCut:
		return Continues
	default:
		return NotEnding
	}
}

// CarryOver is the state for another run to start from, at any moment: a pass that is running is wanted again.
// It fits in one payload, if need be without what is only there to be shown.
func (s State) CarryOver() State {
	if pass := s.Run.Pass; pass != nil {
		s.Wanted = max(s.Wanted, pass.Work)
		s.Unrecorded = s.Unrecorded || pass.Recording
		s.Halted = s.Halted && pass.Work != WorkNone
	}
	if looking := s.Run.Glancing; looking != nil {
		s.Listening = s.Listening.undo(*looking)
	}
	s.Format, s.Run = Format, Run{}
	if encoded, _ := json.Marshal(s); len(encoded) > maxStateBytes {
		s.Steps, s.Events, s.Warnings, s.Controllers = nil, lastOf(s.Events, 10), nil, nil
	}
	return s
}

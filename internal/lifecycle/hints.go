package lifecycle

import (
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Listening is what a cluster knows of AWS's events.
type Listening struct {
	// Hearing is the watcher's word, and Silence its reason.
	Hearing api.DriftEvents `json:"hearing,omitempty"`
	Silence string          `json:"silence,omitempty"`
	// Epoch is that of the watcher that has said so.
	Epoch int64 `json:"epoch,omitempty"`
	// Sighted says that the Sightings have been asked for since the last pass that could make anything.
	Sighted   bool              `json:"sighted,omitempty"`
	Sightings cluster.Sightings `json:"sightings,omitempty"`
	// Hint is all that has not been looked into.
	Hint cluster.Hint `json:"hint,omitempty"`
}

// Glancing is a look that is under way, beside the passes.
type Glancing struct {
	Hint   cluster.Hint `json:"hint,omitempty"`
	Passes int64        `json:"passes"`
}

// What comes of AWS's events.
type (
	// Hinted is a signal from whichever worker has received the events.
	Hinted struct {
		Hint cluster.Hint `json:"hint"`
	}
	// Hearing is a watcher's word on whether events arrive. Silence says why they do not.
	Hearing struct {
		Epoch   int64  `json:"epoch"`
		Silence string `json:"silence,omitempty"`
	}
	// Glanced answers [Glance].
	Glanced struct {
		Sightings cluster.Sightings    `json:"sightings,omitempty"`
		Changes   []cluster.StepChange `json:"changes,omitempty"`
		Failure   *api.Error           `json:"-"`
	}
)

// Glance reads some steps again. Without any, it finds the [cluster.Sightings].
type Glance struct{ Steps []cluster.StepName }

// DoubtRecords has the DNS controller look again. It has no answer.
type DoubtRecords struct{}

func (Glance) effect()       {}
func (DoubtRecords) effect() {}

func (s *State) listens() bool { return s.Desired.Record.Spec.Drift.Events && s.Deletion == nil }

// hears reports whether events can stand in for reading AWS.
func (s *State) hears() bool {
	return s.listens() && s.Listening.Hearing == api.EventsArriving && len(s.Listening.Sightings) > 0 && s.Run.Watcher != nil && s.CaughtUp()
}

// Interest is empty for a cluster that wants no hints.
func (s *State) Interest() cluster.Interest {
	if !s.listens() {
		return cluster.Interest{}
	}
	where := s.Desired.Record.Spec.AWS
	return cluster.Interest{Account: where.AccountID, Region: where.Region, Marks: s.Listening.Sightings.Marks()}
}

func (e Hinted) happen(m *machine) {
	known := m.Listening.Sightings.Marks()
	m.Listening.Hint = m.Listening.Hint.With(without(e.Hint, func(write cluster.Write) bool { return !slices.Contains(known, write.Mark) }))
}

func (e Hearing) happen(m *machine) {
	if !m.isWatcher(e.Epoch) {
		return
	}
	// A second word from one watcher says that it has moved, and its worker may have died with hints in hand.
	m.DeepCheckDue, m.Listening.Epoch = m.DeepCheckDue || m.Listening.Epoch == e.Epoch, e.Epoch
	if e.Silence == "" {
		m.Listening.Hearing, m.Listening.Silence = api.EventsArriving, ""
		return
	}
	// Events may have been lost for a while.
	if m.Listening.Hearing == api.EventsArriving {
		m.want(WorkCheck)
	}
	m.Listening.Hearing, m.Listening.Silence = api.EventsSilent, cluster.Abridge(e.Silence, maxEventBytes)
}

// glance waits for a quiet moment, since what a pass has yet to do is not drift.
func (m *machine) glance() {
	if !m.listens() {
		m.Listening = Listening{}
		return
	}
	if m.Run.Glancing != nil || m.Run.Pass != nil || m.Run.holdsPassesBack() || m.Paused || m.Rest != cluster.Awake || !m.CaughtUp() {
		return
	}
	// Hints go first, since new sightings lack what has been deleted.
	hint := m.Listening.Hint
	steps := m.Listening.Sightings.StepsFor(hint)
	m.Listening.Hint = nil
	if slices.Contains(steps, cluster.StepRecords) {
		m.do(DoubtRecords{})
	}
	if steps = without(steps, func(step cluster.StepName) bool { return step == cluster.StepRecords }); len(steps) > 0 {
		m.Run.Glancing = &Glancing{Hint: hint, Passes: m.Passes}
		m.do(Glance{Steps: steps})
	} else if !m.Listening.Sighted {
		// No event could find what the pass has made, until now.
		m.Listening.Sighted, m.DeepCheckDue, m.Run.Glancing = true, true, &Glancing{Passes: m.Passes}
		m.do(Glance{})
	}
}

func (e Glanced) happen(m *machine) {
	looked := *m.Run.Glancing
	switch m.Run.Glancing = nil; {
	case looked.Passes != m.Passes || m.Run.Pass != nil || m.Paused || !m.CaughtUp():
		m.Listening = m.Listening.undo(looked)
	case len(looked.Hint) == 0:
		// The earlier ones lack what the pass has made, so without new ones the checks read AWS.
		if m.Listening.Sightings = e.Sightings; e.Failure != nil {
			m.Listening.Sightings = nil
		}
	case e.Failure != nil || len(m.Drift) > 0:
		// Only a whole check can say what is wrong, or that it is over.
		m.noteHinted(e.Changes, looked.Hint)
		m.want(WorkCheck)
	case len(e.Changes) > 0:
		m.noteHinted(e.Changes, looked.Hint)
		if m.Desired.Record.Spec.Drift.Mode != api.DriftWarn {
			m.want(WorkRepair)
		}
	}
}

// undo puts back the work of a look that has come to nothing.
func (l Listening) undo(looked Glancing) Listening {
	l.Hint, l.Sighted = l.Hint.With(looked.Hint), l.Sighted && len(looked.Hint) > 0
	return l
}

func (m *machine) noteHinted(changes []cluster.StepChange, hint cluster.Hint) {
	for _, change := range changes[:min(len(changes), maxDrift)] {
		event := driftEvent(change.Change)
		if slices.ContainsFunc(m.Drift, sameDrift(event)) {
			continue
		}
		if at := slices.IndexFunc(m.Listening.Sightings, func(sighting cluster.Sighting) bool { return sighting.Step == change.Step }); at >= 0 {
			event.By = cluster.Abridge(strings.Join(m.Listening.Sightings[at].AuthorsOf(hint), ", "), maxWarningBytes)
		}
		m.Drift = lastOf(append(m.Drift, event), maxDrift)
		m.logEvents(event)
	}
}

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
	// Sighted says that the Sightings have been asked for since the last pass that could make anything.
	Sighted   bool              `json:"sighted,omitempty"`
	Sightings cluster.Sightings `json:"sightings,omitempty"`
	// Hint is all that has not been looked into.
	Hint cluster.Hint `json:"hint,omitzero"`
}

// Glancing is a look that is under way, beside the passes.
type Glancing struct {
	Hint   cluster.Hint `json:"hint,omitzero"`
	Passes int64        `json:"passes"`
}

// What comes of AWS's events.
type (
	// Hinted is a signal from whichever worker has received the events.
	Hinted struct{ cluster.Hint }
	// Hearing is a watcher's word on whether events arrive. Silence says why they do not.
	Hearing struct {
		Epoch   int64  `json:"epoch"`
		Silence string `json:"silence,omitempty"`
	}
	// Glanced answers [Glance].
	Glanced struct {
		Sightings  cluster.Sightings  `json:"sightings,omitempty"`
		Comparison cluster.Comparison `json:"comparison,omitzero"`
		Failure    *api.Error         `json:"-"`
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
	if e.Marks = without(e.Marks, func(mark cluster.Mark) bool { return !slices.Contains(known, mark) }); len(e.Marks) > 0 {
		m.Listening.Hint = m.Listening.Hint.With(e.Hint)
	}
}

func (e Hearing) happen(m *machine) {
	if !m.isWatcher(e.Epoch) {
		return
	}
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
	if !m.Listening.Sighted {
		m.Listening.Sighted, m.Run.Glancing = true, &Glancing{Passes: m.Passes}
		m.do(Glance{})
		return
	}
	hint := m.Listening.Hint
	steps := m.Listening.Sightings.StepsFor(hint.Marks)
	m.Listening.Hint = cluster.Hint{}
	if slices.Contains(steps, cluster.StepRecords) {
		m.do(DoubtRecords{})
	}
	if steps = without(steps, func(step cluster.StepName) bool { return step == cluster.StepRecords }); len(steps) > 0 {
		m.Run.Glancing = &Glancing{Hint: hint, Passes: m.Passes}
		m.do(Glance{Steps: steps})
	}
}

func (e Glanced) happen(m *machine) {
	looked := *m.Run.Glancing
	switch m.Run.Glancing = nil; {
	case looked.Passes != m.Passes || m.Run.Pass != nil || m.Paused || !m.CaughtUp():
		m.Listening = m.Listening.undo(looked)
	case len(looked.Hint.Marks) == 0:
		if e.Failure == nil {
			m.Listening.Sightings = e.Sightings
		}
	case e.Failure != nil || e.Comparison.Fault != nil || len(m.Drift) > 0:
		// Only a whole check can say what is wrong, or that it is over.
		m.noteHinted(e.Comparison.Changes, looked.Hint)
		m.want(WorkCheck)
	case len(e.Comparison.Changes) > 0:
		m.noteHinted(e.Comparison.Changes, looked.Hint)
		if m.Desired.Record.Spec.Drift.Mode != api.DriftWarn {
			m.want(WorkRepair)
		}
	}
}

// undo puts back the work of a look that has come to nothing.
func (l Listening) undo(looked Glancing) Listening {
	l.Hint, l.Sighted = l.Hint.With(looked.Hint), l.Sighted && len(looked.Hint.Marks) > 0
	return l
}

func (m *machine) noteHinted(changes []api.Change, hint cluster.Hint) {
	for _, event := range driftEvents(changes) {
		if !slices.ContainsFunc(m.Drift, sameDrift(event)) {
			event.By = cluster.Abridge(strings.Join(hint.By, ", "), maxWarningBytes)
			m.Drift = lastOf(append(m.Drift, event), maxDrift)
			m.logEvents(event)
		}
	}
}

package lifecycle

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/schedule"
)

// bySchedule signs what the spec's schedules ask for.
const bySchedule = "the schedule"

func (s *State) hasSchedule() bool {
	spec := s.Desired.Record.Spec
	return s.Deletion == nil && (spec.Sleep.At != "" || spec.Sleep.WakeAt != "" || spec.Maintenance.NodeImage == api.ImagesAuto)
}

// alarm is when the schedules next call for something, or zero.
func (s *State) alarm() time.Time {
	if !s.hasSchedule() || s.Run.ReadingClock {
		return time.Time{}
	}
	return s.Clock.Next()
}

// followClock does what has fallen due, however long ago: a pause or an outage only delays it.
func (m *machine) followClock() {
	if !m.hasSchedule() || !m.mayWork() || m.Run.ReadingClock {
		return
	}
	switch next := m.Clock.Next(); {
	case m.Clock.At.IsZero():
		m.Run.ReadingClock = true
		m.do(ReadClock{Since: m.now})
	case !next.IsZero() && !m.now.Before(next):
		m.Run.ReadingClock = true
		m.do(ReadClock{Since: m.Clock.At})
	case m.now.Before(m.PatchBy) && m.done() && !m.WantsSleep && m.Run.Pass == nil && len(m.Run.Queue) == 0 && m.Run.Cut == notCut:
		m.askForImages()
	}
}

func (e ClockRead) happen(m *machine) {
	m.Run.ReadingClock, m.Clock = false, e.Reading
	if !e.PatchBy.IsZero() {
		m.PatchBy = e.PatchBy
	}
	if e.Sleep != nil && *e.Sleep != m.WantsSleep {
		m.setSleep(*e.Sleep, api.Attribution{By: bySchedule})
	}
}

// askForImages goes through admission as anyone's request does.
func (m *machine) askForImages() {
	body, _ := json.Marshal(api.ApplyRequest{ // The spec is stored as JSON.
		Spec: m.Desired.Record.Spec, ExpectedGeneration: &m.Desired.Generation, UpgradeNodeImage: true,
		Attribution: api.Attribution{By: bySchedule, Reason: "maintenance.nodeImage is auto"},
	})
	m.Run.Queue = append(m.Run.Queue, Requested{ID: fmt.Sprint("images-", m.PatchBy.Unix()), Update: api.UpdateApply, Body: body, Own: true})
	m.PatchBy = time.Time{}
}

// noteSchedules has those of a new spec count from now on.
func (s *State) noteSchedules(next api.Spec) {
	if spec := s.Desired.Record.Spec; spec.Sleep != next.Sleep || !cluster.SameJSON(spec.Maintenance, next.Maintenance) {
		s.Clock, s.PatchBy = schedule.Reading{}, time.Time{}
	}
}

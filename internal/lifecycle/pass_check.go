package lifecycle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Checked is what a check compares the cluster with. An addon that has failed waits for a person:
// trying it on a timer would roll it forth and back for ever.
func (s *State) Checked() cluster.Stored {
	stored := cluster.Stored{Desired: s.Desired, Infrastructure: s.Infrastructure, Upgrade: s.Upgrade}
	stored.Desired.Addons = without(stored.Desired.Addons, func(instance cluster.Addon) bool {
		return s.AddonStates[instance.Name].State != api.AddonReady
	})
	return stored
}

// nextDepth spares AWS most of the calls for a cluster at rest.
func (m *machine) nextDepth() cluster.Depth {
	const deepEvery, deepEveryWithEvents = 6, 48
	depth, every := cluster.DepthVital, deepEvery
	if m.hears() {
		depth, every = cluster.DepthNone, deepEveryWithEvents
	}
	// Only a deep check can say that what is wrong is over.
	if m.ShallowChecks++; !m.timed || m.DeepCheckDue || m.Failure != nil || len(m.Drift) > 0 || m.ShallowChecks >= every {
		depth, m.ShallowChecks, m.DeepCheckDue = cluster.DepthAll, 0, false
	}
	return depth
}

func (m *machine) leaveCheck(pass *Pass, result StageEnded) {
	if pass.Interrupted {
		return
	}
	if pass.Failure = result.Failure; pass.Failure == nil {
		m.Infrastructure.Version = cmp.Or(result.Version, m.Infrastructure.Version)
		pass.Pause = result.Pause
		// A sighting that has failed is tried again after each check.
		m.Listening.Sighted = m.Listening.Sighted && len(m.Listening.Sightings) > 0
		m.noteCalendar(result.Calendar)
		m.noteImages(result.Comparison.Images)
		earlier := m.Warnings
		if pass.Failure = m.judgeDrift(result.Comparison); pass.Depth != cluster.DepthAll {
			m.Warnings = withWarnings(earlier, m.Warnings...)
		}
	}
	if watcher := m.Run.Watcher; watcher != nil && m.now.Sub(watcher.Since) > 2*WatcherPatience {
		m.NoRoom = false
	}
	// If the cluster is out of reach after all, the watcher ends and asks for another check.
	if pass.Failure == nil || lasting(pass.Failure) {
		m.ensureWatcher()
	}
}

// judgeDrift asks for a repair if one is due, and returns what is wrong with the cluster.
func (m *machine) judgeDrift(found cluster.Comparison) *api.Error {
	m.logEvents(m.NoteDrift(found.Changes)...)
	m.RepairFailed = m.RepairFailed && len(found.Changes) > 0
	repair := len(found.Changes) > 0 && m.Desired.Record.Spec.Drift.Mode != api.DriftWarn
	if repair && !m.RepairFailed {
		m.want(WorkRepair)
	}
	switch {
	case found.Fault != nil:
		return found.Fault
	case repair && lasting(m.Failure):
		return m.Failure // Only the repair can say that it is over.
	default:
		return m.NoteFindings(found.Findings)
	}
}

// NoteFindings replaces the warnings with a check's, and returns the failures that stand.
func (s *State) NoteFindings(findings []api.Finding) *api.Error {
	s.Warnings = nil
	failures := []*api.Error{s.FailedAddons()}
	for _, finding := range findings {
		if finding.Level == api.FindingBlocker {
			failures = append(failures, api.Errorf(api.Conflict, "%s: %s", finding.Check, finding.Message))
		} else {
			s.NoteWarnings([]string{finding.Message})
		}
	}
	if failure := Combine(failures...); failure != nil || s.Upgrade == nil {
		return failure
	}
	return s.Upgrade.Failure
}

// NoteDrift returns the differences that are news, so that each is reported once, however many checks find it.
func (s *State) NoteDrift(changes []api.Change) (news []api.Event) {
	var drift []api.Event
	for _, change := range changes[:min(len(changes), maxDrift)] {
		event := driftEvent(change)
		if known := slices.IndexFunc(s.Drift, sameDrift(event)); known >= 0 {
			event = s.Drift[known] // It may name an author.
		} else {
			news = append(news, event)
		}
		drift = append(drift, event)
	}
	s.Drift = drift
	return news
}

func driftEvent(change api.Change) api.Event {
	return api.Event{Reason: api.EventDriftDetected, Object: change.Kind + " " + change.Name, Message: cluster.Abridge(describeDrift(change), maxEventBytes)}
}

func sameDrift(event api.Event) func(api.Event) bool {
	return func(other api.Event) bool { return other.Object == event.Object && other.Message == event.Message }
}

func describeDrift(change api.Change) string {
	switch {
	case change.Action == api.ChangeCreate:
		return "was missing"
	case change.Action == api.ChangeTakeOver:
		return "lacked the cluster's tags"
	case change.Action == api.ChangeDelete:
		return "was left over"
	case change.Detail == "" || strings.Contains(change.Detail, "\n"):
		return "was changed"
	default:
		return "was changed, and the repair is: " + change.Detail
	}
}

// NoteRepaired follows a pass that has brought everything in line, and returns the events that say so.
func (s *State) NoteRepaired() (events []api.Event) {
	for _, event := range s.Drift {
		event.Reason = api.EventDriftRepaired
		events = append(events, event)
	}
	s.Drift = nil
	return events
}

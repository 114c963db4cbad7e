package lifecycle

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Change is what an admitted request does to the stored spec. A pass goes on while a request is
// judged, so a copy of all that is stored would bring back what the pass has finished meanwhile.
type Change struct {
	// Desired is nil unless there is a new generation. Summary, Upgrade and History go with it.
	Desired *cluster.Desired
	Summary string
	Upgrade *cluster.Upgrade
	History cluster.History
	// First is set for a cluster's first spec, and holds what a recovery has found beside it.
	First *cluster.Stored
	// Ignore replaces the findings that the running upgrade ignores, unless it is nil.
	Ignore []string
	// Remove holds the removals that are new or now purge, and Spare those that are called off.
	Remove, Spare []cluster.Removal
	// Adopt and Disown name the addons that gain and lose the right to take over what exists.
	Adopt, Disown []string
	// Calendar is nil unless admission has read one. It is news of EKS, and no change to the cluster.
	Calendar cluster.Calendar
}

// ChangeBetween compares what admission was given with what it returned.
func ChangeBetween(before, after cluster.Stored) Change {
	change := Change{
		Calendar: after.Calendar,
		Remove: without(after.Removals, func(removal cluster.Removal) bool {
			at := indexOf(before.Removals, removal)
			return at >= 0 && before.Removals[at].Purge == removal.Purge
		}),
		Spare:  without(before.Removals, func(removal cluster.Removal) bool { return indexOf(after.Removals, removal) >= 0 }),
		Adopt:  without(after.Adopt, func(name string) bool { return slices.Contains(before.Adopt, name) }),
		Disown: without(before.Adopt, func(name string) bool { return slices.Contains(after.Adopt, name) }),
	}
	switch {
	case after.Desired.Generation != before.Desired.Generation:
		change.Desired, change.Summary, change.Upgrade, change.History = &after.Desired, after.Summary, after.Upgrade, after.History
	case before.Upgrade != nil && after.Upgrade != nil && !slices.Equal(before.Upgrade.Ignore, after.Upgrade.Ignore):
		change.Ignore = orEmpty(after.Upgrade.Ignore)
	}
	if !before.Desired.Exists() {
		change.First = &after
	}
	return change
}

func (c Change) empty() bool {
	return c.Desired == nil && c.Ignore == nil && len(c.Remove)+len(c.Spare)+len(c.Adopt)+len(c.Disown) == 0
}

func indexOf(removals []cluster.Removal, removal cluster.Removal) int {
	return slices.IndexFunc(removals, func(other cluster.Removal) bool { return other.Addon.SamePlace(removal.Addon) })
}

func (m *machine) acceptChange(change Change) {
	m.Unrecorded = m.Unrecorded || !change.empty()
	m.Removals = without(m.Removals, func(removal cluster.Removal) bool { return indexOf(change.Spare, removal) >= 0 })
	for _, removal := range change.Remove {
		if at := indexOf(m.Removals, removal); at >= 0 {
			m.Removals[at] = removal
		} else {
			m.Removals = append(m.Removals, removal)
		}
	}
	m.Adopt = union(without(m.Adopt, func(name string) bool { return slices.Contains(change.Disown, name) }), change.Adopt)
	if change.Ignore != nil && m.Upgrade != nil {
		m.Upgrade.Ignore = change.Ignore
	}
	m.noteCalendar(change.Calendar)
	if first := change.First; first != nil {
		m.Infrastructure, m.Paused, m.Rest = first.Infrastructure, m.Paused || first.Paused, first.Rest
	}
	if !change.empty() && m.WantsSleep {
		m.setSleep(false, api.Attribution{Reason: "for a change, and until the next sleep"})
	}
	if change.Desired != nil {
		m.noteSchedules(change.Desired.Record.Spec)
		m.Desired, m.Upgrade, m.History = *change.Desired, copyOf(change.Upgrade), change.History
		m.log(api.EventSpecAccepted, "generation %d: %s", m.Desired.Generation, change.Summary)
		m.takeOver(api.Errorf(api.Superseded, "a newer spec (generation %d) took over", m.Desired.Generation))
	}
}

func (s *State) noteCalendar(calendar cluster.Calendar) {
	if calendar != nil {
		s.Calendar = calendar
	}
}

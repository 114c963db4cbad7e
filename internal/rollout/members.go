package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// Begin fixes a rollout's members, among the clusters that there are.
func Begin(rollout api.Rollout, fleet []api.Listing, by api.Author, now time.Time) (State, error) {
	s := State{Rollout: rollout, By: by, StartedAt: now, Course: api.RolloutPlanning, Waves: make([]Wave, len(rollout.Waves))}
	labels, err := candidates(rollout, fleet)
	if err != nil {
		return s, err
	}
	var homeless []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		wave := slices.IndexFunc(rollout.Waves, func(wave api.Wave) bool { return labels[name].Match(wave.Select) })
		switch {
		case !labels[name].Match(rollout.Select):
		case wave < 0:
			homeless = append(homeless, name)
		default:
			s.Members = append(s.Members, Member{MemberStatus: api.MemberStatus{Name: name, State: api.MemberPending}, Wave: wave})
			s.Waves[wave].share(labels[name])
		}
	}
	empty := slices.IndexFunc(s.Waves, func(wave Wave) bool { return wave.Labels == nil })
	switch {
	case len(homeless) > 0:
		return s, api.Errorf(api.Refused, "these clusters are in no wave: %s. Narrow `select`, or end with a wave that has none", upgrade.Some(homeless))
	case len(s.Members) == 0:
		return s, api.Errorf(api.Refused, "the rollout selects no cluster; `slipway list --show-labels` shows the ones that there are")
	case empty >= 0:
		// A misspelt label would otherwise let the later waves go untried.
		return s, api.Errorf(api.Refused, "wave %d selects no member that an earlier wave has not: mend its labels, or remove it", empty+1)
	case len(s.Members) > api.MaxRolloutMembers:
		return s, api.Errorf(api.Refused, "the rollout selects %d clusters, and may have %d", len(s.Members), api.MaxRolloutMembers)
	}
	s.Rollout.Clusters = nil // The members have them.
	return s, nil
}

// candidates gives the labels of the clusters that `select` chooses from. A new spec's labels count, not those that it replaces.
func candidates(rollout api.Rollout, fleet []api.Listing) (map[string]api.Labels, error) {
	known, labels := map[string]bool{}, map[string]api.Labels{}
	for _, listed := range fleet {
		if known[listed.Name] = !listed.Phase.Leaving(); known[listed.Name] && len(rollout.Change.Specs) == 0 {
			labels[listed.Name] = listed.Labels
		}
	}
	named := slices.Clone(rollout.Clusters)
	for _, spec := range rollout.Change.Specs {
		if labels[spec.Name] = spec.Labels; spec.Labels.Match(rollout.Select) {
			named = append(named, spec.Name)
		}
	}
	if missing := slices.DeleteFunc(named, func(name string) bool { return known[name] }); len(missing) > 0 {
		return nil, api.Errorf(api.NotFound, "a rollout changes only clusters that exist, and these do not: %s", upgrade.Some(missing))
	}
	maps.DeleteFunc(labels, func(name string, _ api.Labels) bool {
		return len(rollout.Clusters) > 0 && !slices.Contains(rollout.Clusters, name)
	})
	return labels, nil
}

func (w *Wave) share(labels api.Labels) {
	if w.Labels == nil {
		w.Labels = api.Labels{}
		maps.Copy(w.Labels, labels)
	}
	maps.DeleteFunc(w.Labels, func(key, value string) bool { return !labels.Match(api.Labels{key: value}) })
}

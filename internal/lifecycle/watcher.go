package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// WatcherPatience is how long a watcher waits for a worker that has room for it.
const WatcherPatience = 2 * time.Minute

// Watcher is the one that this run has started. It ends with the run, and the next run starts another.
type Watcher struct {
	// Covers says which generation and addons it was given.
	Covers string    `json:"covers"`
	Since  time.Time `json:"since"`
}

// NextEpoch goes by the clock, so that it also outranks the watchers of a workflow that was lost.
func (s *State) NextEpoch(now time.Time) int64 {
	s.WatchEpoch = max(s.WatchEpoch+1, now.UnixMilli())
	return s.WatchEpoch
}

// watchable lists the addons that have been Ready where they now belong.
func (s *State) watchable() cluster.Addons {
	return without(s.Desired.Addons, func(instance cluster.Addon) bool {
		moving := slices.ContainsFunc(s.Removals, func(removal cluster.Removal) bool { return removal.Addon.Name == instance.Name })
		return moving || s.AddonStates[instance.Name].ReadyGeneration == 0
	})
}

// addonsNeedControllers reports whether pods or nodes could not become Ready without Slipway's controllers.
func (s *State) addonsNeedControllers() bool {
	return slices.ContainsFunc(s.Desired.Record.Controllers(), func(name api.Controller) bool { return !name.OnByDefault() })
}

func (m *machine) ensureWatcher() {
	if m.Paused || m.Deletion != nil || m.Rest != cluster.Awake {
		return
	}
	watched := Watched{Addons: m.watchable(), Unhealthy: maps.Clone(m.Unhealthy)}
	var names []string
	for i, instance := range watched.Addons {
		if names = append(names, instance.Name); m.AddonStates[instance.Name].ReadyGeneration != m.Desired.Generation {
			watched.Behind = append(watched.Behind, instance.Name)
		}
		// The watcher reads the releases from the cluster, and needs no policy or values.
		watched.Addons[i].Identity, watched.Addons[i].Config.Values = nil, nil
	}
	m.startWatcher(fmt.Sprint(m.Desired.Generation, names, watched.Behind), watched)
}

// startWatcher replaces the watcher, unless that covers the same.
func (m *machine) startWatcher(covers string, watched Watched) {
	if m.Run.Watcher != nil && m.Run.Watcher.Covers == covers {
		return
	}
	watched.Epoch = m.NextEpoch(m.now)
	m.Run.Watcher, m.Watching, m.WatchedGeneration = &Watcher{Covers: covers, Since: m.now}, true, m.Desired.Generation
	m.do(StartWatcher{Watched: watched})
}

func (m *machine) dropWatcher() {
	if m.Run.Watcher != nil {
		m.do(CancelWatcher{})
	}
	m.Run.Watcher, m.Controllers, m.NoRoom = nil, nil, false
}

// dismissWatcher reports whether one may be at work. That one must then be stopped through the
// cluster's Lease, with the new epoch, since an activity hears of a cancellation only with its next heartbeat.
func (m *machine) dismissWatcher() bool {
	if m.Watching {
		m.dropWatcher()
		m.NextEpoch(m.now)
	}
	return m.Watching
}

func (s *State) isWatcher(epoch int64) bool { return s.Run.Watcher != nil && epoch == s.WatchEpoch }

func (e WatcherEnded) happen(m *machine) {
	if !m.isWatcher(e.Epoch) {
		return
	}
	since := m.Run.Watcher.Since
	if m.Run.Watcher, m.Controllers, m.NoRoom = nil, nil, e.NoRoom; m.Deletion != nil {
		return
	}
	if m.now.Sub(since) > maxRetryDelay {
		m.Run.EarlyEnds = 0
	}
	// One that keeps ending although the checks succeed must not spin.
	m.Retries, m.Run.EarlyEnds = max(m.Retries, m.Run.EarlyEnds), m.Run.EarlyEnds+1
	// A look at the cluster finds out why, and starts another watcher if all is well.
	m.retryLater(WorkCheck, firstRetryDelay)
}

func (e Roster) happen(m *machine) {
	if e.ClusterID == m.Desired.Record.ID && m.isWatcher(e.Epoch) {
		m.Controllers, m.NoRoom = e.Controllers, false
	}
}

func (e Digest) happen(m *machine) {
	if e.ClusterID != m.Desired.Record.ID {
		return // It is from an earlier cluster of this name.
	}
	m.logEvents(e.Events...)
	if !m.isWatcher(e.Epoch) {
		return
	}
	m.logEvents(m.NoteHealth(e.Unhealthy)...)
	if e.NeedsPass != "" {
		m.undoHelm(cluster.Abridge(e.NeedsPass, maxEventBytes))
	}
}

// NoteHealth takes the watcher's whole picture, and returns an event for each addon that has become unhealthy.
func (s *State) NoteHealth(unhealthy map[string]string) (news []api.Event) {
	known := s.Unhealthy
	s.Unhealthy = map[string]string{}
	for _, instance := range s.Desired.Addons {
		reason := unhealthy[instance.Name]
		if reason == "" {
			continue
		}
		if s.Unhealthy[instance.Name] = s.brief(reason); known[instance.Name] == "" {
			news = append(news, api.Event{Reason: string(api.NotReady), Message: instance.Name + ": " + reason})
		}
	}
	return news
}

// undoHelm asks for a repair, ever more slowly if another deployer keeps changing the release.
func (m *machine) undoHelm(what string) {
	// Deployers come back every ten minutes or so.
	const allowed, truce = 3, 20 * time.Minute
	m.Drift = lastOf(union(m.Drift, []api.Event{{Reason: api.EventDriftDetected, Message: what}}), maxDrift)
	if m.now.Sub(m.HelmRepairedAt) > truce {
		m.HelmRepairs = 0
	}
	m.HelmRepairs, m.HelmRepairedAt = m.HelmRepairs+1, m.now
	if m.HelmRepairs <= allowed {
		m.want(WorkRepair)
		return
	}
	pause := backoff(30*time.Second, m.HelmRepairs-allowed-1)
	m.log(api.EventDriftContested, "someone else's Helm keeps changing what Slipway installed, so the next repair waits %s: %s", pause, what)
	m.schedule(WorkRepair, m.now.Add(pause))
}

package lifecycle

import (
	"cmp"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// enterUpgrade starts one only on a cluster that is otherwise as its spec says.
func (m *machine) enterUpgrade(pass *Pass) bool {
	u := m.Upgrade
	switch {
	case u == nil:
		return false
	case u.Failure != nil:
		pass.Failure = cmp.Or(pass.Failure, u.Failure)
		return false
	// An update that failed in EKS leaves its add-on or node group unhealthy, and only the same stage can mend that.
	case lasting(pass.Failure) && (u.Stage.Kind == cluster.StageEKSAddons || u.Stage.Kind == cluster.StageNodeGroupRoll):
		pass.OnlyUnfinished = true
	case pass.Failure != nil:
		return false
	}
	m.Upgrading = true
	return true
}

func (m *machine) leaveUpgrade(pass *Pass, result StageEnded) {
	if pass.Interrupted {
		return
	}
	m.Upgrading, m.Unrecorded, m.Run.Outdated, pass.Failure = false, true, true, result.Failure
	switch {
	case result.Failure != nil:
	case result.Held:
		if pass.OnlyUnfinished {
			m.Upgrade.Stage = cluster.Stage{}
		}
		pass.Interrupted = true // So it is run again, as soon as the cluster is not paused.
	default:
		reached := "the addons"
		if m.Upgrade.Patches {
			reached = "the node images"
		}
		m.log(api.EventUpgraded, "%s", cmp.Or(string(m.Upgrade.To), reached))
		if m.Upgrade.ReplacesNodes() {
			m.ReadyAddon(api.AddonKarpenter, m.Desired.Generation)
		}
		m.Upgrade = nil
		m.ensureWatcher()
	}
}

// KeepWatcherOffNodeClass counts Karpenter as behind the spec until the upgrade has ended.
// The watcher then leaves its node class and pools alone, whose image the stages change.
func (s *State) KeepWatcherOffNodeClass() {
	if known := s.AddonStates[api.AddonKarpenter]; s.Upgrade.ReplacesNodes() && known.ReadyGeneration == s.Desired.Generation {
		known.ReadyGeneration--
		s.putAddon(api.AddonKarpenter, known)
	}
}

// stagePassed follows [State.NoteProgress].
func (m *machine) stagePassed() {
	m.Unrecorded, m.Run.Outdated = true, true
	// No check runs during the hours that an upgrade may take, so this is what replaces a watcher that has ended.
	if m.WatchedGeneration == m.Desired.Generation {
		m.KeepWatcherOffNodeClass()
		m.ensureWatcher()
	}
}

package lifecycle

import "github.com/slipway-eks/slipway/api"

// A cluster with no work left over is only looked at, so that drift.mode decides what follows.
func (Reconciled) happen(m *machine) {
	if m.Run.Recalling {
		m.Run.Reconcile = true
		return
	}
	m.RepairFailed = false
	if m.Deletion == nil && m.CaughtUp() && m.FailedAddons() == nil {
		m.want(WorkCheck)
	} else {
		m.want(WorkFull)
	}
}

func (e Paused) happen(m *machine) {
	if m.Run.Recalling {
		m.Run.Paused = new(true)
		return
	}
	if m.Paused {
		return
	}
	m.Paused, m.Unrecorded = true, true
	if pass := m.Run.Pass; pass != nil && pass.Stage == StageUpgrade {
		m.logAsked(api.EventPaused, e.Attribution, "once the upgrade has ended its stage, Slipway writes nothing to the cluster until it is resumed")
		m.do(HoldUpgrade{})
		return
	}
	m.logAsked(api.EventPaused, e.Attribution, "Slipway writes nothing to the cluster until it is resumed")
	if m.Deletion == nil {
		m.interrupt()
	}
}

func (e Resumed) happen(m *machine) {
	if m.Run.Recalling {
		m.Run.Paused = new(false)
		return
	}
	if !m.Paused {
		return
	}
	m.Paused, m.Halted, m.Doubted, m.Unrecorded = false, false, false, true
	m.logAsked(api.EventResumed, e.Attribution, "the pause has ended")
	Reconciled{}.happen(m)
}

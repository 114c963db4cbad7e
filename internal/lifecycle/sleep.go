package lifecycle

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/spec"
)

func (e SleepAsked) happen(m *machine) { m.setSleep(true, e.Attribution) }
func (e WakeAsked) happen(m *machine)  { m.setSleep(false, e.Attribution) }

func (m *machine) setSleep(sleep bool, said api.Attribution) {
	switch why := spec.WhySleepless(m.Desired.Record.Spec); {
	case m.Run.Recalling:
		m.Run.Sleep = &sleep
		return
	case !m.Desired.Exists() || m.Deletion != nil:
		return
	case why != "":
		m.logAsked(string(api.Refused), said, "the cluster cannot sleep: "+why)
		return
	case sleep && !m.WantsSleep:
		m.logAsked(api.EventSleep, said, "the cluster goes to no nodes once its work in hand is done")
	case !sleep && m.WantsSleep:
		m.logAsked(api.EventWake, said, "the nodes come back")
		if pass := m.Run.Pass; pass != nil && pass.Sleeps {
			m.interrupt()
		}
	}
	// Asking again tries again what has failed.
	if m.WantsSleep = sleep; m.restIsDue() {
		m.want(WorkCheck)
	}
}

// sleepIsDue lets the work for a request end first.
func (s *State) sleepIsDue() bool {
	return s.WantsSleep && s.Deletion == nil && s.CaughtUp() && len(s.Waiters) == 0
}

// restIsDue reports whether nodes are to go, or to come back.
func (s *State) restIsDue() bool {
	if s.sleepIsDue() {
		return s.Rest != cluster.Asleep
	}
	return s.Rest != cluster.Awake
}

// sleeps reports whether the cluster has no nodes, or is on its way there.
func (s *State) sleeps() bool { return s.sleepIsDue() && s.Rest != cluster.Awake }

// withWake puts a wake before the stages of a cluster that has slept. Without nodes no webhook answers, and no finalizer clears.
func (s *State) withWake(stages ...Stage) []Stage {
	if s.Rest == cluster.Awake || s.Deletion != nil && s.Deletion.Action == api.ActionForget {
		return stages
	}
	return slices.Insert(stages, 0, StageWake)
}

func (m *machine) enterRest() {
	m.Rest, m.Unrecorded, m.Unhealthy, m.Drift = cluster.HalfAsleep, true, nil, nil
}

func (m *machine) leaveRest(pass *Pass, failure *api.Error) {
	switch destroys := m.Deletion != nil && m.Deletion.Action == api.ActionDestroy; {
	case pass.Interrupted:
	case failure == nil && pass.Stage == StageSleep:
		m.Rest, m.Unrecorded = cluster.Asleep, true
		m.log(api.EventAsleep, "the control plane, NAT gateways, load balancers and volumes are still billed")
	case failure == nil:
		m.Rest = cluster.Awake
		m.log(api.EventAwake, "the nodes are back")
	case destroys:
		m.Rest = cluster.Awake // A broken cluster must still be destroyable.
		m.NoteWarnings([]string{"the cluster could not be woken to let go of what it has made, so the sweep takes over: " + failure.Message})
	case slices.Contains(pass.Ahead, StageConverge):
		pass.Unwoken = failure // The spec may be the cure.
	default:
		pass.abandon(failure)
	}
}

package lifecycle

import (
	"encoding/json"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/schedule"
	"github.com/slipway-eks/slipway/internal/watcher"
)

// Event is something that has happened to a cluster's workflow.
type Event interface{ happen(*machine) }

// Signals are those of one workflow task. No pass is started for one that a later one calls off.
// Results and verdicts must come one by one, since an effect is carried out with the state that came with it.
type Signals []Event

func (events Signals) happen(m *machine) {
	for _, event := range events {
		event.happen(m)
	}
}

// What happens to a run.
type (
	// Started is a run's first event. With Recall, its state is that of the cluster's latest run.
	Started struct {
		Name   string
		Recall bool
		// Inherited says that an earlier release began this run, which then only answers requests and ends.
		Inherited bool
	}
	// Recalled answers [Recall].
	Recalled struct {
		Memory  Memory
		Failure *api.Error
	}
	// HistoryLong asks for a new run between two passes. With Full, a pass is interrupted for it.
	HistoryLong struct{ Full bool }
	// TimerFired answers [SetTimer].
	TimerFired struct{ At time.Time }
	// ClockRead answers [ReadClock].
	ClockRead struct{ schedule.Reading }
	// CheckDrawn answers [DrawCheck].
	CheckDrawn struct{ After time.Duration }
)

// What people and their programs do.
type (
	// Requested is an Update. It gets exactly one [Answer].
	Requested struct {
		ID string `json:"id"`
		// Update is its name, such as [api.UpdateApply].
		Update string          `json:"update"`
		Body   json.RawMessage `json:"body"`
		// Waiter is the workflow that wants to know how the work ends, if there is one.
		Waiter *Execution `json:"waiter,omitempty"`
		// Own says that the cluster has asked itself, so that nobody takes an answer.
		Own bool `json:"own,omitempty"`
	}
	// Paused is the pause signal.
	Paused struct{ api.Attribution }
	// Resumed is the resume signal.
	Resumed struct{ api.Attribution }
	// SleepAsked is the sleep signal.
	SleepAsked struct{ api.Attribution }
	// WakeAsked is the wake signal.
	WakeAsked struct{ api.Attribution }
	// Reconciled is the reconcile signal.
	Reconciled struct{}
	// Cancelled is a click on Cancel.
	Cancelled struct{}
)

// What comes of the effects.
type (
	// Judged answers [Judge]. One of its fields is set.
	Judged struct {
		Change   *Change
		Deletion *Deletion
		Refusal  *api.Error
	}
	// StageEnded answers [RunStage]. Each stage sets the fields that it has a value for.
	StageEnded struct {
		Failure        *api.Error
		Infrastructure cluster.Infrastructure
		Comparison     cluster.Comparison
		// Version is an imported cluster's.
		Version api.Version
		// Calendar is nil unless a check has read one.
		Calendar cluster.Calendar
		// Pause is the time until the next check, as a check has drawn it.
		Pause  time.Duration
		Survey cluster.Survey
		// Held says that an upgrade stopped at a safe point.
		Held     bool
		Warnings []string
		Kept     []api.Resource
	}
	// AddonEnded answers [RunAddon].
	AddonEnded struct {
		Index   int
		Failure *api.Error
	}
	// Told answers [Tell].
	Told struct{}
	// Briefed answers [Brief].
	Briefed struct{}
)

// What a watcher says, and its end.
type (
	// Digest is a watcher's news.
	Digest struct {
		watcher.Digest
		ClusterID string `json:"clusterId"`
		Epoch     int64  `json:"epoch"`
	}
	// Roster is what a watcher's controllers say of themselves.
	Roster struct {
		ClusterID   string                 `json:"clusterId"`
		Epoch       int64                  `json:"epoch"`
		Controllers []api.ControllerStatus `json:"controllers"`
	}
	// WatcherEnded answers [StartWatcher]. NoRoom says that no worker took it.
	WatcherEnded struct {
		Epoch  int64
		NoRoom bool
	}
)

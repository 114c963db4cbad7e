package lifecycle

import (
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Effect is something that the workflow is to do. What it needs beyond its fields is in the state that came with it.
type Effect interface{ effect() }

// The effects on requests.
type (
	// Judge has a request admitted or refused, against the stored spec.
	Judge struct{ Request Requested }
	// Answer ends an Update.
	Answer struct {
		ID       string
		Accepted api.Accepted
		Refusal  *api.Error
	}
	// Tell sends waiters the outcome of their requests.
	Tell struct{ Notice Notice }
	// Brief sends waiters what their pages are to show.
	Brief struct {
		Headline Headline
		Waiters  []Execution
	}
)

// The effects on a pass.
type (
	// RunStage starts the child or activity of a stage.
	RunStage struct{ Stage Stage }
	// RunAddon starts the child of the pass's addon job at that index.
	RunAddon struct {
		Index int
		Job   AddonJob
	}
	// HoldUpgrade asks the running upgrade to stop at its next safe point.
	HoldUpgrade struct{}
	// CancelPass cancels all that the pass has started. Each still reports its end.
	CancelPass struct{}
	// CountPass is for the metrics. Failure is empty for a pass that succeeded.
	CountPass struct {
		Work    Work
		Failure api.ErrorType
	}
)

// The other effects.
type (
	// StartWatcher starts a watcher, after cancelling the one that there is.
	StartWatcher struct{ Watched Watched }
	// CancelWatcher cancels the watcher.
	CancelWatcher struct{}
	// SetTimer replaces the one timer. A zero time only cancels it.
	SetTimer struct {
		At  time.Time
		For Work
		// Alarm says that it is for the spec's schedules.
		Alarm bool
	}
	// DrawCheck asks for a random time until the next check.
	DrawCheck struct{}
	// ReadClock asks what the spec's schedules have called for since a time. Workers may differ in their time zones' rules.
	ReadClock struct{ Since time.Time }
	// Announce sends a notification to whoever is to hear of it.
	Announce struct{ Notification api.Notification }
	// Recall asks for the state of the cluster's latest run.
	Recall struct{}
	// Log puts an event into the worker's log.
	Log struct{ Event api.Event }
)

// Watched is what one watcher looks after.
type Watched struct {
	// Epoch orders a cluster's watchers. A later one ends an earlier.
	Epoch  int64          `json:"epoch"`
	Addons cluster.Addons `json:"addons"`
	// Behind names those that have not been Ready at this generation.
	Behind []string `json:"behind,omitempty"`
	// Unhealthy is what an earlier watcher has reported.
	Unhealthy map[string]string `json:"unhealthy,omitempty"`
}

func (Judge) effect()         {}
func (Answer) effect()        {}
func (Tell) effect()          {}
func (Brief) effect()         {}
func (RunStage) effect()      {}
func (RunAddon) effect()      {}
func (HoldUpgrade) effect()   {}
func (CancelPass) effect()    {}
func (CountPass) effect()     {}
func (StartWatcher) effect()  {}
func (CancelWatcher) effect() {}
func (SetTimer) effect()      {}
func (DrawCheck) effect()     {}
func (ReadClock) effect()     {}
func (Announce) effect()      {}
func (Recall) effect()        {}
func (Log) effect()           {}

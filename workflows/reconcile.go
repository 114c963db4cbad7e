package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/workflows/internal/format1"
)

const (
	// Histories are kept short, so that a worker can take over a fleet quickly.
	longHistoryEvents = 1000
	// These are more than the largest pass needs, and leave room for the requests that are in flight.
	fullHistoryEvents  = 20000
	fullHistoryBytes   = 20 << 20
	fullHistoryUpdates = 1000
	// A task's reply repeats the Updates that it accepts, and may have 4 MiB in all.
	heavyTaskBytes = 512 << 10
)

// ReconcileInput is empty at the start.
type ReconcileInput struct {
	// State is carried across continue-as-new.
	State *lifecycle.State `json:"state,omitempty"`
	// Recall takes the state back from the cluster's latest run, after a Reset or a Terminate.
	Recall bool `json:"recall,omitempty"`
}

// ReconcileCluster lives as long as its cluster, and is its only writer. It turns
// what happens into events for [lifecycle.Next], and carries out the effects.
func (w *Workflows) ReconcileCluster(ctx workflow.Context, in ReconcileInput) error {
	info := workflow.GetInfo(ctx)
	name, ok := api.ClusterName(info.WorkflowExecution.ID)
	if !ok || in.State != nil && info.ContinuedExecutionRunID == "" {
		return failf(api.Refused, "%s is not started by hand: start %s with {\"spec\": {...}}", api.WorkflowReconcileCluster, api.WorkflowApplyCluster)
	}
	// A click on "cancel" in the UI must not orphan a cluster. DeleteCluster is the way out.
	steady, _ := workflow.NewDisconnectedContext(ctx)
	s := &shell{workflows: w, root: ctx, steady: steady, answers: map[string]lifecycle.Answer{}, announcer: announcer{webhooks: w.Webhooks}}
	if in.State != nil {
		s.state = *in.State
	}
	if s.state.Run.Name = name; s.state.Format > lifecycle.Format {
		leaveAlone(fmt.Errorf("%w (its state has format %d)", cluster.ErrNewer, s.state.Format))
	}
	if workflow.GetVersion(ctx, "lifecycle", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return s.inherit()
	}
	s.apply(lifecycle.Started{Name: name, Recall: in.Recall})
	if err := s.listen(steady); err != nil {
		return err
	}
	return s.run(func() bool { return true })
}

// shell is one run of ReconcileCluster. Only run changes the state: handlers and children post events.
type shell struct {
	workflows *Workflows
	// root is the only context on which details for the UI can be set, and steady is never cancelled.
	root, steady workflow.Context
	state        lifecycle.State
	// earlier stands in for the state while a history of format 1 is replayed.
	earlier *format1.Run

	inbox   []lifecycle.Event
	signals signals[lifecycle.Event]
	answers map[string]lifecycle.Answer
	// updates counts those of this run, and weight their bytes in the task at weighedAt.
	updates, weight, weighedAt int
	// These note the events that come once in a run.
	long, full, cancelled bool

	// passing ends when the running pass is interrupted.
	passing                    workflow.Context
	cancelPass                 workflow.CancelFunc
	upgrade                    workflow.ChildWorkflowFuture
	cancelWatcher, cancelTimer workflow.CancelFunc
	announcer                  announcer
	// These are nil until it has been asked whether the namespace has the attribute.
	pausedAttribute, labelsAttribute *bool
}

// inherit replays a run that format 1 began. At its first new task, the state machine takes the state over, and soon starts a new run.
func (s *shell) inherit() error {
	present := firstNewTask(s.steady, "lifecycle")
	s.earlier = format1.Start(s.steady, s.state, present, s.listen, s.show)
	await(s.steady, func() bool {
		if !present() {
			takeArrivals(s.steady)
		}
		return present() || s.earlier.Ended
	})
	if s.earlier.Ended {
		return s.earlier.Err
	}
	woundDown := s.earlier.Leave(s.steady)
	s.state, s.earlier = s.earlier.State().CarryOver(), nil
	name, _ := api.ClusterName(workflow.GetInfo(s.steady).WorkflowExecution.ID)
	s.apply(lifecycle.Started{Name: name, Inherited: true})
	return s.run(woundDown)
}

// run returns once the state says so, and nothing is left that the end would lose.
func (s *shell) run(mayEnd func() bool) error {
	ending := func() bool {
		return s.state.Ending() != lifecycle.NotEnding && workflow.AllHandlersFinished(s.steady) && s.announcer.idle() && mayEnd()
	}
	for {
		for s.taskIsHeavy() {
			_ = workflow.Sleep(s.steady, time.Millisecond)
		}
		for s.hasNews() {
			for _, event := range s.takeNews() {
				s.apply(event)
			}
		}
		s.publish()
		if ending() {
			return s.end()
		}
		await(s.steady, func() bool { return s.hasNews() || ending() })
	}
}

func (s *shell) apply(event lifecycle.Event) {
	var effects []lifecycle.Effect
	s.state, effects = lifecycle.Next(s.state, workflow.Now(s.steady), event)
	for _, effect := range effects {
		s.carryOut(effect)
	}
}

func (s *shell) post(event lifecycle.Event) { s.inbox = append(s.inbox, event) }

func (s *shell) hasNews() bool {
	long, full := s.measureHistory()
	return len(s.inbox) > 0 || s.signals.waiting() || long != s.long || full != s.full || s.root.Err() != nil && !s.cancelled
}

// takeNews puts signals before results, since a child's last report may come in the same task as its end.
func (s *shell) takeNews() (events []lifecycle.Event) {
	if long, full := s.measureHistory(); long != s.long || full != s.full {
		s.long, s.full = long, full
		events = append(events, lifecycle.HistoryLong{Full: full})
	}
	if s.root.Err() != nil && !s.cancelled {
		s.cancelled = true
		events = append(events, lifecycle.Cancelled{})
	}
	if signals := s.signals.take(s.steady); len(signals) > 0 {
		events = append(events, lifecycle.Signals(signals))
	}
	events, s.inbox = append(events, s.inbox...), nil
	return events
}

func (s *shell) measureHistory() (long, full bool) {
	info := workflow.GetInfo(s.steady)
	events := info.GetCurrentHistoryLength()
	full = s.full || events > fullHistoryEvents || info.GetCurrentHistorySize() > fullHistoryBytes || s.updates > fullHistoryUpdates
	return s.long || full || events > longHistoryEvents || info.GetContinueAsNewSuggested(), full
}

// weigh notes an Update that this task has accepted.
func (s *shell) weigh(request lifecycle.Requested) {
	if task := workflow.GetInfo(s.steady).GetCurrentHistoryLength(); task != s.weighedAt {
		s.weight, s.weighedAt = 0, task
	}
	s.updates++
	s.weight += len(request.Body)
}

func (s *shell) taskIsHeavy() bool {
	return s.weight > heavyTaskBytes && s.weighedAt == workflow.GetInfo(s.steady).GetCurrentHistoryLength()
}

func (s *shell) end() error {
	switch s.state.Ending() {
	case lifecycle.Continues:
		return workflow.NewContinueAsNewError(s.steady, api.WorkflowReconcileCluster, ReconcileInput{State: new(s.state.CarryOver())})
	case lifecycle.Fails:
		if lost := s.state.Run.Lost; lost != nil {
			return activities.Failure(lost)
		}
		return failf(api.Refused, "no spec was accepted for %s, and nothing was created: start %s with {\"spec\": {...}}", s.state.Run.Name, api.WorkflowApplyCluster)
	default:
		return nil
	}
}

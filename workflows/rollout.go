package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/rollout"
)

// longRolloutBytes is for a rollout of whole specs, whose events are few and large.
const longRolloutBytes = 8 << 20

// rolloutInput is what RolloutFleet takes in place of an [api.Rollout], to carry on with one.
type rolloutInput struct {
	// State is carried across continue-as-new.
	State *rollout.State `json:"state,omitempty"`
	// Recall takes the state back from the latest run: after a Reset or a Terminate, or to undo a rollout that has ended.
	Recall bool `json:"recall,omitempty"`
}

func recallRolloutAfterReset(ctx workflow.Context) error {
	return workflow.NewContinueAsNewError(ctx, api.WorkflowRolloutFleet, rolloutInput{Recall: true})
}

// RolloutFleet takes an [api.Rollout] through its waves. It has no children, so it can start a new run between any two steps.
// Cancelling it aborts it.
func (w *Workflows) RolloutFleet(ctx workflow.Context, input json.RawMessage) (*api.RolloutStatus, error) {
	steady, _ := workflow.NewDisconnectedContext(ctx)
	r := &rolloutRun{workflows: w, root: ctx, steady: steady, announcer: announcer{webhooks: w.Webhooks}}
	if err := r.listen(); err != nil {
		return nil, err
	}
	if err := r.begin(input); err != nil {
		return nil, fail(err)
	}
	for {
		r.hear()
		batch, wakeAt := r.state.Next(workflow.Now(steady))
		r.publish()
		info := workflow.GetInfo(steady)
		long := info.GetCurrentHistoryLength() > longHistoryEvents || info.GetCurrentHistorySize() > longRolloutBytes || info.GetContinueAsNewSuggested()
		switch {
		case (long || r.state.Course.Ended()) && (!r.announcer.idle() || r.hasNews()):
			await(steady, r.announcer.idle)
		case r.state.Course == api.RolloutRefused && !r.state.Rollout.DryRun:
			return nil, failf(api.Refused, "%s", r.state.Message)
		case r.state.Course.Ended():
			return new(r.state.Status()), nil
		case long:
			return nil, workflow.NewContinueAsNewError(steady, api.WorkflowRolloutFleet, rolloutInput{State: r.state})
		case len(batch.Tasks) > 0:
			r.work(batch)
		case wakeAt.IsZero():
			await(steady, r.hasNews)
		default:
			// The context is never cancelled.
			_, _ = workflow.AwaitWithOptions(steady, workflow.AwaitOptions{
				Timeout: wakeAt.Sub(workflow.Now(steady)), TimerOptions: workflow.TimerOptions{Summary: "Wait for the next look"},
			}, r.hasNews)
		}
	}
}

// rolloutRun is one run of RolloutFleet.
type rolloutRun struct {
	workflows *Workflows
	// root is the only context on which details for the UI can be set, and steady is never cancelled.
	root, steady workflow.Context
	// state is nil until the members are known.
	state     *rollout.State
	signals   signals[rollout.Signal]
	announcer announcer
	cancelled bool
}

func (r *rolloutRun) listen() error {
	for _, each := range [][2]string{
		{api.SignalApprove, `Let the wave that waits begin: {"wave": 2}`}, {api.SignalPause, "Start on no further cluster"},
		{api.SignalResume, "End a pause, or try again after a halt"}, {api.SignalAbort, "End the rollout where it is"},
		{api.SignalUndo, "Take the clusters that it has changed back"},
	} {
		r.signals = append(r.signals, command(r.steady, each[0], each[1], func(said api.Approval) rollout.Signal { return rollout.Signal{Name: each[0], Approval: said} }))
	}
	known := func() error {
		if r.state == nil || isRewound(r.root) {
			return failf(api.Unavailable, "the rollout does not know its members yet; ask again in a moment")
		}
		return nil
	}
	own := workflow.QueryHandlerOptions{Description: internalUse}
	return errors.Join(
		workflow.SetQueryHandlerWithOptions(r.steady, api.QueryStatus, func() (status api.RolloutStatus, err error) {
			if err = known(); err == nil {
				status = r.state.Status()
			}
			return status, err
		}, workflow.QueryHandlerOptions{Description: "The waves and their clusters"}),
		workflow.SetQueryHandlerWithOptions(r.steady, activities.QueryHolds, func(claim rollout.Claim) (hold rollout.Hold, err error) {
			if err = known(); err == nil {
				hold = r.state.Holds(claim)
			}
			return hold, err
		}, own),
		workflow.SetQueryHandlerWithOptions(r.steady, activities.QueryMemory, func() (*rollout.State, error) { return r.state, nil }, own),
	)
}

func (r *rolloutRun) begin(input json.RawMessage) error {
	var carried rolloutInput
	if err := cluster.DecodeWhole(input, &carried); workflow.GetInfo(r.steady).ContinuedExecutionRunID == "" {
		carried.State = nil
	} else if err != nil {
		leaveAlone(err)
	}
	switch {
	case carried.State != nil:
		r.state = carried.State
	case carried.Recall:
		var memory activities.RolloutMemory
		recalled := start(r.workflows.asMessage(r.steady, "Take the state back from the latest run"), activities.NameRecallRollout, activities.None{})
		if err := getWhole(r.steady, recalled, &memory); err != nil {
			return err
		}
		// A pause that the run has had no task to hear of still counts.
		r.state = &memory.State
		r.state.Paused = r.state.Paused || memory.Paused != nil && *memory.Paused && !r.state.Course.Ended() && r.state.Course != api.RolloutUndoing
	default:
		var state rollout.State
		if err := getWhole(r.steady, start(r.workflows.asCheck(r.steady, "Choose the members"), activities.NameBeginRollout, input), &state); err != nil {
			return err
		}
		r.state = &state
	}
	return nil
}

func (r *rolloutRun) hasNews() bool {
	return r.signals.waiting() || r.root.Err() != nil && !r.cancelled
}

func (r *rolloutRun) hear() {
	now := workflow.Now(r.steady)
	for _, signal := range r.signals.take(r.steady) {
		r.state.Hear(now, signal)
	}
	if r.root.Err() != nil && !r.cancelled {
		r.cancelled = true
		r.state.Hear(now, rollout.Signal{Name: api.SignalAbort})
	}
}

// work hears signals meanwhile, since a plan or an admission may take minutes.
func (r *rolloutRun) work(batch rollout.Batch) {
	first := batch.Tasks[0]
	summary := fmt.Sprintf("%s %s", first.Verb, first.Member.Name)
	if more := len(batch.Tasks) - 1; more > 0 {
		summary += fmt.Sprintf(", and %d more", more)
	}
	done := start(r.workflows.asMessage(r.steady, summary), activities.NameWorkOnMembers, batch)
	for !done.IsReady() {
		await(r.steady, func() bool { return done.IsReady() || r.hasNews() })
		r.hear()
		r.publish()
	}
	var results []rollout.Result
	if err := getWhole(r.steady, done, &results); err != nil {
		results = slices.Repeat([]rollout.Result{{Outcome: rollout.Working, Message: activities.Cause(err).Message}}, len(batch.Tasks))
	}
	r.state.Note(workflow.Now(r.steady), batch, results)
}

// publish sends the notifications, and brings the UI's details and the search attribute in line with the state.
func (r *rolloutRun) publish() {
	for _, notice := range r.state.Outbox {
		r.announcer.announce(r.steady, notice.Notification, notice.Labels)
	}
	r.state.Outbox = nil
	status := r.state.Status()
	workflow.SetCurrentDetails(r.root, rolloutDetails(status))
	key := temporal.NewSearchAttributeKeyKeyword(api.AttributePhase)
	if have, _ := workflow.GetTypedSearchAttributes(r.steady).GetKeyword(key); have != string(status.Phase) {
		if err := workflow.UpsertTypedSearchAttributes(r.steady, key.ValueSet(string(status.Phase))); err != nil {
			workflow.GetLogger(r.steady).Warn("cannot update the search attributes", "rollout", status.Name, "error", err)
		}
	}
}

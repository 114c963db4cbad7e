package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/rollout"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

// QueryHolds takes a [rollout.Claim], and returns a [rollout.Hold]. It is Slipway's own, as is a rollout's [QueryMemory].
const QueryHolds = "holds"

// Fleet is the clusters, as rollouts reach them.
type Fleet interface {
	rollout.Fleet
	List(ctx context.Context) ([]api.Listing, error)
}

func (a *Activities) fleet() Fleet {
	if a.Fleet != nil {
		return a.Fleet
	}
	return temporalFleet{a}
}

// BeginRollout reads the input of RolloutFleet strictly, and fixes the members.
func (a *Activities) BeginRollout(ctx context.Context, raw json.RawMessage) (rollout.State, error) {
	asked, err := spec.DecodeRollout(raw)
	if err != nil {
		return rollout.State{}, err
	}
	// The id is what keeps two rollouts of one name apart, and by which one asks another.
	if name, named := api.RolloutName(caller(ctx).WorkflowID); asked.DryRun && named {
		return rollout.State{}, api.Errorf(api.Refused, "a dry run must not take the id of a rollout, which would hide its last run: give it any other")
	} else if !asked.DryRun && (!named || name != asked.Name) {
		return rollout.State{}, api.Errorf(api.Refused, "the workflow's id must be %s", api.RolloutWorkflowID(asked.Name))
	}
	started, err := a.firstEvent(ctx, caller(ctx))
	if err != nil {
		return rollout.State{}, err
	}
	fleet, err := a.fleet().List(ctx)
	if err != nil {
		return rollout.State{}, err
	}
	return rollout.Begin(asked, fleet, authorOf(started, asked.By), started.GetEventTime().AsTime())
}

// WorkOnMembers carries out a batch. Each task's failure is in its result.
func (a *Activities) WorkOnMembers(ctx context.Context, batch rollout.Batch) ([]rollout.Result, error) {
	const atOnce = 8
	results := make([]rollout.Result, len(batch.Tasks))
	var working errgroup.Group
	working.SetLimit(atOnce)
	for i, task := range batch.Tasks {
		working.Go(func() error {
			results[i] = batch.Do(ctx, a.fleet(), task, time.Now())
			return ctx.Err()
		})
	}
	err := working.Wait()
	return results, err
}

// RolloutMemory is a rollout's state, taken back from an earlier run.
type RolloutMemory struct {
	State rollout.State `json:"state"`
	// Paused is as in [lifecycle.Memory].
	Paused *bool `json:"paused,omitempty"`
}

// RecallRollout returns the state of the caller's latest run before this one.
func (a *Activities) RecallRollout(ctx context.Context, _ None) (memory RolloutMemory, err error) {
	id := caller(ctx).WorkflowID
	runs, err := a.closedRuns(ctx, id, api.WorkflowRolloutFleet, caller(ctx).RunID)
	if err != nil {
		return memory, err
	}
	for _, run := range runs {
		seen, err := a.lookBack(ctx, id, run.GetExecution().GetRunId())
		if err != nil {
			return memory, err
		}
		if memory.Paused = cmp.Or(memory.Paused, seen.paused); seen.rewound {
			continue
		}
		encoded, err := a.Temporal.QueryWorkflow(ctx, id, run.GetExecution().GetRunId(), QueryMemory)
		var state *rollout.State
		if err == nil {
			err = encoded.Get(&state)
		}
		if err != nil {
			return memory, fmt.Errorf("asking %s for its state: %w", id, err)
		}
		if state != nil {
			memory.State = *state
			return memory, nil
		}
		// A run that began a rollout and got no state is the last word: an earlier one would be another rollout of that name.
		if started, err := a.firstEvent(ctx, Execution{WorkflowID: id, RunID: run.GetExecution().GetRunId()}); err != nil {
			return memory, err
		} else if !isRecall(started.GetWorkflowExecutionStartedEventAttributes().GetInput()) {
			break
		}
	}
	return memory, api.Errorf(api.NotFound, "%s has no earlier run that had chosen its members: start the rollout anew", id)
}

func isRecall(input *common.Payloads) bool {
	var in startInput
	return converter.GetDefaultDataConverter().FromPayloads(input, &in) == nil && in.Recall
}

// temporalFleet reaches the clusters' workflows.
type temporalFleet struct{ *Activities }

func (f temporalFleet) client() *starter.Client {
	client := starter.New(f.Temporal)
	client.WorkerTimeout = time.Minute
	return client
}

func (f temporalFleet) List(ctx context.Context) ([]api.Listing, error) {
	return f.client().Listings(ctx, starter.Filter{})
}

func (f temporalFleet) Status(ctx context.Context, name string) (api.Status, error) {
	status, err := f.client().Status(ctx, name)
	if api.TypeOf(err) != api.NotFound {
		return status, err
	}
	if terminated, err := f.client().Terminated(ctx, name); terminated || err != nil {
		return status, cmp.Or[error](err, api.Errorf(api.Unavailable, "its workflow was terminated, and has to be recovered"))
	}
	return status, rollout.ErrGone
}

func (f temporalFleet) Stored(ctx context.Context, name string) (cluster.Stored, error) {
	return ask[cluster.Stored](ctx, f.Activities, name, "", QueryStored)
}

// Plan goes through a workflow, which finds the cluster's worker pool.
func (f temporalFleet) Plan(ctx context.Context, request api.ApplyRequest) (api.Plan, error) {
	return f.client().Plan(ctx, request)
}

// Submit needs no fixed id for its Update, since the request holds for one generation.
func (f temporalFleet) Submit(ctx context.Context, request api.ApplyRequest) (api.Accepted, error) {
	name := request.Spec.Name
	return f.send(ctx, whereabouts{name: name, running: true}, client.UpdateWorkflowOptions{
		WorkflowID: api.ClusterWorkflowID(name), UpdateName: api.UpdateApply, Args: []any{request}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
}

// Rollback keeps the cluster's version, which only the undo of an upgrade lowers.
func (f temporalFleet) Rollback(ctx context.Context, stored cluster.Stored, generation int64) (api.RollbackResult, error) {
	archived, err := f.archived(ctx, stored, generation)
	result := api.RollbackResult{Version: archived.Spec.Version, Request: api.ApplyRequest{Spec: archived.Spec, AddonsOf: generation, ExpectedID: stored.Desired.Record.ID}}
	result.Request.Spec.Version = stored.Desired.Record.Spec.Version
	return result, err
}

func (f temporalFleet) Holds(ctx context.Context, name string, claim rollout.Claim) (hold rollout.Hold, err error) {
	for {
		response, err := f.Temporal.QueryWorkflowWithOptions(ctx, &client.QueryWorkflowWithOptionsRequest{
			WorkflowID: api.RolloutWorkflowID(name), QueryType: QueryHolds, Args: []any{claim}, QueryRejectCondition: enums.QUERY_REJECT_CONDITION_NOT_OPEN,
		})
		switch {
		case isNotFound(err):
			return hold, nil
		case err != nil:
			return hold, fmt.Errorf("asking the rollout %s: %w", name, err)
		case response.QueryRejected == nil:
			err := response.QueryResult.Get(&hold)
			return hold, err
		case response.QueryRejected.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
			return hold, nil
		}
	}
}

package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/api"
)

// PlanRollout plans every member, and changes nothing. The phase is Planned, or Refused if a member cannot take the change.
func (c *Client) PlanRollout(ctx context.Context, rollout api.Rollout) (api.RolloutStatus, error) {
	rollout.DryRun = true
	return look[api.RolloutStatus](ctx, c, api.WorkflowRolloutFleet, "rollout-dry-run", rollout.Name, rollout)
}

// StartRollout returns once the members are fixed.
func (c *Client) StartRollout(ctx context.Context, rollout api.Rollout) (api.RolloutStatus, error) {
	rollout.DryRun = false
	if _, err := startWorkflow[api.RolloutStatus](ctx, c, api.WorkflowRolloutFleet, api.RolloutWorkflowID(label(rollout.Name)), "The rollout "+label(rollout.Name), rollout); err != nil {
		return api.RolloutStatus{}, err
	}
	return c.Rollout(ctx, label(rollout.Name))
}

// Rollout returns the status of the latest rollout of a name, also after its end.
func (c *Client) Rollout(ctx context.Context, name string) (api.RolloutStatus, error) {
	id := api.RolloutWorkflowID(name)
	status, err := query[api.RolloutStatus](ctx, c, id, api.QueryStatus, enums.QUERY_REJECT_CONDITION_NOT_OPEN)
	if !errors.Is(err, errNotOpen) {
		return status, err
	}
	bounded, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	switch err := c.temporal.GetWorkflow(bounded, id, "").Get(bounded, &status); {
	case err == nil:
		return status, nil
	case is[*serviceerror.NotFound](err):
		return status, api.Errorf(api.NotFound, `there is no rollout %.80q; "slipway rollout list" shows the ones that there are`, name)
	case temporal.IsTerminatedError(err):
		return status, api.Errorf(api.Failed, `the workflow %s was terminated: "slipway rollout resume %s" carries on with it`, id, name)
	case is[*temporal.WorkflowExecutionError](err):
		return status, workflowFailure(id, err)
	default:
		return status, serverFailure(ctx, err)
	}
}

// SignalRollout sends one such as [api.SignalApprove], and returns the status after it. Only an approval needs a wave.
// A rollout that has ended or was terminated is taken up again for it.
func (c *Client) SignalRollout(ctx context.Context, name, signal string, said api.Approval) (api.RolloutStatus, error) {
	switch status, err := c.Rollout(ctx, name); {
	case err != nil && api.TypeOf(err) != api.Failed:
		return status, err
	case status.Phase.Ended() && (signal != api.SignalUndo || status.Phase == api.RolloutUndone):
		return status, api.Errorf(api.Refused, "the rollout %s has ended as %s", name, status.Phase)
	}
	bounded, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	options := client.StartWorkflowOptions{TaskQueue: api.TaskQueue, StaticSummary: "The rollout " + label(name)}
	if _, err := c.temporal.SignalWithStartWorkflow(bounded, api.RolloutWorkflowID(name), signal, said, options, api.WorkflowRolloutFleet, map[string]bool{"recall": true}); err != nil {
		return api.RolloutStatus{}, serverFailure(ctx, err)
	}
	return c.Rollout(ctx, name)
}

// Rollouts lists the latest of each name, for as long as Temporal keeps it. It needs no worker.
func (c *Client) Rollouts(ctx context.Context) (rollouts []api.RolloutSummary, err error) {
	latest := map[string]*workflow.WorkflowExecutionInfo{}
	query := fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus != 'ContinuedAsNew'", api.WorkflowRolloutFleet)
	err = c.eachRun(ctx, query, func(run *workflow.WorkflowExecutionInfo) {
		if name, ok := api.RolloutName(run.GetExecution().GetWorkflowId()); ok && run.GetStartTime().AsTime().After(latest[name].GetStartTime().AsTime()) {
			latest[name] = run
		}
	})
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		phase := attribute[api.RolloutPhase](latest[name], api.AttributePhase)
		switch latest[name].GetStatus() {
		case enums.WORKFLOW_EXECUTION_STATUS_FAILED:
			phase = api.RolloutRefused
		case enums.WORKFLOW_EXECUTION_STATUS_TERMINATED:
			phase = api.RolloutTerminated
		}
		rollouts = append(rollouts, api.RolloutSummary{Name: name, Phase: cmp.Or(phase, api.RolloutPlanning)})
	}
	return rollouts, err
}

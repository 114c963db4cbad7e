package activities

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
)

var errOrphaned = errors.New("the run of the cluster's workflow that started it has ended")

// standing is what Temporal thinks of a watcher's attempt.
type standing int

const (
	// wanted also stands for no answer.
	wanted standing = iota
	// doubtful has been cancelled, or given to another worker.
	doubtful
	// orphaned has outlived the run of ReconcileCluster that started it, as it does after a Reset.
	orphaned
)

// standingOf only describes workflows, which Temporal Cloud does not bill.
func standingOf(ctx context.Context, temporal client.Client) standing {
	info := activity.GetInfo(ctx)
	describe := func(id, runID string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
		described, err := temporal.DescribeWorkflow(ctx, id, runID)
		if err != nil {
			return nil, err
		}
		return described.RawResponse, nil
	}
	watch, err := describe(info.WorkflowExecution.ID, info.WorkflowExecution.RunID)
	if isNotFound(err) {
		return doubtful
	}
	if owner := watch.GetWorkflowExecutionInfo().GetParentExecution(); owner != nil {
		described, err := describe(owner.GetWorkflowId(), owner.GetRunId())
		if isNotFound(err) || err == nil && !isRunning(described) {
			return orphaned
		}
	}
	isOurs := func(pending *workflowpb.PendingActivityInfo) bool {
		return pending.GetAttempt() == info.Attempt && pending.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED
	}
	if err == nil && (!isRunning(watch) || !slices.ContainsFunc(watch.GetPendingActivities(), isOurs)) {
		return doubtful
	}
	return wanted
}

func isRunning(described *workflowservice.DescribeWorkflowExecutionResponse) bool {
	return described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
}

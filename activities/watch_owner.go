package activities

import (
	"context"
	"errors"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
)

var errOrphaned = errors.New("the run of the cluster's workflow that started it has ended")

// owner is the run of ReconcileCluster that started a watcher. A Reset ends that run and leaves its children running.
type owner struct {
	temporal client.Client
	// run is nil until it has been looked up.
	run *common.WorkflowExecution
}

// isGone is false unless Temporal says so. It only describes workflows, which Temporal Cloud does not bill.
func (o *owner) isGone(ctx context.Context) bool {
	if o.run == nil {
		watch := activity.GetInfo(ctx).WorkflowExecution
		described, err := o.temporal.DescribeWorkflow(ctx, watch.ID, watch.RunID)
		if err != nil {
			return false
		}
		if o.run = described.RawResponse.GetWorkflowExecutionInfo().GetParentExecution(); o.run == nil {
			return false
		}
	}
	described, err := o.temporal.DescribeWorkflow(ctx, o.run.GetWorkflowId(), o.run.GetRunId())
	return isNotFound(err) || err == nil && described.RawResponse.GetWorkflowExecutionInfo().GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING
}

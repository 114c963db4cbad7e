package activities

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/starter"
)

// The queries of ReconcileCluster that are Slipway's own.
const (
	// QueryStored returns a [cluster.Stored].
	QueryStored = "stored"
	// QueryMemory returns the [lifecycle.State] for another run to start from.
	QueryMemory = "memory"
	// QueryOwes takes an [Execution], and returns whether that waiter is still to be answered.
	QueryOwes = "owes"
)

// whereabouts is what Temporal knows of a cluster's name.
type whereabouts struct {
	name    string
	running bool
	// state is that of a workflow which has ended, if it is to be recovered. conflict says that the cluster is no longer ours.
	state    lifecycle.State
	conflict *api.Error
}

func (w whereabouts) recalled() bool { return w.state.Desired.Exists() }

// startInput is the part of ReconcileCluster's input that a request sets.
type startInput struct {
	Recall bool `json:"recall,omitempty"`
}

func (w whereabouts) input() startInput { return startInput{Recall: w.recalled()} }

func (w whereabouts) deletionNote() string {
	return fmt.Sprintf("a request to %s %s was under way when its workflow was lost, and a recovery carries on with that", w.state.Deletion.Action, w.name)
}

// locate refuses a name whose workflow was terminated, unless the request recovers it: starting anew would leak all that the cluster has.
func (a *Activities) locate(ctx context.Context, name string, recovers bool) (whereabouts, error) {
	found := whereabouts{name: name}
	described, err := a.Temporal.DescribeWorkflow(ctx, api.ClusterWorkflowID(name), "")
	if isNotFound(err) {
		return found, nil
	}
	if err != nil {
		return found, fmt.Errorf("looking for the cluster %s in Temporal: %w", name, err)
	}
	latest := described.RawResponse.GetWorkflowExecutionInfo()
	isCluster := latest.GetType().GetName() == api.WorkflowReconcileCluster
	switch status := latest.GetStatus(); {
	case status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING && !isCluster:
		return found, api.Errorf(api.Refused, "the workflow id %s belongs to the cluster %s, but a running %s has it: start that with any other id",
			api.ClusterWorkflowID(name), name, latest.GetType().GetName())
	case status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
		found.running = true
	case recovers && status != enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		// Without a memory that is sure to be the latest, admission recovers the cluster from its record.
		memory, err := a.remember(ctx, name, latest.GetExecution().GetRunId())
		if err != nil || memory.Doubt != "" || memory.State.Gone {
			return found, err
		}
		found.conflict, err = a.confirm(ctx, &memory)
		found.state = memory.State
		return found, err
	case status == enums.WORKFLOW_EXECUTION_STATUS_TERMINATED && latest.GetSearchAttributes().GetIndexedFields()[api.AttributePhase] != nil:
		_, err = starter.New(a.Temporal).Status(ctx, name) // Its error says how to recover.
		found.running = err == nil
	}
	return found, err
}

// ask queries one run of a cluster's workflow, or with no run id the latest. Its errors are for Temporal to retry.
func ask[Answer any](ctx context.Context, a *Activities, name, runID, query string, args ...any) (Answer, error) {
	var answer Answer
	encoded, err := a.Temporal.QueryWorkflow(ctx, api.ClusterWorkflowID(name), runID, query, args...)
	if err == nil {
		err = encoded.Get(&answer)
	}
	if err != nil {
		return answer, fmt.Errorf("asking the cluster %s for its %s: %w", name, query, err)
	}
	return answer, nil
}

func noCluster(name string) error {
	return api.Errorf(api.NotFound, "there is no cluster %s; `slipway list` shows the ones that there are", name)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func isNotFound(err error) bool { return is[*serviceerror.NotFound](err) }

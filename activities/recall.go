package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// A Reset or a Terminate closes a cluster's run, but Temporal keeps it, and a worker can still ask it for its state.

// WindDown is how long a step may go on after its workflow was ended. It hears of that in the reply to a heartbeat.
const WindDown = 5 * time.Second

// recentRuns is how far back a recall looks.
const recentRuns = 20

// Recall returns the state of the cluster's latest run before the caller, and ends what earlier runs have left running.
func (a *Activities) Recall(ctx context.Context, name string) (lifecycle.Memory, error) {
	memory, err := a.remember(ctx, name, caller(ctx).RunID)
	if err != nil {
		return memory, err
	}
	if err := a.endOrphans(ctx, name); err != nil {
		return memory, err
	}
	if memory.Doubt != "" && !memory.State.Desired.Exists() {
		return memory, api.Errorf(api.NotFound, "%s. Take the cluster over again from its own record: `slipway apply -f FILE --recover`", memory.Doubt)
	}
	conflict, err := a.confirm(ctx, &memory)
	if conflict != nil {
		memory.Doubt = conflict.Message
	}
	return memory, err
}

// confirm believes the cluster's own record where that is ahead of the memory.
func (a *Activities) confirm(ctx context.Context, memory *lifecycle.Memory) (conflict *api.Error, err error) {
	state := &memory.State
	if !state.Desired.Exists() || state.Gone {
		return nil, nil
	}
	stored, recorded, err := a.Gate.Confirm(ctx, state.Stored, state.WatchEpoch)
	if failure, typed := errors.AsType[*api.Error](err); typed && !failure.Type.Transient() {
		return failure, nil
	}
	if err != nil {
		return nil, err
	}
	if recorded {
		memory.Doubt = ""
	}
	if stored.Desired.Generation > state.Desired.Generation {
		state.Stored, state.Failure, state.Wanted = stored, nil, lifecycle.WorkFull
	}
	return nil, nil
}

// remember asks the closed runs, the last to close first. newest is a run that there is known to be.
func (a *Activities) remember(ctx context.Context, name, newest string) (memory lifecycle.Memory, err error) {
	runs, err := a.closedRuns(ctx, api.ClusterWorkflowID(name), api.WorkflowReconcileCluster, newest)
	if err != nil {
		return memory, err
	}
	var rewound []string
	for _, run := range runs {
		seen, err := a.lookBack(ctx, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
		if err != nil {
			return memory, err
		}
		if memory.Paused = cmp.Or(memory.Paused, seen.paused); seen.rewound {
			rewound = append(rewound, run.GetExecution().GetRunId())
		} else if found, err := a.readMemory(ctx, name, run.GetExecution().GetRunId(), &memory); found || err != nil {
			return memory, err
		}
	}
	// A run that cannot be replayed to its end may still be readable up to where it was reset.
	for _, runID := range rewound {
		if found, err := a.readMemory(ctx, name, runID, &memory); found || err != nil {
			return memory, err
		}
	}
	return memory, nil
}

// readMemory reports whether the run had a cluster.
func (a *Activities) readMemory(ctx context.Context, name, runID string, memory *lifecycle.Memory) (found bool, err error) {
	encoded, err := ask[json.RawMessage](ctx, a, name, runID, QueryMemory)
	failed, unanswerable := errors.AsType[*serviceerror.QueryFailed](err)
	switch {
	case unanswerable && failed.Failure.GetApplicationFailureInfo().GetType() == string(api.Unavailable):
		return false, nil // It was still recalling.
	case unanswerable || is[*serviceerror.WorkflowNotReady](err):
		memory.Doubt = cmp.Or(memory.Doubt, bounded(fmt.Sprintf("the state of the latest run of %s cannot be read (%v)", api.ClusterWorkflowID(name), err)))
		return false, nil
	case err != nil:
		return false, err
	}
	memory.State = lifecycle.State{}
	err = cluster.DecodeWhole(encoded, &memory.State)
	return memory.State.Desired.Exists(), err
}

// closedRuns waits for the listing, which lags: once it has the newest run, and no other as running, it has them all.
func (a *Activities) closedRuns(ctx context.Context, workflowID, workflowType, newest string) (runs []*workflowpb.WorkflowExecutionInfo, err error) {
	self := caller(ctx).RunID
	query := fmt.Sprintf("WorkflowId = %q", workflowID)
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		page, err := a.Temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: recentRuns})
		runs = page.GetExecutions()
		listed := slices.ContainsFunc(runs, func(run *workflowpb.WorkflowExecutionInfo) bool { return run.GetExecution().GetRunId() == newest })
		runs = slices.DeleteFunc(runs, func(run *workflowpb.WorkflowExecutionInfo) bool {
			// Someone may have started a request under the cluster's id.
			return run.GetExecution().GetRunId() == self || run.GetType().GetName() != workflowType
		})
		return listed && !slices.ContainsFunc(runs, func(run *workflowpb.WorkflowExecutionInfo) bool { return run.GetCloseTime() == nil }), err
	})
	if err != nil {
		return nil, fmt.Errorf("listing the runs of %s: %w", workflowID, err)
	}
	slices.SortFunc(runs, func(a, b *workflowpb.WorkflowExecutionInfo) int {
		return b.GetCloseTime().AsTime().Compare(a.GetCloseTime().AsTime())
	})
	return runs, nil
}

// hindsight is what a closed run's history says beyond its state.
type hindsight struct {
	// rewound says that it was reset and only ended, so its state is an old one. Format 1 carried on instead.
	rewound bool
	// paused is the last pause or resume that was sent to it, which it may have had no task to hear of.
	paused *bool
}

func (a *Activities) lookBack(ctx context.Context, workflowID, runID string) (seen hindsight, err error) {
	var reset, repeating bool
	var tasks int
	for events := a.Temporal.GetWorkflowHistory(ctx, workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return seen, fmt.Errorf("reading the history of %s: %w", workflowID, err)
		}
		switch signal := event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName(); {
		case event.GetWorkflowTaskFailedEventAttributes().GetCause() == enums.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW:
			// A Reset adds the old messages again before it schedules a task.
			reset, repeating, tasks, seen.paused = true, true, 0, nil
		case event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED:
			repeating = false
		case event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
			tasks++
		case !repeating && (signal == api.SignalPause || signal == api.SignalResume):
			seen.paused = new(signal == api.SignalPause)
		}
	}
	seen.rewound = reset && tasks <= 1
	return seen, nil
}

// endOrphans terminates the children of closed runs, which a Reset leaves running, and waits for their steps to stop.
func (a *Activities) endOrphans(ctx context.Context, name string) error {
	runs, err := a.closedRuns(ctx, api.ClusterWorkflowID(name), api.WorkflowReconcileCluster, caller(ctx).RunID)
	if err != nil {
		return err
	}
	var windDown time.Duration
	for _, run := range runs {
		described, err := a.Temporal.DescribeWorkflow(ctx, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
		if err != nil {
			return fmt.Errorf("looking for what %s has left running: %w", api.ClusterWorkflowID(name), err)
		}
		for _, child := range described.RawResponse.GetPendingChildren() {
			if child.GetRunId() == "" || child.GetWorkflowTypeName() == api.WorkflowSendNotification {
				continue // It was never started, or touches no cluster.
			}
			if err := fence.Check(ctx); err != nil {
				return err
			}
			err := a.Temporal.TerminateWorkflow(ctx, child.GetWorkflowId(), child.GetRunId(), "the workflow of its cluster was reset")
			if err != nil && !isNotFound(err) {
				return fmt.Errorf("terminating %s: %w", child.GetWorkflowId(), err)
			}
			// A watcher is stopped through its Lease.
			if child.GetWorkflowTypeName() != api.WorkflowWatchCluster && (err == nil || time.Since(run.GetCloseTime().AsTime()) < WindDown) {
				windDown = WindDown
			}
		}
	}
	return kube.Sleep(ctx, windDown)
}

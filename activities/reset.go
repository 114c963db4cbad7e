package activities

import (
	"context"
	"fmt"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"k8s.io/utils/lru"

	"github.com/slipway-eks/slipway/api"
)

// ResetGuard is the worker interceptor that refuses the activities of a run that was reset, and of its children.
// Such a run ends in its first task, but Temporal hands out the activities that it had pending without waiting for that.
type ResetGuard struct {
	interceptor.WorkerInterceptorBase
	temporal client.Client
	// sound holds the ids of runs that are known not to have been reset.
	sound *lru.Cache
}

// NewResetGuard makes one that asks Temporal once for each run.
func NewResetGuard(temporal client.Client) *ResetGuard {
	return &ResetGuard{temporal: temporal, sound: lru.New(4096)}
}

// InterceptActivity implements [interceptor.WorkerInterceptor].
func (g *ResetGuard) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &unlessReset{interceptor.ActivityInboundInterceptorBase{Next: next}, g}
}

type unlessReset struct {
	interceptor.ActivityInboundInterceptorBase
	guard *ResetGuard
}

func (u *unlessReset) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	run := caller(ctx)
	if err := u.guard.check(ctx, &common.WorkflowExecution{WorkflowId: run.WorkflowID, RunId: run.RunID}); err != nil {
		return nil, err
	}
	return u.Next.ExecuteActivity(ctx, in)
}

func (g *ResetGuard) check(ctx context.Context, run *common.WorkflowExecution) error {
	if _, known := g.sound.Get(run.GetRunId()); known {
		return nil
	}
	page, err := g.temporal.WorkflowService().GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: activity.GetInfo(ctx).Namespace, Execution: run, MaximumPageSize: 1,
	})
	if err != nil || len(page.GetHistory().GetEvents()) == 0 {
		return fmt.Errorf("reading how the workflow %s began: %w", run.GetWorkflowId(), err)
	}
	started := page.GetHistory().GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
	if started.GetOriginalExecutionRunId() != run.GetRunId() {
		return api.Errorf(api.Unavailable, "the workflow %s was reset, and does nothing", run.GetWorkflowId())
	}
	// A user's own workflow may start a request as its child, and be reset as its owner likes.
	if parent := started.GetParentWorkflowExecution(); isClusterID(parent.GetWorkflowId()) && started.GetWorkflowType().GetName() != api.WorkflowSendNotification {
		if err := g.check(ctx, parent); err != nil {
			return err
		}
	}
	g.sound.Add(run.GetRunId(), nil)
	return nil
}

func isClusterID(workflowID string) bool {
	_, ok := api.ClusterName(workflowID)
	return ok
}

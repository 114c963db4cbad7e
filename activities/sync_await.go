package activities

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/visibility"
)

// Temporal lists a workflow a moment after it has started.
const visibilityLag = 2 * time.Second

// AwaitSyncs waits for the workflows of a cluster's controllers, which have stopped. It takes
// whether to terminate those that take too long, which is safe only before a sweep.
func (a *Activities) AwaitSyncs(ctx context.Context, in Input[bool]) (done Done, err error) {
	start := time.Now()
	for {
		asked := time.Since(start)
		running, err := a.runningSyncs(ctx, in.Cluster.Spec.Name)
		if err != nil || len(running) == 0 && asked >= visibilityLag {
			return done, err
		}
		if asked >= max(a.Deployer.DrainTimeout, visibilityLag) {
			return a.stopWaitingFor(ctx, running, in.Params)
		}
		if err := kube.Sleep(ctx, visibilityLag/2); err != nil {
			return done, err
		}
	}
}

func (a *Activities) stopWaitingFor(ctx context.Context, running []string, terminate bool) (done Done, err error) {
	if !terminate {
		return Done{Warnings: []string{"these workflows are still changing the cloud for the cluster: " + strings.Join(running, ", ")}}, nil
	}
	for _, id := range running {
		if err := fence.Check(ctx); err != nil {
			return done, err
		}
		if err := a.Temporal.TerminateWorkflow(ctx, id, "", "its cluster is being destroyed"); err != nil && !isNotFound(err) {
			return done, fmt.Errorf("terminating %s: %w", id, err)
		}
		done.Changes = append(done.Changes, "terminated "+id)
	}
	return done, nil
}

func (a *Activities) runningSyncs(ctx context.Context, name string) (ids []string, err error) {
	prefix := api.SyncWorkflowPrefix(name)
	// Someone's request may have such an id too.
	query := fmt.Sprintf(`WorkflowId STARTS_WITH %q AND ExecutionStatus = "Running" AND WorkflowType IN (%q, %q, %q)`,
		prefix, api.WorkflowSyncLoadBalancer, api.WorkflowSyncDNS, api.WorkflowSyncVolume)
	for listed, err := range visibility.Runs(ctx, a.Temporal, query) {
		if err != nil {
			return nil, fmt.Errorf("listing the workflows %s*: %w", prefix, err)
		}
		// The listing also lags behind their ends.
		execution := listed.GetExecution()
		described, err := a.Temporal.DescribeWorkflow(ctx, execution.GetWorkflowId(), execution.GetRunId())
		if err != nil && !isNotFound(err) {
			return nil, fmt.Errorf("looking at %s: %w", execution.GetWorkflowId(), err)
		}
		if err == nil && described.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
			ids = append(ids, execution.GetWorkflowId())
		}
	}
	return ids, nil
}

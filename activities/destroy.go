package activities

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/eks"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/sweep"
)

// Temporal lists a workflow a moment after it has started.
const visibilityLag = 2 * time.Second

// SurveyCluster takes what a destroy knows so far, and lists what it would remove and keep.
func (a *Activities) SurveyCluster(ctx context.Context, in Input[cluster.Teardown]) (Result[cluster.Survey], error) {
	return inJob(ctx, a, in, func(job *incluster.Job) (cluster.Survey, error) { return job.Survey(ctx, in.Params) })
}

// DrainWorkloads takes the volumes whose claims are to go.
func (a *Activities) DrainWorkloads(ctx context.Context, in Input[[]cluster.Volume]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.DrainWorkloads(ctx, in.Params) })
}

// DrainNodes has Karpenter end its instances.
func (a *Activities) DrainNodes(ctx context.Context, in Input[None]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.DrainNodes(ctx) })
}

// UninstallAddons removes the releases of a cluster that is being destroyed.
func (a *Activities) UninstallAddons(ctx context.Context, in Input[cluster.Addons]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.UninstallAddons(ctx, in.Params) })
}

// RemoveResources deletes what provisioning made, of one kind.
func (a *Activities) RemoveResources(ctx context.Context, in Input[eks.Kind]) (Done, error) {
	return doWith(ctx, a, in, (*eks.Cluster).RemoveAll)
}

// Leftovers is one kind of what a cluster has made.
type Leftovers struct {
	Kind     sweep.Kind       `json:"kind"`
	Evidence cluster.Evidence `json:"evidence"`
}

// SweepLeftovers returns what it has deleted.
func (a *Activities) SweepLeftovers(ctx context.Context, in Input[Leftovers]) (Result[[]api.Resource], error) {
	return inJob(ctx, a, in, func(job *incluster.Job) ([]api.Resource, error) {
		return job.Sweep(ctx, in.Params.Evidence, in.Params.Kind)
	})
}

// ConfirmRemoved fails unless a last listing is empty, and returns what stays.
func (a *Activities) ConfirmRemoved(ctx context.Context, in Input[cluster.Teardown]) (Result[[]api.Resource], error) {
	defer a.Deployer.Connections.Forget(in.Cluster)
	return inJob(ctx, a, in, func(job *incluster.Job) ([]api.Resource, error) { return job.ConfirmRemoved(ctx, in.Params) })
}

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
			return a.giveUpOn(ctx, running, in.Params)
		}
		select {
		case <-ctx.Done():
			return done, ctx.Err()
		case <-time.After(visibilityLag / 2):
		}
	}
}

func (a *Activities) giveUpOn(ctx context.Context, running []string, terminate bool) (done Done, err error) {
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
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf(
		`WorkflowId STARTS_WITH %q AND ExecutionStatus = "Running" AND WorkflowType IN (%q, %q, %q)`,
		prefix, api.WorkflowSyncLoadBalancer, api.WorkflowSyncDNS, api.WorkflowSyncVolume)}
	for {
		page, err := a.Temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing the workflows %s*: %w", prefix, err)
		}
		for _, listed := range page.GetExecutions() {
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
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return ids, nil
		}
	}
}

package workflows

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/rollout/rollouttest"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
	"github.com/slipway-eks/slipway/starter"
)

// The workflow, its activities and Temporal are real. Only the clusters' workflows are stand-ins.
func TestRolloutOfAThousandOutlastsItsWorkerAndAResetInBoundedHistories(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	server, err := devserver.Start(ctx, devserver.Options{})
	sandboxtest.RequireStarted(t, err)
	defer server.Stop()
	temporal, err := client.Dial(client.Options{HostPort: server.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	require.NoError(t, err)
	defer temporal.Close()
	_, err = temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
		Namespace: devserver.Namespace, SearchAttributes: map[string]enums.IndexedValueType{api.AttributePhase: enums.INDEXED_VALUE_TYPE_KEYWORD},
	})
	require.NoError(t, err)
	fleet := &rollouttest.Fleet{}
	for i := range api.MaxRolloutMembers {
		fleet.Add(fmt.Sprintf("cluster-%04d", i), api.Labels{"half": fmt.Sprint(i * 2 / api.MaxRolloutMembers)})
	}
	startWorker := func() worker.Worker {
		running := worker.New(temporal, api.TaskQueue, worker.Options{Interceptors: []interceptor.WorkerInterceptor{&activities.Boundary{}, activities.NewResetGuard(temporal), &SignalOrder{}}})
		(&Workflows{HeartbeatTimeout: 10 * time.Second}).Register(running)
		activities.Register(running, &activities.Activities{Temporal: temporal, Fleet: fleet})
		require.NoError(t, running.Start())
		return running
	}
	running, slipway, id := startWorker(), starter.New(temporal), api.RolloutWorkflowID("wide")
	defer func() { running.Stop() }()
	slipway.WorkerTimeout = time.Minute
	await := func(holds func() bool) { require.Eventually(t, holds, 5*time.Minute, 200*time.Millisecond) }
	awaitPhase := func(phase api.RolloutPhase) (status api.RolloutStatus) {
		await(func() bool { status, _ = slipway.Rollout(ctx, "wide"); return status.Phase == phase })
		return status
	}

	_, err = slipway.StartRollout(ctx, api.Rollout{
		Name: "wide", Change: api.RolloutChange{Patch: []byte(`{"labels": {"new": "yes"}}`)},
		Waves: []api.Wave{{Select: api.Labels{"half": "0"}, Parallel: 20, Soak: "1s"}, {Parallel: 50, Approve: true}},
	})
	require.NoError(t, err)
	first, err := temporal.DescribeWorkflow(ctx, id, "")
	require.NoError(t, err)
	await(func() bool { return len(fleet.Sent()) > 100 })
	running.Stop()
	running = startWorker()
	awaitPhase(api.RolloutAwaitingApproval)

	// This goes back to before anything was planned.
	_, err = temporal.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: devserver.Namespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: id, RunId: first.WorkflowExecution.RunID},
		WorkflowTaskFinishEventId: 4, Reason: "habit", RequestId: "reset",
	})
	require.NoError(t, err)
	awaitPhase(api.RolloutAwaitingApproval)
	require.Len(t, fleet.Sent(), api.MaxRolloutMembers/2)
	require.NoError(t, temporal.SignalWorkflow(ctx, id, "", api.SignalApprove, map[string]int{"wave": 2}))
	done := awaitPhase(api.RolloutDone)
	require.Len(t, fleet.Sent(), api.MaxRolloutMembers, "each takes one generation")
	require.Equal(t, api.MemberStatus{Name: "cluster-0999", State: api.MemberDone, Generation: 2}, done.Waves[1].Members[499])

	var runs *workflowservice.ListWorkflowExecutionsResponse
	await(func() bool {
		runs, err = temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{})
		return err == nil && !slices.ContainsFunc(runs.GetExecutions(), func(run *workflowpb.WorkflowExecutionInfo) bool {
			return run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
		})
	})
	var events int64
	for _, run := range runs.GetExecutions() {
		t.Logf("%s: %d events, %d KiB", run.GetStatus(), run.GetHistoryLength(), run.GetHistorySizeBytes()>>10)
		require.Less(t, run.GetHistoryLength(), int64(longHistoryEvents+50))
		require.Less(t, run.GetHistorySizeBytes(), int64(longRolloutBytes+1<<20))
		events += run.GetHistoryLength()
	}
	require.Greater(t, events, int64(longHistoryEvents+50), "one run would have been enough")
}

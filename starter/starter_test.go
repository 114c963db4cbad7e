package starter_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
	"github.com/slipway-eks/slipway/starter"
)

// scriptedApply stands in for ApplyCluster: it refuses a spec without a region, and otherwise ends when told to.
func scriptedApply(ctx workflow.Context, request api.ApplyRequest) (api.Status, error) {
	var accepted api.Accepted
	if err := workflow.SetQueryHandler(ctx, api.QueryAccepted, func() (api.Accepted, error) { return accepted, nil }); err != nil {
		return api.Status{}, err
	}
	if request.Spec.AWS.Region == "" {
		invalid := api.Invalid(api.Problem{Field: "aws.region", Message: "is required"})
		return api.Status{}, temporal.NewNonRetryableApplicationError(invalid.Message, string(invalid.Type), nil, invalid.Problems)
	}
	accepted = api.Accepted{Name: request.Spec.Name, Generation: 1, Changed: true}
	workflow.GetSignalChannel(ctx, "finish").Receive(ctx, nil)
	return api.Status{Name: request.Spec.Name, Phase: api.PhaseReady}, nil
}

// scriptedCluster stands in for ReconcileCluster: it holds a status until it is paused.
func scriptedCluster(ctx workflow.Context, status api.Status) error {
	if err := workflow.SetQueryHandler(ctx, api.QueryStatus, func() (api.Status, error) { return status, nil }); err != nil {
		return err
	}
	if err := scriptAddons(ctx, &status); err != nil {
		return err
	}
	workflow.GetSignalChannel(ctx, api.SignalPause).Receive(ctx, nil)
	status.Paused = true
	return workflow.Await(ctx, func() bool { return false })
}

// The parts run in order on one server: first with no worker, then with one, then with a dead one.
func TestAgainstTemporal(t *testing.T) {
	ctx := t.Context()
	server, err := devserver.Start(ctx, devserver.Options{})
	sandboxtest.RequireStarted(t, err)
	t.Cleanup(server.Stop)
	t.Setenv("TEMPORAL_ADDRESS", server.Address)
	t.Setenv("TEMPORAL_NAMESPACE", devserver.Namespace)
	connection, _, err := starter.DialTemporal(ctx, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(connection.Close)
	slipway := starter.New(connection)
	valid := api.ApplyRequest{Spec: api.Spec{Name: "demo", AWS: api.AWS{Region: "us-east-1"}}}

	t.Run("a new namespace has no clusters to filter", func(t *testing.T) {
		clusters, err := slipway.List(ctx, starter.Filter{Phase: api.PhaseReady})
		require.NoError(t, err)
		assert.Empty(t, clusters)
	})

	startClusters(t, connection)

	t.Run("listing needs no worker", func(t *testing.T) {
		list := func(t require.TestingT, filter starter.Filter) []api.Summary {
			clusters, err := slipway.List(ctx, filter)
			require.NoError(t, err)
			return clusters
		}
		one := api.Summary{Name: "one", Phase: api.PhaseReady, Region: "us-east-1"}
		two := api.Summary{Name: "two", Phase: api.PhaseDegraded, Region: "eu-west-1"}
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.Equal(t, []api.Summary{one, two}, list(t, starter.Filter{}))
		}, 30*time.Second, 50*time.Millisecond)
		assert.Equal(t, []api.Summary{two}, list(t, starter.Filter{Phase: api.PhaseDegraded, Region: "eu-west-1"}))
		assert.Empty(t, list(t, starter.Filter{Region: "x' OR SlipwayPhase = 'Ready"}))
	})

	t.Run("no worker has ever polled", func(t *testing.T) {
		_, err := slipway.Apply(ctx, valid)
		assert.Equal(t, api.Unavailable, api.TypeOf(err))
		assert.ErrorContains(t, err, "no Slipway worker")
	})

	running := worker.New(connection, api.TaskQueue, worker.Options{})
	running.RegisterWorkflowWithOptions(scriptedApply, workflow.RegisterOptions{Name: api.WorkflowApplyCluster})
	running.RegisterWorkflowWithOptions(scriptedCluster, workflow.RegisterOptions{Name: api.WorkflowReconcileCluster})
	running.RegisterWorkflowWithOptions(scriptedPlan, workflow.RegisterOptions{Name: api.WorkflowPlanCluster})
	running.RegisterWorkflowWithOptions(troubledCluster, workflow.RegisterOptions{Name: troubledWorkflow})
	require.NoError(t, running.Start())

	t.Run("a request is accepted, and outlives the wait for it", func(t *testing.T) {
		request, err := slipway.StartApply(ctx, valid)
		require.NoError(t, err)
		assert.Regexp(t, `^apply/demo/\w+$`, request.WorkflowID())
		accepted, err := request.WaitAccepted(ctx)
		require.NoError(t, err)
		assert.Equal(t, api.Accepted{Name: "demo", Generation: 1, Changed: true}, accepted)

		interrupted, cancel := context.WithCancel(ctx)
		cancel()
		_, err = request.Wait(interrupted)
		require.ErrorIs(t, err, context.Canceled)

		require.NoError(t, connection.SignalWorkflow(ctx, request.WorkflowID(), "", "finish", nil))
		status, err := request.Wait(ctx)
		require.NoError(t, err)
		assert.Equal(t, api.PhaseReady, status.Phase)
		afterwards, err := request.WaitAccepted(ctx)
		require.NoError(t, err)
		assert.Equal(t, accepted, afterwards)
	})

	t.Run("a refusal keeps its type and problems", func(t *testing.T) {
		request, err := slipway.StartApply(ctx, api.ApplyRequest{})
		require.NoError(t, err)
		_, err = request.WaitAccepted(ctx)
		assert.Equal(t, api.Invalid(api.Problem{Field: "aws.region", Message: "is required"}), err)
	})

	t.Run("only an open workflow with a spec is a cluster", func(t *testing.T) {
		require.NoError(t, slipway.Pause(ctx, "one"))
		status, err := slipway.Status(ctx, "one")
		require.NoError(t, err)
		assert.True(t, status.Paused)
		for _, name := range []string{"absent", "empty", "closed"} {
			_, err := slipway.Spec(ctx, name)
			assert.Equal(t, api.NotFound, api.TypeOf(err), name)
			assert.Equal(t, api.NotFound, api.TypeOf(slipway.Resume(ctx, name)), name)
		}
	})

	t.Run("a plan comes back", func(t *testing.T) {
		plan, err := slipway.Plan(ctx, api.ApplyRequest{Spec: valid.Spec, Purge: true})
		require.NoError(t, err)
		assert.Equal(t, api.Plan{Name: "demo", NeedsAllowDelete: true}, plan)
	})
	t.Run("addons are read and changed", func(t *testing.T) { testAddons(t, connection) })
	t.Run("awaiting ends as the status says", func(t *testing.T) { testAwait(t, connection) })
	t.Run("a workflow is in trouble", func(t *testing.T) { testTrouble(t, connection) })

	running.Stop()
	slipway.WorkerTimeout = time.Second

	t.Run("a request that a dead worker never took is withdrawn", func(t *testing.T) {
		require.NoError(t, slipway.CheckWorker(ctx), "Temporal should still list the dead poller")
		_, err := slipway.Apply(ctx, valid)
		assert.Equal(t, api.Unavailable, api.TypeOf(err))
		assert.ErrorContains(t, err, "withdrawn, and changes nothing")
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			count, err := connection.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
				Query: "WorkflowType = 'ApplyCluster' AND ExecutionStatus = 'Terminated'",
			})
			require.NoError(t, err)
			assert.EqualValues(t, 1, count.GetCount())
		}, 30*time.Second, 50*time.Millisecond)

		_, err = slipway.Status(ctx, "one")
		assert.ErrorContains(t, err, "no Slipway worker")
		_, err = slipway.DeleteAddon(ctx, "one", api.DeleteAddonRequest{Name: "keda"})
		assert.ErrorContains(t, err, "no Slipway worker")
	})
}

func startClusters(t *testing.T, connection client.Client) {
	t.Helper()
	attributes := map[string]enums.IndexedValueType{}
	for _, name := range api.SearchAttributes() {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	_, err := connection.OperatorService().AddSearchAttributes(t.Context(),
		&operatorservice.AddSearchAttributesRequest{Namespace: devserver.Namespace, SearchAttributes: attributes})
	require.NoError(t, err)
	for _, status := range []api.Status{
		{Name: "one", Generation: 1, Phase: api.PhaseReady, Region: "us-east-1"},
		{Name: "two", Generation: 1, Phase: api.PhaseDegraded, Region: "eu-west-1"},
		{Name: "closed", Generation: 1, Phase: api.PhaseReady},
		{Name: "empty"},
	} {
		options := client.StartWorkflowOptions{ID: api.ClusterWorkflowID(status.Name), TaskQueue: api.TaskQueue}
		if status.Generation > 0 {
			options.TypedSearchAttributes = temporal.NewSearchAttributes(
				temporal.NewSearchAttributeKeyKeyword(api.AttributePhase).ValueSet(string(status.Phase)),
				temporal.NewSearchAttributeKeyKeyword(api.AttributeRegion).ValueSet(status.Region))
		}
		// The namespace learns of new search attributes a moment later.
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			_, err := connection.ExecuteWorkflow(t.Context(), options, api.WorkflowReconcileCluster, status)
			require.NoError(collect, err)
		}, 30*time.Second, 50*time.Millisecond)
	}
	require.NoError(t, connection.TerminateWorkflow(t.Context(), api.ClusterWorkflowID("closed"), "", "test"))
}

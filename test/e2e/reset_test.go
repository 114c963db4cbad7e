package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

// reset takes a workflow back to its first task, or with "LastWorkflowTask" to its last.
func (w world) reset(workflowID, to string, flags ...string) {
	w.t.Helper()
	w.Run("temporal", append([]string{"workflow", "reset", "--workflow-id", workflowID, "--type", to, "--reason", "habit"}, flags...)...)
}

func (w world) resultOf(workflowID string) error {
	return w.Temporal.GetWorkflow(w.Context(), workflowID, "").Get(w.Context(), nil)
}

func (w world) describe(workflowID string) *client.WorkflowExecutionDescription {
	return harness.Must(w.Temporal.DescribeWorkflow(w.Context(), workflowID, ""))(w.t)
}

// page is what the UI shows of a workflow.
func (w world) page(workflowID string) string {
	var metadata sdk.WorkflowMetadata
	require.NoError(w.t, harness.Must(w.Temporal.QueryWorkflow(w.Context(), workflowID, "", "__temporal_workflow_metadata"))(w.t).Get(&metadata))
	return metadata.GetCurrentDetails()
}

func (w world) awaitPage(workflowID, text string) {
	w.t.Helper()
	w.Eventually("the page of "+workflowID+" says "+text, func() bool { return strings.Contains(w.page(workflowID), text) })
}

func (w world) awaitWatchers(count int) {
	w.t.Helper()
	w.Eventually(fmt.Sprint(count, " watchers run"), func() bool {
		return len(w.workflows(`WorkflowType = "WatchCluster" AND ExecutionStatus = "Running"`).GetExecutions()) == count
	})
}

func TestResetOfALiveClusterLosesNothing(t *testing.T) {
	w := newWorld(t)
	running := w.StartWorker(harness.QuickTakeover)
	owner := w.ownersCluster("habit", "API")
	first := w.start(imported("habit", withMetricsServer))
	id := harness.Must(first.Wait(w.Context()))(t).ID
	w.Run("slipway", "addon", "install", "habit", "keda")
	managedAt := func(generation int) {
		t.Helper()
		status := w.AwaitStatus("habit", "is Ready", func(status api.Status) bool { return status.Phase == api.PhaseReady })
		require.Equal(t, []any{id, int64(generation)}, []any{status.ID, status.Generation})
		heals(owner)
		w.awaitWatchers(1)
	}

	w.reset("cluster/habit", "FirstWorkflowTask")
	w.awaitEvent("habit", api.EventRecovered, "generation 2")
	managedAt(2)

	// No task has heard of this pause when the run is closed.
	running.Stop()
	require.NoError(t, w.Temporal.SignalWorkflow(w.Context(), "cluster/habit", "", api.SignalPause, nil))
	w.reset("cluster/habit", "LastWorkflowTask")
	w.StartWorker(harness.QuickTakeover)
	require.True(t, w.Settled("habit").Paused)

	// The cluster's own record knows neither this spec nor who waits for it.
	waiting := w.start(imported("habit", "addons: [{name: metrics-server}, {name: keda}, {name: cert-manager}]"))
	w.awaitPage(waiting.WorkflowID(), "The cluster is paused")
	require.Contains(t, w.page(waiting.WorkflowID()), "[cluster/habit](/namespaces/"+w.Namespace+"/workflows/cluster%2Fhabit)")
	require.NoError(t, w.Temporal.TerminateWorkflow(w.Context(), "cluster/habit", "", "a slip of the hand"))
	w.reset("cluster/habit", "LastWorkflowTask")
	w.awaitEvent("habit", api.EventRecovered, "generation 3")
	require.True(t, w.Status("habit").Paused)
	held := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "GetRole"})
	w.Run("slipway", "resume", "habit")
	w.awaitPage(waiting.WorkflowID(), "**Now:** aws-auth: access roles")
	w.clearFault(held)
	require.EqualValues(t, 3, harness.Must(waiting.Wait(w.Context()))(t).ObservedGeneration)
	managedAt(3)

	// Finished work that is reset does nothing.
	revisions := owner.Revisions()
	for _, to := range []string{"LastWorkflowTask", "FirstWorkflowTask"} {
		w.reset(first.WorkflowID(), to)
		require.ErrorContains(t, w.resultOf(first.WorkflowID()), "start a new ApplyCluster")
	}
	w.reset("import/habit/1", "FirstWorkflowTask")
	require.ErrorContains(t, w.resultOf("import/habit/1"), "was reset, and does nothing")
	managedAt(3)
	require.Equal(t, revisions, owner.Revisions())
}

func TestDeletionOutlastsCancelAndIsNeverRepeated(t *testing.T) {
	w := newWorld(t)
	w.StartWorker(harness.QuickTakeover)
	w.ownersCluster("twice", "API")
	old := w.apply(imported("twice", ""))
	oldRun := w.describe("cluster/twice").WorkflowExecution.RunID

	held := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "DeleteRole"})
	deletion := harness.Must(w.Slipway.StartDelete(w.Context(), api.DeleteRequest{Name: "twice", Action: api.ActionDetach}))(t)
	w.awaitFault(held)
	require.NoError(t, w.Temporal.CancelWorkflow(w.Context(), deletion.WorkflowID(), ""))
	w.awaitPage(deletion.WorkflowID(), "It goes on")
	w.clearFault(held)
	require.NotEmpty(t, harness.Must(deletion.Wait(w.Context()))(t).Removed)

	gone := func() {
		t.Helper()
		require.NoError(t, w.resultOf("cluster/twice"))
		require.Contains(t, w.page("cluster/twice"), "twice was detached")
		require.NotContains(t, w.page("cluster/twice"), "Addons")
	}
	gone()
	require.Empty(t, w.WritesDuring(func() {
		w.reset("cluster/twice", "FirstWorkflowTask")
		gone()
	}))

	// Neither the old request nor the old run can reach a newer cluster of that name.
	newer := w.apply(imported("twice", ""))
	require.Empty(t, w.WritesDuring(func() {
		w.reset(deletion.WorkflowID(), "FirstWorkflowTask")
		require.ErrorContains(t, w.resultOf(deletion.WorkflowID()), "start a new DeleteCluster")
		_, err := w.Slipway.Delete(w.Context(), api.DeleteRequest{Name: "twice", Action: api.ActionDetach, ID: old.ID})
		require.Contains(t, w.failure(api.Conflict, err), newer.ID)
		_, err = w.Slipway.Delete(w.Context(), api.DeleteRequest{Name: "twice", Action: api.ActionDestroy, Recover: true, Region: "eu-west-1"})
		require.Contains(t, w.failure(api.Conflict, err), `in the region "us-east-1"`)
		require.Equal(t, newer.ID, harness.Must(w.Slipway.Delete(w.Context(), api.DeleteRequest{Name: "twice", Action: api.ActionForget, DryRun: true}))(t).ID)
		w.reset("cluster/twice", "LastWorkflowTask", "--run-id", oldRun)
		w.awaitEvent("twice", api.EventRecovered, "generation 1")
		status := w.Settled("twice")
		require.Equal(t, []any{newer.ID, api.PhaseReady}, []any{status.ID, status.Phase})
	}))
	w.awaitWatchers(1)
}

func TestAnyWorkflowIDWorksOrIsRefusedPlainly(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	w.ownersCluster("named", "API")
	apply := func(id string) []string {
		return append(execute("ApplyCluster", `{"spec": {"name": "named", "mode": "imported", "aws": {"region": "us-east-1"}}}`), "--workflow-id", id)
	}
	require.Contains(t, w.Fails(1, "temporal", apply("cluster/named")...), "start that with any other id")
	// The first pass gives its child this id.
	w.Run("temporal", apply("import/named/1")...)
	require.Contains(t, w.Fails(1, "temporal", "workflow", "query", "--workflow-id", "cluster/named", "--name", "addon", "--input", `{"name": "nope"}`), `has no addon "nope"`)

	// The refused request is then the latest run under the cluster's id.
	id := w.Status("named").ID
	require.NoError(t, w.Temporal.TerminateWorkflow(w.Context(), "cluster/named", "", "a slip of the hand"))
	w.Fails(1, "temporal", apply("cluster/named")...)
	require.Equal(t, id, w.apply(imported("named", ""), "--recover").ID)
}

func TestStateOfANewerReleaseIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	// Only continue-as-new can give the workflow a state.
	newer := worker.New(w.Temporal, "newer", worker.Options{})
	newer.RegisterWorkflowWithOptions(func(ctx workflow.Context, input json.RawMessage) error {
		return workflow.NewContinueAsNewError(workflow.WithWorkflowTaskQueue(ctx, api.TaskQueue), api.WorkflowReconcileCluster, input)
	}, workflow.RegisterOptions{Name: api.WorkflowReconcileCluster})
	require.NoError(t, newer.Start())
	defer newer.Stop()

	for name, test := range map[string]struct{ state, cause string }{
		"field":  {`{"desired": {"generation": 1, "record": {"spec": {"autoPilot": true}}}}`, `unknown field "autoPilot"`},
		"format": {`{"format": 99, "desired": {"generation": 1}}`, "format 99"},
	} {
		options := client.StartWorkflowOptions{ID: api.ClusterWorkflowID(name), TaskQueue: "newer"}
		harness.Must(w.Temporal.ExecuteWorkflow(w.Context(), options, api.WorkflowReconcileCluster, json.RawMessage(`{"state": `+test.state+`}`)))(t)
		var said string
		w.Eventually("the task has failed", func() bool {
			for _, event := range w.History(options.ID, "") {
				said = cmp.Or(said, event.GetWorkflowTaskFailedEventAttributes().GetFailure().GetMessage())
			}
			return said != ""
		})
		require.Contains(t, said, "a newer Slipway wrote this")
		require.Contains(t, said, test.cause)
		require.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, w.describe(options.ID).Status)
		require.False(t, slices.ContainsFunc(w.History(options.ID, ""), func(event *history.HistoryEvent) bool {
			return event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
		}))
	}
}

package worker

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
	"github.com/slipway-eks/slipway/internal/watcher"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/workflows"
)

func TestEveryMetricOfTheAlertsAndTheDashboardIsExported(t *testing.T) {
	ctx, logger := t.Context(), slog.New(slog.DiscardHandler)
	server, err := devserver.Start(ctx, devserver.Options{})
	sandboxtest.RequireStarted(t, err)
	defer server.Stop()
	sdk, err := NewTemporalMetrics(logger)
	require.NoError(t, err)
	connection, err := client.Dial(client.Options{HostPort: server.Address, Logger: log.NewStructuredLogger(logger), MetricsHandler: sdk})
	require.NoError(t, err)
	defer connection.Close()
	_, err = ensureSearchAttributes(ctx, connection, devserver.Namespace, logger)
	require.NoError(t, err)

	running := worker.New(connection, api.TaskQueue, worker.Options{})
	running.RegisterWorkflowWithOptions(func(workflow.Context) error { panic("a stalled cluster") }, workflow.RegisterOptions{Name: api.WorkflowReconcileCluster})
	require.NoError(t, running.Start())
	defer running.Stop()
	slipway := starter.New(connection)
	for name, paused := range map[string]bool{"held": true, "free": false} {
		attributes := []temporal.SearchAttributeUpdate{temporal.NewSearchAttributeKeyKeyword(api.AttributePhase).ValueSet(string(api.PhaseUpgrading))}
		if paused {
			attributes = append(attributes, temporal.NewSearchAttributeKeyBool(api.AttributePaused).ValueSet(true))
		}
		_, err = connection.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: api.ClusterWorkflowID(name), TaskQueue: api.TaskQueue, TypedSearchAttributes: temporal.NewSearchAttributes(attributes...),
			Memo: map[string]any{api.MemoTraits: api.Traits{NodeImages: []api.ImageStatus{{Nodes: "group/main", Release: "1.36.0-20260101"}}}},
		}, api.WorkflowReconcileCluster)
		require.NoError(t, err)
	}
	_, err = connection.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: api.RolloutWorkflowID("keda"), TaskQueue: "nobody"}, api.WorkflowRolloutFleet)
	require.NoError(t, err)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		paused, err := slipway.List(ctx, starter.Filter{Paused: true})
		require.NoError(t, err)
		require.Equal(t, []api.Summary{{Name: "held", Phase: api.PhaseUpgrading, Paused: true}}, paused)
		rollouts, err := slipway.Rollouts(ctx)
		require.NoError(t, err)
		require.Len(t, rollouts, 1)
	}, time.Minute, 100*time.Millisecond)

	metrics := newMetrics(slipway)
	metrics.drift("free", watcher.Observation{Repaired: true})
	metrics.awsCall("EC2", "CreateVpc", true)
	metrics.delivery("ops", nil)
	metrics.pass("free", workflows.WorkCheck, "")
	monitor, err := serveMonitoring(ctx, "127.0.0.1:0", connection, metrics, sdk)
	require.NoError(t, err)
	defer monitor.close()

	alerts, err := os.ReadFile("../deploy/prometheus/alerts.yaml")
	require.NoError(t, err)
	dashboard, err := os.ReadFile("../deploy/grafana/dashboard.json")
	require.NoError(t, err)
	require.True(t, json.Valid(dashboard))
	named := regexp.MustCompile(`\b(?:slipway|temporal)_\w+`).FindAllString(string(alerts)+string(dashboard), -1)
	require.Contains(t, named, "temporal_workflow_task_execution_failed_total")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+monitor.address+"/metrics", nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		for _, line := range append(named, `slipway_cluster_paused{cluster="held"} 1`, `slipway_cluster_paused{cluster="free"} 0`) {
			assert.True(t, regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(line)+`($|[ {])`).Match(page), "%s is not exported", line)
		}
		assert.Regexp(t, `temporal_workflow_task_execution_failed_total{.*workflow_type="ReconcileCluster"`, string(page))
	}, time.Minute, 200*time.Millisecond)
}

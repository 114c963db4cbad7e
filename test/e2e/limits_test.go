package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/internal/sandbox/chartrepo"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/test/harness"
)

var wholeLimits = flag.Bool("whole", false, "take the TestLimit... tests to every limit at once, as `make limits` does")

// upTo is the limit under -whole, and otherwise a number that is quicker.
func upTo(limit, quick int) int {
	if *wholeLimits {
		return limit
	}
	return quick
}

// tinyChart has one ConfigMap.
func (w world) tinyChart() api.Chart {
	dir := w.t.TempDir()
	require.NoError(w.t, os.MkdirAll(filepath.Join(dir, "tiny", "templates"), 0o750))
	for name, content := range map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: tiny, version: 1.0.0}", "templates/map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}",
	} {
		require.NoError(w.t, os.WriteFile(filepath.Join(dir, "tiny", name), []byte(content), 0o600))
	}
	server := httptest.NewServer(harness.Must(chartrepo.New(dir))(w.t))
	w.t.Cleanup(server.Close)
	return api.Chart{Repository: server.URL + "/charts", Name: "tiny", Version: "1.0.0"}
}

// largestSpec has as many bytes as a spec may, spread over the parts that steps carry.
func (w world) largestSpec(name string) api.Spec {
	w.HostedZone("example.com")
	large, chart := w.request(managed(name, "dns: {zones: [example.com]}")).Spec, w.tinyChart()
	large.NodeGroups = []api.NodeGroup{{Name: "system"}}
	for i := range upTo(api.MaxNodeGroups, 8) - 1 {
		large.NodeGroups = append(large.NodeGroups, api.NodeGroup{Name: fmt.Sprint("group-", i), Min: new(int32(0))})
	}
	for i := range upTo(api.MaxAddons, 20) {
		large.Addons = append(large.Addons, api.Addon{Name: fmt.Sprint("app-", i), Namespace: "apps", Chart: chart})
	}
	filler := strings.Repeat("k", 390)
	for i := 0; ; i++ {
		grown := large
		grown.DNS.Records = append(grown.DNS.Records, api.Record{Name: fmt.Sprintf("s%d.example.com", i), Type: "TXT", Values: []string{filler}})
		grown.Addons = append([]api.Addon{}, large.Addons...)
		grown.Addons[0].Values = fmt.Appendf(nil, `{"padding":%q}`, strings.Repeat(filler, i))
		if len(spec.Validate(spec.WithDefaults(grown))) > 0 {
			require.Greater(w.t, len(harness.Must(json.Marshal(spec.WithDefaults(large)))(w.t)), api.MaxSpecBytes-1024)
			return large
		}
		large = grown
	}
}

// sendUpdates sends as many applies at once as Temporal takes, and each again for as long as the cluster is busy.
func (w world) sendUpdates(name string, count int, args func(i int) []any) error {
	var crowd errgroup.Group
	crowd.SetLimit(10)
	for i := range count {
		crowd.Go(func() error {
			for {
				handle, err := w.Temporal.UpdateWorkflow(w.t.Context(), client.UpdateWorkflowOptions{
					WorkflowID: api.ClusterWorkflowID(name), UpdateName: api.UpdateApply, Args: args(i), WaitForStage: client.WorkflowUpdateStageCompleted,
				})
				if err == nil {
					err = handle.Get(w.t.Context(), nil)
				}
				if err == nil || !strings.Contains(err.Error(), "type: "+api.Busy) {
					return err
				}
			}
		})
	}
	return crowd.Wait()
}

// largestHistory also requires that Temporal has ended no workflow of the cluster's, but for its watchers.
func (w world) largestHistory() (events, bytes int64) {
	for _, run := range w.workflows(`WorkflowType != "WatchCluster" AND WorkflowType != "ApplyCluster"`).GetExecutions() {
		require.NotEqual(w.t, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, run.GetStatus(), run.GetExecution().GetWorkflowId())
		info := harness.Must(w.Temporal.DescribeWorkflow(w.Context(), run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId()))(w.t).RawResponse.GetWorkflowExecutionInfo()
		events, bytes = max(events, info.GetHistoryLength()), max(bytes, info.GetHistorySizeBytes())
	}
	return events, bytes
}

func TestLimitOfASpecsSize(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	large := w.largestSpec("vast")
	before, start := w.Resources(), time.Now()
	slow := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "CreateCluster"})
	request := harness.Must(w.Slipway.StartApply(w.Context(), api.ApplyRequest{Spec: large}))(t)
	w.awaitFault(slow)

	// No two in a row are alike, so each is judged. Together they would pass Temporal's 50 MB.
	run := w.describe("cluster/vast").WorkflowExecution.RunID
	require.NoError(t, w.sendUpdates("vast", 50, func(i int) []any {
		return []any{api.ApplyRequest{Spec: large, IgnoreFindings: []string{fmt.Sprint(i)}}}
	}))
	w.Eventually("a new run has taken the pass over", func() bool { return w.describe("cluster/vast").WorkflowExecution.RunID != run })
	w.clearFault(slow)
	status := harness.Must(request.Wait(t.Context()))(t)
	require.Len(t, status.Addons, len(large.Addons)+len(essentials()))
	require.Equal(t, len(large.NodeGroups), w.Count("CreateNodegroup"))
	harness.Must(w.Slipway.Delete(t.Context(), api.DeleteRequest{Name: "vast", Action: api.ActionDestroy}))(t)
	require.Equal(t, before, w.Resources())
	events, bytes := w.largestHistory()
	t.Logf("figures: %d addons and %d node groups in %.0f s; the largest history has %d events and %.1f MiB",
		len(large.Addons), len(large.NodeGroups), time.Since(start).Seconds(), events, float64(bytes)/(1<<20))
}

func TestLimitOfWaitingRequests(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	w.ownersCluster("queue", "API")
	w.apply(imported("queue", ""))
	w.Run("slipway", "pause", "queue")
	request, start := w.request(imported("queue", withMetricsServer)), time.Now()

	var waiting []client.WorkflowRun
	for range upTo(lifecycle.MaxWaiters, 30) {
		waiting = append(waiting, harness.Must(w.Temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: api.TaskQueue}, api.WorkflowApplyCluster, request))(t))
	}
	// The others are waiters whose workflows have ended, which cost the cluster's workflow the same.
	require.NoError(t, w.sendUpdates("queue", lifecycle.MaxWaiters-len(waiting), func(i int) []any {
		return []any{request, lifecycle.Execution{WorkflowID: fmt.Sprint("ended-", i)}}
	}))
	for _, run := range waiting {
		w.Eventually("the request is taken", func() bool {
			var accepted api.Accepted
			answer, err := w.Temporal.QueryWorkflow(t.Context(), run.GetID(), "", api.QueryAccepted)
			return err == nil && answer.Get(&accepted) == nil && accepted.Generation == 2
		})
	}
	_, err := w.Slipway.Apply(w.Context(), request)
	require.Contains(t, w.failure(api.Refused, err), "2000 requests already wait")

	taken := time.Now()
	require.NoError(t, w.Slipway.Resume(w.Context(), "queue"))
	for _, run := range waiting {
		var status api.Status
		require.NoError(t, run.Get(t.Context(), &status))
		require.Equal(t, api.PhaseReady, status.Phase)
	}
	events, bytes := w.largestHistory()
	t.Logf("figures: %d workflows among %d waiters, taken in %.0f s and answered in %.0f s; the largest history has %d events and %.1f MiB",
		len(waiting), lifecycle.MaxWaiters, taken.Sub(start).Seconds(), time.Since(taken).Seconds(), events, float64(bytes)/(1<<20))
}

package e2e

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

func TestFrozenWorkerWritesNothingWhenItWakes(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	frozen := w.StartWorker(harness.QuickTakeover)
	// It is frozen between finding that these are missing and making them. The answers reach its sockets meanwhile.
	var holds []int
	for _, look := range []string{"DescribeLogGroups", "DescribeInternetGateways"} {
		holds = append(holds, w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: look, Count: 1}))
	}
	w.start(managed("thawed", ""))
	for _, hold := range holds {
		w.awaitFault(hold)
	}
	require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))
	for _, hold := range holds {
		w.clearFault(hold)
	}

	w.StartWorker(harness.QuickTakeover)
	// Not by the command, which may give up while the frozen worker's open polls swallow tasks.
	deletion := harness.Must(w.Temporal.ExecuteWorkflow(w.Context(), client.StartWorkflowOptions{TaskQueue: api.TaskQueue},
		api.WorkflowDeleteCluster, api.DeleteRequest{Name: "thawed", Action: api.ActionDestroy}))(t)
	require.NoError(t, deletion.Get(w.Context(), nil))

	ended := regexp.MustCompile(`msg="(Activity error|created).*ActivityType=Ensure(LogGroup|InternetGateway) `)
	require.Empty(t, w.WritesDuring(func() {
		require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
		w.Eventually("both late attempts have ended", func() bool { return len(ended.FindAllString(frozen.Log(), -1)) >= 2 })
	}))
	require.Equal(t, before, w.Resources())
}

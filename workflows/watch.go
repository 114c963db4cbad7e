package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// typeNoRoom is the failure of a WatchCluster that no worker took.
const typeNoRoom = "NoRoom"

// WatchInput is the input of WatchCluster.
type WatchInput struct {
	Pass
	activities.Watched
}

// WatchCluster has Temporal keep the cluster's watcher on some worker. It writes no history while it runs.
func (w *Workflows) WatchCluster(ctx workflow.Context, in WatchInput) error {
	if err := checkParent(ctx, in.Pass); err != nil {
		return err
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: "Repair the addons, and run the controllers", TaskQueue: api.PoolWatchTaskQueue(in.Cluster.Spec.WorkerPool),
		ScheduleToStartTimeout: lifecycle.WatcherPatience,
		StartToCloseTimeout:    10 * 365 * 24 * time.Hour,
		HeartbeatTimeout:       cmp.Or(w.WatcherTimeout, w.HeartbeatTimeout),
		// Attempts add up over the years, so the pause between them must not grow.
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 1},
	})
	input := activities.Input[activities.Watched]{Cluster: in.Cluster, Infrastructure: in.Infrastructure, Params: in.Watched}
	err := start(ctx, activities.NameWatch, input).Get(ctx, nil)
	if wasNotTaken(err) {
		return failf(typeNoRoom, "no worker had room for the watcher within %s", lifecycle.WatcherPatience)
	}
	return fail(err)
}

// startWatcher's child outlives the pass that starts it.
func (s *shell) startWatcher(watched lifecycle.Watched) {
	cancel(&s.cancelWatcher)
	var watching workflow.Context
	watching, s.cancelWatcher = workflow.WithCancel(s.steady)
	name := s.state.Run.Name
	input := WatchInput{s.pass(cluster.PartAccess, cluster.PartNodePools, cluster.PartZones, cluster.PartDNSRecords), watched}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(watching, workflow.ChildWorkflowOptions{
		WorkflowID: fmt.Sprintf("watch/%s/%d", name, watched.Epoch), StaticSummary: "Watch " + name,
	}), api.WorkflowWatchCluster, input)
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		err := child.Get(ctx, nil)
		if watching.Err() != nil {
			return nil
		}
		workflow.GetLogger(ctx).Warn("the watcher has ended", "cluster", name, "error", err)
		return lifecycle.WatcherEnded{Epoch: watched.Epoch, NoRoom: isOfType(err, typeNoRoom)}
	})
}

// Package workflows runs Slipway's steps in Temporal. It is deterministic and does no I/O.
//
// ApplyCluster and DeleteCluster hand a request to ReconcileCluster, the one
// workflow that owns a cluster, and wait for its word. ReconcileCluster carries out
// what package lifecycle decides, and runs the others as children, each of which runs a blueprint.
package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/notify"
)

// Workflows holds the worker's settings. None of them decides a step, so workers may differ in them.
type Workflows struct {
	// HeartbeatTimeout is how long a dead worker's step stays with it.
	HeartbeatTimeout time.Duration
	// WatcherTimeout takes its place for a watcher, if the workers notice by themselves that one of them has died.
	WatcherTimeout time.Duration
	// LongestRetryPause is where the pause between a step's attempts stops doubling.
	LongestRetryPause time.Duration
	// CheckInterval is the mean time between two looks at a cluster's AWS resources.
	CheckInterval time.Duration
	// PassEnded is told of each pass, for metrics, and never on replay. It may be nil.
	PassEnded func(cluster string, work Work, failure api.ErrorType)
	// Catalog is read only by queries, which leave no history.
	Catalog addon.Catalog
	// HasPausedAttribute says that the namespace has [api.AttributePaused].
	HasPausedAttribute bool
	// HasLabelsAttribute says the same of [api.AttributeLabels].
	HasLabelsAttribute bool
	// Webhooks are those of the worker's configuration. Only their names go into a history.
	Webhooks notify.Targets
}

// Work is how much a pass does.
type Work = lifecycle.Work

// The kinds of pass. Each includes those before it.
const (
	// WorkCheck only looks.
	WorkCheck = lifecycle.WorkCheck
	// WorkRepair runs every step, but leaves addons that have failed to a person.
	WorkRepair = lifecycle.WorkRepair
	// WorkFull runs every step.
	WorkFull = lifecycle.WorkFull
)

// Register adds every workflow to a worker or a replayer, which should also have [SignalOrder].
func (w *Workflows) Register(registry worker.WorkflowRegistry) {
	register := func(name string, function any) {
		registry.RegisterWorkflowWithOptions(function, workflow.RegisterOptions{Name: name})
	}
	register(api.WorkflowApplyCluster, guard(w.ApplyCluster, refuseRequest))
	register(api.WorkflowPlanCluster, guard(w.PlanCluster, refuseRequest))
	register(api.WorkflowDiagnoseCluster, guard(w.DiagnoseCluster, refuseRequest))
	register(api.WorkflowDeleteCluster, guard(w.DeleteCluster, refuseRequest))
	register(api.WorkflowRollbackCluster, guard(w.RollbackCluster, refuseRequest))
	register(api.WorkflowRolloutFleet, guard(w.RolloutFleet, recallRolloutAfterReset))
	register(api.WorkflowSendNotification, guardPlain(w.SendNotification, refuseWork))
	register(api.WorkflowSleepCluster, guardPlain(w.SleepCluster, refuseWork))
	register(api.WorkflowWakeCluster, guardPlain(w.WakeCluster, refuseWork))
	register(api.WorkflowReconcileCluster, guardPlain(w.ReconcileCluster, recallAfterReset))
	register(api.WorkflowProvisionCluster, guard(w.ProvisionCluster, refuseWork))
	register(api.WorkflowImportCluster, guard(w.ProvisionCluster, refuseWork))
	register(api.WorkflowInstallAddon, guardPlain(w.InstallAddon, refuseWork))
	register(api.WorkflowRemoveAddon, guardPlain(w.RemoveAddon, refuseWork))
	register(api.WorkflowUpgradeCluster, guard(w.UpgradeCluster, refuseWork))
	register(api.WorkflowWatchCluster, guardPlain(w.WatchCluster, refuseWork))
	register(api.WorkflowDetachCluster, guardPlain(w.DetachCluster, refuseWork))
	register(api.WorkflowDrainCluster, guardPlain(w.DrainCluster, refuseWork))
	register(api.WorkflowDestroyCluster, guard(w.DestroyCluster, refuseWork))
	register(api.WorkflowSyncLoadBalancer, guard(w.SyncLoadBalancer, refuseWork))
	register(api.WorkflowSyncDNS, guard(w.SyncDNS, refuseWork))
	register(api.WorkflowSyncVolume, guard(w.SyncVolume, refuseWork))
}

// start schedules an activity by its name.
func start[In, Out any](ctx workflow.Context, name activities.Name[In, Out], in In) workflow.Future {
	return workflow.ExecuteActivity(ctx, string(name), in)
}

// startStep schedules a single step outside any blueprint. Each of those talks to the API server.
func startStep[Params, Value any](ctx workflow.Context, w *Workflows, action blueprint.Action[Params, Value], pass Pass, params Params) workflow.Future {
	return w.startIn(ctx, pass.Cluster.Spec.WorkerPool, string(action), activities.Input[Params]{Cluster: pass.Cluster, Infrastructure: pass.Infrastructure, Params: params})
}

// asStep is for work on a cluster. After eight attempts, by default a minute and a half, the
// step fails, so that the status can name the cause, and the cluster tries again later.
func (w *Workflows) asStep(ctx workflow.Context, summary string) workflow.Context {
	// Each step bounds its own waits, so the timeout is only a backstop.
	// A cancelled one is waited for, since a destroy must not begin while it may still create something.
	return workflow.WithWaitForCancellation(w.as(ctx, summary, 4*time.Hour, 8), true)
}

// asCheck is for a look that someone is waiting on.
func (w *Workflows) asCheck(ctx workflow.Context, summary string) workflow.Context {
	return w.as(ctx, summary, 5*time.Minute, 4)
}

// asMessage is for a call to Temporal itself, which is retried until it is through.
func (w *Workflows) asMessage(ctx workflow.Context, summary string) workflow.Context {
	return w.as(ctx, summary, 30*time.Minute, 0)
}

func (w *Workflows) as(ctx workflow.Context, summary string, timeout time.Duration, attempts int32) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: timeout, HeartbeatTimeout: w.HeartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: attempts, MaximumInterval: w.LongestRetryPause},
	})
}

// fail makes an error the failure of a workflow or an Update, with nothing wrapped around its type and message.
func fail(err error) error {
	if err == nil || temporal.IsCanceledError(err) {
		return err
	}
	return activities.Failure(activities.Cause(err))
}

func failf(kind api.ErrorType, format string, args ...any) error {
	return activities.Failure(api.Errorf(kind, format, args...))
}

func isOfType(err error, kind api.ErrorType) bool {
	return err != nil && activities.Cause(err).Type == kind
}

package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/notify"
)

// NotificationInput is the input of SendNotification.
type NotificationInput struct {
	Notification api.Notification `json:"notification"`
	// Targets are names in the worker's configuration.
	Targets []string `json:"targets"`
}

// SendNotification tries each webhook for a day. They do not wait for each other.
func (w *Workflows) SendNotification(ctx workflow.Context, in NotificationInput) error {
	if workflow.GetInfo(ctx).ParentWorkflowExecution == nil {
		return failf(api.Refused, "%s is started only by a cluster or a rollout", api.WorkflowSendNotification)
	}
	var deliveries []workflow.Future
	for _, target := range in.Targets {
		delivering := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			Summary: "Tell " + target, StartToCloseTimeout: time.Minute, ScheduleToCloseTimeout: 24 * time.Hour,
			RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 10 * time.Minute},
		})
		deliveries = append(deliveries, start(delivering, activities.NameDeliver, activities.Delivery{Target: target, Notification: in.Notification}))
	}
	var failure error
	for _, delivery := range deliveries {
		failure = cmp.Or(delivery.Get(ctx, nil), failure)
	}
	return fail(failure)
}

// announcer starts notifications, which go on by themselves.
type announcer struct {
	webhooks notify.Targets
	starting []workflow.Future
}

func (a *announcer) announce(ctx workflow.Context, notification api.Notification, labels []api.Labels) {
	var targets []string
	// Workers may differ in their webhooks. Names always decode.
	_ = workflow.SideEffect(ctx, func(workflow.Context) any { return a.webhooks.Route(notification.Reason, labels) }).Get(&targets) //workflowcheck:ignore
	if len(targets) == 0 {
		return
	}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: "notify/" + notification.ID, StaticSummary: fmt.Sprintf("%s: %s%s", notification.Reason, notification.Cluster, notification.Rollout),
		ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}), api.WorkflowSendNotification, NotificationInput{Notification: notification, Targets: targets})
	a.starting = append(slices.DeleteFunc(a.starting, workflow.Future.IsReady), child.GetChildWorkflowExecution())
}

// idle reports whether the run may end. Temporal does not start the child of one that has.
func (a *announcer) idle() bool {
	return !slices.ContainsFunc(a.starting, func(start workflow.Future) bool { return !start.IsReady() })
}

package starter

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/slipway-eks/slipway/api"
)

// Status returns what Slipway knows of a cluster.
func (c *Client) Status(ctx context.Context, name string) (api.Status, error) {
	status, err := queryCluster[api.Status](ctx, c, name, api.QueryStatus)
	// A workflow whose first spec has not been accepted is not a cluster yet.
	if err == nil && status.Generation == 0 {
		return api.Status{}, noCluster(name)
	}
	return status, err
}

// Spec returns a cluster's stored spec, with its defaults.
func (c *Client) Spec(ctx context.Context, name string) (api.Spec, error) {
	return queryExisting[api.Spec](ctx, c, name, api.QuerySpec)
}

// Events returns a cluster's latest events, oldest first.
func (c *Client) Events(ctx context.Context, name string) ([]api.Event, error) {
	list, err := queryExisting[api.EventList](ctx, c, name, api.QueryEvents)
	return list.Events, err
}

// Reconcile starts a pass over a cluster, and does not wait for it.
func (c *Client) Reconcile(ctx context.Context, name string) error {
	return c.Signal(ctx, name, api.SignalReconcile, api.Attribution{})
}

// Pause stops Slipway's writes to a cluster.
func (c *Client) Pause(ctx context.Context, name string) error {
	return c.Signal(ctx, name, api.SignalPause, api.Attribution{})
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context, name string) error {
	return c.Signal(ctx, name, api.SignalResume, api.Attribution{})
}

// Sleep takes a cluster to no nodes, and does not wait for that.
func (c *Client) Sleep(ctx context.Context, name string) error {
	return c.Signal(ctx, name, api.SignalSleep, api.Attribution{})
}

// Wake brings a cluster's nodes back, and does not wait for them.
func (c *Client) Wake(ctx context.Context, name string) error {
	return c.Signal(ctx, name, api.SignalWake, api.Attribution{})
}

// History returns a cluster's latest generations, oldest first.
func (c *Client) History(ctx context.Context, name string) ([]api.Generation, error) {
	history, err := queryExisting[api.History](ctx, c, name, api.QueryHistory)
	return history.Generations, err
}

// Rollback applies an earlier spec as a new generation, and waits until it is Ready.
func (c *Client) Rollback(ctx context.Context, request api.RollbackRequest) (api.RollbackResult, error) {
	started, err := startRequest[api.RollbackResult](ctx, c, api.WorkflowRollbackCluster, "rollback", request.Name, request)
	if err != nil {
		return api.RollbackResult{}, err
	}
	return started.Wait(ctx)
}

// Signal sends one such as [api.SignalPause], and says who asks and why. It asks for the status first, so that no signal waits for a worker that is not there.
func (c *Client) Signal(ctx context.Context, name, signal string, said api.Attribution) error {
	if _, err := c.Status(ctx, name); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	switch err := c.temporal.SignalWorkflow(bounded, api.ClusterWorkflowID(name), "", signal, said); {
	case err == nil:
		return nil
	case is[*serviceerror.NotFound](err):
		return c.absent(ctx, name)
	default:
		return serverFailure(ctx, err)
	}
}

func queryExisting[T any](ctx context.Context, c *Client, name, queryType string, args ...any) (T, error) {
	if _, err := c.Status(ctx, name); err != nil {
		var none T
		return none, err
	}
	return queryCluster[T](ctx, c, name, queryType, args...)
}

func queryCluster[T any](ctx context.Context, c *Client, name, queryType string, args ...any) (T, error) {
	result, err := query[T](ctx, c, api.ClusterWorkflowID(name), queryType, enums.QUERY_REJECT_CONDITION_NOT_OPEN, args...)
	if errors.Is(err, errNotOpen) {
		return result, c.absent(ctx, name)
	}
	return result, err
}

// workerFailure explains the error of a call that needs a worker. Silence may be the worker's or the server's.
func (c *Client) workerFailure(ctx context.Context, err error) error {
	// FailedPrecondition is the server's answer when it has seen no poller lately.
	if ctx.Err() != nil || !timedOut(err) && !is[*serviceerror.FailedPrecondition](err) {
		return serverFailure(ctx, err)
	}
	bounded, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	if _, err := c.temporal.DescribeTaskQueue(bounded, api.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW); err != nil {
		return serverFailure(ctx, err)
	}
	return noWorker()
}

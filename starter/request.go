package starter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/api"
)

// Request is an apply or a delete that a worker has picked up. The work goes
// on whether or not anyone waits for it.
type Request[Result any] struct {
	client *Client
	run    client.WorkflowRun
}

// Plan returns what applying a request would do, and changes nothing.
func (c *Client) Plan(ctx context.Context, request api.ApplyRequest) (api.Plan, error) {
	return look[api.Plan](ctx, c, api.WorkflowPlanCluster, "plan", request.Spec.Name, request)
}

// Diagnose returns what would stop a request, and changes nothing.
func (c *Client) Diagnose(ctx context.Context, request api.ApplyRequest) (api.Diagnosis, error) {
	return look[api.Diagnosis](ctx, c, api.WorkflowDiagnoseCluster, "doctor", request.Spec.Name, request)
}

// look runs a request that changes nothing, and cancels it once nobody waits for the result.
func look[Result any](ctx context.Context, c *Client, workflow, verb, name string, request any) (result Result, err error) {
	started, err := startRequest[Result](ctx, c, workflow, verb, name, request)
	if err != nil {
		return result, err
	}
	if result, err = started.Wait(ctx); ctx.Err() != nil {
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = c.temporal.CancelWorkflow(bounded, started.WorkflowID(), "") // One that goes on does no harm.
	}
	return result, err
}

// Apply creates or changes a cluster, and waits until it is Ready.
func (c *Client) Apply(ctx context.Context, request api.ApplyRequest) (api.Status, error) {
	started, err := c.StartApply(ctx, request)
	if err != nil {
		return api.Status{}, err
	}
	return started.Wait(ctx)
}

// StartApply returns once a worker has picked the request up.
func (c *Client) StartApply(ctx context.Context, request api.ApplyRequest) (*Request[api.Status], error) {
	return startRequest[api.Status](ctx, c, api.WorkflowApplyCluster, "apply", request.Spec.Name, request)
}

// Delete destroys, detaches or forgets a cluster, and waits for the report.
func (c *Client) Delete(ctx context.Context, request api.DeleteRequest) (api.DeleteResult, error) {
	started, err := c.StartDelete(ctx, request)
	if err != nil {
		return api.DeleteResult{}, err
	}
	return started.Wait(ctx)
}

// StartDelete returns once a worker has picked the request up.
func (c *Client) StartDelete(ctx context.Context, request api.DeleteRequest) (*Request[api.DeleteResult], error) {
	verb := string(request.Action)
	if request.DryRun {
		verb += "-dry-run"
	}
	return startRequest[api.DeleteResult](ctx, c, api.WorkflowDeleteCluster, verb, request.Name, request)
}

// WorkflowID finds the request in Temporal.
func (r *Request[Result]) WorkflowID() string { return r.run.GetID() }

// Wait returns the outcome. It outlasts the restart of a worker.
func (r *Request[Result]) Wait(ctx context.Context) (Result, error) {
	var result Result
	switch err := r.run.Get(ctx, &result); {
	case err == nil:
		return result, nil
	case is[*temporal.WorkflowExecutionError](err):
		return result, workflowFailure(r.WorkflowID(), err)
	default:
		return result, r.stillOpen(serverFailure(ctx, err))
	}
}

// Accepted asks once whether the cluster has taken the request. Generation is 0 until it has.
func (r *Request[Result]) Accepted(ctx context.Context) (api.Accepted, error) {
	return query[api.Accepted](ctx, r.client, r.WorkflowID(), api.QueryAccepted, enums.QUERY_REJECT_CONDITION_NONE)
}

// WaitAccepted returns once the cluster has taken the request, or with the
// reason why it did not. A dry run is never taken, and gives Generation 0.
func (r *Request[Result]) WaitAccepted(ctx context.Context) (api.Accepted, error) {
	for {
		accepted, err := query[api.Accepted](ctx, r.client, r.WorkflowID(), api.QueryAccepted, enums.QUERY_REJECT_CONDITION_NOT_OPEN)
		switch {
		case errors.Is(err, errNotOpen):
			if _, err := r.Wait(ctx); err != nil {
				return api.Accepted{}, err
			}
			return r.Accepted(ctx)
		case err != nil:
			return api.Accepted{}, r.stillOpen(err)
		case accepted.Generation > 0:
			return accepted, nil
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return api.Accepted{}, err
		}
	}
}

func (r *Request[Result]) stillOpen(err error) error {
	if api.TypeOf(err) != api.Unavailable {
		return err
	}
	return api.Errorf(api.Unavailable, "%v\nThe request stays open, as the workflow %s.", err, r.WorkflowID())
}

var notInName = regexp.MustCompile(`[^a-z0-9-]+`)

// label keeps text that the worker has yet to validate out of ids and Markdown.
func label(text string) string { return fmt.Sprintf("%.63s", notInName.ReplaceAllString(text, "-")) }

func startRequest[Result any](ctx context.Context, c *Client, workflowType, verb, name string, input any) (*Request[Result], error) {
	return startWorkflow[Result](ctx, c, workflowType, label(verb)+"/"+label(name)+"/"+strings.ToLower(rand.Text()[:12]), label(verb)+" "+label(name), input)
}

func startWorkflow[Result any](ctx context.Context, c *Client, workflowType, id, summary string, input any) (*Request[Result], error) {
	if err := c.CheckWorker(ctx); err != nil {
		return nil, err
	}
	options := client.StartWorkflowOptions{ID: id, TaskQueue: api.TaskQueue, StaticSummary: summary, WorkflowExecutionErrorWhenAlreadyStarted: true}
	// The start is not cut short with ctx: the request could then land after it was withdrawn.
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), serverTimeout)
	defer cancel()
	run, err := c.temporal.ExecuteWorkflow(bounded, options, workflowType, input)
	if is[*serviceerror.WorkflowExecutionAlreadyStarted](err) {
		return nil, api.Errorf(api.Conflict, "the workflow %s has not ended: abort it, or take another name", id)
	}
	if err != nil {
		if err = serverFailure(context.WithoutCancel(ctx), err); api.TypeOf(err) != api.Unavailable {
			return nil, err
		}
		return nil, c.withdraw(ctx, options.ID, err)
	}

	bounded, cancel = context.WithTimeout(ctx, c.WorkerTimeout)
	defer cancel()
	// A workflow that someone else closed first is not picked up either, and Wait reports that.
	if _, err := c.pickedUp(bounded, options.ID, true); err != nil {
		return nil, c.withdraw(ctx, options.ID, c.workerFailure(ctx, err))
	}
	return &Request[Result]{c, run}, nil
}

// pickedUp reports whether a worker has completed one of a workflow's tasks.
func (c *Client) pickedUp(ctx context.Context, workflowID string, wait bool) (bool, error) {
	events := c.temporal.GetWorkflowHistory(ctx, workflowID, "", wait, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return false, err
		}
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			return true, nil
		}
	}
	return false, nil
}

// withdraw ends a request that no worker picked up, which the next worker would otherwise run by surprise.
func (c *Client) withdraw(ctx context.Context, workflowID string, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), serverTimeout)
	defer cancel()
	outcome := "The request was withdrawn, and changes nothing."
	err := c.temporal.TerminateWorkflow(ctx, workflowID, "", "no worker picked the request up")
	if err != nil && !is[*serviceerror.NotFound](err) {
		outcome = fmt.Sprintf("The request could not be withdrawn (%v), and may still run: terminate the workflow %s to stop it.", err, workflowID)
	} else if late, err := c.pickedUp(ctx, workflowID, false); late || err != nil && !is[*serviceerror.NotFound](err) {
		outcome = "The request was withdrawn, but a worker may have taken it first: check the cluster's status."
	}
	if kind := api.TypeOf(cause); kind != "" {
		return api.Errorf(kind, "%v\n%s", cause, outcome)
	}
	return fmt.Errorf("%w\n%s", cause, outcome)
}

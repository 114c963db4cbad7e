package starter

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/slipway-eks/slipway/api"
)

// errNotOpen says that a workflow has closed, or never was.
var errNotOpen = api.Errorf(api.NotFound, "the workflow is not running")

// query gives a workflow WorkerTimeout to answer.
func query[T any](ctx context.Context, c *Client, workflowID, queryType string, reject enums.QueryRejectCondition, args ...any) (T, error) {
	bounded, cancel := context.WithTimeout(ctx, c.WorkerTimeout)
	defer cancel()
	var notYet error
	for {
		result, err := ask[T](bounded, c, workflowID, queryType, reject, args...)
		switch kind := api.TypeOf(err); {
		case kind == api.Unavailable:
			notYet = err
		case err == nil || kind != "":
			return result, err
		case timedOut(err) && bounded.Err() == nil:
			// The SDK and the server have shorter deadlines of their own, and a query may have gone to a worker that has just died.
		case notYet != nil && timedOut(err) && ctx.Err() == nil:
			return result, notYet
		default:
			return result, c.unanswered(ctx, workflowID, err)
		}
		// Once the time is up, the next try says so.
		_ = sleep(bounded, pollInterval)
	}
}

// ask sends one query. An error that is no [api.Error] is Temporal's own.
func ask[T any](ctx context.Context, c *Client, workflowID, queryType string, reject enums.QueryRejectCondition, args ...any) (result T, err error) {
	for {
		response, err := c.temporal.QueryWorkflowWithOptions(ctx, &client.QueryWorkflowWithOptionsRequest{
			WorkflowID: workflowID, QueryType: queryType, QueryRejectCondition: reject, Args: args,
		})
		switch {
		case is[*serviceerror.NotFound](err):
			return result, errNotOpen
		case err != nil:
			return result, typedAnswer(err)
		case response.QueryRejected.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
			// The query reached a run just as it handed over to the next.
			continue
		case response.QueryRejected != nil:
			return result, errNotOpen
		}
		if err := response.QueryResult.Get(&result); err != nil {
			return result, api.Errorf(api.Failed, "reading the %s of the workflow %s: %v", queryType, workflowID, err)
		}
		return result, nil
	}
}

// printedFailure is how the SDK prints an application error. A query that rides on a workflow task fails with this text alone.
var printedFailure = regexp.MustCompile(`(?s)^(.*) \(type: (\w+), retryable: \w+\)$`)

// typedAnswer returns the [api.Error] that a query's handler failed with, or else err.
func typedAnswer(err error) error {
	failed, ok := errors.AsType[*serviceerror.QueryFailed](err)
	if !ok {
		return err
	}
	kind, message := failed.Failure.GetApplicationFailureInfo().GetType(), failed.Failure.GetMessage()
	if parts := printedFailure.FindStringSubmatch(failed.Message); failed.Failure == nil && parts != nil {
		kind, message = parts[2], parts[1]
	}
	if known, ok := errorType(kind); ok {
		return &api.Error{Type: known, Message: message}
	}
	return err
}

// unanswered explains the error of a query or an Update that the workflow's own code has not given.
func (c *Client) unanswered(ctx context.Context, workflowID string, err error) error {
	failed, queryFailed := errors.AsType[*serviceerror.QueryFailed](err)
	if ctx.Err() != nil || !queryFailed && !timedOut(err) && !is[*serviceerror.WorkflowNotReady](err) {
		return c.workerFailure(ctx, err)
	}
	cause := c.whyTaskFails(ctx, workflowID)
	// A worker that fails to replay the workflow for a query leaves no event.
	if cause == "" && queryFailed && (strings.HasPrefix(failed.Message, "Workflow panic") || failed.Failure.GetApplicationFailureInfo().GetType() == "PanicError") {
		cause = failed.Message
	}
	switch {
	case cause != "":
		line, _, _ := strings.Cut(cause, "\n")
		return api.Errorf(api.Unavailable, "the workflow %s is stalled, because its task keeps failing: %.1000s\n"+
			"Nothing is lost: it goes on once a worker can run it.", workflowID, line)
	case is[*serviceerror.WorkflowNotReady](err):
		return api.Errorf(api.Unavailable, "the workflow %s is not ready to answer: %v", workflowID, err)
	}
	return c.workerFailure(ctx, err)
}

// whyTaskFails is empty if the workflow's last task was completed, or if that cannot be told.
func (c *Client) whyTaskFails(ctx context.Context, workflowID string) (cause string) {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	described, err := c.temporal.DescribeWorkflow(ctx, workflowID, "")
	if err != nil || described.RawResponse.GetPendingWorkflowTask().GetAttempt() < 2 {
		return ""
	}
	return c.lastTaskFailure(ctx, described.RawResponse.GetWorkflowExecutionInfo().GetExecution())
}

func (c *Client) lastTaskFailure(ctx context.Context, run *common.WorkflowExecution) (cause string) {
	events := c.temporal.GetWorkflowHistory(ctx, run.GetWorkflowId(), run.GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return ""
		}
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			cause = ""
		} else if failed := event.GetWorkflowTaskFailedEventAttributes(); failed != nil && failed.GetCause() != enums.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW {
			cause = failed.GetFailure().GetMessage()
		}
	}
	return cause
}

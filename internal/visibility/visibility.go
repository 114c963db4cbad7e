// Package visibility reads Temporal's list of workflows, which lags a little behind their starts and ends.
package visibility

import (
	"context"
	"iter"
	"time"

	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

const (
	pageSize = 500
	// pageTimeout bounds each call, so that a long list is not cut short.
	pageTimeout = 10 * time.Second
)

// Runs yields each run that a query matches. An error is the last that it yields.
func Runs(ctx context.Context, temporal client.Client, query string) iter.Seq2[*workflow.WorkflowExecutionInfo, error] {
	return func(yield func(*workflow.WorkflowExecutionInfo, error) bool) {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: pageSize}
		for more := true; more; more = len(request.NextPageToken) > 0 {
			bounded, cancel := context.WithTimeout(ctx, pageTimeout)
			page, err := temporal.ListWorkflow(bounded, request)
			cancel()
			if err != nil {
				yield(nil, err)
				return
			}
			for _, run := range page.GetExecutions() {
				if !yield(run, nil) {
					return
				}
			}
			request.NextPageToken = page.GetNextPageToken()
		}
	}
}

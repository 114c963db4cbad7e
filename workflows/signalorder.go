package workflows

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

// SignalOrder is the worker interceptor that lets a cluster's workflow take its signals in the order
// in which they were sent. The SDK has a channel for each name, and keeps no order between them.
type SignalOrder struct {
	interceptor.WorkerInterceptorBase
}

// InterceptWorkflow implements [interceptor.WorkerInterceptor].
func (*SignalOrder) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &arrivals{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

// arrivals holds the names of one run's signals that have not been taken yet.
type arrivals struct {
	interceptor.WorkflowInboundInterceptorBase
	names []string
}

type arrivalsKey struct{}

func (a *arrivals) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	return a.Next.ExecuteWorkflow(workflow.WithValue(ctx, arrivalsKey{}, a), in)
}

func (a *arrivals) HandleSignal(ctx workflow.Context, in *interceptor.HandleSignalInput) error {
	a.names = append(a.names, in.SignalName)
	return a.Next.HandleSignal(ctx, in)
}

// takeArrivals returns the names of the signals that have come since the last call.
func takeArrivals(ctx workflow.Context) (names []string) {
	if a, intercepted := ctx.Value(arrivalsKey{}).(*arrivals); intercepted {
		names, a.names = a.names, nil
	}
	return names
}

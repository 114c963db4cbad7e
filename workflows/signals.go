package workflows

import (
	"encoding/json"
	"slices"

	"go.temporal.io/sdk/converter"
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

// signal is one name's channel. take reports false if it has nothing that decodes.
type signal[Event any] struct {
	name    string
	channel workflow.ReceiveChannel
	take    func() (Event, bool)
}

// command is a person's signal. It counts whatever was typed as its input, of which it takes what fits.
func command[Input, Event any](ctx workflow.Context, name, description string, event func(Input) Event) signal[Event] {
	channel := workflow.GetSignalChannelWithOptions(ctx, name, workflow.SignalChannelOptions{Description: description})
	return signal[Event]{name, channel, func() (Event, bool) {
		var raw converter.RawValue
		var input Input
		received := channel.ReceiveAsync(&raw)
		_ = json.Unmarshal(raw.Payload().GetData(), &input)
		return event(input), received
	}}
}

// signals are those of one workflow.
type signals[Event any] []signal[Event]

func (s signals[Event]) waiting() bool {
	return slices.ContainsFunc(s, func(each signal[Event]) bool { return each.channel.Len() > 0 })
}

// take returns them in the order in which they came, as far as [SignalOrder] has noted it.
func (s signals[Event]) take(ctx workflow.Context) (events []Event) {
	for order := []string(nil); s.waiting(); order = order[min(1, len(order)):] {
		order = append(order, takeArrivals(ctx)...)
		at := slices.IndexFunc(s, func(each signal[Event]) bool {
			return each.channel.Len() > 0 && (len(order) == 0 || order[0] == each.name)
		})
		if at < 0 {
			continue
		}
		if event, ok := s[at].take(); ok {
			events = append(events, event)
		}
	}
	return events
}

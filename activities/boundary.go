package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/kube"
)

// Boundary is the worker interceptor around every activity.
type Boundary struct {
	interceptor.WorkerInterceptorBase
	// AWS has a target reloaded when its credentials fail.
	AWS *awscloud.Pool
}

// InterceptActivity implements [interceptor.WorkerInterceptor].
func (b *Boundary) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &guarded{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, aws: b.AWS}
}

type guarded struct {
	interceptor.ActivityInboundInterceptorBase
	aws *awscloud.Pool
}

const (
	// An activity hears of a newer spec or a pause only in the reply to a heartbeat.
	longestHeartbeatInterval = 3 * time.Second
	heartbeatPatience        = 5 * time.Second
)

var errWorkerStopping = errors.New("the worker is stopping; another attempt carries on")

func (g *guarded) ExecuteActivity(parent context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	interval := longestHeartbeatInterval
	if timeout := activity.GetInfo(ctx).HeartbeatTimeout; timeout > 0 {
		interval = min(interval, timeout/4)
	}
	first := min(interval, time.Second)
	// Temporal Cloud bills each heartbeat. The timed check is all that an idle cluster runs, and nobody waits for its cancellation.
	if info := activity.GetInfo(ctx); info.ActivityType.Name == string(NameCheckDrift) && info.HeartbeatTimeout > 0 {
		first = info.HeartbeatTimeout / 2
	}
	// So a healthy attempt is always confirmed, and a write has half the timeout or more to arrive.
	current := newAttempt(2*interval, func(context.Context) error { return heartbeat(ctx) })
	go keepAlive(ctx, stop, current, first, interval)

	working, targets := awscloud.TrackTargets(fence.With(ctx, current.mayWrite))
	result, err := g.Next.ExecuteActivity(working, in)
	step, isStep := result.(stepResult)
	switch {
	case err == nil && isStep:
		return step.abridged(), nil
	case err == nil:
		return result, nil
	case parent.Err() != nil:
		return nil, parent.Err()
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	typed, ok := errors.AsType[*api.Error](kube.Classify(awscloud.Classify(err)))
	// Whoever mends the credentials expects the next attempt to use them.
	if ok {
		g.aws.Reload(typed.Type, targets()...)
	} else if apierrors.IsUnauthorized(err) {
		g.aws.Reload(api.AccessDenied, targets()...)
	}
	var said remarks
	if isStep {
		said = step.remarks()
	}
	if !ok || awscloud.DenialMayPass(err) && mayOutwaitDenial(activity.GetInfo(ctx)) {
		return nil, temporal.NewApplicationError(bounded(awscloud.Describe(err)), "", details(nil, said)...)
	}
	return nil, failureWith(typed, said)
}

// mayOutwaitDenial gives IAM five pauses, about half a minute. The last attempt has to report the denial as such.
func mayOutwaitDenial(info activity.Info) bool {
	return info.Attempt <= 5 && (info.RetryPolicy == nil || info.Attempt != info.RetryPolicy.MaximumAttempts)
}

// keepAlive heartbeats, which is also how an activity hears that it was
// cancelled, and hands the work over at once when the worker stops.
func keepAlive(ctx context.Context, stop context.CancelCauseFunc, current *attempt, first, interval time.Duration) {
	for pause := first; ; {
		select {
		case <-ctx.Done():
			return
		case <-activity.GetWorkerStopChannel(ctx):
			stop(errWorkerStopping)
		case <-time.After(pause):
			if pause = min(interval, time.Second); current.confirm(ctx, interval) == nil {
				pause = interval - current.age()
			}
		}
	}
}

// heartbeat goes through the client, since the SDK's own call may hold a heartbeat back, and hides the reply.
func heartbeat(ctx context.Context) error {
	info := activity.GetInfo(ctx)
	if info.IsLocalActivity {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, heartbeatPatience)
	defer cancel()
	err := activity.GetClient(ctx).RecordActivityHeartbeat(bounded, info.TaskToken)
	if err != nil && ctx.Err() == nil {
		// The SDK has to hear it too: only then does it end the context, and report a cancellation as one.
		activity.RecordHeartbeat(ctx)
	}
	return err
}

// A status holds many messages, and travels in one payload.
const maxMessageBytes = 4000

// Failure is an [api.Error] as Temporal carries it. Temporal does not retry it:
// if it is transient, the cluster does, and its status says what it waits for.
func Failure(failure *api.Error) error { return failureWith(failure, remarks{}) }

func failureWith(failure *api.Error, said remarks) error {
	message := failure.Message
	if len(failure.Problems) == 0 {
		message = bounded(message)
	}
	return temporal.NewNonRetryableApplicationError(message, string(failure.Type), nil, details(failure.Problems, said)...)
}

// details keeps the problems first, which is where clients read them.
func details(problems []api.Problem, said remarks) []any {
	switch {
	case len(said.Warnings)+len(said.Kept)+len(said.Setbacks) > 0:
		return []any{problems, said}
	case len(problems) > 0:
		return []any{problems}
	default:
		return nil
	}
}

// Cause is the inverse of [Failure]. An error that Temporal has stopped retrying is Unavailable.
func Cause(err error) *api.Error {
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		return api.Errorf(api.Unavailable, "no worker finished the step in time: %s", timeout.Message())
	}
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok {
		return api.Errorf(api.Failed, "%s", bounded(err.Error()))
	}
	if !failure.NonRetryable() {
		return api.Errorf(api.Unavailable, "%s", bounded(failure.Message()))
	}
	cause := &api.Error{Type: api.ErrorType(failure.Type()), Message: failure.Message()}
	if failure.HasDetails() {
		_ = failure.Details(&cause.Problems) // The message holds them too.
	}
	return cause
}

func bounded(message string) string { return cluster.Abridge(message, maxMessageBytes) }

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/starter"
)

// follower shows the progress of the work on one cluster, by polling its status.
type follower struct {
	client   *starter.Client
	progress *progress
	name     string
	// before is the status ahead of the request. What it shows as finished is no news.
	before api.Status
}

// news leaves out what belongs to an earlier pass.
func news(before, status api.Status) frame {
	f := frame{now: time.Now(), steps: slices.DeleteFunc(slices.Clone(status.Steps), func(step api.Step) bool {
		return finished(step) && slices.ContainsFunc(before.Steps, func(old api.Step) bool {
			return old.Name == step.Name && old.State == step.State && old.FinishedAt.Equal(step.FinishedAt)
		})
	})}
	if !progressing(status) {
		f.warnings = status.Warnings
	}
	ready, _ := status.Condition(api.ConditionReady)
	old, _ := before.Condition(api.ConditionReady)
	stale := !progressing(before) && old.Message == ready.Message
	switch {
	case status.Paused && status.Upgrade != nil && progressing(status):
		f.note = "The cluster is paused, and its upgrade holds once this stage has passed its gate."
	case status.Paused && !status.Phase.Leaving():
		f.note = fmt.Sprintf(`The cluster is paused; "slipway resume %s" lets the work go on.`, status.Name)
	case ready.Status == api.ConditionFalse && progressing(status) && !stale:
		f.note = ready.Message
	}
	return f
}

func progressing(status api.Status) bool {
	condition, _ := status.Condition(api.ConditionProgressing)
	return condition.Status == api.ConditionTrue
}

// poll shows the status once. A worker or server that is away may come back, so that is only noted.
func (f follower) poll(ctx context.Context) (api.Status, error) {
	status, err := f.client.Status(ctx, f.name)
	if err == nil {
		f.progress.show(f.name, news(f.before, status))
	} else {
		f.noteSilence(err)
	}
	return status, err
}

// noteTermination says at once what the request learns only when it next looks in on the cluster.
func (f follower) noteTermination(ctx context.Context, err error) {
	if api.TypeOf(err) != api.NotFound {
		return
	}
	if terminated, _ := f.client.Terminated(ctx, f.name); terminated {
		f.progress.show(f.name, frame{note: err.Error()})
	}
}

func (f follower) noteSilence(err error) {
	if api.TypeOf(err) == api.Unavailable {
		f.progress.show(f.name, frame{note: "Still waiting: " + err.Error()})
	}
}

// repeat calls step until it returns false or ctx ends. It slows down as time
// passes, since Temporal Cloud charges for each query.
func repeat(ctx context.Context, step func() (again bool)) {
	for start := time.Now(); step(); {
		if kube.Sleep(ctx, min(200*time.Millisecond+time.Since(start)/60, 2*time.Second)) != nil {
			return
		}
	}
}

// pending is a request whose work goes on.
type pending[Result any] interface {
	Accepted(ctx context.Context) (api.Accepted, error)
	Wait(ctx context.Context) (Result, error)
}

// acceptedUpdate is a [pending] request that went straight to its cluster.
type acceptedUpdate struct {
	client   *starter.Client
	accepted api.Accepted
}

func (u acceptedUpdate) Accepted(context.Context) (api.Accepted, error) { return u.accepted, nil }

func (u acceptedUpdate) Wait(ctx context.Context) (api.Status, error) {
	return u.client.Await(ctx, u.accepted)
}

// follow waits for a request, and shows the cluster's steps from the moment it has taken the request.
func follow[Result any](ctx context.Context, f follower, request pending[Result]) (Result, error) {
	polling, stopPolling := context.WithCancel(ctx)
	var poller sync.WaitGroup
	poller.Go(func() {
		repeat(polling, func() bool {
			accepted, err := request.Accepted(polling)
			f.noteSilence(err)
			return accepted.Generation == 0
		})
		repeat(polling, func() bool {
			_, err := f.poll(polling)
			f.noteTermination(polling, err)
			return !errors.Is(err, context.Canceled)
		})
	})
	result, err := request.Wait(ctx)
	stopPolling()
	poller.Wait()
	defer f.progress.show(f.name, frame{})

	if errors.Is(err, context.Canceled) {
		return result, stoppedWaiting(f.name)
	}
	// The last steps ended between two polls. A deleted cluster has no status to show them from.
	last, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if accepted, _ := request.Accepted(last); accepted.Generation > 0 {
		_, _ = f.poll(last)
	}
	return result, err
}

// awaitIdle waits until the cluster has no work in hand.
func (f follower) awaitIdle(ctx context.Context) (status api.Status, err error) {
	defer f.progress.show(f.name, frame{})
	repeat(ctx, func() bool {
		status, err = f.poll(ctx)
		return api.TypeOf(err) == api.Unavailable || err == nil && progressing(status)
	})
	if ctx.Err() != nil {
		return status, stoppedWaiting(f.name)
	}
	return status, err
}

func stoppedWaiting(name string) error {
	return fmt.Errorf(`stopped waiting, but the work goes on; "slipway status %s" shows how far it is`, name)
}

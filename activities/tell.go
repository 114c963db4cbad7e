package activities

import (
	"context"
	"fmt"

	"go.temporal.io/api/serviceerror"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// A cluster's workflow sends its signals to the waiting requests from here, so that its history holds each message once.

// The signals of a waiting ApplyCluster or DeleteCluster. They are Slipway's own.
const (
	// SignalOutcome carries a [lifecycle.Outcome].
	SignalOutcome = "outcome"
	// SignalHeadline carries a [lifecycle.Headline].
	SignalHeadline = "headline"
)

// Tell sends waiters how their requests ended.
func (a *Activities) Tell(ctx context.Context, notice lifecycle.Notice) error {
	notice.Outcome.From = caller(ctx)
	return signalAll(ctx, a, notice.Waiters, SignalOutcome, notice.Outcome)
}

// Briefing is a headline, and who is to hear of it.
type Briefing struct {
	Headline lifecycle.Headline `json:"headline"`
	Waiters  []Execution        `json:"waiters"`
}

// Brief sends waiters what their pages are to show.
func (a *Activities) Brief(ctx context.Context, news Briefing) error {
	return signalAll(ctx, a, news.Waiters, SignalHeadline, news.Headline)
}

// signalAll passes over a waiter that has ended, or that no signal can ever reach, since that must not hold up the others.
func signalAll[Message any](ctx context.Context, a *Activities, waiters []Execution, signal string, message Message) error {
	const atOnce = 8
	var sending errgroup.Group
	sending.SetLimit(atOnce)
	for _, waiter := range waiters {
		sending.Go(func() error {
			err := a.Temporal.SignalWorkflow(ctx, waiter.WorkflowID, waiter.RunID, signal, message)
			if err != nil && !isNotFound(err) && !is[*serviceerror.InvalidArgument](err) {
				return fmt.Errorf("signalling %s: %w", waiter.WorkflowID, err)
			}
			return nil
		})
	}
	return sending.Wait()
}

package activities

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/slipway-eks/slipway/internal/fence"
)

// attempt knows when Temporal last confirmed that an attempt at an activity is the current one.
// It starts unconfirmed, since its task may have waited in the socket of a frozen worker.
type attempt struct {
	// send is one heartbeat. It fails if the attempt is gone or cancelled, or if Temporal does not answer.
	send      func(context.Context) error
	confirmed fence.Term
	// turn lets many writers share one heartbeat.
	turn *semaphore.Weighted
}

// newAttempt trusts a confirmation for a time, which must be shorter than the heartbeat timeout.
func newAttempt(trust time.Duration, send func(context.Context) error) *attempt {
	return &attempt{send: send, confirmed: fence.Term{Length: trust}, turn: semaphore.NewWeighted(1)}
}

// confirm sends a heartbeat, unless one that was sent within maxAge has been answered.
func (a *attempt) confirm(ctx context.Context, maxAge time.Duration) error {
	if err := a.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.turn.Release(1)
	if a.confirmed.Holds() && a.age() < maxAge {
		return nil
	}
	sent := time.Now()
	if err := a.send(ctx); err != nil {
		return err
	}
	a.confirmed.Renew(sent)
	return nil
}

func (a *attempt) age() time.Duration { return time.Since(a.confirmed.Renewed()) }

// mayWrite is the attempt's check for [fence.With].
func (a *attempt) mayWrite(ctx context.Context) error {
	// An answer can be old on arrival, if the worker was frozen while it waited for it.
	const tries = 3
	for try := 0; !a.confirmed.Holds(); try++ {
		if try == tries {
			return errors.New("the answers of Temporal come too late")
		}
		if err := a.confirm(ctx, a.confirmed.Length); err != nil {
			return err
		}
	}
	return nil
}

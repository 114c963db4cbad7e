// Package fence keeps a worker that was held up from writing after its work has passed to another.
// Whoever owns some work puts a check into its context. The clients of AWS and Kubernetes run it before each write.
package fence

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// ErrLate is in the error of a write that was not sent.
var ErrLate = errors.New("not sent, since this work may have passed to another worker")

type checkKey struct{}

// With adds a check to those of ctx. It fails unless the work is still this worker's.
func With(ctx context.Context, check func(context.Context) error) context.Context {
	earlier, _ := ctx.Value(checkKey{}).(func(context.Context) error)
	if earlier == nil {
		return context.WithValue(ctx, checkKey{}, check)
	}
	return context.WithValue(ctx, checkKey{}, func(ctx context.Context) error {
		if err := earlier(ctx); err != nil {
			return err
		}
		return check(ctx)
	})
}

// Without drops the checks of ctx.
func Without(ctx context.Context) context.Context { return context.WithValue(ctx, checkKey{}, nil) }

// Carry gives ctx the checks of another context, in place of its own.
func Carry(ctx, from context.Context) context.Context {
	return context.WithValue(ctx, checkKey{}, from.Value(checkKey{}))
}

// Check is called just before a write is sent.
func Check(ctx context.Context) error {
	check, _ := ctx.Value(checkKey{}).(func(context.Context) error)
	if check == nil {
		return nil
	}
	if err := check(ctx); err != nil {
		// The cause is only quoted, so that no client takes it for a fault of its own connection and sends again.
		return fmt.Errorf("%w: %s", ErrLate, err.Error())
	}
	return nil
}

// Term is a right that lasts for some time after each renewal. It is safe for concurrent use.
type Term struct {
	// Name says what runs out, such as "the Lease".
	Name   string
	Length time.Duration

	renewed atomic.Pointer[time.Time]
}

// Renew takes the time from before the renewal was sent, since its reply may have waited for a frozen process.
func (t *Term) Renew(sent time.Time) { t.renewed.Store(&sent) }

// Renewed is zero before the first renewal.
func (t *Term) Renewed() time.Time {
	if renewed := t.renewed.Load(); renewed != nil {
		return *renewed
	}
	return time.Time{}
}

// Holds asks both clocks: the monotonic one may stand still while a machine is suspended, and the wall clock may be set back.
func (t *Term) Holds() bool {
	now, renewed := time.Now(), t.Renewed()
	return max(now.Sub(renewed), now.Round(0).Sub(renewed)) < t.Length
}

// Check is [Term.Holds] as a check for [With].
func (t *Term) Check(context.Context) error {
	if !t.Holds() {
		return fmt.Errorf("%s was not renewed in time", t.Name)
	}
	return nil
}

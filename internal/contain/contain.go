// Package contain keeps a panic to the work in which it happens, since one process serves many clusters.
package contain

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Panic is a panic, as an error.
type Panic struct{ Cause any }

func (p *Panic) Error() string { return fmt.Sprintf("a fault in Slipway: %v", p.Cause) }

type scopeKey struct{}

type scope struct {
	logger *slog.Logger
	end    context.CancelCauseFunc
}

// Scope returns a context that ends, with a [Panic] as its cause, when a function of [Func] panics under it.
func Scope(parent context.Context, logger *slog.Logger) (context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(parent)
	return context.WithValue(ctx, scopeKey{}, scope{logger, end}), end
}

// Call returns a panic of work as a [Panic], and logs its stack.
func Call(ctx context.Context, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			logger := slog.Default()
			if within, found := ctx.Value(scopeKey{}).(scope); found {
				logger = within.logger
			}
			logger.ErrorContext(ctx, "a panic was contained", "cause", cause, "stack", string(debug.Stack()))
			err = &Panic{cause}
		}
	}()
	return work()
}

// Func is for a goroutine that has nobody to return an error to. Its panic ends the [Scope] that ctx is in.
func Func(ctx context.Context, work func()) func() {
	return func() {
		err := Call(ctx, func() error { work(); return nil })
		if within, found := ctx.Value(scopeKey{}).(scope); found && err != nil {
			within.end(err)
		}
	}
}

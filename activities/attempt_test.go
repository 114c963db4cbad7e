package activities

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWriteNeedsARecentConfirmation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const trust = 6 * time.Second
		gone := errors.New("gone")
		sent, reply := 0, func() error { time.Sleep(time.Millisecond); return nil }
		current := newAttempt(trust, func(context.Context) error { sent++; return reply() })

		var writers sync.WaitGroup
		for range 10 {
			writers.Go(func() { assert.NoError(t, current.mayWrite(t.Context())) })
		}
		writers.Wait()
		require.Equal(t, 1, sent, "a new attempt is unconfirmed, and its writers share a heartbeat")

		for range 10 {
			time.Sleep(trust / 2)
			require.NoError(t, current.confirm(t.Context(), trust/2))
			require.NoError(t, current.mayWrite(t.Context()))
		}
		require.Equal(t, 11, sent, "the writes of a healthy attempt cost nothing")

		time.Sleep(trust)
		reply = func() error {
			// The worker is frozen while the answer is on its way, and the attempt times out.
			time.Sleep(time.Minute)
			reply = func() error { return gone }
			return nil
		}
		require.ErrorIs(t, current.mayWrite(t.Context()), gone)
		require.ErrorIs(t, current.mayWrite(t.Context()), gone)
	})
}

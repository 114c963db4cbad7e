package aws_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

func TestSettleGivesUpInBoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, lag := time.Now(), errors.New("not yet")
		_, err := awscloud.RetryWhileLagging(t.Context(), func(err error) bool { return errors.Is(err, lag) }, func() (int, error) { return 0, lag })
		require.Equal(t, lag, err, "the cause must be AWS's own")
		require.InDelta(t, awscloud.MaxLag.Seconds(), time.Since(start).Seconds(), 15)
	})
}

func TestLongWaitTakesFewCallsAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		never := func() (bool, error) { calls++; return false, nil }
		require.ErrorIs(t, awscloud.Poll(t.Context(), 15*time.Minute, never), awscloud.ErrTimeout)
		require.Less(t, calls, 300)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, awscloud.Poll(ctx, time.Hour, never), context.DeadlineExceeded)
	})
}

func TestWaitEndsSoonAfterWhatItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for takes := 30 * time.Second; takes < time.Hour; takes += takes / 7 {
			start := time.Now()
			require.NoError(t, awscloud.Poll(t.Context(), time.Hour, func() (bool, error) { return time.Since(start) >= takes, nil }))
			require.LessOrEqual(t, time.Since(start)-takes, min(takes/60, 10*time.Second), takes)
		}
	})
}

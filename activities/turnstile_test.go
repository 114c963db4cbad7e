package activities

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

func TestCrowdAtOneClusterLeavesRoomForOthers(t *testing.T) {
	var gate turnstile
	for range submissionsAtOnce + submissionsInLine {
		require.NotNil(t, gate.join("crowded"))
	}
	_, err := gate.enter(t.Context(), "crowded")
	require.EqualValues(t, api.Busy, api.TypeOf(err))

	var leaves []func()
	for range submissionsAtOnce {
		leave, err := gate.enter(t.Context(), "other")
		require.NoError(t, err)
		leaves = append(leaves, leave)
	}
	for range submissionsAtOnce + submissionsInLine {
		gate.quit("crowded")
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = gate.enter(over, "other")
	require.ErrorIs(t, err, context.Canceled, "it has to wait for a turn")
	for _, leave := range leaves {
		leave()
	}
	require.Empty(t, gate.lines)
	require.Zero(t, gate.waiting)
}

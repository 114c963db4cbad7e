package worker

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/fence"
)

func TestOnlyASyncIDThatIsTooLongIsShortened(t *testing.T) {
	prefix := api.SyncWorkflowPrefix("prod")
	fits := "volume/shop/" + strings.Repeat("a", 255-len(prefix+"volume/shop/"))
	require.Equal(t, prefix+fits, syncID("prod", fits))

	one, other := syncID("prod", fits+"1"), syncID("prod", fits+"2")
	require.Len(t, one, 255)
	require.NotEqual(t, one, other)
	require.True(t, strings.HasPrefix(one, prefix+"volume/shop/aaa"), one)
}

func TestALateControllerStartsNoWorkflow(t *testing.T) {
	late := fence.With(t.Context(), func(context.Context) error { return errors.New("its Lease is gone") })
	require.ErrorIs(t, durableVolumes{}.Delete(late, cloud.Object{}), fence.ErrLate)
}

package aws_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/fence"
)

func TestALateWorkerDoesNotEvenRepeatAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := 0
		session := sessionOf(t, poolOver(func(request *http.Request) (*http.Response, error) {
			if sent++; sent == 1 {
				return reply(http.StatusServiceUnavailable, `<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`)
			}
			return obliging(request)
		}), awscloud.Target{})
		ctx := fence.With(t.Context(), func(context.Context) error {
			if sent > 0 {
				return errors.New("it is gone")
			}
			return nil
		})
		_, err := session.EC2.AllocateAddress(ctx, nil)
		require.ErrorIs(t, err, fence.ErrLate)
		require.Empty(t, api.TypeOf(awscloud.Classify(err)), "another attempt may be made")
		require.Equal(t, 1, sent)

		_, err = session.EC2.DescribeAddresses(ctx, nil)
		require.NoError(t, err)
	})
}

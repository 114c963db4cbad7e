package starter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/api"
)

func TestQueryFailureKeepsItsTypeWhenOnlyItsTextArrives(t *testing.T) {
	printed := func(kind string) error {
		return serviceerror.NewQueryFailed(temporal.NewNonRetryableApplicationError("no addon (yet)", kind, nil).Error())
	}
	assert.Equal(t, api.Errorf(api.NotFound, "no addon (yet)"), typedAnswer(printed(string(api.NotFound))))
	assert.Empty(t, api.TypeOf(typedAnswer(printed("Other"))))
}

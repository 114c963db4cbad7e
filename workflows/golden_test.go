package workflows

import (
	"testing"

	"github.com/slipway-eks/slipway/test/golden"
)

func TestGoldenState(t *testing.T) { golden.RoundTrip[state](t, golden.State) }

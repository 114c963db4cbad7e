package lifecycle

import (
	"testing"

	"github.com/slipway-eks/slipway/test/golden"
)

func TestGoldenState(t *testing.T) { golden.RoundTrip[State](t, golden.State) }

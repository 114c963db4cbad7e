package activities

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/internal/cluster"
)

func TestInputWithAnUnknownFieldIsRefused(t *testing.T) {
	var deletion DeleteAdmission
	for shape, value := range map[string]any{
		`{"cluster": {"spec": %s}}`:                                                        new(Input[None]),
		`{"stored": {"desired": {"record": {"spec": %s}}}}`:                                new(Admission),
		`{"teardown": {"drained": true}, "stored": {"desired": {"record": {"spec": %s}}}}`: &deletion,
	} {
		require.ErrorIs(t, json.Unmarshal(fmt.Appendf(nil, shape, `{"autoPilot": true}`), value), cluster.ErrNewer)
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, shape, `{"name": "prod"}`), value))
	}
	require.True(t, deletion.Teardown.Drained)
	require.Equal(t, "prod", deletion.Stored.Desired.Record.Spec.Name)
}

package helm_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/internal/helm"
)

func TestValuesFromFlags(t *testing.T) {
	values, err := helm.ValuesFromFlags(
		[]json.RawMessage{[]byte(`{"a": {"b": 1, "c": 2}, "big": 12345678901234567, "list": [1, 2]}`), []byte(`{"a": {"c": null}, "list": [3]}`)},
		[]string{"a.b=5,tag=1.30", `x\.y=true`, "gone=null", "names={p,q}"})
	require.NoError(t, err)
	require.Equal(t, `{"a":{"b":5,"c":null},"big":12345678901234567,"gone":null,"list":[3],"names":["p","q"],"tag":"1.30","x.y":true}`, string(values))

	_, err = helm.ValuesFromFlags(nil, []string{"replicas"})
	require.ErrorContains(t, err, `--set: key "replicas" has no value`)
}

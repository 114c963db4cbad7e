package spec_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
)

func TestDecodeApply(t *testing.T) {
	const valid = `{"name": "a", "version": 1.30, "aws": {"region": "us-east-1"}}`
	request, err := spec.DecodeApply([]byte(`{"spec": ` + valid + `, "expectedGeneration": 0, "allowDelete": true}`))
	require.NoError(t, err)
	assert.Equal(t, api.ApplyRequest{
		Spec:               api.Spec{Name: "a", Version: "1.30", AWS: api.AWS{Region: "us-east-1"}},
		ExpectedGeneration: new(int64(0)), AllowDelete: true,
	}, request)

	for input, want := range map[string]string{
		"":                                       "the input is empty",
		"null":                                   "the input is empty",
		`"demo"`:                                 "must be one JSON object",
		"{}":                                     "spec: is required, as in",
		valid:                                    `wrap the spec in {"spec": ...}`,
		`{"spce": ` + valid + `}`:                `spce: unknown field; did you mean "spec"?`,
		`{"spec": {"name": "a"}}`:                "spec.aws.region: is required",
		`{"spec": ` + valid + `, "allow": true}`: `did you mean "allowDelete"?`,
		`{"spec": ` + valid + `, "expectedGeneration": -1}`: "must not be negative",
	} {
		_, err := spec.DecodeApply([]byte(input))
		requireProblems(t, err, want)
		assert.NotContains(t, err.Error(), "line 1")
	}
}

func TestDecodeDelete(t *testing.T) {
	request, err := spec.DecodeDelete([]byte(`{"name": "a", "action": "forget", "dryRun": true}`))
	require.NoError(t, err)
	assert.Equal(t, api.DeleteRequest{Name: "a", Action: api.ActionForget, DryRun: true}, request)

	for input, want := range map[string]string{
		"":                                   "the input is empty",
		`{"name": "a"}`:                      "action: is required: destroy",
		`{"action": "destroy"}`:              "name: is required",
		`{"name": "a", "action": "destory"}`: `did you mean "destroy"?`,
		`{"name": "a", "action": "destroy", "dry-run": true}`:                       `did you mean "dryRun"?`,
		`{"name": "a", "action": "destroy", "region": "us-east-1"}`:                 "region: needs recover",
		`{"name": "a", "action": "destroy", "recover": true, "region": "Virginia"}`: "an AWS region",
		`{"name": "a", "action": "destroy", "id": "c*"}`:                            "a cluster's id",
	} {
		_, err := spec.DecodeDelete([]byte(input))
		requireProblems(t, err, want)
	}
}

func TestDecodeAddon(t *testing.T) {
	request, err := spec.DecodeAddon([]byte(`{"name": "a", "chart": {"version": "1.2.3"}, "values": {"b": {"gone": null}},
		"dependsOn": [], "valuesFrom": [], "expectedGeneration": 4, "adopt": true}`))
	require.NoError(t, err)
	assert.Equal(t, api.AddonRequest{
		Addon: api.Addon{
			Name: "a", Chart: api.Chart{Version: "1.2.3"}, Values: json.RawMessage(`{"b":{"gone":null}}`),
			DependsOn: []string{}, ValuesFrom: []api.ValuesSource{},
		},
		ExpectedGeneration: new(int64(4)), Adopt: true,
	}, request)

	for input, want := range map[string]string{
		"":                                        "the input is empty",
		"{}":                                      "name: is required",
		`{"name": "a", "value": {}}`:              `did you mean "values"?`,
		`{"name": "a", "version": "1.2.3"}`:       `did you mean "chart.version"?`,
		`{"name": "a", "": {}}`:                   "unknown field",
		`{"name": "a", "values": "b=1"}`:          "values: must be a map",
		`{"name": "a", "enabled": false}`:         "delete-addon deletes an addon",
		`{"name": "a", "dependsOn": ["b", "b"]}`:  "dependsOn[1]: repeats dependsOn[0]",
		`{"name": "a", "ignoreDrift": [{}]}`:      "ignoreDrift[0]: needs a kind",
		`{"name": "a", "expectedGeneration": -1}`: "must not be negative",
	} {
		_, err := spec.DecodeAddon([]byte(input))
		requireProblems(t, err, want)
	}
}

func TestDecodeDeleteAddon(t *testing.T) {
	request, err := spec.DecodeDeleteAddon([]byte(`{"name": "a", "purge": true}`))
	require.NoError(t, err)
	assert.Equal(t, api.DeleteAddonRequest{Name: "a", Purge: true}, request)

	for input, want := range map[string]string{
		`"a"`:                         "must be one JSON object",
		`{"name": "A"}`:               "not a valid name",
		`{"name": "a", "prge": true}`: `did you mean "purge"?`,
		`{"name": "a", "expectedGeneration": -1}`: "must not be negative",
	} {
		_, err := spec.DecodeDeleteAddon([]byte(input))
		requireProblems(t, err, want)
	}
}

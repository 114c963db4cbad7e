package spec

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

func parseRollout(text string) (api.Rollout, error) {
	return ParseRollout("r.yaml", []byte("kind: Rollout\nname: r\n"+text), func(paths []string) (specs []api.Spec, _ error) {
		for _, path := range paths {
			specs = append(specs, api.Spec{Name: path, AWS: api.AWS{Region: "us-east-1"}})
		}
		return specs, nil
	})
}

func TestPatchSurvivesTemporalAndMergesAsExtendsDoes(t *testing.T) {
	written, err := parseRollout(`waves: [{}]
change:
  patch:
    version: 1.40
    labels: {old: null}
    nodeGroups: [{name: main, max: 9}]
    addons:
    - {name: keda, chart: {version: 2.20}, values: {replicas: 3, tag: "3"}}
    - {name: loki, remove: true}
    - {name: base, manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: true}]}`)
	require.NoError(t, err)
	encoded, err := json.Marshal(written)
	require.NoError(t, err)
	received, err := DecodeRollout(encoded)
	require.NoError(t, err)
	require.JSONEq(t, string(written.Change.Patch), string(received.Change.Patch))

	const head = "name: a\naws: {region: us-east-1}\n"
	specs, err := Parse("", []byte(head+"labels: {old: x, env: dev}\nnodeGroups: [{name: main, min: 1}]\naddons: [{name: keda, values: {log: json}}, {name: loki}]"))
	require.NoError(t, err)
	patched, err := Patch(specs[0].Spec, bytes.Replace(received.Change.Patch, []byte(`"2.20"`), []byte(`"2.20.0"`), 1))
	require.NoError(t, err)
	want, err := Parse("", []byte(head+`version: "1.40"
labels: {env: dev}
nodeGroups: [{name: main, min: 1, max: 9}]
addons:
- {name: keda, chart: {version: 2.20.0}, values: {log: json, replicas: 3, tag: "3"}}
- {name: base, manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: true}]}`))
	require.NoError(t, err)
	assert.Equal(t, want[0].Spec, patched)

	_, err = Patch(specs[0].Spec, []byte(`{"nodeGroups": [{"name": "main", "min": "5", "max": "2"}]}`))
	assert.Equal(t, api.InvalidSpec, api.TypeOf(err))
}

func TestRolloutsAreReadStrictly(t *testing.T) {
	rollout, err := parseRollout("change: {specs: [one, two]}\nwaves: [{}]")
	require.NoError(t, err)
	require.Len(t, rollout.Change.Specs, 2)
	for text, want := range map[string]string{
		"change: {addons: true, nodeImage: true}\nwaves: [{}]":     "r.yaml:3: change: must have exactly one of",
		"change: {addons: true}":                                   "waves: must have from 1 to 50",
		"change: {addons: true}\nwaves: [{soak: 5}]":               `r.yaml:4: waves[0].soak: "5" is not a duration`,
		"change: {addons: true}\nwaves: [{aprove: true}]":          `did you mean "approve"`,
		"change: {addons: true}\nwaves: [{parallel: 0}]":           "must not be 0",
		"change: {patch: {adons: []}}\nwaves: [{}]":                `r.yaml:3: change.patch.adons: unknown field`,
		"change: {patch: {slep: null}}\nwaves: [{}]":               `r.yaml:3: change.patch.slep: unknown field`,
		"change: {patch: {name: b}}\nwaves: [{}]":                  "cannot be patched",
		"change: {version: 1.3}\nwaves: [{}]":                      "change.version",
		"change: {addons: true}\nwaves: [{}]\nonFailure: rollback": "onFailure",
	} {
		_, err := parseRollout(text)
		assert.ErrorContains(t, err, want, text)
	}
}

package spec

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

// parseFolder names the files that start with a capital.
func parseFolder(files map[string]string) ([]Document, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return !unicode.IsUpper(rune(filepath.Base(name)[0])) })
	return ParseFiles(names, func(name string) ([]byte, error) {
		if text, found := files[name]; found {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
}

func TestExtendsMerges(t *testing.T) {
	const region = "aws: {region: us-east-1}\n"
	for name, c := range map[string]struct{ base, over, want string }{
		"maps":                    {"labels: {a: x, b: y}", "labels: {b: z}", "labels: {a: x, b: z}"},
		"null removes":            {"labels: {a: x, b: y}\nversion: '1.34'", "labels: {a: null, c: null}\nversion: null", "labels: {b: y}"},
		"named items":             {"nodeGroups: [{name: a, min: 1, max: 3}, {name: b}]", "nodeGroups: [{name: c}, {name: a, max: 5}]", "nodeGroups: [{name: a, min: 1, max: 5}, {name: b}, {name: c}]"},
		"an item is removed":      {"addons: [{name: keda}, {name: loki}]", "addons: [{name: keda, remove: true}]", "addons: [{name: loki}]"},
		"a bare key keeps":        {"labels: {a: x}", "labels:", "labels: {a: x}"},
		"an empty list is none":   {"nodePools: [{name: a}]", "nodePools: []", "nodePools: []"},
		"other lists are whole":   {"nodeGroups: [{name: a, instanceTypes: [m5.large]}]", "nodeGroups: [{name: a, instanceTypes: [c5.large]}]", "nodeGroups: [{name: a, instanceTypes: [c5.large]}]"},
		"values merge as in Helm": {"addons: [{name: keda, values: {a: 1, b: {c: 2}, env: [{name: A}]}}]", "addons: [{name: keda, values: {a: null, b: {d: null}, env: [{name: B}]}}]", "addons: [{name: keda, values: {b: {c: 2, d: null}, env: [{name: B}]}}]"},
		"records go by type too": {
			"dns: {zones: [example.com], records: [{name: example.com, type: A, values: [192.0.2.1]}]}", "dns: {records: [{name: example.com, type: TXT, values: [hi]}]}",
			"dns: {zones: [example.com], records: [{name: example.com, type: A, values: [192.0.2.1]}, {name: example.com, type: TXT, values: [hi]}]}",
		},
		"a version keeps its zero": {"version: 1.30", "", "version: '1.30'"},
	} {
		got, err := parseFolder(map[string]string{"base.yaml": region + c.base, "a/Prod.yaml": "extends: ../base.yaml\nname: prod\n" + c.over})
		require.NoError(t, err, name)
		want, err := Parse("", []byte("name: prod\n"+region+c.want))
		require.NoError(t, err, name)
		assert.Equal(t, want[0].Spec, got[0].Spec, name)
	}
}

func TestSharedBaseIsTakenOnceAndIsNoCluster(t *testing.T) {
	got, err := parseFolder(map[string]string{
		"Base.yaml": "aws: {region: us-east-1}\nlabels: {size: small}", "large.yaml": "extends: Base.yaml\nlabels: {size: large}", "eu.yaml": "extends: Base.yaml\naws: {region: eu-west-1}",
		"One.yaml": "extends: [large.yaml, eu.yaml]\nname: one", "Two.yaml": "extends: One.yaml\nname: two", "Rollout.yaml": "kind: Rollout",
	})
	require.NoError(t, err)
	require.Len(t, got, 2)
	assert.Equal(t, api.Spec{Name: "two", Labels: api.Labels{"size": "large"}, AWS: api.AWS{Region: "eu-west-1"}}, got[1].Spec)
}

func TestProblemsNameTheFileThatTheValueCameFrom(t *testing.T) {
	const child = "name: a\nextends: base.yaml\n"
	for want, files := range map[string]map[string]string{
		`base.yaml:3: nodeGroups[0].min: must be a whole number, not "two"`: {
			"base.yaml": "aws: {region: us-east-1}\nnodeGroups:\n- {name: g, min: two}", "A.yaml": child + "nodeGroups: [{name: g, max: 3}]", "B.yaml": "name: b\nextends: base.yaml",
		},
		`A.yaml:3: netwrk: unknown field; did you mean "network"?`:                                                      {"base.yaml": "aws: {region: us-east-1}", "A.yaml": child + "netwrk: {}"},
		`A.yaml:3: slep: unknown field; did you mean "sleep"?`:                                                          {"base.yaml": "aws: {region: us-east-1}\nsleep: {at: '0 20 * * *'}", "A.yaml": child + "slep: null"},
		`A.yaml:3: nodeGroups[0].mn: unknown field; did you mean "min"?`:                                                {"base.yaml": "aws: {region: us-east-1}\nnodeGroups: [{name: g, min: 1}]", "A.yaml": child + "nodeGroups: [{name: g, mn: null}]"},
		`A.yaml:3: lables: unknown field; did you mean "labels"?`:                                                       {"base.yaml": "aws: {region: us-east-1}", "A.yaml": child + "lables:"},
		`A.yaml:3: remove: no base has "spot". To drop a default, list the items that are to stay`:                      {"base.yaml": "aws: {region: us-east-1}", "A.yaml": child + "nodePools: [{name: spot, remove: true}]"},
		`A.yaml:4: version: is set twice; keep one`:                                                                     {"base.yaml": "aws: {region: us-east-1}", "A.yaml": child + "version: 1.34\nversion: 1.35"},
		`base.yaml:1: extends: these files extend each other in a cycle: A.yaml -> base.yaml -> A.yaml`:                 {"base.yaml": "extends: A.yaml", "A.yaml": child},
		`A.yaml:2: extends: base.yaml cannot be read: file does not exist`:                                              {"A.yaml": child},
		`A.yaml:2: extends: base.yaml must hold exactly one map of a spec's fields`:                                     {"base.yaml": "a: 1\n---\nb: 2", "A.yaml": child},
		`A.yaml:1: extends: "../.aws/credentials" is not the path of a .yaml, .yml or .json file, relative to this one`: {"A.yaml": "extends: ../.aws/credentials"},
		`B.yaml:1: name: the cluster "a" is already described in A.yaml`:                                                {"A.yaml": "name: a\naws: {region: us-east-1}", "B.yaml": "name: a\nextends: A.yaml"},
		`A.yaml:1: name: is required`:                                                                                   {"A.yaml": "aws: {region: us-east-1}"},
	} {
		_, err := parseFolder(files)
		assert.EqualError(t, err, want)
	}
	_, err := DecodeApply([]byte(`{"spec": {"name": "a", "aws": {"region": "us-east-1"}, "extends": "/etc/base.yaml"}}`))
	assert.ErrorContains(t, err, "a worker reads no path")
}

func TestFleetFieldsAreChecked(t *testing.T) {
	for text, want := range map[string]string{
		"labels: {'a b': c}":                                          "not a valid label key",
		"labels: {a: \"x' OR 1\"}":                                    "not a valid label value",
		"sleep: {at: '0 20 * *'}":                                     "sleep.at: \"0 20 * *\" is not a cron line",
		"sleep: {at: 'TZ=UTC 20 * * *'}":                              "is not a cron line",
		"sleep: {at: '0 0 31 2 *'}":                                   "never comes",
		"sleep: {timeZone: Berlin}":                                   "is not a time zone",
		"sleep: {timeZone: Local}":                                    "is not a time zone",
		"sleep: {deadline: 3h}":                                       "sleep.deadline",
		"autoMode: true\nsleep: {at: '0 20 * * *'}":                   "under Auto Mode",
		"mode: imported\nsleep: {at: '0 20 * * *'}":                   "stay its owner's",
		"maintenance: {nodeImage: auto}":                              "needs maintenance.windows",
		"maintenance: {windows: [{cron: '0 2 * * *', duration: 2d}]}": "is not a duration",
	} {
		_, err := Parse("", []byte("name: a\naws: {region: us-east-1}\n"+text))
		assert.ErrorContains(t, err, want, text)
	}
}

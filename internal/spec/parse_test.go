package spec_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/internal/spec/suggest"
)

const minimal = "name: demo\naws: {region: us-east-1}\n"

func parseOne(t *testing.T, text string) api.Spec {
	t.Helper()
	documents, err := spec.Parse("f", []byte(text))
	require.NoError(t, err)
	require.Len(t, documents, 1)
	return documents[0].Spec
}

// requireProblems wants one problem for each fragment, in order.
func requireProblems(t *testing.T, err error, fragments ...string) {
	t.Helper()
	var failure *api.Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, api.InvalidSpec, failure.Type)
	require.Len(t, failure.Problems, len(fragments), failure.Message)
	for i, fragment := range fragments {
		assert.Contains(t, failure.Problems[i].String(), fragment)
	}
}

func TestEveryFormReadsAsTheCleanFile(t *testing.T) {
	const clean = "name: demo\nversion: 1.30\naws:\n  region: us-east-1\n  accountId: 012345678901\n  tags: {a/b: 1.50, é: no}\n"
	want := api.Spec{Name: "demo", Version: "1.30", AWS: api.AWS{
		Region: "us-east-1", AccountID: "012345678901", Tags: map[string]string{"a/b": "1.50", "é": "no"},
	}}
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"clean":             clean,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":               "\uFEFF" + clean,
		"UTF-16LE":          utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE":          utf16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-16LE with BOM": utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE with BOM": utf16(unicode.BigEndian, unicode.UseBOM),
		"empty documents":   "%YAML 1.2\n---\n# nothing\n--- # next\n" + clean + "...\n---\n",
		"nulls":             clean + "network:\nnodeGroups: ~\nendpoint: {public: null}\n",
		"JSON": "{\n\t\"name\": \"demo\",\n\t\"version\": 1.30,\n\t\"aws\": {\"region\": \"us-east-1\", \"accountId\": \"012345678901\"," +
			`"tags": {"a\/b": 1.50, "\u00e9": "no"}}}`,
		"hand-typed JSON": `{"name": "demo", "version": 1.30, "aws": {"region": "us-east-1", "accountId": 012345678901,` +
			`"tags": {"a/b": 1.50, "é": "no",}}}`,
		"merge keys": "<<: [{name: demo, version: 1.31}, {name: other}]\nversion: 1.30\n" +
			"aws: {<<: {region: us-east-1, accountId: 012345678901}, tags: {a/b: 1.50, é: no}}",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, parseOne(t, text)) })
	}
}

func TestSeveralDocuments(t *testing.T) {
	const one, two = `{"name": "a", "aws": {"region": "us-east-1"}}`, `{"name": "b", "aws": {"region": "us-east-1"}}`
	for _, separator := range []string{"\n", "\n---\n", "\n\uFEFF--- "} {
		documents, err := spec.Parse("f", []byte(one+separator+two))
		require.NoError(t, err)
		require.Len(t, documents, 2)
		assert.Equal(t, "b", documents[1].Spec.Name)
	}
}

func TestChartValuesAreReadAsHelmReadsThem(t *testing.T) {
	for _, values := range []string{
		`{b: 1, a: {z: [], w: {}}, gone: null, tilde: ~}`,
		`{a: yes, b: "yes", c: Off, d: n, on: 1, 80: http, e: nope, f: yEs}`,
		`{a: 1.30, b: "1.30", c: 0777, d: 0x1F, e: 1e3, f: 1_000, g: 12345678901234567, h: .5, i: 1.2.3, j: !!str 5, k: 089}`,
		`{a: 2026-01-02, b: 10:30, c: "<&>", d: 1Gi}`,
		`{a: &x {k: 1, l: 2}, b: {<<: *x, l: 3}, c: [*x, null]}`,
	} {
		want, err := yaml.YAMLToJSON([]byte(values))
		require.NoError(t, err)
		got := parseOne(t, minimal+"addons: [{name: a, values: "+values+"}]").Addons[0].Values
		assert.Equal(t, string(want), string(got))
	}
	got := parseOne(t, `{"name": "a", "aws": {"region": "us-east-1"}, "addons": [{"name": "a", "values": {"a": "\ud83d\ude00"}}]}`)
	assert.JSONEq(t, `{"a": "😀"}`, string(got.Addons[0].Values))
}

func TestBadFiles(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for name, test := range map[string]struct {
		text string
		want []string
	}{
		"empty": {"# nothing\n", []string{"f: holds no spec"}},
		"all at once": {"name: Demo\naws:\n  regoin: us-east-1\nnetwork:\n  natGateways: perzone\nnodeGroups:\n  - name: a\n    max: two\n", []string{
			`f:1: name: "Demo" is not a valid name`, `f:3: aws.regoin: unknown field; did you mean "region"?`,
			`f:5: network.natGateways: "perzone" is not known; did you mean "per-zone"?`, `f:8: nodeGroups[0].max: must be a whole number, not "two"`,
		}},
		"lost indent":   {"name: a\nregion: us-east-1\n", []string{`f:2: region: unknown field; did you mean "aws.region"?`}},
		"missing field": {"name: a\naws:\n  tags: {}\n", []string{"f:2: aws.region: is required"}},
		"no near field": {minimal + "drift: {colour: red}", []string{"drift.colour: unknown field; the fields here are mode"}},
		"key twice":     {minimal + "name: other\n", []string{"f:3: name: is set twice"}},
		"JSON key twice": {"{\"name\": \"a\",\n\"aws\": {\"region\": \"us-east-1\"},\n\"name\": \"b\"}",
			[]string{"f:3: name: is set twice"}},
		"value twice":     {minimal + "addons: [{name: a, values: {on: 1, yes: 2}}]", []string{"addons[0].values.yes: is set twice"}},
		"cluster twice":   {minimal + "---\n" + minimal, []string{`f:4: name: the cluster "demo" is already described on line 1`}},
		"null item":       {minimal + "nodePools:\n  -\n  - name: B\n", []string{"f:4: nodePools[0]: is an empty item", "f:5: nodePools[1].name"}},
		"null tag":        {"name: a\naws: {region: us-east-1, tags: {team: }}", []string{"aws.tags.team: has no value"}},
		"zero":            {minimal + "network: {zones: 0}", []string{"network.zones: must not be 0"}},
		"overflow":        {minimal + "nodeGroups: [{name: a, max: 4294967300}]", []string{"nodeGroups[0].max: \"4294967300\" is out of range"}},
		"wrong shapes":    {"name: [a]\naws: here\naddons: a\ndeletionProtection: maybe", []string{"must be text", "must be a map", "must be a list", "true or false"}},
		"a list":          {"- name: a\n", []string{"f:1: a spec must be a map"}},
		"infinity":        {minimal + "addons: [{name: a, values: {a: .inf}}]", []string{"values.a: \".inf\" is not a number"}},
		"tab":             {"name: a\naws:\n\tregion: us-east-1\n", []string{"f:3: invalid YAML: indent with spaces"}},
		"bad indent":      {minimal + "network:\n    zones: 2\n    cidr: x\n  natGateways: single\nmode: managed\n", []string{"f:6: invalid YAML: did not find expected key; check the indentation"}},
		"open bracket":    {minimal + "controllers: [dns\nmode: managed\n", []string{"f:3: invalid YAML: did not find expected ','"}},
		"code fence":      {"```yaml\n" + minimal + "```\n", []string{"f:1: remove the Markdown code fence"}},
		"odd space":       {"name:\u00a0a\naws: {}\n", []string{"f:1: invalid YAML: replace the non-breaking"}},
		"slash comment":   {"// prod\n{\n\"name\": \"a\"}", []string{"f:1: a comment starts with #"}},
		"broken document": {"name: a: b\n---\nname: b\n", []string{"f:1: invalid YAML", "f:3: aws.region: is required"}},
		"broken JSON":     {"{\n\"name\": \"a\"\n\"aws\": {}}", []string{"f:3: invalid JSON"}},
		"cut JSON":        {`{"name": "a", "aws": {`, []string{"f:1: invalid JSON"}},
		"trailing text":   {"{name: a, aws: {region: us-east-1}}\n{name: b}", []string{"invalid YAML"}},
		"unknown anchor":  {minimal + "network: *net\n", []string{`f:3: invalid YAML: no anchor "&net"`}},
		"foreign tag":     {"name: !Ref Name\n", []string{`f:1: the tag "!Ref" is not supported`}},
		"template":        {"name: {{ name }}\n", []string{"f:1: a key must be text"}},
		"Latin-1":         {minimal + "# caf\xe9\n", []string{"f:3: is not UTF-8"}},
		"cycle":           {"aws: &a {tags: *a}", []string{"the alias *a is inside its own anchor"}},
		"merge cycle":     {"aws: &a {<<: *a}", []string{"inside its own anchor"}},
		"alias bomb":      {bomb, []string{"aliases expand the spec to more than 256 KiB"}},
		"deep YAML":       {"a: " + strings.Repeat("[", 500) + strings.Repeat("]", 500), []string{"nested more than"}},
		"deep JSON":       {strings.Repeat(`{"a":`, 5000), []string{"nested more than"}},
		"large spec":      {minimal + strings.Repeat("# padding\n", 30000), []string{"larger than 256 KiB"}},
		"large JSON":      {`{"name": "` + strings.Repeat("a", api.MaxSpecBytes) + `"}`, []string{"larger than 256 KiB"}},
		"large file":      {strings.Repeat("\n", spec.MaxFileBytes+1), []string{"f: is too large"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := spec.Parse("f", []byte(test.text))
			requireProblems(t, err, test.want...)
		})
	}
}

func TestProblemsAreBounded(t *testing.T) {
	_, err := spec.Parse("f", []byte(minimal+"nodePools: ["+strings.Repeat("~,", 5000)+"]"))
	require.ErrorContains(t, err, "and 4900 more")
	assert.Less(t, len(err.Error()), 16<<10)
}

func TestAnUnknownAddonOnlyWarns(t *testing.T) {
	documents, err := spec.Parse("f", []byte(minimal+"addons:\n- name: karpenter\n- name: external-dsn\n- name: keda\n"), "keda")
	require.NoError(t, err)
	require.Len(t, documents[0].Warnings, 1)
	assert.Regexp(t, `^f:5: addons\[1\].name: .*did you mean "external-dns"`, documents[0].Warnings[0].String())
}

func TestParseValues(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFFb: &x {c: yes}\r\na: null\r\nd: *x\r\n": `{"a":null,"b":{"c":true},"d":{"c":true}}`,
		`{"a": 12345678901234567}`:                     `{"a":12345678901234567}`,
		"# nothing yet\n":                              `{}`,
	} {
		values, err := spec.ParseValues("f", []byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, string(values))
	}
	for text, want := range map[string]string{
		"- a":             "f:1: must be a map of the chart's values",
		"a: 1\na: 2":      "f:2: a: is set twice",
		"a: 1\n---\nb: 2": "f:3: starts a second document",
		"a:\n\tb: 1":      "f:2: invalid YAML",
	} {
		_, err := spec.ParseValues("f", []byte(text))
		requireProblems(t, err, want)
	}
}

func TestSuggest(t *testing.T) {
	for word, want := range map[string]string{
		"nmae": "name", "node_groups": "nodeGroups", "NODEPOOL": "nodePools", "minSize": "min", "x": "", "colour": "", "": "",
		"ｍｉｎ": "min", "クラスター": "",
	} {
		assert.Equal(t, want, suggest.Closest(word, []string{"name", "nodeGroups", "nodePools", "min"}), word)
	}
}

func samples(t testing.TB) [][]byte {
	all := [][]byte{[]byte(`{"name": "a", "aws": {"region": "us-east-1"}, "addons": [{"name": "a", "values": {"a": [1e3, "\n"]}}]}`)}
	for _, file := range []string{"testdata/everything.yaml", "../../examples/two-regions.yaml"} {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		all = append(all, data)
	}
	return all
}

func requireRefusedOrStable(t *testing.T, data []byte) {
	documents, err := spec.Parse("f", data)
	if err != nil {
		require.Equal(t, api.InvalidSpec, api.TypeOf(err))
	}
	for _, document := range documents {
		requireRoundTrip(t, document.Spec)
	}
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples(f) {
		f.Add(sample)
	}
	f.Fuzz(requireRefusedOrStable)
}

func TestDamagedSpecsAreRefusedOrStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := append(strings.Fields(`null ~ [] {} [ ] { } , : - ? * & <<: *system !!str !!null " ' # | > --- . 0 \ é`), "", " ", "\n", "\t", "\x00")
	for _, sample := range samples(t) {
		for range 500 {
			data := slices.Clone(sample)
			for range 1 + random.IntN(2) {
				at := random.IntN(len(data))
				data = slices.Replace(data, at, min(at+random.IntN(6), len(data)), []byte(pieces[random.IntN(len(pieces))])...)
			}
			requireRefusedOrStable(t, data)
		}
	}
}

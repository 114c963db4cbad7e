package spec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
)

const rolloutExample = `{"name": "demo", "change": {"addons": true}, "waves": [{"select": {"env": "dev"}}, {}]}`

func isRollout(root *node) bool { return root.has("kind") && root.get("kind").text == api.RolloutKind }

// ParseRollout reads a rollout's file. There, change.specs names files and folders, which readSpecs is given as they were written.
func ParseRollout(file string, data []byte, readSpecs func(paths []string) ([]api.Spec, error)) (api.Rollout, error) {
	roots, problems := read(data, api.MaxRolloutBytes)
	if len(problems) == 0 && (len(roots) != 1 || !isRollout(roots[0])) {
		problems = []api.Problem{{Message: "must hold one document, with kind: " + api.RolloutKind}}
	}
	if len(problems) > 0 {
		return api.Rollout{}, fileError(file, problems)
	}
	var paths []string
	if change := roots[0].get("change"); change != nil && change.has("specs") {
		items := change.get("specs").list()
		if !slices.ContainsFunc(items, func(item *node) bool { return item.kind != scalarNode }) {
			for _, item := range items {
				paths = append(paths, item.text)
			}
			*change = *change.without("specs")
		}
	}
	var rollout api.Rollout
	d := newDecoder()
	d.decode("", roots[0], reflect.ValueOf(&rollout).Elem())
	if len(paths) > 0 {
		var err error
		if rollout.Change.Specs, err = readSpecs(paths); err != nil {
			return api.Rollout{}, err
		}
	}
	var c checker
	c.rollout(rollout)
	if d.addRules("", c.problems); len(d.problems) > 0 {
		return api.Rollout{}, fileError(file, d.problems)
	}
	return rollout, nil
}

// DecodeRollout reads the input of RolloutFleet strictly. Its error is an [*api.Error].
func DecodeRollout(raw []byte) (api.Rollout, error) {
	return decodeWithin(api.MaxRolloutBytes+1024, raw, rolloutExample, (*checker).rollout)
}

func (c *checker) rollout(rollout api.Rollout) {
	if rollout.Kind != "" {
		c.choice("kind", rollout.Kind, []string{api.RolloutKind})
	}
	c.name("name", rollout.Name, maxLabelLength)
	c.clusterLabels("select", rollout.Select)
	c.set("clusters", rollout.Clusters, func(field, name string) { c.name(field, name, maxLabelLength) })
	c.rolloutChange(rollout.Change)
	if len(rollout.Waves) == 0 || len(rollout.Waves) > api.MaxRolloutWaves {
		c.add("waves", "must have from 1 to %d waves; [{}] is one of all the members", api.MaxRolloutWaves)
	}
	for i, wave := range rollout.Waves {
		field := item("waves", i)
		c.clusterLabels(field+".select", wave.Select)
		c.between(field+".parallel", wave.Parallel, 1, api.MaxRolloutMembers)
		c.span(field+".soak", wave.Soak, 0, 30*24*time.Hour)
	}
	c.span("timeout", rollout.Timeout, time.Second, 7*24*time.Hour)
	oneOf(c, "onFailure", rollout.OnFailure)
	c.attribution(rollout.Attribution)
	if data, err := json.Marshal(rollout); err == nil && len(data) > api.MaxRolloutBytes {
		c.add("change", "makes the rollout larger than %d KiB; split it into several", api.MaxRolloutBytes>>10)
	}
}

func (c *checker) rolloutChange(change api.RolloutChange) {
	given := []bool{change.Version != "", change.Addons, change.NodeImage, change.Patch != nil, len(change.Specs) > 0}
	if len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
		c.add("change", "must have exactly one of version, addons: true, nodeImage: true, patch and specs")
	}
	c.version("change.version", change.Version)
	names := firstUses{}
	for i, spec := range change.Specs {
		field := item("change.specs", i)
		names.claim(c, field+".name", spec.Name)
		for _, problem := range Validate(spec) {
			c.add(field+"."+problem.Field, "%s", problem.Message)
		}
	}
}

// patch checks a patch's fields, and gives it as JSON. The rules have to wait for the spec that it is merged into.
func (d *decoder) patch(path string, n *node) json.RawMessage {
	if n.kind != mapNode || len(n.entries) == 0 {
		d.reject(path, n, "must be a map with some of a spec's fields")
		return json.RawMessage("{}")
	}
	if n.has("name") {
		d.fail(child(path, "name"), n.get("name").line, "cannot be patched")
	}
	before := len(d.problems)
	var m merger
	d.decode(path, m.merge(nil, n), reflect.ValueOf(new(api.Spec)).Elem())
	for _, key := range m.bare {
		d.fail(path, key.line, "%.80q has no value: write null to remove it from every member", key.text)
	}
	if len(d.problems) > before {
		return json.RawMessage("{}")
	}
	return d.asWritten(path, n)
}

// asWritten keeps each scalar as text, so that a version such as 1.30 keeps its zero. Only values and manifests have types of their own.
func (d *decoder) asWritten(path string, n *node) json.RawMessage {
	var encoded []byte // Strings and what has been encoded always encode.
	switch n.kind {
	case scalarNode:
		encoded, _ = json.Marshal(n.text)
	case listNode:
		items := []json.RawMessage{}
		for i, element := range n.items {
			if path == parent(path)+".manifests" {
				items = append(items, d.freeForm(item(path, i), element, "a Kubernetes object"))
			} else {
				items = append(items, d.asWritten(item(path, i), element))
			}
		}
		encoded, _ = json.Marshal(items)
	case mapNode:
		fields := map[string]json.RawMessage{}
		for _, pair := range n.entries {
			if key := pair.key.text; key == "values" && pair.value.kind == mapNode {
				fields[key] = d.chartValues(child(path, key), pair.value)
			} else {
				fields[key] = d.asWritten(child(path, key), pair.value)
			}
		}
		encoded, _ = json.Marshal(fields)
	}
	return encoded
}

// Patch merges a rollout's patch into a spec, and validates the result. Its error is an [*api.Error].
func Patch(spec api.Spec, patch json.RawMessage) (patched api.Spec, _ error) {
	encoded, err := json.Marshal(spec)
	if err != nil {
		return patched, fmt.Errorf("encoding the spec of %q: %w", spec.Name, err)
	}
	var merged *node
	for _, layer := range [][]byte{encoded, patch} {
		root, err := readRequest(maxRequestBytes, layer, "{}")
		if err != nil {
			return patched, err
		}
		merged = new(merger).merge(merged, root)
	}
	d := newDecoder()
	d.decode("", merged, reflect.ValueOf(&patched).Elem())
	d.addRules("", Validate(patched))
	if patched = d.normalise(patched); len(d.problems) > 0 {
		return api.Spec{}, requestError(d.problems)
	}
	return patched, nil
}

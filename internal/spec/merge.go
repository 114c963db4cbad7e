package spec

import (
	"slices"
	"strings"
)

// keyRemove marks a named item that is to go. A null cannot stand for one.
const keyRemove = "remove"

// merger notes the removals that have found nothing, and the keys that have no value.
type merger struct{ missed, bare []*node }

// merge lays one tree over another, and changes neither. base may be nil. Maps merge, lists of named items merge by name, and null
// removes. What is wrong in either, such as a key that is set twice, stays for the decoder to report.
func (m *merger) merge(base, over *node) *node {
	switch {
	case over.kind == mapNode:
		return m.mergeMaps(base, over, false)
	case isNamedList(over):
		return m.mergeNamed(base, over)
	default:
		return over
	}
}

// mergeMaps treats a chart's values as Helm does: a list is replaced whole, and a null that finds nothing to remove is for the chart's default.
func (m *merger) mergeMaps(base, over *node, values bool) *node {
	merged := &node{kind: mapNode, line: over.line}
	if base != nil && base.kind == mapNode {
		merged.entries = slices.Clone(base.entries)
	}
	seen := map[string]bool{}
	for _, pair := range over.entries {
		key := pair.key.text
		at := slices.IndexFunc(merged.entries, func(e entry) bool { return e.key.text == key })
		var under *node
		if seen[key] {
			at = -1
		} else if seen[key] = true; at >= 0 {
			under = merged.entries[at].value
		}
		switch value := pair.value; {
		case value.kind == nullNode && !values:
			if value.bare {
				m.bare = append(m.bare, pair.key)
			}
			if value.bare && at >= 0 {
				continue
			}
			pair.value = &node{kind: nullNode, line: value.line, spent: true}
		case value.kind == nullNode && at >= 0:
			merged.entries = slices.Delete(merged.entries, at, at+1)
			continue
		case value.kind == mapNode && (values || key == "values"):
			pair.value = m.mergeMaps(under, value, true)
		case !values && key != "manifests":
			pair.value = m.merge(under, value)
		}
		if at >= 0 {
			merged.entries[at] = pair
		} else {
			merged.entries = append(merged.entries, pair)
		}
	}
	return merged
}

func isNamedList(n *node) bool {
	return n != nil && n.kind == listNode && len(n.items) > 0 && !slices.ContainsFunc(n.items, func(item *node) bool { return !item.has("name") })
}

// identity takes in a DNS record's type, since one name may have several.
func (n *node) identity() string {
	identity := n.get("name").text
	if n.has("type") {
		identity += " " + n.get("type").text
	}
	return identity
}

func (m *merger) mergeNamed(base, over *node) *node {
	merged := &node{kind: listNode, line: over.line}
	if isNamedList(base) {
		merged.items = slices.Clone(base.items)
	}
	seen := map[string]bool{}
	for _, item := range over.items {
		at := slices.IndexFunc(merged.items, func(other *node) bool { return other.identity() == item.identity() })
		switch {
		case item.has(keyRemove) && strings.EqualFold(item.get(keyRemove).text, "true"):
			if at >= 0 {
				merged.items = slices.Delete(merged.items, at, at+1)
			} else {
				m.missed = append(m.missed, item)
			}
		case at >= 0 && !seen[item.identity()]:
			merged.items[at] = m.merge(merged.items[at], item)
		default:
			merged.items = append(merged.items, m.merge(nil, item))
		}
		seen[item.identity()] = true
	}
	return merged
}

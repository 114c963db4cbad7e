package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxDepth is far beyond any chart's values.
const maxDepth = 64

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is YAML or JSON with its lines, and with aliases and merge keys resolved.
type node struct {
	kind nodeKind
	line int
	// text is a scalar as it was written, so that 1.30 keeps its zero.
	text string
	// quoted marks a scalar that is a string whatever it looks like.
	quoted bool
	// bare marks a null that is not written, as is left when all under a key is commented out.
	bare bool
	// spent marks a null that a merge has carried out. It stays so that its key is checked.
	spent   bool
	items   []*node
	entries []entry
}

// entry is one pair of a map. A key may occur twice: the decoder reports that.
type entry struct{ key, value *node }

// has reports whether a map gives a key a value.
func (n *node) has(key string) bool { return n.get(key) != nil }

// get returns nil unless a map gives the key a value.
func (n *node) get(key string) *node {
	if at := slices.IndexFunc(n.entries, func(e entry) bool { return e.key.text == key && e.value.kind != nullNode }); at >= 0 {
		return n.entries[at].value
	}
	return nil
}

// without returns a copy of a map that lacks a key.
func (n *node) without(key string) *node {
	rest := *n
	rest.entries = slices.DeleteFunc(slices.Clone(n.entries), func(e entry) bool { return e.key.text == key })
	return &rest
}

// list gives a list's items, and takes anything else for a list of one.
func (n *node) list() []*node {
	if n.kind == listNode {
		return n.items
	}
	return []*node{n}
}

// shift adds to every line of the tree.
func (n *node) shift(lines int) {
	n.line += lines
	for _, item := range n.items {
		item.shift(lines)
	}
	for _, pair := range n.entries {
		pair.key.shift(lines)
		pair.value.shift(lines)
	}
}

func (n *node) describe() string {
	switch n.kind {
	case scalarNode:
		return fmt.Sprintf("%.80q", n.text)
	case listNode:
		return "a list"
	case mapNode:
		return "a map"
	default:
		return "null"
	}
}

var simpleKey = regexp.MustCompile(`^[A-Za-z0-9_-]{1,80}$`)

// child is the path of a map's key.
func child(path, key string) string {
	switch {
	case !simpleKey.MatchString(key):
		return fmt.Sprintf("%s[%.80q]", path, key)
	case path == "":
		return key
	default:
		return path + "." + key
	}
}

// item is the path of a list's item.
func item(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

// parent is the path one step up. The root's path is empty.
func parent(path string) string {
	return path[:max(0, strings.LastIndexAny(path, ".["))]
}

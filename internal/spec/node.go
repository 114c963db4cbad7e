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
	quoted  bool
	items   []*node
	entries []entry
}

// entry is one pair of a map. A key may occur twice: the decoder reports that.
type entry struct{ key, value *node }

// has reports whether a map gives a key a value.
func (n *node) has(key string) bool {
	return slices.ContainsFunc(n.entries, func(e entry) bool { return e.key.text == key && e.value.kind != nullNode })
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

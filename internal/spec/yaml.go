package spec

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-eks/slipway/api"
)

// parseYAML returns no node for a section that holds only comments.
func parseYAML(s section) (*yaml.Node, *api.Problem) {
	var document yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(s.text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err == nil {
		// Decode stops at the end of the first value, whatever follows it.
		if err = decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return document.Content[0], nil
		}
		if err == nil {
			err = errors.New("separate documents with a line of ---")
		}
	}
	return nil, syntaxProblem(s, err)
}

// expander resolves aliases and merge keys, within a budget.
type expander struct {
	firstLine int
	// room is how much more text the document may expand to.
	room int
	// open holds the anchored nodes that are being expanded.
	open  map[*yaml.Node]bool
	fault *api.Problem
}

func expandYAML(root *yaml.Node, firstLine, limit int) (trees []*node, size int, problems []api.Problem) {
	e := expander{firstLine: firstLine, room: limit, open: map[*yaml.Node]bool{}}
	tree := e.expand(root, 0)
	if e.fault != nil {
		return nil, limit - e.room, []api.Problem{*e.fault}
	}
	return []*node{tree}, limit - e.room, nil
}

func (e *expander) line(source *yaml.Node) int { return e.firstLine + source.Line - 1 }

func (e *expander) fail(source *yaml.Node, format string, args ...any) {
	if e.fault == nil {
		e.fault = &api.Problem{Line: e.line(source), Message: fmt.Sprintf(format, args...)}
	}
}

func (e *expander) expand(source *yaml.Node, depth int) *node {
	n := &node{line: e.line(source)}
	if source.Kind == yaml.AliasNode {
		if e.open[source.Alias] {
			e.fail(source, "the alias *%.80s is inside its own anchor", source.Value)
		}
		source = source.Alias
	}
	if e.room -= len(source.Value) + 1; e.room < 0 {
		e.fail(source, "aliases expand the spec to more than %d KiB", api.MaxSpecBytes>>10)
	}
	if depth > maxDepth {
		e.fail(source, "%v", errTooDeep)
	}
	if e.fault != nil {
		return n
	}
	if source.Anchor != "" {
		e.open[source] = true
		defer delete(e.open, source)
	}
	switch tag := source.ShortTag(); {
	case !strings.HasPrefix(tag, "!!") || tag == "!!binary":
		e.fail(source, "the tag %.80q is not supported; quote text that starts with !", tag)
	case source.Kind == yaml.MappingNode:
		n.kind, n.entries = mapNode, e.entries(source, depth)
	case source.Kind == yaml.SequenceNode:
		n.kind = listNode
		for _, content := range source.Content {
			n.items = append(n.items, e.expand(content, depth+1))
		}
	case tag != "!!null":
		n.kind, n.text, n.quoted = scalarNode, source.Value, tag == "!!str" && source.Style != 0
	default:
		n.bare = source.Value == ""
	}
	return n
}

// entries lets a map's own keys win over merged ones, and earlier merged maps over later ones.
func (e *expander) entries(source *yaml.Node, depth int) []entry {
	var (
		entries []entry
		merged  []*node
	)
	taken := map[string]bool{}
	for i := 0; i+1 < len(source.Content); i += 2 {
		key, value := e.expand(source.Content[i], depth+1), e.expand(source.Content[i+1], depth+1)
		switch {
		case key.kind != scalarNode:
			e.fail(source.Content[i], "a key must be text, not %s; quote text that starts with a bracket, and fill in any {{ template }}", key.describe())
		case source.Content[i].ShortTag() != "!!merge":
			entries = append(entries, entry{key, value})
			taken[key.text] = true
		case value.kind == listNode:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		if other.kind != mapNode {
			e.fail(source, "<< merges a map or a list of maps, not %s", other.describe())
		}
		// A key that the merged map holds twice stays twice, to be reported.
		first := len(entries)
		for _, pair := range other.entries {
			if !taken[pair.key.text] {
				entries = append(entries, pair)
			}
		}
		for _, pair := range entries[first:] {
			taken[pair.key.text] = true
		}
	}
	return entries
}

package spec

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
)

const (
	keyExtends = "extends"
	// maxBases is how many files one spec may build on.
	maxBases = 32
	// linesPerFile is more than a file can have.
	linesPerFile = MaxFileBytes + 2
)

// IsSpecFile reports whether a name has the ending of a YAML or JSON file.
func IsSpecFile(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// Reader returns the content of a file. Its error is shown to the user.
type Reader func(name string) ([]byte, error)

// source is a file that has been read.
type source struct {
	name  string
	roots []*node
	// unreadable is the reader's error, and broken says that the content has problems.
	unreadable error
	broken     bool
	extended   bool
}

// library reads each file once. It numbers the lines of all its files in one sequence, so that a line also tells the file.
type library struct {
	read     Reader
	sources  []*source
	byPath   map[string]*source
	problems []api.Problem
}

func (l *library) open(name string) *source {
	if known := l.byPath[filepath.Clean(name)]; known != nil {
		return known
	}
	file := &source{name: name}
	l.sources, l.byPath[filepath.Clean(name)] = append(l.sources, file), file
	var data []byte
	if data, file.unreadable = l.read(name); file.unreadable != nil {
		return file
	}
	roots, problems := read(data, api.MaxSpecBytes)
	for _, problem := range problems {
		problem.Line += l.firstLine(file)
		l.problems, file.broken = append(l.problems, problem), true
	}
	for _, root := range roots {
		root.shift(l.firstLine(file))
	}
	file.roots = roots
	return file
}

// firstLine stands for a file as a whole.
func (l *library) firstLine(file *source) int { return slices.Index(l.sources, file) * linesPerFile }

func (l *library) fail(line int, field, format string, args ...any) {
	l.problems = append(l.problems, api.Problem{Line: line, Field: field, Message: fmt.Sprintf(format, args...)})
}

// locate gives each problem its file, and the line in that.
func (l *library) locate(problems []api.Problem) []api.Problem {
	for i, problem := range problems {
		problems[i].File, problems[i].Line = l.sources[problem.Line/linesPerFile].name, problem.Line%linesPerFile
	}
	return problems
}

// resolve lays a document over all that it extends. It returns nil if it has noted a problem.
func (l *library) resolve(file *source, root *node) *node {
	if !root.has(keyExtends) {
		return root
	}
	var bases []*source
	if !l.gather(root, []*source{file}, &bases) {
		return nil
	}
	var merged *node
	var m merger
	for _, base := range bases {
		merged = m.merge(merged, base.roots[0].without(keyExtends))
	}
	merged = m.merge(merged, root.without(keyExtends))
	// Passing over it would leave an empty list, which turns all of a field's defaults off.
	for _, item := range m.missed {
		l.fail(item.line, keyRemove, "no base has %.80q. To drop a default, list the items that are to stay", item.identity())
	}
	return merged
}

// gather lists each base once, after its own. A base that two others share thus does not undo what the first of them has changed.
func (l *library) gather(root *node, chain []*source, bases *[]*source) bool {
	if !root.has(keyExtends) {
		return true
	}
	for _, path := range root.get(keyExtends).list() {
		refuse := func(format string, args ...any) bool {
			l.fail(path.line, keyExtends, format, args...)
			return false
		}
		// Errors quote a file's text, so a pull request must not be able to name just any file.
		if path.kind != scalarNode || filepath.IsAbs(path.text) || !IsSpecFile(path.text) {
			return refuse("%s is not the path of a .yaml, .yml or .json file, relative to this one", path.describe())
		}
		if len(chain)+len(*bases) > maxBases {
			return refuse("a spec may build on %d files", maxBases)
		}
		base := l.open(filepath.Join(filepath.Dir(chain[len(chain)-1].name), path.text))
		base.extended = true
		switch at := slices.Index(chain, base); {
		case at >= 0:
			var names []string
			for _, link := range chain[at:] {
				names = append(names, link.name)
			}
			return refuse("these files extend each other in a cycle: %s -> %s", strings.Join(names, " -> "), base.name)
		case slices.Contains(*bases, base):
			continue
		case base.unreadable != nil:
			return refuse("%s cannot be read: %v", base.name, base.unreadable)
		case base.broken:
			return false
		case len(base.roots) != 1 || base.roots[0].kind != mapNode:
			return refuse("%s must hold exactly one map of a spec's fields", base.name)
		case !l.gather(base.roots[0], append(slices.Clip(chain), base), bases):
			return false
		}
		*bases = append(*bases, base)
	}
	return true
}

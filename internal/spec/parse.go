// Package spec reads, checks, completes and writes cluster specs. It does no
// I/O of its own, so the command line and the workflows share its rules.
package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/slipway-eks/slipway/api"
)

// MaxFileBytes bounds a file, which may hold many specs.
const MaxFileBytes = 16 * api.MaxSpecBytes

// maxProblems keeps an error readable, and small enough for a Temporal payload.
const maxProblems = 100

// Document is one valid spec, without its defaults.
type Document struct {
	Spec api.Spec
	// Warnings are risks, and doubts that only the worker can resolve.
	Warnings []api.Problem
}

// Parse reads and validates every spec in a YAML or JSON file. Its error is an
// [*api.Error] that lists all the problems. file only labels them. An addon
// gets a warning unless it is essential, names a chart or is in catalog.
func Parse(file string, data []byte, catalog ...string) ([]Document, error) {
	return ParseFiles([]string{file}, func(name string) ([]byte, error) {
		if name != file {
			return nil, errors.New("only the command line reads other files")
		}
		return data, nil
	}, catalog...)
}

// ParseFiles is [Parse] for several files, which may extend others. It passes over rollouts, and over a file without a name that another extends.
func ParseFiles(names []string, read Reader, catalog ...string) ([]Document, error) {
	l := &library{read: read, byPath: map[string]*source{}}
	type merged struct {
		file      *source
		own, root *node
	}
	var all []merged
	for _, name := range names {
		file := l.open(name)
		if file.unreadable != nil {
			l.fail(l.firstLine(file), "", "cannot be read: %v", file.unreadable)
		} else if len(file.roots) == 0 && !file.broken {
			l.fail(l.firstLine(file), "", `holds no spec; "slipway init" prints one to start from`)
		}
		for _, root := range file.roots {
			if !isRollout(root) {
				all = append(all, merged{file, root, l.resolve(file, root)})
			}
		}
	}
	var documents []Document
	described := map[string]int{}
	for _, each := range all {
		if each.root != nil && (each.own.has("name") || !each.file.extended) {
			documents = append(documents, l.document(each.root, described, catalog))
		}
	}
	if len(documents) == 0 && len(l.problems) == 0 {
		l.fail(0, "", `holds no spec, only a rollout; "slipway rollout start" takes that`)
	}
	if len(l.problems) == 0 {
		return documents, nil
	}
	// A fault in a base is found once for each spec that extends it.
	seen := map[api.Problem]bool{}
	problems := slices.DeleteFunc(l.problems, func(problem api.Problem) bool { twice := seen[problem]; seen[problem] = true; return twice })
	problems = abridge(problems)
	l.locate(problems[:min(len(problems), maxProblems)])
	return nil, api.Invalid(problems...)
}

// document takes the lines on which clusters have been named so far.
func (l *library) document(root *node, described map[string]int, catalog []string) Document {
	var spec api.Spec
	d := newDecoder()
	d.decode("", root, reflect.ValueOf(&spec).Elem())
	d.addRules("", Validate(spec))
	switch first, twice := described[spec.Name]; {
	case !twice || spec.Name == "":
		described[spec.Name] = d.line("name")
	case first/linesPerFile == root.line/linesPerFile && first != d.line("name"):
		d.fail("name", d.line("name"), "the cluster %.80q is already described on line %d", spec.Name, first%linesPerFile)
	default:
		// A name that a base gives is no fault of the base's.
		line := root.line
		if d.line("name")/linesPerFile == root.line/linesPerFile {
			line = d.line("name")
		}
		d.fail("name", line, "the cluster %.80q is already described in %s", spec.Name, l.sources[first/linesPerFile].name)
	}
	spec = d.normalise(spec)
	l.problems = append(l.problems, d.problems...)
	warnings := append(addonWarnings(spec, catalog), nodeWarnings(spec)...)
	for i := range warnings {
		warnings[i].Line = d.line(warnings[i].Field)
	}
	return Document{Spec: spec, Warnings: l.locate(warnings)}
}

func fileError(file string, problems []api.Problem) error {
	problems = abridge(problems)
	for i := range problems {
		problems[i].File = file
	}
	return api.Invalid(problems...)
}

// normalise gives a spec the form that it has after a trip through Temporal.
func (d *decoder) normalise(spec api.Spec) api.Spec {
	if len(d.problems) > 0 {
		return spec
	}
	var normal api.Spec
	data, err := json.Marshal(spec)
	if err == nil {
		err = json.Unmarshal(data, &normal)
	}
	if err != nil {
		d.fail("", d.line(""), "cannot be stored as JSON: %v", err)
	}
	return normal
}

// abridge puts problems in the order of their lines, and bounds their number.
func abridge(problems []api.Problem) []api.Problem {
	slices.SortStableFunc(problems, func(a, b api.Problem) int { return a.Line - b.Line })
	if more := len(problems) - maxProblems; more > 0 {
		return append(problems[:maxProblems], api.Problem{Message: fmt.Sprintf("and %d more", more)})
	}
	return problems
}

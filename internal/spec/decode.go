package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec/suggest"
)

// decoder fills the api types from a tree. Unlike encoding/json it goes on
// after a problem, matches keys exactly and remembers each field's line.
type decoder struct {
	problems []api.Problem
	lines    map[string]int
	// unread holds the paths whose value could not be read. Rules about them would only add noise.
	unread map[string]bool
}

func newDecoder() *decoder {
	return &decoder{lines: map[string]int{}, unread: map[string]bool{}}
}

func (d *decoder) fail(path string, line int, format string, args ...any) {
	d.problems = append(d.problems, api.Problem{Line: line, Field: path, Message: fmt.Sprintf(format, args...)})
}

func (d *decoder) reject(path string, n *node, format string, args ...any) {
	d.unread[path] = true
	d.fail(path, n.line, format, args...)
}

// line is that of a field or, if it is absent, of the nearest thing around it.
func (d *decoder) line(path string) int {
	for d.lines[path] == 0 && path != "" {
		path = parent(path)
	}
	return d.lines[path]
}

// addRules adds the problems that rules found in the value at prefix.
func (d *decoder) addRules(prefix string, problems []api.Problem) {
	for _, problem := range problems {
		path := strings.Trim(prefix+"."+problem.Field, ".")
		around := path
		for !d.unread[around] && around != "" {
			around = parent(around)
		}
		if !d.unread[around] {
			d.fail(path, d.line(path), "%s", problem.Message)
		}
	}
}

func (d *decoder) decode(path string, n *node, target reflect.Value) {
	if d.lines[path] == 0 {
		d.lines[path] = n.line
	}
	switch {
	case target.Type() == reflect.TypeFor[json.RawMessage]() && path == "change.patch":
		target.SetBytes(d.patch(path, n))
	case target.Type() == reflect.TypeFor[json.RawMessage]() && strings.HasSuffix(parent(path), "manifests"):
		target.SetBytes(d.freeForm(path, n, "a Kubernetes object"))
	case target.Type() == reflect.TypeFor[json.RawMessage]():
		target.SetBytes(d.chartValues(path, n))
	case target.Type() == reflect.TypeFor[api.Zone]() && n.kind == scalarNode:
		target.Set(reflect.ValueOf(api.ParseZone(n.text)))
	case target.Type() == reflect.TypeFor[api.Strings]() && n.kind == scalarNode:
		target.Set(reflect.ValueOf(api.Strings{n.text}))
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		if d.decode(path, n, target.Elem()); d.unread[path] {
			target.SetZero()
		}
	case target.Kind() == reflect.Struct:
		d.decodeStruct(path, n, target)
	case target.Kind() == reflect.Map:
		d.decodeMap(path, n, target)
	case target.Kind() == reflect.Slice:
		d.decodeList(path, n, target)
	case target.Kind() == reflect.Bool:
		d.decodeBool(path, n, target)
	case target.CanInt():
		d.decodeInt(path, n, target)
	case n.kind == scalarNode:
		target.SetString(n.text)
	default:
		d.reject(path, n, "must be text, not %s", n.describe())
	}
}

// distinct reports the keys that a map holds twice, and leaves them out.
func (d *decoder) distinct(path string, n *node) []entry {
	var entries []entry
	seen := map[string]bool{}
	for _, pair := range n.entries {
		if seen[pair.key.text] {
			d.fail(child(path, pair.key.text), pair.key.line, "is set twice; keep one")
			continue
		}
		seen[pair.key.text] = true
		entries = append(entries, pair)
	}
	return entries
}

func (d *decoder) decodeStruct(path string, n *node, target reflect.Value) {
	fields, names := fieldsOf(target.Type()), fieldNames(target.Type())
	if n.kind != mapNode {
		if path == "" {
			d.reject(path, n, "a spec must be a map with name and aws.region, not %s; separate several specs with a line of ---", n.describe())
		} else {
			d.reject(path, n, "must be a map, not %s; its fields are %s", n.describe(), strings.Join(names, ", "))
		}
		return
	}
	for _, pair := range d.distinct(path, n) {
		index := slices.Index(names, pair.key.text)
		if index < 0 {
			d.unknownField(path, n, pair.key, target.Type())
			continue
		}
		if pair.value.kind == nullNode {
			continue
		}
		fieldPath, field := child(path, pair.key.text), target.FieldByIndex(fields[index].Index)
		d.lines[fieldPath] = pair.key.line
		d.decode(fieldPath, pair.value, field)
		// Such a zero would vanish from the JSON, and silently become the default.
		if field.CanInt() && field.IsZero() && !d.unread[fieldPath] &&
			strings.HasSuffix(fields[index].Tag.Get("json"), ",omitempty") {
			d.reject(fieldPath, pair.value, "must not be 0; leave it out for the default")
		}
	}
}

func (d *decoder) unknownField(path string, in, key *node, structType reflect.Type) {
	if key.text == keyExtends && structType == reflect.TypeFor[api.Spec]() {
		d.fail(child(path, key.text), key.line, `is only for a spec's own file, since a worker reads no path: send what "slipway render" prints`)
		return
	}
	names := fieldNames(structType)
	meant := nestedField(structType, key.text)
	if meant == "" {
		meant = suggest.Closest(key.text, names)
	}
	if meant == "" {
		d.fail(child(path, key.text), key.line, "unknown field; the fields here are %s", strings.Join(names, ", "))
		return
	}
	d.fail(child(path, key.text), key.line, "unknown field; did you mean %q?", meant)
	if !in.has(meant) {
		d.unread[strings.TrimPrefix(path+"."+meant, ".")] = true
	}
}

// nestedField finds a key one level down, where a lost indent would have put it.
func nestedField(structType reflect.Type, key string) string {
	for _, field := range fieldsOf(structType) {
		if field.Type.Kind() == reflect.Struct && slices.Contains(fieldNames(field.Type), key) {
			return jsonName(field) + "." + key
		}
	}
	return ""
}

// fieldsOf lists a struct's fields as JSON has them: those of an embedded struct are its own.
func fieldsOf(structType reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(structType), func(field reflect.StructField) bool { return field.Anonymous })
}

// fieldNames lists the JSON names of [fieldsOf].
func fieldNames(structType reflect.Type) []string {
	var names []string
	for _, field := range fieldsOf(structType) {
		names = append(names, jsonName(field))
	}
	return names
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func (d *decoder) decodeMap(path string, n *node, target reflect.Value) {
	if n.kind != mapNode {
		d.reject(path, n, "must be a map, such as {key: value}, not %s", n.describe())
		return
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, pair := range d.distinct(path, n) {
		valuePath := child(path, pair.key.text)
		if pair.value.kind == nullNode {
			if !pair.value.spent {
				d.reject(valuePath, pair.key, `has no value; write "" for an empty one`)
			}
			continue
		}
		value := reflect.New(target.Type().Elem()).Elem()
		d.decode(valuePath, pair.value, value)
		target.SetMapIndex(reflect.ValueOf(pair.key.text), value)
	}
}

func (d *decoder) decodeList(path string, n *node, target reflect.Value) {
	if n.kind != listNode {
		d.reject(path, n, "must be a list, not %s; put it in [brackets], or start each item with a dash", n.describe())
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(n.items), len(n.items)))
	for i, element := range n.items {
		if element.kind == nullNode {
			d.reject(item(path, i), element, "is an empty item; fill it in or remove it")
			continue
		}
		d.decode(item(path, i), element, target.Index(i))
	}
}

func (d *decoder) decodeBool(path string, n *node, target reflect.Value) {
	switch strings.ToLower(n.text) {
	case "true", "yes", "on":
		target.SetBool(true)
	case "false", "no", "off":
		target.SetBool(false)
	default:
		d.reject(path, n, "must be true or false, not %s", n.describe())
	}
}

func (d *decoder) decodeInt(path string, n *node, target reflect.Value) {
	number, err := strconv.ParseInt(strings.TrimSuffix(n.text, ".0"), 10, target.Type().Bits())
	switch {
	case errors.Is(err, strconv.ErrRange):
		d.reject(path, n, "%s is out of range", n.describe())
	case err != nil:
		d.reject(path, n, "must be a whole number, not %s", n.describe())
	default:
		target.SetInt(number)
	}
}

package kube

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Difference is one field that two JSON objects do not share. A list is one field.
type Difference struct {
	// Path has its keys joined by dots, and quoted where they hold one.
	Path string
	// Value is the new value, unless the field was Removed.
	Value   any
	Removed bool
}

// Differences compares two JSON objects, and returns the fields in the order of their keys.
func Differences(before, after map[string]any) []Difference {
	return differencesUnder("", before, after)
}

func differencesUnder(prefix string, before, after map[string]any) []Difference {
	var found []Difference
	for _, key := range KeysOfBoth(before, after) {
		old, had := before[key]
		value, has := after[key]
		if had == has && reflect.DeepEqual(old, value) {
			continue
		}
		path := prefix + key
		if quoted := strconv.Quote(key); key == "" || strings.ContainsAny(quoted, `. \`) {
			path = prefix + quoted
		}
		oldFields, _ := old.(map[string]any)
		if fields, _ := value.(map[string]any); len(fields) > 0 {
			found = append(found, differencesUnder(path+".", oldFields, fields)...)
		} else {
			found = append(found, Difference{Path: path, Value: value, Removed: !has})
		}
	}
	return found
}

// KeysOfBoth returns the keys of two JSON objects in order, each once.
func KeysOfBoth(a, b map[string]any) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

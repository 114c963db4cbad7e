package kube

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// TextAt is empty for a field that is missing or is no string.
func TextAt(fields map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(fields, path...)
	return value
}

// MapsAt returns the maps in a list. They are not copies, so a change to one changes the object.
func MapsAt(fields map[string]any, path ...string) []map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	items, _ := field.([]any)
	var found []map[string]any
	for _, item := range items {
		if inner, ok := item.(map[string]any); ok {
			found = append(found, inner)
		}
	}
	return found
}

package drift

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-eks/slipway/internal/kube"
)

// RepeatsMergeKey reports whether a list names one item twice, such as a variable, or port 53 for both TCP and UDP.
// The API server takes that, but a strategic merge patch would fold the two into one.
func RepeatsMergeKey(object *unstructured.Unstructured) bool {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return false // Only built-in kinds have merge keys.
	}
	shape, err := strategicpatch.NewPatchMetaFromStruct(typed)
	return err == nil && repeatsMergeKey(object.Object, shape)
}

// repeatsMergeKey passes over the fields that the kind does not have.
func repeatsMergeKey(fields map[string]any, shape strategicpatch.LookupPatchMeta) bool {
	for name, value := range fields {
		switch value := value.(type) {
		case map[string]any:
			if inner, _, err := shape.LookupPatchMetadataForStruct(name); err == nil && repeatsMergeKey(value, inner) {
				return true
			}
		case []any:
			inner, list, err := shape.LookupPatchMetadataForSlice(name)
			if err != nil || list.GetPatchMergeKey() == "" {
				continue
			}
			seen := map[string]bool{}
			for _, item := range kube.MapsAt(fields, name) {
				key := fmt.Sprint(item[list.GetPatchMergeKey()])
				if seen[key] || repeatsMergeKey(item, inner) {
					return true
				}
				seen[key] = true
			}
		}
	}
	return false
}

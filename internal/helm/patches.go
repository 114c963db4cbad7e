package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/slipway-eks/slipway/internal/drift"
	"github.com/slipway-eks/slipway/internal/kube"
)

// update is one object as the last revision rendered it, and as the new one does.
// Helm makes its patch from these two, so editing them corrects that patch.
type update struct{ before, after *unstructured.Unstructured }

func updatesOf(before, after []*unstructured.Unstructured) []update {
	earlier := map[kube.ID]*unstructured.Unstructured{}
	for _, object := range before {
		earlier[kube.IDOf(object)] = object
	}
	var updates []update
	for _, object := range after {
		if old := earlier[kube.IDOf(object)]; old != nil {
			updates = append(updates, update{before: old, after: object})
		}
	}
	return updates
}

// dropSecretKeys has the patch delete the keys that left stringData. The API server keeps them under data, where Helm does not look.
func (u update) dropSecretKeys() {
	if kube.GroupKind(u.after) != "Secret" {
		return
	}
	// Without any data, the patch would delete the keys that others have added too.
	if u.after.Object["data"] == nil {
		u.after.Object["data"] = map[string]any{}
	}
	if u.before.Object["data"] == nil {
		u.before.Object["data"] = map[string]any{}
	}
	plain, _ := u.before.Object["stringData"].(map[string]any)
	still, _ := u.after.Object["stringData"].(map[string]any)
	for key := range plain {
		if still[key] == nil {
			_ = unstructured.SetNestedField(u.before.Object, "", "data", key) // The API server reports data that is no map.
		}
	}
}

// leaveReplicas keeps the patch off the replicas of a workload that an autoscaler has, or is about to have.
func (s *session) leaveReplicas(u update, going, coming []*unstructured.Unstructured) error {
	_, had, _ := unstructured.NestedInt64(u.before.Object, "spec", "replicas")
	wanted, has, _ := unstructured.NestedInt64(u.after.Object, "spec", "replicas")
	// An autoscaler neither goes to zero nor leaves it, so both are the chart's to do.
	if !had && !has || has && wanted == 0 || u.after.GetNamespace() == "" {
		return nil
	}
	live, err := s.cluster.Find(s.ctx, u.after)
	if live == nil {
		return err
	}
	if running, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); running == 0 || has && running == wanted {
		return nil
	}
	autoscalers, err := s.autoscalers(live.GetNamespace(), going, coming)
	if drift.Autoscaled(live, autoscalers) {
		unstructured.RemoveNestedField(u.before.Object, "spec", "replicas")
		unstructured.RemoveNestedField(u.after.Object, "spec", "replicas")
	}
	return err
}

// autoscalers are those that a namespace will have, once the release's old objects have given way to its new ones.
func (s *session) autoscalers(namespace string, going, coming []*unstructured.Unstructured) ([]autoscalingv1.HorizontalPodAutoscaler, error) {
	kind := autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")
	listed, err := s.cluster.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return nil, kube.Classify(fmt.Errorf("listing the autoscalers of %s: %w", namespace, err))
	}
	found := slices.DeleteFunc(listed.Items, func(autoscaler autoscalingv1.HorizontalPodAutoscaler) bool {
		return contains(going, kube.Stub(kind, namespace, autoscaler.Name))
	})
	for _, object := range coming {
		if object.GroupVersionKind().GroupKind() == kind.GroupKind() && object.GetNamespace() == namespace {
			field := func(name string) string { return kube.TextAt(object.Object, "spec", "scaleTargetRef", name) }
			scaled := autoscalingv1.CrossVersionObjectReference{APIVersion: field("apiVersion"), Kind: field("kind"), Name: field("name")}
			found = append(found, autoscalingv1.HorizontalPodAutoscaler{Spec: autoscalingv1.HorizontalPodAutoscalerSpec{ScaleTargetRef: scaled}})
		}
	}
	return found, nil
}

// listPatch is a write that Helm would get wrong, since a list names an item twice.
type listPatch struct {
	live  *unstructured.Unstructured
	patch []byte
}

// wholeLists returns nil if Helm can be left to write the object.
func (s *session) wholeLists(u update) (*listPatch, error) {
	if !drift.RepeatsMergeKey(u.before) && !drift.RepeatsMergeKey(u.after) {
		return nil, nil
	}
	live, err := s.cluster.Find(s.ctx, u.after)
	if live == nil {
		return nil, err
	}
	before, beforeErr := json.Marshal(u.before)
	after, afterErr := json.Marshal(u.after)
	current, liveErr := json.Marshal(live)
	if err := errors.Join(beforeErr, afterErr, liveErr); err != nil {
		return nil, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, current)
	return &listPatch{live: live, patch: patch}, err
}

// correctPatches edits both revisions' objects, and returns the writes to make in Helm's place.
func (s *session) correctPatches(before, after []*unstructured.Unstructured) (map[kube.ID]*listPatch, error) {
	own := map[kube.ID]*listPatch{}
	for _, u := range updatesOf(before, after) {
		u.dropSecretKeys()
		if err := s.leaveReplicas(u, before, after); err != nil {
			return nil, err
		}
		patch, err := s.wholeLists(u)
		if err != nil {
			return nil, err
		}
		if patch != nil {
			own[kube.IDOf(u.after)] = patch
		}
	}
	return own, nil
}

package controlplane

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// karpenter stands in for the part of Karpenter that reports on node classes and pools. It starts no node.
// Whatever fails is tried again at the next resync.
type karpenter struct {
	client       dynamic.Interface
	launchDenied func() bool
	classes      cache.SharedIndexInformer
}

// reported is what the stand-in reads of a custom resource.
type reported struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Images     []image            `json:"amis,omitempty"`
	} `json:"status"`
}

type image struct {
	ID string `json:"id"`
	// Requirements is empty, but the real CRD refuses an image without it.
	Requirements []struct{} `json:"requirements"`
}

// imagesOf takes the text of each of a class's terms for the id of its image.
func imagesOf(class *unstructured.Unstructured) (images []image) {
	terms, _, _ := unstructured.NestedSlice(class.Object, "spec", "amiSelectorTerms")
	for _, term := range terms {
		fields, _ := term.(map[string]any)
		images = append(images, image{ID: fmt.Sprint(cmp.Or(fields["id"], fields["alias"], fields["name"])), Requirements: []struct{}{}})
	}
	return images
}

func conditionsOf(object any) []metav1.Condition {
	var read reported
	if live, ok := object.(*unstructured.Unstructured); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &read) // What cannot be read is reported anew.
	}
	return read.Status.Conditions
}

func (c *Cluster) startKarpenter(ctx context.Context) error {
	client, err := dynamic.NewForConfig(c.config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.onStop(cancel)
	k := &karpenter{client: client, launchDenied: c.opts.LaunchDenied}
	classes := schema.GroupVersionResource{Group: "karpenter.k8s.aws", Version: "v1", Resource: "ec2nodeclasses"}
	pools := schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}
	if k.classes, err = k.serve(ctx, classes, k.judgeClass); err != nil {
		return err
	}
	_, err = k.serve(ctx, pools, k.judgePool)
	return err
}

// serve reports on the objects of a resource, once its CRD is there.
func (k *karpenter) serve(
	ctx context.Context, resource schema.GroupVersionResource, judge func(*unstructured.Unstructured) metav1.Condition,
) (cache.SharedIndexInformer, error) {
	inform := func(resource schema.GroupVersionResource, fields string, handle func(*unstructured.Unstructured)) (cache.SharedIndexInformer, error) {
		informer := dynamicinformer.NewFilteredDynamicInformer(k.client, resource, "", time.Second, nil,
			func(options *metav1.ListOptions) { options.FieldSelector = fields }).Informer()
		take := func(object any) {
			if live, ok := object.(*unstructured.Unstructured); ok {
				handle(live)
			}
		}
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: take, UpdateFunc: func(_, object any) { take(object) }})
		return informer, err
	}
	objects, err := inform(resource, "", func(live *unstructured.Unstructured) { k.report(ctx, resource, live, judge(live)) })
	if err != nil {
		return nil, err
	}
	start := sync.OnceFunc(func() { go objects.RunWithContext(ctx) })
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	definition, err := inform(definitions, "metadata.name="+resource.GroupResource().String(), func(live *unstructured.Unstructured) {
		if meta.IsStatusConditionTrue(conditionsOf(live), "Established") {
			start()
		}
	})
	if err == nil {
		go definition.RunWithContext(ctx)
	}
	return objects, err
}

func (k *karpenter) judgeClass(*unstructured.Unstructured) metav1.Condition {
	const name = "ValidationSucceeded"
	if k.launchDenied != nil && k.launchDenied() {
		return metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: "RunInstancesAuthCheckFailed", Message: "Controller isn't authorized to call ec2:RunInstances"}
	}
	return metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: name}
}

func (k *karpenter) judgePool(pool *unstructured.Unstructured) metav1.Condition {
	const name = "NodeClassReady"
	className, _, _ := unstructured.NestedString(pool.Object, "spec", "template", "spec", "nodeClassRef", "name")
	class, exists, _ := k.classes.GetStore().GetByKey(className)
	if group, _, _ := unstructured.NestedString(pool.Object, "spec", "template", "spec", "nodeClassRef", "group"); group == autoModeGroup {
		exists = className == "default"
	}
	if !exists {
		return metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: "NodeClassNotFound", Message: "NodeClass not found on cluster"}
	}
	live, _ := class.(*unstructured.Unstructured)
	verdict := k.judgeClass(live)
	if verdict.Type = name; verdict.Status == metav1.ConditionTrue {
		verdict.Reason = name
	}
	return verdict
}

// report sets a condition, and Ready by it.
func (k *karpenter) report(ctx context.Context, resource schema.GroupVersionResource, live *unstructured.Unstructured, cause metav1.Condition) {
	ready := metav1.Condition{Type: "Ready", Status: cause.Status, Reason: "Ready"}
	if cause.Status != metav1.ConditionTrue {
		ready.Reason, ready.Message = "UnhealthyDependents", cause.Type+"=False"
	}
	var next reported
	before := conditionsOf(live)
	next.Status.Conditions, next.Status.Images = slices.Clone(before), imagesOf(live)
	for _, condition := range []metav1.Condition{cause, ready} {
		condition.ObservedGeneration = live.GetGeneration()
		meta.SetStatusCondition(&next.Status.Conditions, condition)
	}
	if patch, err := json.Marshal(next); err == nil && !slices.Equal(before, next.Status.Conditions) {
		_, _ = k.client.Resource(resource).Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "karpenter"}, "status")
	}
}

package incluster

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
)

// EnsureWorkingObjects applies an addon's objects, and waits until Karpenter has accepted those that are its own.
func (j Addons) EnsureWorkingObjects(ctx context.Context, objects blueprint.AddonObjects) error {
	err := j.EnsureObjects(ctx, objects.Addon)
	if err != nil || j.journal.Dry || objects.Gated || objects.Healthy && len(j.Done) == 0 {
		return err
	}
	return j.awaitNodeProviders(ctx, objects.Addon)
}

// awaitNodeProviders waits for the node class and the pools. Karpenter's pods are Ready even when it can start no node.
func (j *work) awaitNodeProviders(ctx context.Context, instance cluster.Addon) error {
	if !instance.ByDefault(j.record.Spec.Mode) {
		return nil
	}
	objects, err := addon.ObjectsOf(instance, j.record, j.infrastructure)
	providers := slices.DeleteFunc(objects.Wanted, func(object *unstructured.Unstructured) bool { return !kube.ProvidesNodes(object) })
	if len(providers) == 0 {
		return err
	}
	client, err := j.kube(ctx)
	if err != nil {
		return err
	}
	return client.WaitReady(ctx, providers, j.deployer.ReadyTimeout)
}

func nodePools() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}
}

func nodeClaims() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
}

func nodeClasses() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "karpenter.k8s.aws", Version: "v1", Resource: "ec2nodeclasses"}
}

// listKarpenters reads each object of a resource into the fields that T has. A cluster without Karpenter has none.
func listKarpenters[T any](ctx context.Context, client *kube.Client, resource schema.GroupVersionResource) ([]T, error) {
	list, err := client.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing the %s: %w", resource.Resource, err)
	}
	items := make([]T, len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &items[i]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", kube.Describe(&item), err)
		}
	}
	return items, nil
}

type nodeClaim struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Class struct {
			Name string `json:"name"`
		} `json:"nodeClassRef"`
	} `json:"spec"`
	Status struct {
		NodeName string `json:"nodeName"`
		ImageID  string `json:"imageID"`
	} `json:"status"`
}

type nodeClass struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Images []struct {
			ID string `json:"id"`
		} `json:"amis"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// nodesOnOtherImages names Karpenter's nodes whose image their class does not choose. Until Karpenter has seen a class's change, that is all of them.
func (j HealthGate) nodesOnOtherImages(ctx context.Context) (names []string, err error) {
	client, err := j.kube(ctx)
	if err != nil {
		return nil, err
	}
	classes, err := listKarpenters[nodeClass](ctx, client, nodeClasses())
	if err != nil {
		return nil, err
	}
	claims, err := listKarpenters[nodeClaim](ctx, client, nodeClaims())
	chosen := map[string][]string{}
	for _, class := range classes {
		if ready := meta.FindStatusCondition(class.Status.Conditions, "Ready"); ready != nil && ready.ObservedGeneration == class.Generation {
			for _, image := range class.Status.Images {
				chosen[class.Name] = append(chosen[class.Name], image.ID)
			}
		}
	}
	for _, claim := range claims {
		if !slices.Contains(chosen[claim.Spec.Class.Name], claim.Status.ImageID) {
			names = append(names, claim.Status.NodeName)
		}
	}
	return names, err
}

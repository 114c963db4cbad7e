package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-eks/slipway/api"
)

// onExisting calls fn with an object's collection. That the object or its kind
// does not exist is no error.
func (c *Client) onExisting(ctx context.Context, doing string, object *unstructured.Unstructured, fn func(dynamic.ResourceInterface) error) error {
	mapping, err := c.Mapping(ctx, object.GroupVersionKind())
	if meta.IsNoMatchError(err) {
		// An old manifest may name a version that is no longer served.
		mapping, err = c.Mapping(ctx, object.GroupVersionKind().GroupKind().WithVersion(""))
	}
	if err == nil {
		namespace := object.GetNamespace()
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			namespace = ""
		} else if namespace == "" {
			return api.Errorf(api.Failed, "%s has no namespace: set metadata.namespace", Describe(object))
		}
		err = fn(c.Dynamic.Resource(mapping.Resource).Namespace(namespace))
	}
	if err == nil || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return Classify(fmt.Errorf("%s %s: %w", doing, Describe(object), err))
}

// Find returns the cluster's copy of an object, or nil if it or its kind does not exist.
func (c *Client) Find(ctx context.Context, object *unstructured.Unstructured) (live *unstructured.Unstructured, err error) {
	err = c.onExisting(ctx, "reading", object, func(resource dynamic.ResourceInterface) (err error) {
		live, err = resource.Get(ctx, object.GetName(), metav1.GetOptions{})
		return err
	})
	return live, err
}

// Delete deletes an object that was read from the cluster, and never a later one of its name.
func (c *Client) Delete(ctx context.Context, live *unstructured.Unstructured) error {
	return c.onExisting(ctx, "deleting", live, func(resource dynamic.ResourceInterface) error {
		return resource.Delete(ctx, live.GetName(), metav1.DeleteOptions{
			Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	})
}

// Label gives the owner's marks to an object that was read from the cluster.
func (c *Client) Label(ctx context.Context, live *unstructured.Unstructured, owner Owner) error {
	if OwnerOf(live.GetLabels()) == owner {
		return nil
	}
	return c.patch(ctx, live, map[string]any{"labels": owner.Labels()}, nil)
}

// RemoveFinalizers lets an object go whose controller will never finalize it.
func (c *Client) RemoveFinalizers(ctx context.Context, live *unstructured.Unstructured) error {
	return c.patch(ctx, live, map[string]any{"finalizers": nil}, nil)
}

// patch merges fields into an object's metadata and spec. The UID makes it fail on a later object of that name.
func (c *Client) patch(ctx context.Context, live *unstructured.Unstructured, metadata, spec map[string]any) error {
	metadata["uid"] = live.GetUID()
	fields := map[string]any{"metadata": metadata}
	if spec != nil {
		fields["spec"] = spec
	}
	patch, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return c.MergePatch(ctx, live, patch)
}

// MergePatch sends a JSON merge patch, which replaces each list that it names.
func (c *Client) MergePatch(ctx context.Context, live *unstructured.Unstructured, patch []byte) error {
	return c.onExisting(ctx, "updating", live, func(resource dynamic.ResourceInterface) error {
		_, err := resource.Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
		return err
	})
}

// WaitGone watches objects that were read from the cluster until they have gone.
// When the time is up it returns NotReady, with those that are left and their finalizers.
func (c *Client) WaitGone(ctx context.Context, objects []*unstructured.Unstructured, timeout time.Duration) error {
	var waits []*objectWait
	for _, object := range objects {
		live, err := c.Find(ctx, object)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		waits = append(waits, &objectWait{object: live, untilGone: true, judge: func(live *unstructured.Unstructured) verdict {
			return verdict{done: live.GetUID() != object.GetUID(), reason: "its finalizers are " + strings.Join(live.GetFinalizers(), ", ")}
		}})
	}
	return c.waitAll(ctx, waits, timeout, "is still there")
}

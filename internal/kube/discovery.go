package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/slipway-eks/slipway/api"
)

// discoveryLag is how long discovery may take to list the kind of a new CRD.
const discoveryLag = 3 * time.Second

// APIs is what a cluster served at one moment. It never changes.
type APIs struct {
	// Mapper maps kinds to resources.
	Mapper meta.RESTMapper
	// Versions lists each "group/version" and each "group/version/Kind".
	Versions []string

	asked time.Time
	// down holds the aggregated APIs that are registered and do not answer.
	down map[schema.GroupVersion]error
}

// discover takes two requests, in which the API server reports a dead
// aggregated API without calling it.
func discover(ctx context.Context, client *discovery.DiscoveryClient) (*APIs, error) {
	apis := &APIs{asked: time.Now()}
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, client)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		apis.down = partial.Groups
	} else if err != nil {
		return nil, Classify(fmt.Errorf("discovering the cluster's APIs: %w", err))
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
		for _, resource := range list.APIResources {
			apis.Versions = append(apis.Versions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	served := make([]*restmapper.APIGroupResources, len(groups))
	for i, group := range groups {
		served[i] = &restmapper.APIGroupResources{Group: *group, VersionedResources: map[string][]metav1.APIResource{}}
		for _, version := range group.Versions {
			served[i].VersionedResources[version.Version] = resources[version.GroupVersion]
			apis.Versions = append(apis.Versions, version.GroupVersion)
		}
	}
	apis.Mapper = restmapper.NewDiscoveryRESTMapper(served)
	return apis, nil
}

// Discover reads what the cluster serves now, and resets the client's mapper to it.
func (c *Client) Discover(ctx context.Context) (*APIs, error) {
	now := time.Now()
	return c.apis.get(ctx, func(apis *APIs) bool { return apis.asked.After(now) })
}

// Mapping finds the resource of a kind, from memory if it can. For a kind that
// the cluster does not serve even on a second look, [meta.IsNoMatchError] is true.
func (c *Client) Mapping(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if apis := c.apis.Load(); apis != nil {
		if mapping, err := apis.Mapper.RESTMapping(kind.GroupKind(), kind.Version); err == nil {
			return mapping, nil
		}
	}
	apis, err := c.Discover(ctx)
	if err != nil {
		return nil, err
	}
	if cause := apis.down[kind.GroupVersion()]; cause != nil {
		return nil, fmt.Errorf("the API %s does not answer: %w", kind.GroupVersion(), cause)
	}
	return apis.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

// awaitMapping is Mapping for a kind that has to exist.
func (c *Client) awaitMapping(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	deadline := time.Now().Add(discoveryLag)
	pause := backoff{limit: 500 * time.Millisecond}
	for {
		mapping, err := c.Mapping(ctx, kind)
		if !meta.IsNoMatchError(err) {
			return mapping, err
		}
		if time.Now().After(deadline) {
			return nil, api.Errorf(api.NotFound, "the cluster does not serve the kind %s in %s: install its CustomResourceDefinition first",
				kind.Kind, kind.GroupVersion())
		}
		if err := pause.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// resourceOf returns the collection that an object belongs to.
func (c *Client) resourceOf(ctx context.Context, object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	mapping, err := c.awaitMapping(ctx, object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	resource := c.Dynamic.Resource(mapping.Resource)
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	switch {
	case namespaced && object.GetNamespace() == "":
		return nil, api.Errorf(api.Failed, "%s has no namespace: set metadata.namespace", Describe(object))
	case namespaced:
		return resource.Namespace(object.GetNamespace()), nil
	default:
		return resource, nil
	}
}

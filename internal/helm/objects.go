package helm

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
)

const parallelReads = 8

// Helm's marks on the objects of a release.
const (
	annotationReleaseName      = "meta.helm.sh/release-name"
	annotationReleaseNamespace = "meta.helm.sh/release-namespace"
	labelManagedBy             = "app.kubernetes.io/managed-by"
)

// manifestObjects parses a release's manifest, and gives each object the
// namespace that it has in the cluster.
func manifestObjects(ctx context.Context, cluster *kube.Client, manifest, namespace string) ([]*unstructured.Unstructured, error) {
	objects, err := kube.ParseManifest(manifest)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		mapping, err := cluster.Mapping(ctx, object.GroupVersionKind())
		switch {
		case meta.IsNoMatchError(err):
			// Whoever uses the object reports that its kind is not served.
		case err != nil:
			return nil, err
		case mapping.Scope.Name() == meta.RESTScopeNameRoot:
			object.SetNamespace("")
		case object.GetNamespace() == "":
			object.SetNamespace(namespace)
		}
	}
	return objects, nil
}

type releaseName struct{ namespace, name string }

// releaseOf reads Helm's marks on an object. It returns the zero value if there are none.
func releaseOf(live *unstructured.Unstructured) releaseName {
	annotations := live.GetAnnotations()
	return releaseName{namespace: annotations[annotationReleaseNamespace], name: annotations[annotationReleaseName]}
}

// ReleaseOf names the release whose marks an object has, as "namespace/name". It is empty if there are none.
func ReleaseOf(object *unstructured.Unstructured) string {
	if holder := releaseOf(object); holder.name != "" {
		return holder.String()
	}
	return ""
}

// lease names the release's Lease. A namespace has no dot, so no two releases share one.
func (n releaseName) lease() string { return "helm." + n.namespace + "." + n.name }

func (n releaseName) String() string { return n.namespace + "/" + n.name }

// holdsData reports whether deleting an object would destroy what no chart can make again.
func holdsData(object *unstructured.Unstructured) bool {
	return kube.IsCRD(object) || isVolume(object) || kube.GroupKind(object) == "Namespace"
}

func isVolume(object *unstructured.Unstructured) bool {
	return kube.IsClaim(object) || kube.GroupKind(object) == "PersistentVolume"
}

func asksToBeKept(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[helmkube.ResourcePolicyAnno] == helmkube.KeepPolicy
}

func contains(objects []*unstructured.Unstructured, wanted *unstructured.Unstructured) bool {
	return slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool { return kube.IDOf(object) == kube.IDOf(wanted) })
}

// requireServed names the first object of a kind that the cluster does not have.
func requireServed(ctx context.Context, cluster *kube.Client, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		_, err := cluster.Mapping(ctx, object.GroupVersionKind())
		if meta.IsNoMatchError(err) {
			return api.Errorf(api.NotFound, "the chart has %s, but the cluster does not serve that kind in %s: install its CustomResourceDefinition first, or use a chart version that fits this Kubernetes version",
				kube.Describe(object), object.GetAPIVersion())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readLive returns the cluster's copies of those objects that exist.
func readLive(ctx context.Context, cluster *kube.Client, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	existing := make([]*unstructured.Unstructured, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, object := range objects {
		group.Go(func() (err error) {
			existing[i], err = cluster.Find(ctx, object)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(existing, func(live *unstructured.Unstructured) bool { return live == nil }), nil
}

package incluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
)

// keepControllersWork lists what the cloud controllers have made. It stays, since it serves what keeps running.
func (j Detachment) keepControllersWork(ctx context.Context) error {
	if !j.record.UsesAWS() {
		return nil
	}
	const billed = "made for the %s %s; it is billed until you delete it"
	provider := j.deployer.Connections.Cloud(j.record, j.infrastructure)
	var failures []error
	if provider.LoadBalancers != nil {
		services, err := provider.LoadBalancers.List(ctx)
		failures = append(failures, err)
		for _, service := range services {
			j.keep("load balancer", service.String(), fmt.Sprintf(billed, "Service", service))
		}
	}
	if provider.Volumes != nil {
		volumes, err := provider.Volumes.List(ctx)
		failures = append(failures, err)
		for _, volume := range volumes {
			j.keep("volume", volume.ID, fmt.Sprintf(billed, "claim", volume.Claim))
		}
	}
	for _, zone := range j.record.HostedZones {
		j.keep("DNS records", zone.Name, "Slipway no longer updates those whose ownership record names "+j.record.ID)
	}
	// A worker without those rights has made nothing, and must still be able to let go.
	return errors.Join(slices.DeleteFunc(failures, func(err error) bool { return api.TypeOf(err) == api.AccessDenied })...)
}

// releaseObjects takes the controllers' finalizers off, which would otherwise hold their objects for ever.
func releaseObjects(ctx context.Context, client *kube.Client) error {
	for resource, finalizer := range map[string]string{
		"services": api.FinalizerLoadBalancer, "persistentvolumeclaims": api.FinalizerVolume, "persistentvolumes": api.FinalizerVolume,
	} {
		objects := client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource))
		patch := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, finalizer)
		err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return objects.List(ctx, options)
		}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) (err error) {
			if object, ok := item.(*metav1.PartialObjectMetadata); ok && slices.Contains(object.Finalizers, finalizer) {
				_, err = objects.Namespace(object.Namespace).Patch(ctx, object.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
			}
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("taking the finalizer %s off the %s: %w", finalizer, resource, err)
		}
	}
	return nil
}

// finalizeNamespace does for Slipway's own namespace, which it has found empty, what the namespace controller that has just stopped would.
func finalizeNamespace(ctx context.Context, client *kube.Client) error {
	for _, resource := range []schema.GroupVersionResource{
		coordinationv1.SchemeGroupVersion.WithResource("leases"), corev1.SchemeGroupVersion.WithResource("serviceaccounts"),
		corev1.SchemeGroupVersion.WithResource("configmaps"), corev1.SchemeGroupVersion.WithResource("secrets"), corev1.SchemeGroupVersion.WithResource("events"),
	} {
		if err := client.Metadata.Resource(resource).Namespace(kube.SystemNamespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	namespaces := client.Typed.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, kube.SystemNamespace, metav1.GetOptions{})
	if err == nil {
		namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(name corev1.FinalizerName) bool { return name == corev1.FinalizerKubernetes })
		_, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{})
	}
	return err
}

package incluster

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// A volume outlives its driver as a bill that nothing will end, so the driver goes last.

// volumes sorts a storage addon's volumes into those in use, by their claims, and those being deleted.
func (j Addons) volumes(ctx context.Context, instance cluster.Addon) (claims, going []string, err error) {
	client, err := j.kube(ctx)
	if client == nil || instance.CSIDriver == "" {
		return nil, nil, err
	}
	found, err := client.Typed.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("listing the volumes: %w", err)
	}
	for _, volume := range found.Items {
		// A volume of an in-tree class has no CSI source, although the driver made it.
		driven := volume.Spec.CSI != nil && volume.Spec.CSI.Driver == instance.CSIDriver || volume.Annotations["pv.kubernetes.io/provisioned-by"] == instance.CSIDriver
		if !driven || volume.Spec.ClaimRef == nil {
			continue
		}
		ref := volume.Spec.ClaimRef
		claim, err := client.Typed.CoreV1().PersistentVolumeClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case err == nil && claim.UID == ref.UID && claim.DeletionTimestamp == nil:
			claims = append(claims, ref.Namespace+"/"+ref.Name)
		case err != nil && !apierrors.IsNotFound(err):
			return nil, nil, fmt.Errorf("reading the claim %s/%s: %w", ref.Namespace, ref.Name, err)
		case volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
			going = append(going, volume.Name)
		}
	}
	return claims, going, nil
}

func inUse(instance cluster.Addon, claims []string) error {
	const shown = 10
	return api.Errorf(api.Refused, "'%s' cannot be deleted while it has volumes, which nothing could then mount or delete: %s. "+
		"Delete those claims first; `slipway addon delete --purge` does so for an addon's", instance.Name, strings.Join(claims[:min(len(claims), shown)], ", "))
}

// CheckNoVolumes refuses to delete a storage addon that has volumes in use.
func (j Addons) CheckNoVolumes(ctx context.Context, instance cluster.Addon) error {
	claims, _, err := j.volumes(ctx, instance)
	if len(claims) > 0 {
		return inUse(instance, claims)
	}
	return err
}

// awaitNoVolumes also holds the deletion back while the driver is still deleting some.
func (j Addons) awaitNoVolumes(ctx context.Context, instance cluster.Addon) error {
	claims, going, err := j.volumes(ctx, instance)
	switch {
	case len(claims) > 0:
		return inUse(instance, claims)
	case len(going) > 0:
		return api.Errorf(api.Unavailable, "%s is still deleting %d volumes, such as %s", instance.Name, len(going), going[0])
	default:
		return err
	}
}

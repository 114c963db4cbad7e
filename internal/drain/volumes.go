package drain

import (
	"context"
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Volumes reads the PersistentVolumes that have storage outside the cluster.
func (d *Drain) Volumes(ctx context.Context) ([]cluster.Volume, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := d.Client.Typed.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the PersistentVolumes: %w", err)
	}
	claims, err := d.Client.Claims(ctx, metav1.NamespaceAll, "")
	if err != nil {
		return nil, err
	}
	live := map[string]cloud.Object{}
	for _, claim := range claims {
		live[string(claim.GetUID())] = cloud.Object{Namespace: claim.GetNamespace(), Name: claim.GetName(), UID: string(claim.GetUID())}
	}
	var volumes []cluster.Volume
	for _, item := range found.Items {
		volume := cluster.Volume{Name: item.Name, Policy: string(item.Spec.PersistentVolumeReclaimPolicy)}
		switch source := item.Spec.PersistentVolumeSource; {
		case source.CSI != nil:
			volume.Driver, volume.ID = source.CSI.Driver, source.CSI.VolumeHandle
		case source.AWSElasticBlockStore != nil:
			// The id may come as aws://zone/id.
			volume.Driver, volume.ID = cluster.EBSDriver, path.Base(source.AWSElasticBlockStore.VolumeID)
		default:
			continue
		}
		if ref := item.Spec.ClaimRef; ref != nil {
			volume.Claim = live[string(ref.UID)]
		}
		volumes = append(volumes, volume)
	}
	return volumes, nil
}

// Remember lays a new reading over an earlier one. An EBS volume can outlive its PersistentVolume and its claim, so those are kept.
func Remember(earlier, now []cluster.Volume) []cluster.Volume {
	all := slices.Clone(now)
	for _, was := range earlier {
		at := slices.IndexFunc(all, func(is cluster.Volume) bool { return is.Name == was.Name && is.ID == was.ID })
		switch {
		case at < 0 && was.IsEBS():
			all = append(all, was)
		case at >= 0 && all[at].Claim.UID == "":
			all[at].Claim = was.Claim
		}
	}
	return all
}

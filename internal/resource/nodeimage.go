package resource

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// NodeImage finds the releases to pin for Karpenter's nodes.
type NodeImage Cluster

// AmazonLinux returns the release that EKS chose for the first node group on it, or else the newest.
func (k NodeImage) AmazonLinux(ctx context.Context, _ blueprint.None) (string, error) {
	at := slices.IndexFunc(k.record.Spec.NodeGroups, func(group api.NodeGroup) bool { return cmp.Or(group.Image.Family, api.ImageAL2023) == api.ImageAL2023 })
	if at < 0 {
		return k.forRunningVersion(ctx, api.ImageAL2023)
	}
	name := k.record.GroupName(k.record.Spec.NodeGroups[at])
	live, exists, err := NodeGroup(k).find(ctx, name)
	switch {
	case exists:
		return k.imageOf(api.ImageAL2023, aws.ToString(live.ReleaseVersion), "the node group "+name)
	case k.Dry:
		return api.KnownAfterApply, err
	default:
		return "", cmp.Or(err, fmt.Errorf("the node group %s is not visible", name))
	}
}

// Bottlerocket returns its newest release.
func (k NodeImage) Bottlerocket(ctx context.Context, _ blueprint.None) (string, error) {
	return k.forRunningVersion(ctx, api.ImageBottlerocket)
}

func (k NodeImage) forRunningVersion(ctx context.Context, family api.ImageFamily) (string, error) {
	version, err := ControlPlane(k).version(ctx)
	if err != nil {
		return "", err
	}
	return k.forPools(ctx, family, version)
}

func (k NodeImage) forPools(ctx context.Context, family api.ImageFamily, version api.Version) (string, error) {
	release, err := k.newest(ctx, api.NodeGroup{Image: api.NodeImage{Family: family}}, version)
	if err != nil {
		return "", err
	}
	return k.imageOf(family, release, "AWS's parameter for "+string(family))
}

// OfPools gives the newest releases of a version, as moves from nothing.
func (k NodeImage) OfPools(ctx context.Context, version api.Version) (moves []api.ImageMove, err error) {
	for _, family := range []api.ImageFamily{api.ImageAL2023, api.ImageBottlerocket} {
		if err == nil && (family == api.ImageAL2023 || k.record.NeedsBottlerocketImage()) {
			move := api.ImageMove{Nodes: api.NodesOfPools(family)}
			move.To, err = k.forPools(ctx, family, version)
			moves = append(moves, move)
		}
	}
	return moves, err
}

// OfGroup gives a group's release, and the newest of its version and variant. Both are empty if it does not exist yet.
func (k NodeImage) OfGroup(ctx context.Context, group api.NodeGroup) (move api.ImageMove, err error) {
	move.Nodes = api.NodesOfGroup(group.Name)
	live, exists, err := NodeGroup(k).find(ctx, k.record.GroupName(group))
	if exists {
		move.From = aws.ToString(live.ReleaseVersion)
		move.To, err = k.newest(ctx, group, versionOf(live.Version))
	}
	return move, err
}

// newest reads one of AWS's public parameters.
func (k NodeImage) newest(ctx context.Context, group api.NodeGroup, version api.Version) (string, error) {
	name := releaseParameter(group, version)
	got, err := recall(k.scope, name, func() (*ssm.GetParameterOutput, error) {
		return k.aws.SSM.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	})
	if awscloud.IsNotFound(err) {
		return "", api.Errorf(api.Failed, "AWS has no %s image for Kubernetes %s in this region: the parameter %s is missing", cmp.Or(group.Image.Family, api.ImageAL2023), version, name)
	}
	if err != nil {
		return "", wrap(err, "reading the parameter %s", name)
	}
	return aws.ToString(got.Parameter.Value), nil
}

func releaseParameter(group api.NodeGroup, version api.Version) string {
	processor, accelerator := "x86_64", group.Image.Accelerator
	if group.Architecture == api.ARM64 {
		processor = "arm64"
	}
	switch {
	case group.Image.Family == api.ImageBottlerocket && accelerator == api.AcceleratorNVIDIA:
		return fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s-nvidia/%s/latest/image_version", version, processor)
	case group.Image.Family == api.ImageBottlerocket:
		return fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s/%s/latest/image_version", version, processor)
	case accelerator != api.AcceleratorNVIDIA && accelerator != api.AcceleratorNeuron:
		accelerator = "standard"
	}
	return fmt.Sprintf("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/recommended/release_version", version, processor, accelerator)
}

func (k NodeImage) imageOf(family api.ImageFamily, release, source string) (string, error) {
	switch image := cluster.KarpenterImage(family, release); {
	case image != "":
		return image, nil
	case k.Dry:
		return api.KnownAfterApply, nil
	default:
		return "", api.Errorf(api.Failed, "%s has the release %q, which names no image", source, release)
	}
}

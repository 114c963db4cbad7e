package resource

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

// Upgrade has EKS replace a group's nodes with those of a release, or else of the newest image for the version.
// It never forces a drain, so a disruption budget makes it fail.
func (k NodeGroup) Upgrade(ctx context.Context, to blueprint.NodeGroupUpgrade) (image api.ImageStatus, err error) {
	at := slices.IndexFunc(k.record.Spec.NodeGroups, func(group api.NodeGroup) bool { return group.Name == to.Name })
	if at < 0 {
		return image, api.Errorf(api.NotFound, "the spec has no node group %s", to.Name)
	}
	group := k.record.Spec.NodeGroups[at]
	what := thing{blueprint.KindNodeGroup, k.record.GroupName(group)}
	var live *ekstypes.Nodegroup
	err = Updates(k).advance(ctx, what, rollTimeout(group.Max), func() (_ string, err error) {
		var exists bool
		switch live, exists, err = k.find(ctx, what.name); {
		case !exists:
			return "", cmp.Or[error](err, api.Errorf(api.NotFound, "%s no longer exists: `slipway reconcile` makes it again", what))
		case !k.record.Owns(live.Tags):
			return "", notOurs(what)
		}
		image = imageOfGroup(group, aws.ToString(live.ReleaseVersion))
		if to.Release == image.Release && to.Release != "" || to.Release == "" && hasReached(versionOf(live.Version), to.Version, to.Undo) {
			return "", nil
		}
		return cmp.Or(to.Release, string(to.Version)), nil
	}, func(_, token *string) (*ekstypes.Update, error) {
		started, err := k.aws.EKS.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
			ClusterName: k.name(), NodegroupName: &what.name, Version: cmp.Or(optional(string(to.Version)), live.Version),
			ReleaseVersion: optional(to.Release), ClientRequestToken: token,
		})
		if to.Undo && awscloud.HasCode(err, "InvalidParameterException", "InvalidRequestException") {
			return nil, api.Errorf(api.Refused, "EKS does not take %s back to %s (%s), so the control plane stays as it is: `slipway upgrade %s --to %s` calls the undo off",
				what, to.Version, awscloud.Describe(err), k.record.Spec.Name, to.Version.Next())
		}
		return orEmpty(started).Update, err
	})
	return image, err
}

// hasReached reports whether a version is at a target, or beyond it in the direction of travel.
func hasReached(version, target api.Version, undo bool) bool {
	if undo {
		return version.Compare(target) <= 0
	}
	return version.Compare(target) >= 0
}

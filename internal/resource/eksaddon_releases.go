package resource

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

// Upgrade takes an add-on to the spec's release, or else to the one that EKS recommends for a version, and keeps what people have set on it.
func (k EKSAddon) Upgrade(ctx context.Context, to blueprint.EKSAddonUpgrade) error {
	due := func() (string, error) { return k.dueRelease(ctx, to.Addon, to.Version) }
	if to.Undo {
		due = func() (string, error) { return k.earlierRelease(ctx, to.Addon, to.Version) }
	}
	return Updates(k).advance(ctx, addonThing(to.Addon), addonTimeout, due, func(release, token *string) (*ekstypes.Update, error) {
		live, _, err := k.find(ctx, to.Addon)
		if err != nil {
			return nil, err
		}
		started, err := k.aws.EKS.UpdateAddon(ctx, &eks.UpdateAddonInput{
			ServiceAccountRoleArn: orEmpty(live).ServiceAccountRoleArn, // Left out, a role by IRSA would be taken away.
			ClusterName:           k.name(), AddonName: new(string(to.Addon)), AddonVersion: release,
			ResolveConflicts: ekstypes.ResolveConflictsPreserve, ClientRequestToken: token,
		})
		return orEmpty(started).Update, err
	})
}

// offered lists an add-on's releases for a version of Kubernetes.
func (k EKSAddon) offered(ctx context.Context, addon blueprint.EKSAddon, version api.Version) (offered []ekstypes.AddonVersionInfo, err error) {
	input := &eks.DescribeAddonVersionsInput{AddonName: new(string(addon)), KubernetesVersion: new(string(version))}
	infos, err := awscloud.All(ctx, eks.NewDescribeAddonVersionsPaginator(k.aws.EKS, input),
		func(page *eks.DescribeAddonVersionsOutput) []ekstypes.AddonInfo { return page.Addons })
	for _, info := range infos {
		offered = append(offered, info.AddonVersions...)
	}
	return offered, wrap(err, "listing the releases of %s", addonThing(addon))
}

// ifOffered returns the release if it is one of those, and otherwise nothing.
func ifOffered(release string, offered []ekstypes.AddonVersionInfo) string {
	if slices.ContainsFunc(offered, func(info ekstypes.AddonVersionInfo) bool { return aws.ToString(info.AddonVersion) == release }) {
		return release
	}
	return ""
}

// dueRelease is empty for an add-on that has no update to make, or is not ours.
func (k EKSAddon) dueRelease(ctx context.Context, addon blueprint.EKSAddon, version api.Version) (string, error) {
	live, exists, err := k.find(ctx, addon)
	if !exists || !k.record.Owns(live.Tags) {
		return "", err
	}
	offered, err := k.offered(ctx, addon, version)
	if err != nil {
		return "", err
	}
	have := aws.ToString(live.AddonVersion)
	settings, _ := addon.Settings(k.record)
	switch release := cmp.Or(ifOffered(settings.Version, offered), chooseRelease(have, offered, version)); {
	case release == "":
		return "", api.Errorf(api.Failed, "EKS offers no release of %s for Kubernetes %s that is as new as %s: update it by hand", addonThing(addon), version, have)
	case release == have && live.Status != ekstypes.AddonStatusUpdateFailed && live.Status != ekstypes.AddonStatusUpdating:
		return "", nil
	default:
		return release, nil
	}
}

// earlierRelease is empty for an add-on that runs on the version before the control plane's, or is not ours.
func (k EKSAddon) earlierRelease(ctx context.Context, addon blueprint.EKSAddon, version api.Version) (string, error) {
	live, exists, err := k.find(ctx, addon)
	if !exists || !k.record.Owns(live.Tags) {
		return "", err
	}
	offered, err := k.offered(ctx, addon, version)
	if err != nil || ifOffered(aws.ToString(live.AddonVersion), offered) != "" {
		return "", err
	}
	// Until the control plane has gone back, EKS takes only a release that runs on both versions.
	running, err := k.offered(ctx, addon, version.Next())
	if err != nil {
		return "", err
	}
	offered = slices.DeleteFunc(offered, func(info ekstypes.AddonVersionInfo) bool {
		return ifOffered(aws.ToString(info.AddonVersion), running) == ""
	})
	settings, _ := addon.Settings(k.record)
	if release := cmp.Or(ifOffered(settings.Version, offered), chooseRelease("v0.0.0", offered, version)); release != "" {
		return release, nil
	}
	return "", api.Errorf(api.Failed, "EKS offers no release of %s that runs on both Kubernetes %s and %s: delete it from the spec", addonThing(addon), version, version.Next())
}

// mendedByUpgrade reports whether each add-on in an insight either fits the next version, or is one that an upgrade moves to a release that does.
func (k EKSAddon) mendedByUpgrade(ctx context.Context, details []ekstypes.AddonCompatibilityDetail) (bool, error) {
	for _, detail := range details {
		addon := blueprint.EKSAddon(aws.ToString(detail.Name))
		live, exists, err := k.find(ctx, addon)
		if err != nil {
			return false, err
		}
		if !exists || slices.Contains(detail.CompatibleVersions, aws.ToString(live.AddonVersion)) {
			continue
		}
		if !k.record.Owns(live.Tags) || len(detail.CompatibleVersions) == 0 {
			return false, nil
		}
	}
	return len(details) > 0, nil
}

// chooseRelease takes EKS's default, but never goes back: someone may have needed the newer release that runs.
func chooseRelease(have string, offered []ekstypes.AddonVersionInfo, version api.Version) string {
	floor := have
	var releases []string
	for _, info := range offered {
		release := aws.ToString(info.AddonVersion)
		releases = append(releases, release)
		if compareReleases(release, floor) > 0 && slices.ContainsFunc(info.Compatibilities, func(fit ekstypes.Compatibility) bool {
			return fit.DefaultVersion && versionOf(fit.ClusterVersion) == version
		}) {
			floor = release
		}
	}
	slices.SortFunc(releases, compareReleases)
	if at := slices.IndexFunc(releases, func(release string) bool { return compareReleases(release, floor) >= 0 }); at >= 0 {
		return releases[at]
	}
	return ""
}

// compareReleases orders names such as v1.19.2-eksbuild.10.
func compareReleases(a, b string) int {
	first, err := semver.NewVersion(a)
	second, otherErr := semver.NewVersion(b)
	if err != nil || otherErr != nil {
		return strings.Compare(a, b)
	}
	return first.Compare(second)
}

package resource

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

const insightsRefreshTimeout = 10 * time.Minute

// Health is what an upgrade asks of EKS before and after each stage.
type Health Cluster

func versionOf(text *string) api.Version { return api.Version(aws.ToString(text)) }

// Versions reads how far the control plane, the add-ons and the node groups have come.
func (k Health) Versions(ctx context.Context) (upgrade.Observed, error) {
	// An update that ends between the two reads then shows in the version, and is not missed.
	pending, err := Updates(k).pending(ctx, k.controlPlane())
	if err != nil {
		return upgrade.Observed{}, err
	}
	live, err := ControlPlane(k).running(ctx)
	if err != nil {
		return upgrade.Observed{}, err
	}
	observed := upgrade.Observed{Version: versionOf(live.Version)}
	observed.Updating = pending != nil && slices.ContainsFunc(pending.Params, func(param ekstypes.UpdateParam) bool {
		return param.Type == ekstypes.UpdateParamTypeVersion && versionOf(param.Value) == observed.Version.Next()
	})
	observed.RollingBack = pending != nil && pending.Type == ekstypes.UpdateTypeVersionRollback
	for _, addon := range blueprint.EKSAddons(k.record) {
		release, err := EKSAddon(k).dueRelease(ctx, addon, observed.Version)
		if err != nil {
			return observed, err
		}
		observed.EKSAddonsBehind = observed.EKSAddonsBehind || release != ""
	}
	observed.NodeGroups, err = NodeGroup(k).versions(ctx, observed.Version)
	return observed, err
}

func (k NodeGroup) versions(ctx context.Context, controlPlane api.Version) (groups []upgrade.NodeGroup, err error) {
	add := func(group upgrade.NodeGroup, name string) error {
		live, exists, err := k.find(ctx, name)
		if exists {
			group.Version, group.Updating = versionOf(live.Version), live.Status == ekstypes.NodegroupStatusUpdating
		}
		groups = append(groups, group)
		return err
	}
	for _, group := range k.record.Spec.NodeGroups {
		// One that is still to be made gets the control plane's version.
		if err := add(upgrade.NodeGroup{Name: group.Name, Version: controlPlane, Ours: true, OwnImage: group.Image.Family == api.ImageCustom}, k.record.GroupName(group)); err != nil {
			return nil, err
		}
	}
	_, others, err := k.byOwner(ctx)
	for _, name := range others {
		err = cmp.Or(err, add(upgrade.NodeGroup{Name: name, Version: controlPlane}, name))
	}
	return groups, err
}

// RefreshInsights has EKS make its checks again. By itself it does so once a day, which a version's upgrade outruns.
func (k Health) RefreshInsights(ctx context.Context) error {
	const what = "the refresh of EKS's insights"
	_, refusal := k.aws.EKS.StartInsightsRefresh(ctx, &eks.StartInsightsRefreshInput{ClusterName: k.name()})
	return k.await(ctx, what, insightsRefreshTimeout, func() (string, bool, error) {
		got, err := k.aws.EKS.DescribeInsightsRefresh(ctx, &eks.DescribeInsightsRefreshInput{ClusterName: k.name()})
		switch {
		case err == nil && got.Status == ekstypes.InsightsRefreshStatusInProgress:
			refusal = nil // One that is under way will do, whoever started it.
			return string(got.Status), false, nil
		case refusal != nil:
			return "", false, wrap(refusal, "starting %s", what)
		case err != nil:
			return "not visible", false, wrap(awscloud.IgnoreNotFound(err), "following %s", what)
		case got.Status == ekstypes.InsightsRefreshStatusFailed:
			return "", false, api.Errorf(api.Failed, "%s failed: %s", what, aws.ToString(got.Message))
		}
		return "", true, nil
	})
}

// Insights lists those of EKS's checks for an upgrade, or for its undo, that do not pass.
func (k Health) Insights(ctx context.Context, undo bool) ([]upgrade.Insight, error) {
	category := ekstypes.CategoryUpgradeReadiness
	if undo {
		category = ekstypes.CategoryRollbackReadiness
	}
	input := &eks.ListInsightsInput{ClusterName: k.name(), Filter: &ekstypes.InsightsFilter{Categories: []ekstypes.Category{category}}}
	summaries, err := awscloud.All(ctx, eks.NewListInsightsPaginator(k.aws.EKS, input),
		func(page *eks.ListInsightsOutput) []ekstypes.InsightSummary { return page.Insights })
	if err != nil {
		return nil, wrap(err, "listing EKS's insights")
	}
	var insights []upgrade.Insight
	for _, summary := range summaries {
		status := summary.InsightStatus
		if status == nil || status.Status == ekstypes.InsightStatusValuePassing {
			continue
		}
		got, err := k.aws.EKS.DescribeInsight(ctx, &eks.DescribeInsightInput{ClusterName: k.name(), Id: summary.Id})
		if err != nil {
			return nil, wrap(err, "reading the insight %q", aws.ToString(summary.Name))
		}
		own, err := EKSAddon(k).mendedByUpgrade(ctx, orEmpty(got.Insight.CategorySpecificSummary).AddonCompatibilityDetails)
		if err != nil {
			return nil, err
		}
		insights = append(insights, upgrade.Insight{
			Name: aws.ToString(summary.Name), Version: versionOf(summary.KubernetesVersion), Error: status.Status == ekstypes.InsightStatusValueError,
			Reason: aws.ToString(status.Reason), Recommendation: aws.ToString(got.Insight.Recommendation), OwnAddonsOnly: own,
		})
	}
	return insights, nil
}

// Findings lists what EKS does not report as healthy, of the control plane, the add-ons and the spec's node groups.
func (k Health) Findings(ctx context.Context) ([]api.Finding, error) {
	live, err := ControlPlane(k).running(ctx)
	if err != nil {
		return nil, err
	}
	var findings []api.Finding
	if live.Status != ekstypes.ClusterStatusActive || len(orEmpty(live.Health).Issues) > 0 {
		findings = append(findings, upgrade.Unhealthy(upgrade.PartControlPlane, *k.name(), "%v", controlPlaneFailure(live)))
	}
	for _, addon := range blueprint.EKSAddons(k.record) {
		live, exists, err := EKSAddon(k).find(ctx, addon)
		if err != nil {
			return nil, err
		}
		if !exists {
			findings = append(findings, upgrade.Unhealthy(upgrade.PartEKSAddon, string(addon), "%s is missing", addonThing(addon)))
		} else if live.Status != ekstypes.AddonStatusActive {
			findings = append(findings, upgrade.Unhealthy(upgrade.PartEKSAddon, string(addon), "%s is %s", addonThing(addon), addonState(live)))
		}
	}
	for _, group := range k.record.Spec.NodeGroups {
		live, exists, err := NodeGroup(k).find(ctx, k.record.GroupName(group))
		if err != nil {
			return nil, err
		}
		if !exists {
			findings = append(findings, upgrade.Unhealthy(upgrade.PartNodeGroup, group.Name, "the node group %s is missing", group.Name))
		} else if live.Status != ekstypes.NodegroupStatusActive {
			findings = append(findings, upgrade.Unhealthy(upgrade.PartNodeGroup, group.Name, "%v", nodeGroupFailure(live)))
		}
	}
	return findings, nil
}

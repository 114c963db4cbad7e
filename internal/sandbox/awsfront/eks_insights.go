package awsfront

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// Insight is one of EKS's checks of whether a cluster is ready for a Kubernetes version.
type Insight struct {
	Name              string
	KubernetesVersion string
	Status            types.InsightStatusValue
	Reason            string
	Recommendation    string
	// Rollback puts it among the checks for going back a version.
	Rollback bool
	// Addons has, for the insight on add-ons, the releases of each that run on KubernetesVersion.
	Addons map[string][]string
}

func (i Insight) blocks(version string, rollback bool) bool {
	if rollback {
		return i.Rollback && (i.Status == types.InsightStatusValueError || i.Status == types.InsightStatusValueUnknown)
	}
	return !i.Rollback && i.Status == types.InsightStatusValueError && i.KubernetesVersion == version
}

func (i Insight) category() types.Category {
	if i.Rollback {
		return types.CategoryRollbackReadiness
	}
	return types.CategoryUpgradeReadiness
}

// ClusterInsights are all the insights of the EKS clusters of one name. An empty account or region matches any.
type ClusterInsights struct {
	Account, Region, Cluster string
	Insights                 []Insight
}

// SetInsights replaces a cluster's insights. The sandbox works out none by itself.
func (f *Front) SetInsights(_ context.Context, set ClusterInsights) error {
	err := fmt.Errorf("the sandbox has no EKS cluster named %q", set.Cluster)
	f.eks.locked(func() {
		for key, c := range f.eks.clusters {
			if key.fits(set.Account, set.Region, set.Cluster) {
				c.insights, err = set.Insights, nil
			}
		}
	})
	return err
}

func listInsights(c eksCall, in *eks.ListInsightsInput) (*eks.ListInsightsOutput, error) {
	filter := cmp.Or(in.Filter, &types.InsightsFilter{})
	var found []types.InsightSummary
	for i, insight := range c.cluster.insights {
		if admits(filter.Categories, insight.category()) && admits(filter.KubernetesVersions, insight.KubernetesVersion) &&
			admits(filter.Statuses, insight.Status) {
			found = append(found, types.InsightSummary{
				Id: new(strconv.Itoa(i)), Name: &insight.Name, Category: insight.category(), KubernetesVersion: &insight.KubernetesVersion,
				InsightStatus: &types.InsightStatus{Status: insight.Status, Reason: &insight.Reason},
			})
		}
	}
	out := &eks.ListInsightsOutput{}
	out.Insights, out.NextToken = page(found, in.NextToken)
	return out, nil
}

func admits[T comparable](filter []T, value T) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

func describeInsight(c eksCall, in *eks.DescribeInsightInput) (*eks.DescribeInsightOutput, error) {
	at, err := strconv.Atoi(*in.Id)
	if err != nil || at < 0 || at >= len(c.cluster.insights) {
		return nil, notFound("No insight found for ID: %s", *in.Id)
	}
	insight := c.cluster.insights[at]
	summary := &types.InsightCategorySpecificSummary{}
	for _, name := range sortedKeys(insight.Addons) {
		summary.AddonCompatibilityDetails = append(summary.AddonCompatibilityDetails, types.AddonCompatibilityDetail{Name: &name, CompatibleVersions: insight.Addons[name]})
	}
	return &eks.DescribeInsightOutput{Insight: &types.Insight{
		CategorySpecificSummary: summary,
		Id:                      in.Id, Name: &insight.Name, Category: insight.category(), KubernetesVersion: &insight.KubernetesVersion,
		InsightStatus: &types.InsightStatus{Status: insight.Status, Reason: &insight.Reason}, Recommendation: &insight.Recommendation,
	}}, nil
}

func (s *eksService) startInsightsRefresh(c eksCall, _ *eks.StartInsightsRefreshInput) (*eks.StartInsightsRefreshOutput, error) {
	if last := c.cluster.refresh; last != nil && last.Status == types.InsightsRefreshStatusInProgress {
		return nil, invalidRequest("An insights refresh is already in progress for cluster %s", *c.cluster.Name)
	}
	refresh := &eks.DescribeInsightsRefreshOutput{Status: types.InsightsRefreshStatusInProgress, StartedAt: new(time.Now())}
	c.cluster.refresh = refresh
	s.work.start(c.call, func(context.Context) {
		s.locked(func() { refresh.Status, refresh.EndedAt = types.InsightsRefreshStatusCompleted, new(time.Now()) })
	})
	return &eks.StartInsightsRefreshOutput{Status: refresh.Status}, nil
}

func describeInsightsRefresh(c eksCall, _ *eks.DescribeInsightsRefreshInput) (*eks.DescribeInsightsRefreshOutput, error) {
	if c.cluster.refresh == nil {
		return nil, notFound("No insights refresh found for cluster %s", *c.cluster.Name)
	}
	return c.cluster.refresh, nil
}

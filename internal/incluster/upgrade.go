package incluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/tools/pager"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// Upgrade reads how far an upgrade has come, and whether it may go on.
type Upgrade Job

// labelEKSNodeGroup is on each node of a managed node group, with the group's name in EKS.
const labelEKSNodeGroup = "eks.amazonaws.com/nodegroup"

// Observe reads how far a cluster's parts have come. It reads nothing if only addons move.
func (j Upgrade) Observe(ctx context.Context, u cluster.Upgrade) (observed upgrade.Observed, err error) {
	if u.To == "" {
		return observed, nil
	}
	err = j.InAWS(ctx, func(target resource.Cluster) error {
		observed, err = resource.Health(target).Versions(ctx)
		return err
	})
	if err != nil {
		return observed, err
	}
	if reached := observed.Reached(); reached.Compare(u.To) > 0 && !u.Undo {
		return observed, api.Errorf(api.Refused, "the control plane has reached %s, and is beyond %s: ask for %[1]s or later, or go back with `slipway upgrade --undo`", reached, u.To)
	}
	observed.Unpinned = j.infrastructure.NodeImage == cluster.UnpinnedImage
	observed.Nodes, err = j.nodeVersions(ctx)
	return observed, err
}

// Plan works the stages out from what the cluster has.
func (j Upgrade) Plan(ctx context.Context, u cluster.Upgrade) (blueprint.UpgradePlan, error) {
	observed, err := j.Observe(ctx, u)
	if err != nil {
		return blueprint.UpgradePlan{}, err
	}
	return blueprint.UpgradePlan{Running: observed.Version, Stages: upgrade.Stages(u, observed)}, nil
}

func (j Upgrade) eachNode(ctx context.Context, visit func(*corev1.Node)) error {
	client, err := j.kube(ctx)
	if client == nil {
		return err
	}
	err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Typed.CoreV1().Nodes().List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if node, ok := item.(*corev1.Node); ok {
			visit(node)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing the nodes: %w", err)
	}
	return nil
}

func (j Upgrade) nodeVersions(ctx context.Context) (nodes []upgrade.Node, err error) {
	err = j.eachNode(ctx, func(live *corev1.Node) {
		node := upgrade.Node{Name: live.Name}
		if kubelet, err := version.ParseGeneric(live.Status.NodeInfo.KubeletVersion); err == nil {
			node.Version = api.Version(fmt.Sprintf("%d.%d", kubelet.Major(), kubelet.Minor()))
		}
		for _, group := range j.record.Spec.NodeGroups {
			if live.Labels[labelEKSNodeGroup] == j.record.GroupName(group) {
				node.NodeGroup, node.OwnImage, node.Shares = group.Name, group.Image.Family == api.ImageCustom, api.NodesOfGroup(group.Name)
			}
		}
		for _, pool := range j.record.Spec.NodePools {
			if live.Labels[addon.LabelNodePool] == pool.Name {
				node.NodePool, node.OwnImage = pool.Name, pool.Image.Family == api.ImageCustom
				if pool.Image.Release == "" {
					node.Shares = api.NodesOfPools(cmp.Or(pool.Image.Family, api.ImageAL2023))
				}
			}
		}
		if pool := live.Labels[addon.LabelNodePool]; j.record.Spec.AutoMode && slices.Contains(cluster.AutoModePools(), pool) {
			node.NodePool = pool
		}
		nodes = append(nodes, node)
	})
	return nodes, err
}

// GatherEvidence reads what the preflight of an upgrade judges.
func (j Upgrade) GatherEvidence(ctx context.Context, u cluster.Upgrade, observed upgrade.Observed, addons cluster.Addons) (evidence upgrade.Evidence, err error) {
	evidence = upgrade.Evidence{Observed: observed, Addons: addons}
	if evidence.Budgets, err = j.BlockingBudgets(ctx, func(node upgrade.Node) bool { return node.DrainedBy(u) }); err != nil || u.To == "" {
		return evidence, err
	}
	if evidence.Releases, err = j.storedReleases(ctx); err != nil {
		return evidence, err
	}
	err = j.InAWS(ctx, func(target resource.Cluster) error {
		evidence.Insights, err = resource.Health(target).Insights(ctx, u.Undo)
		return err
	})
	return evidence, err
}

func (j Upgrade) storedReleases(ctx context.Context) ([]upgrade.Release, error) {
	client, err := j.kube(ctx)
	if client == nil {
		return nil, err
	}
	installed, err := helm.List(ctx, client)
	if err != nil {
		return nil, err
	}
	var releases []upgrade.Release
	for _, found := range installed {
		release := upgrade.Release{Name: found.Namespace + "/" + found.Name}
		if found.Owner.ClusterID == j.record.ID {
			release.Addon = found.Owner.Addon
		}
		objects, err := helm.Stored(ctx, client, found.Namespace, found.Name)
		if api.TypeOf(err) == api.Failed {
			release.Unreadable = err.Error()
		} else if err != nil {
			return nil, fmt.Errorf("the Helm release %s: %w", release.Name, err)
		}
		for _, object := range objects {
			release.Objects = append(release.Objects, upgrade.Object{Kind: object.GroupVersionKind(), Name: kube.QualifiedName(object)})
		}
		releases = append(releases, release)
	}
	return releases, nil
}

// BlockingBudgets lists the disruption budgets that would hold up the draining of some nodes.
func (j Upgrade) BlockingBudgets(ctx context.Context, drained func(upgrade.Node) bool) ([]upgrade.Budget, error) {
	client, err := j.kube(ctx)
	if client == nil {
		return nil, err
	}
	list, err := client.Typed.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the disruption budgets: %w", err)
	}
	if !slices.ContainsFunc(list.Items, upgrade.Exhausted) {
		return nil, nil
	}
	nodes, err := j.nodeVersions(ctx)
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(nodes, func(node upgrade.Node) bool { return !drained(node) })
	var blocking []upgrade.Budget
	for _, budget := range list.Items {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || !upgrade.Exhausted(budget) {
			continue // A selector that cannot be read holds up no eviction.
		}
		pods, err := client.Typed.CoreV1().Pods(budget.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		if err != nil {
			return nil, fmt.Errorf("listing the pods of the budget %s/%s: %w", budget.Namespace, budget.Name, err)
		}
		if found, blocks := upgrade.Blocking(budget, pods.Items, nodes); blocks {
			blocking = append(blocking, found)
		}
	}
	return blocking, nil
}

// Preflight fails if a finding blocks the way to the next version.
func (j Upgrade) Preflight(ctx context.Context, at cluster.Checkpoint) error {
	var err error
	if at.Version != "" {
		err = j.InAWS(ctx, func(target resource.Cluster) error { return resource.Health(target).RefreshInsights(ctx) })
	}
	if err != nil {
		// Old insights will do only if trying again would bring no new ones.
		if failure := api.TypeOf(awscloud.Classify(err)); failure == "" || failure.Transient() {
			return err
		}
		j.Warnings = append(j.Warnings, "EKS's insights may be up to a day old: "+awscloud.Describe(err))
	}
	observed, err := j.Observe(ctx, at.Upgrade)
	if err != nil {
		return err
	}
	evidence, err := j.GatherEvidence(ctx, at.Upgrade, observed, at.Addons)
	if err != nil {
		return err
	}
	return j.judge(api.Refused, fmt.Sprintf("the upgrade to %s is blocked", cmp.Or(at.Version, "other node images")), upgrade.Preflight(at.Upgrade, at.Version, evidence))
}

// judge fails with the blockers, and notes the other findings as warnings.
func (j Upgrade) judge(kind api.ErrorType, headline string, findings []api.Finding) error {
	if blocked := upgrade.Blockers(kind, headline, findings); blocked != nil {
		return blocked
	}
	for _, finding := range findings {
		j.Warnings = append(j.Warnings, finding.ID+": "+finding.Message)
	}
	return nil
}

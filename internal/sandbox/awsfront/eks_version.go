package awsfront

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/internal/sandbox/controlplane"
)

func versionParams(version *string) []types.UpdateParam {
	return []types.UpdateParam{{Type: types.UpdateParamTypeVersion, Value: version}}
}

func (s *eksService) updateClusterVersion(c eksCall, in *eks.UpdateClusterVersionInput) (*eks.UpdateClusterVersionOutput, error) {
	kind, check, undo := types.UpdateTypeVersionUpdate, c.cluster.checkNextVersion, c.cluster.mayGoBackTo(aws.ToString(in.Version))
	if undo {
		kind, check = types.UpdateTypeVersionRollback, c.cluster.checkNoneAhead
	}
	if err := cmp.Or(c.cluster.requireIdle(), check(aws.ToString(in.Version))); err != nil {
		return nil, err
	}
	if !in.Force && slices.ContainsFunc(c.cluster.insights, func(insight Insight) bool { return insight.blocks(*in.Version, undo) }) {
		return nil, refuse("InvalidStateException", "Cluster has readiness insights in ERROR state. Resolve them, or use the force flag.")
	}
	return &eks.UpdateClusterVersionOutput{Update: s.startUpdate(c, updateTarget{}, change{
		kind: kind, params: versionParams(in.Version),
		converge: func(ctx context.Context) error {
			if err := c.cluster.plane.Upgrade(ctx, programsFor(*in.Version)); err != nil {
				return err
			}
			s.locked(func() { c.cluster.Version = in.Version })
			return s.upgradeAutoMode(ctx, c.cluster)
		},
	})}, nil
}

// mayGoBackTo reports whether the cluster has come from that version by an upgrade in the last seven days.
func (c *cluster) mayGoBackTo(version string) bool {
	for _, u := range slices.Backward(c.updates) {
		if u.target == (updateTarget{}) && u.Status == types.UpdateStatusSuccessful && (u.Type == types.UpdateTypeVersionUpdate || u.Type == types.UpdateTypeVersionRollback) {
			return u.Type == types.UpdateTypeVersionUpdate && time.Since(*u.CreatedAt) < 7*24*time.Hour &&
				slices.Index(kubernetesVersions(), version) == slices.Index(kubernetesVersions(), *c.Version)-1
		}
	}
	return false
}

// checkNoneAhead stands for the insights that EKS works out for a rollback.
func (c *cluster) checkNoneAhead(version string) error {
	for _, name := range sortedKeys(c.nodegroups) {
		if *c.nodegroups[name].Version != version {
			return refuse("InvalidStateException", "Nodegroup %s must be rolled back to %s before the cluster", name, version)
		}
	}
	if proxy := c.addons["kube-proxy"]; proxy != nil && strings.HasPrefix(*proxy.AddonVersion, "v"+*c.Version+".") {
		return refuse("InvalidStateException", "The add-on kube-proxy %s is not compatible with %s", *proxy.AddonVersion, version)
	}
	return nil
}

func (c *cluster) checkNextVersion(version string) error {
	switch at := slices.Index(kubernetesVersions(), version); {
	case at < 0:
		return invalidParameter("unsupported Kubernetes version %s", version)
	case at != slices.Index(kubernetesVersions(), *c.Version)+1:
		return invalidParameter("Unsupported Kubernetes minor version update from %s to %s", *c.Version, version)
	}
	for _, name := range sortedKeys(c.nodegroups) {
		if *c.nodegroups[name].Version != *c.Version {
			return invalidParameter("Nodegroups [%s] must be updated to match cluster version %s before updating cluster version", name, *c.Version)
		}
	}
	return nil
}

func (s *eksService) updateNodegroupVersion(c eksCall, in *eks.UpdateNodegroupVersionInput) (*eks.UpdateNodegroupVersionOutput, error) {
	group, err := c.cluster.idleNodegroup(in.NodegroupName)
	if err != nil {
		return nil, err
	}
	version, template := cmp.Or(in.Version, c.cluster.Version), group.LaunchTemplate
	if *version != *c.cluster.Version && *version != *group.Version && !c.cluster.mayGoBackTo(*version) {
		return nil, invalidParameter("Requested Nodegroup Kubernetes version %s is not the cluster's version %s", *version, *c.cluster.Version)
	}
	if group.AmiType == types.AMITypesCustom && (in.Version != nil || in.ReleaseVersion != nil) {
		return nil, invalidParameter("You cannot specify a version or a release when using a custom AMI.")
	}
	if in.LaunchTemplate != nil {
		if template, _, err = s.launchTemplate(c, in.LaunchTemplate); err != nil {
			return nil, err
		}
		if group.LaunchTemplate == nil || *group.LaunchTemplate.Id != *template.Id {
			return nil, invalidParameter("The launch template of a node group cannot be changed, only its version.")
		}
	}
	next := nodegroup{Nodegroup: group.Nodegroup, instanceType: group.instanceType}
	next.Version = version
	node := next.nodeTemplate(c.region)
	return &eks.UpdateNodegroupVersionOutput{Update: s.startUpdate(c, group.target(), change{
		kind: types.UpdateTypeVersionUpdate, params: versionParams(version),
		converge: func(ctx context.Context) error {
			if err := s.roll(ctx, c.cluster, group, node, in.Force); err != nil {
				return err
			}
			s.locked(func() {
				group.Version, group.LaunchTemplate = version, template
				// Unless told which, EKS takes the newest image.
				group.ReleaseVersion = cmp.Or(in.ReleaseVersion, new(releaseOf(group.AmiType, *version, true)))
			})
			return nil
		},
	})}, nil
}

// roll replaces a group's machines one by one, each after its successor is Ready. If one cannot be drained,
// the group is left at its size, with the machines that it has by then.
func (s *eksService) roll(ctx context.Context, c *cluster, group *nodegroup, node controlplane.Node, force bool) (err error) {
	group.converging.Lock()
	defer group.converging.Unlock()
	old := slices.Clone(group.machines)
	cordon := func(cordoned bool) (err error) {
		for _, m := range old {
			err = errors.Join(err, c.plane.Cordon(ctx, m.node.Name, cordoned))
		}
		return err
	}
	if err := cordon(true); err != nil {
		return err
	}
	for ; len(old) > 0; old = old[1:] {
		sameZone := slices.IndexFunc(group.subnets, func(subnet *element) bool { return subnet.text("availabilityZone") == old[0].node.Zone })
		if err := s.launch(ctx, c, group, node, group.subnets[sameZone]); err != nil {
			return err
		}
		if !force {
			err = c.plane.Drain(ctx, old[0].node.Name)
		}
		if errors.Is(err, controlplane.ErrEvictionRefused) {
			refusal := refuse(string(types.ErrorCodePodEvictionFailure), "Reached max retries while trying to evict pods from nodes in node group %s", *group.NodegroupName)
			return cmp.Or[error](cordon(false), s.terminate(ctx, c, group, group.machines[len(group.machines)-1]), refusal)
		}
		if err == nil {
			err = s.terminate(ctx, c, group, old[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package resource

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/spec"
)

const (
	nodeGroupTimeout = time.Hour
	// nodeRollTime is what the replacement of each node adds to that.
	nodeRollTime = 5 * time.Minute
)

// rollTimeout is the same for whoever starts a roll and whoever finds it under way, such as a retry.
func rollTimeout(maxNodes *int32) time.Duration {
	return nodeGroupTimeout + time.Duration(aws.ToInt32(maxNodes))*nodeRollTime
}

// NodeGroup is an EKS managed node group.
type NodeGroup Cluster

func (k NodeGroup) find(ctx context.Context, name string) (live *ekstypes.Nodegroup, exists bool, err error) {
	if k.emptyControlPlane {
		return nil, false, nil
	}
	got, err := recall(k.scope, "node group "+name, func() (*eks.DescribeNodegroupOutput, error) {
		return k.aws.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: k.name(), NodegroupName: &name})
	})
	if err == nil {
		k.withClaim(got.Nodegroup.NodegroupArn, &got.Nodegroup.Tags)
	}
	return orEmpty(got).Nodegroup, err == nil, wrap(awscloud.IgnoreNotFound(err), "reading the node group %s", name)
}

func (k NodeGroup) names(ctx context.Context) ([]string, error) {
	if k.emptyControlPlane {
		return nil, nil
	}
	names, err := recall(k.scope, "node groups", func() ([]string, error) {
		return awscloud.All(ctx, eks.NewListNodegroupsPaginator(k.aws.EKS, &eks.ListNodegroupsInput{ClusterName: k.name()}),
			func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
	})
	return names, wrap(awscloud.IgnoreNotFound(err), "listing the node groups")
}

// byOwner lists the names of the node groups in our control plane, by owner.
func (k NodeGroup) byOwner(ctx context.Context) (ours, others []string, err error) {
	_, exists, err := ControlPlane(k).findOwn(ctx)
	if !exists || k.emptyControlPlane {
		return nil, nil, err
	}
	names, err := k.names(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		switch group, exists, err := k.find(ctx, name); {
		case err != nil:
			return nil, nil, err
		case exists && k.record.Owns(group.Tags):
			ours = append(ours, name)
		case exists:
			others = append(others, name)
		}
	}
	return ours, others, nil
}

// Ensure makes a node group, waits for its nodes, and keeps its size limits, labels, taints,
// launch template and release as the spec says. A group keeps the subnets that it was made with.
func (k NodeGroup) Ensure(ctx context.Context, want blueprint.NodeGroup) (api.ImageStatus, error) {
	live, err := k.ensure(ctx, want)
	if err == nil && live != nil {
		err = k.followLaunchTemplate(ctx, live, want)
	}
	return imageOfGroup(want.Spec, cmp.Or(want.Spec.Image.Release, aws.ToString(orEmpty(live).ReleaseVersion))), err
}

// imageOfGroup has no release for a custom image, which EKS names by its id.
func imageOfGroup(group api.NodeGroup, release string) api.ImageStatus {
	if group.Image.Family == api.ImageCustom {
		release = ""
	}
	return api.ImageStatus{Nodes: api.NodesOfGroup(group.Name), Release: release}
}

// ensure returns the group as it was before any update. That is nil for one that a plan has yet to make.
func (k NodeGroup) ensure(ctx context.Context, want blueprint.NodeGroup) (*ekstypes.Nodegroup, error) {
	name := k.record.GroupName(want.Spec)
	what := thing{blueprint.KindNodeGroup, name}
	live, exists, err := k.find(ctx, name)
	switch {
	case err != nil:
	case !exists:
		err = k.add(ctx, name, want, "")
	case !k.record.Owns(live.Tags):
		err = notOurs(what)
	case live.Status == ekstypes.NodegroupStatusCreateFailed, live.Status == ekstypes.NodegroupStatusDeleting:
		// EKS cannot resume either.
		if err = Cluster(k).remove(ctx, blueprint.KindNodeGroup, []string{name}); err == nil {
			err = k.add(ctx, name, want, aws.ToTime(live.CreatedAt).String())
		}
	}
	if err != nil || k.toCome(what) {
		return nil, err
	}
	if live, err = k.awaitActive(ctx, name, live); err != nil {
		return nil, err
	}
	if err := k.retagEKS(ctx, what, live.NodegroupArn, live.Tags, k.tags(want.Spec)); err != nil {
		return nil, err
	}
	if k.record.IsTakenOver() {
		// The owner's labels that no spec can have are not missing from this one.
		kept := maps.Clone(live.Labels)
		maps.DeleteFunc(kept, spec.TakesGroupLabel)
		want.Spec.Labels = cluster.Tags(kept).With(want.Spec.Labels)
	}
	update, differences := planNodeGroupUpdate(live, want.Spec)
	if k.record.Uses(cluster.OptionGroupUpdates) {
		differences = append(differences, planUpkeep(&update, live, want.Spec)...)
	}
	if len(differences) > 0 {
		err = k.configure(ctx, name, strings.Join(differences, "; "), update)
	} else if live.Status == ekstypes.NodegroupStatusDegraded {
		// An update, such as a lower size, may be the cure. With none to make, it is for a person to mend.
		err = nodeGroupFailure(live)
	}
	return live, err
}

func (k NodeGroup) configure(ctx context.Context, name, detail string, update eks.UpdateNodegroupConfigInput) error {
	return Updates(k).run(ctx, thing{blueprint.KindNodeGroup, name}, detail, nodeGroupTimeout, func(token *string) (*ekstypes.Update, error) {
		update.ClusterName, update.NodegroupName, update.ClientRequestToken = k.name(), &name, token
		started, err := k.aws.EKS.UpdateNodegroupConfig(ctx, &update)
		return orEmpty(started).Update, err
	})
}

func (k NodeGroup) tags(group api.NodeGroup) cluster.Tags {
	return k.record.TagsFor(cluster.NodeGroupResource(cluster.NodeGroupName(group)))
}

// RollsNodes ends the detail of each change that has EKS replace a group's nodes.
const RollsNodes = "which drains and replaces every node"

// followLaunchTemplate moves a group to a version of its template that fits the spec, and to the spec's release, unless it is there.
func (k NodeGroup) followLaunchTemplate(ctx context.Context, live *ekstypes.Nodegroup, want blueprint.NodeGroup) error {
	what := thing{blueprint.KindNodeGroup, *live.NodegroupName}
	if aws.ToString(orEmpty(live.LaunchTemplate).Id) != want.LaunchTemplateID {
		return api.Errorf(api.Conflict, "%s has lost its launch template, and EKS cannot give it another: rename the group in the spec, which replaces it", what)
	}
	fitting, err := LaunchTemplate(k).fittingVersions(ctx, want.LaunchTemplateID, want.Spec)
	if err != nil {
		return err
	}
	input := eks.UpdateNodegroupVersionInput{ClusterName: k.name(), NodegroupName: live.NodegroupName}
	if want.Spec.Image.Family != api.ImageCustom {
		// Left out, these would become the cluster's version and its newest image. EKS takes neither with a custom one.
		input.Version, input.ReleaseVersion = live.Version, cmp.Or(optional(want.Spec.Image.Release), live.ReleaseVersion)
	}
	var news []string
	if live.LaunchTemplate != nil && !slices.Contains(fitting, aws.ToString(live.LaunchTemplate.Version)) {
		if input.LaunchTemplate, err = LaunchTemplate(k).version(fitting, want.LaunchTemplateID); err != nil {
			return err
		}
		news = append(news, "the launch template's version for this spec")
	}
	if release := want.Spec.Image.Release; release != "" && release != aws.ToString(live.ReleaseVersion) {
		news = append(news, "the release "+release)
	}
	if len(news) == 0 {
		return nil
	}
	detail := fmt.Sprintf("take %s, %s", strings.Join(news, " and "), RollsNodes)
	return Updates(k).run(ctx, what, detail, rollTimeout(want.Spec.Max), func(token *string) (*ekstypes.Update, error) {
		input.ClientRequestToken = token
		started, err := k.aws.EKS.UpdateNodegroupVersion(ctx, &input)
		return orEmpty(started).Update, err
	})
}

// awaitActive takes the group as it was found, or nil.
func (k NodeGroup) awaitActive(ctx context.Context, name string, live *ekstypes.Nodegroup) (*ekstypes.Nodegroup, error) {
	timeout := nodeGroupTimeout
	if live != nil && live.Status == ekstypes.NodegroupStatusUpdating {
		timeout = rollTimeout(live.ScalingConfig.MaxSize)
	}
	err := k.await(ctx, "the node group "+name, timeout, func() (_ string, _ bool, err error) {
		var exists bool
		if live, exists, err = k.find(ctx, name); !exists {
			return "not visible", false, err
		}
		switch live.Status {
		case ekstypes.NodegroupStatusActive, ekstypes.NodegroupStatusDegraded:
			return "", true, nil
		case ekstypes.NodegroupStatusCreating, ekstypes.NodegroupStatusUpdating:
			return string(live.Status), false, nil
		default:
			return "", false, nodeGroupFailure(live)
		}
	})
	return live, err
}

func nodeGroupFailure(live *ekstypes.Nodegroup) error {
	kind := api.Failed
	var issues []string
	for _, issue := range orEmpty(live.Health).Issues {
		issues = append(issues, fmt.Sprintf("%s: %s", issue.Code, aws.ToString(issue.Message)))
		if issue.Code == ekstypes.NodegroupIssueCodeInstanceLimitExceeded || strings.Contains(aws.ToString(issue.Message), "LimitExceeded") {
			kind = api.QuotaExceeded
		}
	}
	return api.Errorf(kind, "the node group %s is %s: mend that or change the group, then apply again",
		*live.NodegroupName, withIssues(string(live.Status), issues))
}

// RemoveOld drains and deletes our node groups that the spec no longer has, and their launch templates and roles.
func (k NodeGroup) RemoveOld(ctx context.Context) error {
	var names, templates, roles []string
	for _, group := range k.record.Spec.NodeGroups {
		names, templates = append(names, k.record.GroupName(group)), append(templates, cluster.LaunchTemplateResource(group))
		if len(group.PolicyARNs) > 0 {
			roles = append(roles, cluster.PurposeOfGroup+group.Name)
		}
	}
	groups, groupsErr := k.List(ctx)
	oldTemplates, templatesErr := launchTemplates(k.scope).unwanted(ctx, templates)
	if err := cmp.Or(groupsErr, templatesErr); err != nil {
		return err
	}

	err := Cluster(k).removeInOrder(ctx, map[cluster.Kind][]string{blueprint.KindNodeGroup: lacking(groups, names), blueprint.KindLaunchTemplate: oldTemplates})
	if err != nil || !k.record.Uses(cluster.OptionGroupRoles) {
		return err
	}
	return Role(k).removeUnwanted(ctx, cluster.PurposeOfGroup, roles)
}

// List returns the groups' names in EKS.
func (k NodeGroup) List(ctx context.Context) ([]string, error) {
	ours, _, err := k.byOwner(ctx)
	return ours, err
}

// Others lists the groups in our control plane that are someone else's.
func (k NodeGroup) Others(ctx context.Context) ([]string, error) {
	_, others, err := k.byOwner(ctx)
	return others, err
}

// Size is a group's desired size, or 0 if it does not exist.
func (k NodeGroup) Size(ctx context.Context, name string) (int32, error) {
	live, _, err := k.find(ctx, name)
	return aws.ToInt32(orEmpty(orEmpty(live).ScalingConfig).DesiredSize), err
}

// Delete implements kind.
func (k NodeGroup) Delete(ctx context.Context, name string) error {
	live, exists, err := k.find(ctx, name)
	if !exists || live.Status == ekstypes.NodegroupStatusDeleting {
		return err
	}
	_, err = k.aws.EKS.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: k.name(), NodegroupName: &name})
	return err
}

func (k NodeGroup) checkGoing(ctx context.Context, names []string) error {
	for _, name := range names {
		live, exists, err := k.find(ctx, name)
		if err != nil {
			return err
		}
		if exists && live.Status == ekstypes.NodegroupStatusDeleteFailed {
			return nodeGroupFailure(live)
		}
	}
	return nil
}

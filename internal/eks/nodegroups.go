package eks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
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

// NodeGroup places one of the spec's node groups.
type NodeGroup struct {
	Spec             api.NodeGroup `json:"spec"`
	LaunchTemplateID string        `json:"launchTemplateId"`
	SubnetIDs        []string      `json:"subnetIds"`
}

func (c *Cluster) findNodeGroup(ctx context.Context, name string) (live *ekstypes.Nodegroup, exists bool, err error) {
	if c.controlPlaneToCome() {
		return nil, false, nil
	}
	got, err := recall(c, "node group "+name, func() (*eks.DescribeNodegroupOutput, error) {
		return c.aws.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: c.name(), NodegroupName: &name})
	})
	if err != nil {
		return nil, false, wrap(awscloud.IgnoreNotFound(err), "reading the node group %s", name)
	}
	return got.Nodegroup, true, nil
}

// nodeGroups lists the names of the node groups in our control plane, by owner.
func (c *Cluster) nodeGroups(ctx context.Context) (ours, others []string, err error) {
	live, exists, err := c.findControlPlane(ctx)
	if !exists || !c.record.Owns(live.Tags) || c.controlPlaneToCome() {
		return nil, nil, err
	}
	names, err := awscloud.All(ctx, eks.NewListNodegroupsPaginator(c.aws.EKS, &eks.ListNodegroupsInput{ClusterName: c.name()}),
		func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
	if err != nil {
		return nil, nil, wrap(awscloud.IgnoreNotFound(err), "listing the node groups")
	}
	for _, name := range names {
		switch group, exists, err := c.findNodeGroup(ctx, name); {
		case err != nil:
			return nil, nil, err
		case exists && c.record.Owns(group.Tags):
			ours = append(ours, name)
		case exists:
			others = append(others, name)
		}
	}
	return ours, others, nil
}

// EnsureNodeGroup makes a node group, waits for its nodes, and keeps its size limits, labels, taints and
// launch template as the spec says. A group keeps the subnets that it was made with.
func (c *Cluster) EnsureNodeGroup(ctx context.Context, want NodeGroup) error {
	name := cluster.NodeGroupName(want.Spec)
	what := thing{KindNodeGroup, name}
	live, exists, err := c.findNodeGroup(ctx, name)
	switch {
	case err != nil:
	case !exists:
		err = c.createNodeGroup(ctx, name, want, "")
	case !c.record.Owns(live.Tags):
		err = notOurs(what)
	case live.Status == ekstypes.NodegroupStatusCreateFailed, live.Status == ekstypes.NodegroupStatusDeleting:
		// EKS cannot resume either.
		if err = c.remove(ctx, KindNodeGroup, []string{name}); err == nil {
			err = c.createNodeGroup(ctx, name, want, aws.ToTime(live.CreatedAt).String())
		}
	}
	if err != nil || c.toCome(what) {
		return err
	}
	if live, err = c.awaitNodeGroup(ctx, name, live); err != nil {
		return err
	}
	if err := c.retagEKS(ctx, what, live.NodegroupArn, live.Tags, c.record.TagsFor("node-group/"+name)); err != nil {
		return err
	}
	update, differences := planNodeGroupUpdate(live, want.Spec)
	if len(differences) > 0 {
		err = c.runUpdate(ctx, what, strings.Join(differences, "; "), nodeGroupTimeout, func(token *string) (*ekstypes.Update, error) {
			update.ClusterName, update.NodegroupName, update.ClientRequestToken = c.name(), &name, token
			started, err := c.aws.EKS.UpdateNodegroupConfig(ctx, &update)
			if err != nil {
				return nil, err
			}
			return started.Update, nil
		})
	} else if live.Status == ekstypes.NodegroupStatusDegraded {
		// An update, such as a lower size, may be the cure. With none to make, it is for a person to mend.
		err = nodeGroupFailure(live)
	}
	if err != nil {
		return err
	}
	return c.followLaunchTemplate(ctx, live, want)
}

// followLaunchTemplate moves a group to a version of its template that fits the spec, unless it is on one.
func (c *Cluster) followLaunchTemplate(ctx context.Context, live *ekstypes.Nodegroup, want NodeGroup) error {
	what := thing{KindNodeGroup, *live.NodegroupName}
	if live.LaunchTemplate == nil || aws.ToString(live.LaunchTemplate.Id) != want.LaunchTemplateID {
		return api.Errorf(api.Conflict, "%s has lost its launch template, and EKS cannot give it another: rename the group in the spec, which replaces it", what)
	}
	fitting, err := c.fittingVersions(ctx, want.LaunchTemplateID, want.Spec)
	if err != nil || slices.Contains(fitting, aws.ToString(live.LaunchTemplate.Version)) {
		return err
	}
	template, err := c.templateVersion(fitting, want.LaunchTemplateID)
	if err != nil {
		return err
	}
	const detail = "take the launch template's version for this spec, which drains and replaces every node"
	return c.runUpdate(ctx, what, detail, rollTimeout(want.Spec.Max), func(token *string) (*ekstypes.Update, error) {
		started, err := c.aws.EKS.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
			ClusterName: c.name(), NodegroupName: live.NodegroupName, LaunchTemplate: template, ClientRequestToken: token,
			// Left out, these would become the cluster's version and its newest image.
			Version: live.Version, ReleaseVersion: live.ReleaseVersion,
		})
		if err != nil {
			return nil, err
		}
		return started.Update, nil
	})
}

func (c *Cluster) createNodeGroup(ctx context.Context, name string, want NodeGroup, replaces string) error {
	group := want.Spec
	fitting, err := c.fittingVersions(ctx, want.LaunchTemplateID, group)
	if err != nil {
		return err
	}
	template, err := c.templateVersion(fitting, want.LaunchTemplateID)
	if err != nil {
		return err
	}
	input := &eks.CreateNodegroupInput{
		ClusterName:        c.name(),
		NodegroupName:      &name,
		NodeRole:           new(c.record.RoleARN(cluster.PurposeNode)),
		Subnets:            want.SubnetIDs,
		InstanceTypes:      group.InstanceTypes,
		AmiType:            ekstypes.AMITypesAl2023X8664Standard,
		CapacityType:       ekstypes.CapacityTypesOnDemand,
		LaunchTemplate:     template,
		ScalingConfig:      &ekstypes.NodegroupScalingConfig{MinSize: group.Min, MaxSize: group.Max, DesiredSize: group.Min},
		Labels:             nodeLabels(group),
		Taints:             eksTaints(group.Taints),
		Tags:               c.record.TagsFor("node-group/" + name),
		ClientRequestToken: c.token("node-group", name, replaces),
	}
	if group.Architecture == api.ARM64 {
		input.AmiType = ekstypes.AMITypesAl2023Arm64Standard
	}
	if group.CapacityType == api.Spot {
		input.CapacityType = ekstypes.CapacityTypesSpot
	}
	detail := fmt.Sprintf("%d to %d %s nodes of %s", *group.Min, *group.Max, group.CapacityType, strings.Join(group.InstanceTypes, ", "))
	return c.create(thing{KindNodeGroup, name}, detail, func() error {
		return c.settle(ctx, roleNotSeenYet, func() error { return errOf(c.aws.EKS.CreateNodegroup(ctx, input)) })
	})
}

// awaitNodeGroup takes the group as it was found, or nil.
func (c *Cluster) awaitNodeGroup(ctx context.Context, name string, live *ekstypes.Nodegroup) (*ekstypes.Nodegroup, error) {
	timeout := nodeGroupTimeout
	if live != nil && live.Status == ekstypes.NodegroupStatusUpdating {
		timeout = rollTimeout(live.ScalingConfig.MaxSize)
	}
	err := c.await(ctx, "the node group "+name, timeout, func() (_ string, _ bool, err error) {
		var exists bool
		if live, exists, err = c.findNodeGroup(ctx, name); !exists {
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
	if live.Health != nil {
		for _, issue := range live.Health.Issues {
			issues = append(issues, fmt.Sprintf("%s: %s", issue.Code, aws.ToString(issue.Message)))
			if issue.Code == ekstypes.NodegroupIssueCodeInstanceLimitExceeded || strings.Contains(aws.ToString(issue.Message), "LimitExceeded") {
				kind = api.QuotaExceeded
			}
		}
	}
	return api.Errorf(kind, "the node group %s is %s: mend that or change the group, then apply again",
		*live.NodegroupName, withIssues(string(live.Status), issues))
}

// NodeImage returns the release of Amazon Linux that EKS chose for the first node group.
func (c *Cluster) NodeImage(ctx context.Context) (string, error) {
	name := cluster.NodeGroupName(c.record.Spec.NodeGroups[0])
	live, exists, err := c.findNodeGroup(ctx, name)
	if !exists {
		return "", cmp.Or(err, fmt.Errorf("the node group %s is not visible", name))
	}
	_, date, found := strings.Cut(aws.ToString(live.ReleaseVersion), "-")
	if !found {
		return "", api.Errorf(api.Failed, "the node group %s has the release %q, which names no image", name, aws.ToString(live.ReleaseVersion))
	}
	return "v" + date, nil
}

// RemoveOldNodeGroups drains and deletes our node groups that the spec no longer has, and their launch templates.
func (c *Cluster) RemoveOldNodeGroups(ctx context.Context) error {
	groups, _, err := c.nodeGroups(ctx)
	if err != nil {
		return err
	}
	templates, err := c.launchTemplates(ctx, c.ours()...)
	if err != nil {
		return err
	}
	wanted := c.record.Spec.NodeGroups
	groups = slices.DeleteFunc(groups, func(name string) bool {
		return slices.ContainsFunc(wanted, func(group api.NodeGroup) bool { return cluster.NodeGroupName(group) == name })
	})
	if err := c.remove(ctx, KindNodeGroup, groups); err != nil {
		return err
	}
	var oldTemplates []string
	for _, template := range templates {
		resource := resourceOf(awscloud.FromEC2Tags(template.Tags))
		if !slices.ContainsFunc(wanted, func(group api.NodeGroup) bool { return launchTemplateResource(group) == resource }) {
			oldTemplates = append(oldTemplates, *template.LaunchTemplateId)
		}
	}
	return c.remove(ctx, KindLaunchTemplate, oldTemplates)
}

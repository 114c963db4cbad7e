package resource

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Empty takes a group to no nodes. Its size is saved first, in a tag that only [NodeGroup.Restore] removes, so a second sleep cannot save a zero.
func (k NodeGroup) Empty(ctx context.Context, name string) error {
	what := thing{blueprint.KindNodeGroup, name}
	live, exists, err := k.find(ctx, name)
	if !exists {
		return err
	}
	if !k.record.Owns(live.Tags) {
		return notOurs(what)
	}
	// An autoscaler may grow the group again until its own pod has gone.
	for round := 0; aws.ToInt32(live.ScalingConfig.DesiredSize) > 0; round++ {
		size := aws.ToInt32(live.ScalingConfig.DesiredSize)
		if round == maxEmptyings {
			return api.Errorf(api.Conflict, "something keeps growing %s, now to %d nodes: stop that autoscaler", what, size)
		}
		if live.Tags[api.KeyAwake] == "" && round == 0 {
			saved := cluster.Tags{api.KeyAwake: strconv.Itoa(int(size))}
			if err := k.update(what, "save its size", func() error {
				return errOf(k.aws.EKS.TagResource(ctx, &eks.TagResourceInput{ResourceArn: live.NodegroupArn, Tags: saved}))
			}); err != nil {
				return err
			}
		}
		none := &ekstypes.NodegroupScalingConfig{MinSize: new(int32(0)), DesiredSize: new(int32(0))}
		// The client token comes from the detail, so each round needs its own.
		detail := "size " + fromTo(size, 0) + strings.Repeat(", again", round)
		if err := k.configure(ctx, name, detail, eks.UpdateNodegroupConfigInput{ScalingConfig: none}); err != nil {
			return err
		}
		if err := k.awaitNoInstances(ctx, name); err != nil {
			return err
		}
		if live, exists, err = k.find(ctx, name); !exists {
			return err
		}
	}
	return k.awaitNoInstances(ctx, name)
}

const maxEmptyings = 3

// awaitNoInstances also ends once someone has asked for nodes again. EKS gives each drain 15 minutes, whatever the budgets say.
func (k NodeGroup) awaitNoInstances(ctx context.Context, name string) error {
	return k.await(ctx, "the node group "+name, nodeGroupTimeout, func() (string, bool, error) {
		left, err := Cluster(k).runningInstances(ctx, awscloud.Filter("tag:eks:cluster-name", *k.name()), awscloud.Filter("tag:eks:nodegroup-name", name))
		if err != nil || len(left) == 0 {
			return "", true, err
		}
		size, err := k.Size(ctx, name)
		return fmt.Sprintf("running %d instances", len(left)), size > 0, err
	})
}

// Restore gives each group its saved size back, within the spec's limits.
func (k NodeGroup) Restore(ctx context.Context) error {
	failures := make([]error, len(k.record.Spec.NodeGroups))
	journals := make([]Journal, len(failures))
	var restoring errgroup.Group
	restoring.SetLimit(10)
	for i, group := range k.record.Spec.NodeGroups {
		journals[i].Seed = k.Seed
		restoring.Go(func() error {
			failures[i] = NodeGroup(New(k.record, k.aws, &journals[i])).restore(ctx, group)
			return nil
		})
	}
	_ = restoring.Wait() // One group's failure must not keep the others asleep.
	for _, journal := range journals {
		k.Changes = append(k.Changes, journal.Changes...)
	}
	return errors.Join(failures...)
}

// restore also serves the group that a new spec is about to replace, since the replacement starts at its size.
func (k NodeGroup) restore(ctx context.Context, group api.NodeGroup) error {
	names, err := k.names(ctx)
	for _, name := range names {
		if err == nil && (name == k.record.GroupName(group) || cluster.SameStem(k.record.GroupStandsFor(name), cluster.NodeGroupName(group))) {
			err = k.restoreSize(ctx, name, group)
		}
	}
	return err
}

func (k NodeGroup) restoreSize(ctx context.Context, name string, group api.NodeGroup) error {
	live, exists, err := k.find(ctx, name)
	if !exists || !k.record.Owns(live.Tags) || live.Tags[api.KeyAwake] == "" {
		return err
	}
	saved, _ := strconv.ParseInt(live.Tags[api.KeyAwake], 10, 32) // A tag that someone has spoilt gives the least size.
	have := aws.ToInt32(live.ScalingConfig.DesiredSize)
	size := min(max(int32(saved), have, *group.Min), *group.Max)
	if have != size || aws.ToInt32(live.ScalingConfig.MinSize) != *group.Min {
		scaling := &ekstypes.NodegroupScalingConfig{MinSize: group.Min, MaxSize: group.Max, DesiredSize: &size}
		if err := k.configure(ctx, name, fmt.Sprintf("size %d", size), eks.UpdateNodegroupConfigInput{ScalingConfig: scaling}); err != nil {
			return err
		}
	}
	return k.update(thing{blueprint.KindNodeGroup, name}, "forget its saved size", func() error {
		return errOf(k.aws.EKS.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: live.NodegroupArn, TagKeys: []string{api.KeyAwake}}))
	})
}

// KarpenterInstances lists the instances of the cluster's node pools that are billed.
func (c Cluster) KarpenterInstances(ctx context.Context) ([]string, error) {
	return c.runningInstances(ctx, awscloud.Filter("tag-key", "karpenter.sh/nodepool"), awscloud.Filter("tag:kubernetes.io/cluster/"+*c.name(), "owned"))
}

func (c Cluster) runningInstances(ctx context.Context, filters ...ec2types.Filter) ([]string, error) {
	input := &ec2.DescribeInstancesInput{Filters: append(filters, awscloud.Filter("instance-state-name", "pending", "running"))}
	ids, err := awscloud.All(ctx, ec2.NewDescribeInstancesPaginator(c.aws.EC2, input), func(page *ec2.DescribeInstancesOutput) (ids []string) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				ids = append(ids, aws.ToString(instance.InstanceId))
			}
		}
		return ids
	})
	return ids, wrap(err, "listing the cluster's instances")
}
